/* Sorts a library's instructions by shape, so that nvdisasm need only see one word of each.
 *
 * Two words have one shape if they differ only in scheduling, in which registers they name, and in
 * the size of their integers. Whether a register is RZ or PT, and whether an integer is zero or
 * negative, belongs to the shape. So does every bit of a float, and all that a row calls unused. */
#include "words.h"

#include "base/map.h"
#include "container/reader.h"
#include "cubin/cubin.h"

/* In the high half: the stall, the scoreboards and the waits. The yield bit bears on `.reuse`. */
#define UNPRINTED_SCHEDULE UINT64_C(0x03ffde0000000000)
#define GUARD_NUMBER UINT64_C(0x7000)
#define UNKNOWN_OPERANDS UINT64_C(0xffffffffffff0000)

typedef struct {
    sass_word rest;
    uint64_t classes;
    uint64_t sm;
} shape;

typedef struct {
    shape shape;
    sass_word example;
    uint64_t count;
} shape_count;

typedef struct {
    map by_shape;
    ARRAY(shape_count *) counts;
    arena arena;
    fatbin_error *error;
} census;

static void clear_field(sass_word *word, const sass_field *field) {
    for (size_t i = 0; i < SASS_FIELD_PIECES && field->pieces[i].width; i++) {
        unsigned start = field->pieces[i].start;
        uint64_t bits = sass_bits(*word, start, field->pieces[i].width);
        word->low ^= start < 64 ? bits << start : 0;
        word->high ^= start < 64 ? bits >> 1 >> (63 - start) : bits << (start - 64);
    }
}

static void add_operand(shape *s, const sass_operand *operand, const sass_operand_spec *spec) {
    for (size_t i = 0; i < SASS_OPERAND_REGISTERS; i++) {
        if (spec->registers[i].number.pieces[0].width) {
            clear_field(&s->rest, &spec->registers[i].number);
            s->classes = s->classes << 1 | (operand->registers[i].count == 0);
        }
    }
    bool is_float = operand->kind == SASS_OPERAND_IMMEDIATE && operand->type >= SASS_TYPE_F16;
    if (is_float || !spec->value.pieces[0].width)
        return;
    clear_field(&s->rest, &spec->value);
    /* A target's class is that of its offset, as a word may be decoded at any address. */
    int64_t value = operand->value - (operand->kind == SASS_OPERAND_TARGET ? SASS_WORD_BYTES : 0);
    s->classes = s->classes << 3 | (uint64_t)(value < 0) << 2 | (uint64_t)(value == 0) << 1 |
                 (operand->flags & SASS_HIDDEN ? 1 : 0);
}

static shape shape_of(unsigned sm, sass_isa isa, sass_word word) {
    shape s = {.rest = {word.low & ~GUARD_NUMBER, word.high & ~UNPRINTED_SCHEDULE}, .sm = sm};
    sass_instruction instruction;
    if (!sass_decode(isa, word, 0, &instruction)) {
        s.rest.low &= ~UNKNOWN_OPERANDS;
        return s;
    }
    /* The row tells IMAD.SHL from IMAD, which only the size of an integer does. */
    s.sm |= (uint64_t)(instruction.row - sass_rows + 1) << 32;
    s.classes = instruction.guard.registers[0].count;
    for (size_t i = 0; i < instruction.operand_count; i++)
        add_operand(&s, &instruction.operands[i], sass_spec_of(instruction.row, i));
    return s;
}

static bool count_word(census *c, unsigned sm, sass_isa isa, sass_word word) {
    shape s = shape_of(sm, isa, word);
    bool added;
    map_entry *entry = map_insert(&c->by_shape, &s, sizeof s, &added);
    if (entry && added) {
        shape_count *first = arena_alloc(&c->arena, 1, sizeof *first);
        if (!first || !array_push(&c->counts, first))
            return false;
        *first = (shape_count){s, word, 0};
        entry->key = &first->shape;
        entry->pointer = first;
    }
    if (entry)
        ((shape_count *)entry->pointer)->count++;
    return entry != NULL;
}

static fatbin_error *count_cubin(census *c, span bytes) {
    cubin opened;
    fatbin_error *error = cubin_open(bytes, &opened);
    if (error)
        return error;
    sass_isa isa;
    size_t count = sass_isa_of(opened.target.number, &isa) ? opened.function_count : 0;
    for (size_t i = 0; i < count; i++) {
        span code = opened.functions[i].code;
        for (size_t at = 0; at + SASS_WORD_BYTES <= code.size && !error; at += SASS_WORD_BYTES)
            if (!count_word(c, opened.target.number, isa, sass_word_at(code.data + at)))
                error = error_no_memory();
    }
    cubin_close(&opened);
    return error;
}

static bool count_image(void *context, const fatbin_image *image, span bytes, fatbin_error *error) {
    census *c = context;
    if (!error && (error = count_cubin(c, bytes)))
        error = image_error(image, error);
    c->error = error;
    return !error;
}

static fatbin_error *count_file(census *c, const char *path) {
    fatbin_file *file;
    fatbin_error *error = fatbin_open(path, NULL, &file);
    if (error)
        return error;
    image_list cubins = {0};
    for (size_t i = 0; i < file->modules.count && !c->error; i++) {
        const fatbin_module *module = file->modules.items[i];
        for (size_t j = 0; j < module->image_count && !c->error; j++)
            if (module->images[j].target.kind == FATBIN_CUBIN &&
                !array_push(&cubins, &module->images[j]))
                c->error = error_no_memory();
    }
    if (!c->error)
        images_load_each(&cubins, 1, count_image, c);
    array_free(&cubins);
    fatbin_close(file);
    return c->error ? error_wrap(c->error, "%s", path) : NULL;
}

fatbin_error *print_shapes(char *const *paths, size_t count) {
    census c = {0};
    fatbin_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = count_file(&c, paths[i]);
    for (size_t i = 0; i < c.counts.count && !error; i++) {
        const shape_count *one = c.counts.items[i];
        printf(WORD_FORMAT " %" PRIu64 "\n", (unsigned)one->shape.sm, one->example.high,
               one->example.low, one->count);
    }
    map_free(&c.by_shape);
    array_free(&c.counts);
    arena_free(&c.arena);
    return error;
}
