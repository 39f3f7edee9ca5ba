/* Gives names to the places in a function that code jumps to, and to what relocations refer to. */
#include "flow/listing.h"

#include "base/demangle.h"
#include "cubin/relocations.h"

#define WIDEST_ALIGNED 56 /* a longer text pushes its own comment aside, and no other */

static fatbin_error *index_relocations(listed_cubin *c) {
    const elf_file *elf = &c->cubin.elf;
    c->relocations = arena_alloc(&c->cubin.arena, elf->section_count, sizeof(size_t));
    c->earlier = arena_alloc(&c->cubin.arena, elf->section_count, sizeof(size_t));
    if (!c->relocations || !c->earlier)
        return error_no_memory();
    for (size_t i = 1; i < elf->section_count; i++) {
        const GElf_Shdr *header = &elf->sections[i].header;
        bool relocates = header->sh_type == SHT_REL || header->sh_type == SHT_RELA;
        if (relocates && header->sh_info < elf->section_count) {
            c->earlier[i] = c->relocations[header->sh_info];
            c->relocations[header->sh_info] = i;
        }
    }
    return NULL;
}

fatbin_error *listed_cubin_open(span bytes, listed_cubin *out, fatbin_error **lines_error) {
    *out = (listed_cubin){0};
    *lines_error = NULL;
    fatbin_error *error = cubin_open(bytes, &out->cubin);
    if (error)
        return error;
    error = index_relocations(out);
    if (!error)
        error = machine_code_open(&out->cubin, &out->code);
    if (error)
        cubin_close(&out->cubin);
    else
        *lines_error = cubin_lines_read(&out->cubin, &out->lines);
    if (*lines_error)
        out->lines = (cubin_lines){0};
    return error;
}

void listed_cubin_close(listed_cubin *c) {
    cubin_lines_free(&c->lines);
    machine_code_close(&c->code);
    cubin_close(&c->cubin);
}

static listing_note *note_at(const listing *l, uint64_t offset) {
    bool inside = offset % SASS_WORD_BYTES == 0 && offset / SASS_WORD_BYTES < l->count;
    return inside ? &l->notes[offset / SASS_WORD_BYTES] : NULL;
}

/* `$kernel$_Z6helperv` is shown as `helper()`. */
static const char *readable_name(listing *l, const char *name) {
    const char *last_part = name[0] == '$' ? strrchr(name, '$') + 1 : name;
    const char *demangled = demangle(&l->arena, last_part);
    return demangled && *demangled ? demangled : name;
}

static void note_relocations(listing *l) {
    const cubin *c = &l->source->cubin;
    for (size_t i = l->source->relocations[l->function->section]; i; i = l->source->earlier[i]) {
        cubin_relocation entry;
        for (size_t j = 0; cubin_relocation_at(c, &c->elf.sections[i], j, &entry); j++) {
            listing_note *note = note_at(l, entry.offset);
            if (note && !note->symbol && entry.symbol && *entry.symbol->name)
                note->symbol = readable_name(l, entry.symbol->name);
        }
    }
}

static void note_helpers(listing *l) {
    size_t count;
    const code_helper *helpers = machine_code_helpers(&l->source->code, l->function, &count);
    for (size_t i = 0; i < count; i++) {
        listing_note *note = note_at(l, helpers[i].offset);
        if (note)
            note->label = readable_name(l, helpers[i].name);
    }
}

static bool decode_at(const listing *l, size_t index, sass_instruction *out) {
    size_t pc = index * SASS_WORD_BYTES;
    return sass_decode(l->source->code.isa, sass_word_at(l->function->code.data + pc), pc, out);
}

/* Returns the note of the instruction that this one jumps to, or NULL. For a relative return, or a
 * call through a register, the target is only a base address. A relocated target is not known
 * yet. */
static listing_note *destination_of(const listing *l, const sass_instruction *instruction) {
    bool is_base =
        instruction->flow == SASS_FLOW_RETURN || instruction->flow == SASS_FLOW_CALL_EXTERNAL;
    if (!instruction->has_target || is_base || note_at(l, instruction->pc)->symbol)
        return NULL;
    return note_at(l, instruction->target);
}

static size_t guard_length(const char *spelt) {
    return spelt[0] == '@' ? strcspn(spelt, " ") + 1 : 0;
}

static bool note_branches(listing *l) {
    static const char unnamed[] = "";
    for (size_t i = 0; i < l->count; i++) {
        sass_instruction instruction;
        char spelt[SASS_MAX_TEXT];
        l->unknown += !decode_at(l, i, &instruction);
        size_t width = sass_print(&instruction, spelt) - guard_length(spelt);
        l->widest = max_u64(l->widest, min_u64(width, WIDEST_ALIGNED));
        listing_note *destination = destination_of(l, &instruction);
        if (destination && !destination->label)
            destination->label = unnamed;
    }
    size_t labels = 0;
    for (size_t i = 0; i < l->count; i++)
        if (l->notes[i].label == unnamed &&
            !(l->notes[i].label = arena_printf(&l->arena, ".L%zu", labels++)))
            return false;
    return true;
}

fatbin_error *listing_make(const listed_cubin *c, const cubin_function *function, bool with_live,
                           listing *out) {
    *out = (listing){
        .source = c, .function = function, .count = function->code.size / SASS_WORD_BYTES};
    out->notes = arena_alloc(&out->arena, out->count, sizeof *out->notes);
    if (out->notes) {
        note_relocations(out);
        note_helpers(out);
    }
    fatbin_error *error = out->notes && note_branches(out) ? NULL : error_no_memory();
    size_t unknown;
    if (!error && with_live)
        error = flow_sass_pressure(&c->code, function, &out->live, &unknown);
    if (error)
        listing_free(out);
    return error;
}

void listing_free(listing *l) {
    free(l->live);
    arena_free(&l->arena);
}

static char scoreboard_digit(unsigned scoreboard) {
    return scoreboard == SASS_NO_SCOREBOARD ? '-' : (char)('0' + scoreboard);
}

/* Formats the scheduling fields in the notation of maxas and CuAssembler: B0-2---:R-:W1:Y:S04. */
static void spell_control(const sass_schedule *schedule, char *out, size_t size) {
    char waits[] = "------";
    for (unsigned i = 0; waits[i]; i++)
        if (schedule->wait_mask >> i & 1)
            waits[i] = scoreboard_digit(i);
    snprintf(out, size, "B%s:R%c:W%c:%c:S%02u", waits, scoreboard_digit(schedule->read_barrier),
             scoreboard_digit(schedule->write_barrier), schedule->yield ? 'Y' : '-',
             schedule->stall);
}

void listing_line_at(const listing *l, size_t index, listing_line *out) {
    sass_instruction *instruction = &out->instruction;
    decode_at(l, index, instruction);
    out->target_at = sass_print(instruction, out->text);
    out->guard_length = guard_length(out->text);
    const listing_note *destination = destination_of(l, instruction);
    out->target_label = destination ? destination->label : NULL;
    if (destination) /* a target is always the last operand */
        out->target_at = (size_t)(strrchr(out->text, ' ') + 1 - out->text);

    char *digits = sass_put_hex_digits(stpcpy(out->hex, "0x"), instruction->word.high, 16);
    *sass_put_hex_digits(digits, instruction->word.low, 16) = '\0';
    spell_control(&instruction->schedule, out->control, sizeof out->control);
    out->location =
        source_user_location(cubin_line_at(&l->source->lines, l->function, instruction->pc));
}
