/* The compiled table, which compiler/compile_table.py writes from table/ at build time.
 *
 * Everything refers to everything else by index, so the arrays need no relocation at start-up. */
#ifndef FATBIN_SASS_ROW_H
#define FATBIN_SASS_ROW_H

#include "sass/sass.h"

enum {
    SASS_KEY_COUNT = 1 << 12, /* the opcode and the form: the low bits of a word */
    SASS_FIELD_PIECES = 5,
};

/* Runs of bits, least significant first. A width of 0 ends them. */
typedef struct {
    struct {
        uint8_t start, width;
    } pieces[SASS_FIELD_PIECES];
} sass_field;

/* A field's value picks sass_choices[first + value]: a number, or an offset in sass_names, where 0
 * means that the row does not explain the value. `first` is 0 where there is no lookup. */
typedef struct {
    sass_field field;
    uint16_t first;
} sass_lookup;

typedef struct {
    uint8_t file;
    sass_field number;
    uint8_t count;
    bool flipped;   /* the number is stored with its bits inverted */
    bool following; /* it is the register after the one named */
} sass_register_spec;

typedef enum {
    SASS_STYLE_SIGNED = 1 << 0,     /* `value` has a sign */
    SASS_STYLE_JOINED = 1 << 1,     /* follows a space, not a comma: BRX R2 -0x10 */
    SASS_STYLE_INSIDE = 1 << 2,     /* |R0.H1|, not |R0|.H1 */
    SASS_STYLE_LIST = 1 << 3,       /* the numbers of the set bits: {2,1} */
    SASS_STYLE_DESCRIPTOR = 1 << 4, /* an address shows its descriptor */
    SASS_STYLE_QUIET_URZ = 1 << 5,  /* an address leaves out +URZ */
    SASS_STYLE_KEEP_BASE = 1 << 6,  /* an address shows a base of RZ */
    SASS_STYLE_LONE_MINUS = 1 << 7, /* an offset with no register keeps its sign */
} sass_style;

typedef struct {
    uint8_t kind, role, type, style;
    uint8_t negate_bit, absolute_bit, invert_bit, reuse_bit; /* 0: none */
    uint8_t scale;
    int16_t omitted; /* the number or value that is not printed; -1: none */
    uint16_t prefix; /* of an address: "tmem" */
    sass_register_spec registers[SASS_OPERAND_REGISTERS];
    sass_field value;
    sass_lookup count; /* overrides the first register's */
    sass_lookup name;
} sass_operand_spec;

/* One form and one alternative of a line of the table. */
typedef struct sass_row {
    sass_word mask, bits; /* all bits that no field explains are in the mask */
    uint16_t isas;        /* a bit for each sass_isa */
    uint16_t place;       /* "integer.txt:12" */
    uint16_t mnemonic, operation;
    uint16_t first_modifier; /* in sass_modifiers */
    uint16_t first_operand;  /* in sass_operand_lists */
    uint8_t modifier_count, operand_count;
    uint8_t op_class, flow, space, guard_file;
    sass_lookup access_bytes;
} sass_row;

typedef struct {
    uint16_t sm;
    sass_isa isa;
} sass_target;

extern const sass_target sass_targets[]; /* ends with sm 0 */
extern const char sass_names[];
extern const uint16_t sass_choices[];
extern const sass_lookup sass_modifiers[];
extern const sass_operand_spec sass_operand_specs[];
extern const uint16_t sass_operand_lists[];
extern const sass_row sass_rows[];      /* by key; the first that matches wins */
extern const uint16_t sass_first_row[]; /* for each key, and one more for the end */

static inline const sass_operand_spec *sass_spec_of(const sass_row *row, size_t operand) {
    return &sass_operand_specs[sass_operand_lists[row->first_operand + operand]];
}

/* Extracts up to 64 bits, which may straddle the word's two halves. */
static inline uint64_t sass_bits(sass_word word, unsigned start, unsigned width) {
    uint64_t bits = start >= 64 ? word.high >> (start - 64)
                                : word.low >> start | word.high << 1 << (63 - start);
    return width < 64 ? bits & ((UINT64_C(1) << width) - 1) : bits;
}

#endif
