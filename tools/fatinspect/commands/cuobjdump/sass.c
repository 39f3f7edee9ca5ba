/* -sass: each instruction's address, text and two hex words.
 *
 * The hex column lies just past the longest text of the cubin, or with -fun of the function. So the
 * texts are printed into a buffer first, and laid out afterwards. */
#include "sass/sass.h"
#include "commands/cuobjdump/dump.h"

#define MNEMONIC_OFFSET 19 /* from the end of the address; a guard lies before it */
#define TEXT_COLUMN 35     /* of the mnemonic, after an address of four digits */
#define MAX_LINE_PAIR (2 * (SASS_MAX_TEXT + 128))

#define OLD_TEXTURES_UNIFIED 0x100
#define OLD_TEXTURES_INDEPENDENT 0x200
#define OLD_64_BIT 0x400
#define OLD_SUFFIX_A 0x800
#define NEW_SUFFIX_A 0x8

typedef struct {
    dump *dump;
    const chosen_cubin *chosen;
    sass_isa isa;
    text texts; /* of each instruction, with its ending and a NUL */
    size_t longest;
    size_t unknown;
} listing;

static size_t word_count(const cubin_function *function) {
    return function->code.size / SASS_WORD_BYTES;
}

static const char *ending_of(const sass_instruction *instruction) {
    bool waits = instruction->schedule.stall || instruction->schedule.wait_mask;
    return waits || strcmp(instruction->mnemonic, "USETMAXREG") == 0 ? " ;" : ";";
}

/* An address of more than four digits pushes its text to the right. */
static size_t extra_digits(uint64_t pc) {
    size_t extra = 0;
    while (pc >> 16 >> 4 * extra)
        extra++;
    return extra;
}

static void add_text(listing *l, const sass_instruction *instruction) {
    if (!text_reserve(&l->texts, SASS_MAX_TEXT + sizeof " ;"))
        return;
    char *start = l->texts.data + l->texts.size, *end = start;
    /* cuobjdump knows this instruction on sm_75, but prints no text for it. */
    if (l->chosen->cubin.target.number != 75 || strcmp(instruction->mnemonic, "F2FP") != 0) {
        end += sass_print(instruction, start);
        l->longest = max_u64(l->longest, (size_t)(end - start) + extra_digits(instruction->pc));
        end = stpcpy(end, ending_of(instruction));
    }
    *end = '\0';
    l->texts.size += (size_t)(end - start) + 1;
}

static void add_texts(listing *l, const cubin_function *function) {
    for (size_t i = 0; i < word_count(function); i++) {
        size_t pc = i * SASS_WORD_BYTES;
        sass_instruction instruction;
        l->unknown +=
            !sass_decode(l->isa, sass_word_at(function->code.data + pc), pc, &instruction);
        add_text(l, &instruction);
    }
}

static char *put_spaces(char *out, size_t count) {
    return (char *)memset(out, ' ', count) + count;
}

static char *put_hex_word(const char *line, char *out, size_t column, uint64_t half) {
    size_t used = (size_t)(out - line);
    out = put_spaces(out, used < column ? column - used : 1);
    return stpcpy(sass_put_hex_digits(stpcpy(out, "/* 0x"), half, 16), " */\n");
}

static void print_instruction(listing *l, size_t pc, const char *source, sass_word word) {
    text *t = &l->dump->out;
    if (!text_reserve(t, MAX_LINE_PAIR))
        return;
    char *line = t->data + t->size, *out = line;
    if (*source) {
        bool hangs_left = starts_with(source, "@P") || starts_with(source, "@!P"); /* not @UP */
        size_t guard = hangs_left ? strcspn(source, " ") + 1 : 0;
        out = stpcpy(sass_put_hex_digits(stpcpy(out, "        /*"), pc, 4), "*/");
        out = stpcpy(put_spaces(out, MNEMONIC_OFFSET - guard), source);
    }
    size_t column = TEXT_COLUMN + l->longest + strlen(" ;  ");
    line = put_hex_word(line, out, column, word.low);
    out = put_hex_word(line, line, column, word.high);
    t->size = (size_t)(out - t->data);
}

static void print_header_flags(listing *l) {
    const cubin *c = &l->chosen->cubin;
    uint32_t flags = c->elf.header.e_flags, old_flags = c->new_layout ? 0 : flags;
    /* With -fun, cuobjdump shows the flags of a cubin that it builds itself, and shows them
     * twice. */
    bool remade = l->chosen->filtered;
    bool accelerated =
        remade ? flags & (c->new_layout ? NEW_SUFFIX_A : OLD_SUFFIX_A) : c->target.suffix == 'a';
    for (int copy = 0; copy <= remade; copy++)
        text_printf(&l->dump->out,
                    "\t.headerflags\t@\"%s%s%s%sEF_CUDA_SM%u EF_CUDA_VIRTUAL_SM(EF_CUDA_SM%u)\"\n",
                    !remade && old_flags & OLD_TEXTURES_UNIFIED ? "EF_CUDA_TEXMODE_UNIFIED " : "",
                    !remade && old_flags & OLD_TEXTURES_INDEPENDENT ? "EF_CUDA_TEXMODE_INDEPENDENT "
                                                                    : "",
                    remade || old_flags & OLD_64_BIT ? "EF_CUDA_64BIT_ADDRESS " : "",
                    accelerated ? "EF_CUDA_ACCELERATORS " : "", c->target.number,
                    remade ? c->target.number : c->virtual_number);
}

/* Prints one function, and returns the start of the next function's texts. */
static const char *print_function(listing *l, const cubin_function *function, const char *texts) {
    text_printf(&l->dump->out, "\t\tFunction : %s\n", function->info.name);
    print_header_flags(l);
    for (size_t i = 0; i < word_count(function); i++) {
        size_t pc = i * SASS_WORD_BYTES;
        print_instruction(l, pc, texts, sass_word_at(function->code.data + pc));
        texts += strlen(texts) + 1;
        dump_flush_if_full(l->dump);
    }
    text_add(&l->dump->out, "\t\t..........\n\n\n");
    return texts;
}

/* Prints functions that share a hex column. */
static void print_together(listing *l, const cubin_function *const *functions, size_t count) {
    text_clear(&l->texts);
    l->longest = 0;
    for (size_t i = 0; i < count; i++)
        add_texts(l, functions[i]);
    const char *texts = l->texts.data;
    for (size_t i = 0; i < count && !l->texts.failed && !ferror(l->dump->stream); i++)
        texts = print_function(l, functions[i], texts);
}

fatbin_error *print_sass(dump *d, const chosen_cubin *chosen) {
    const cubin *c = &chosen->cubin;
    target_spelling name = cubin_target(c->target);
    text_printf(&d->out, "\n\tcode for %s\n", name.text);
    listing l = {.dump = d, .chosen = chosen};
    if (!sass_isa_of(c->target.number, &l.isa))
        return chosen->functions.count ? sass_unsupported(c->target.number) : NULL;
    if (c->new_layout && !chosen->filtered)
        text_printf(&d->out, "\t.target\t%s\n\n", name.text);

    size_t step = chosen->filtered ? 1 : chosen->functions.count;
    for (size_t i = 0; i < chosen->functions.count; i += step)
        print_together(&l, chosen->functions.items + i, step);
    if (l.unknown)
        dump_message(d, "warning", "%zu instruction%s for %s could not be decoded: see UNKNOWN",
                     l.unknown, plural(l.unknown), name.text);
    bool failed = l.texts.failed;
    text_free(&l.texts);
    return failed ? error_no_memory() : NULL;
}
