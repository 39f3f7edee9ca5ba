/* What the floating-point forms share. */
#ifndef PTXA_EMULATOR_SASS_FORMS_FLOAT_H
#define PTXA_EMULATOR_SASS_FORMS_FLOAT_H

#include "emulator/core/float_format.h"
#include "emulator/sass/lowering.h"

/* A source whose minus sign is still to be applied, since a form may have a cheaper way. */
typedef struct {
    emu_reg value;
    bool is_negated;
} sass_term;

/* Takes an operand's signs, and applies its `|x|` to a value that has been read from it. */
sass_term sass_term_of(sass_lowering *lowering, unsigned operand, emu_reg value, emu_type type);
emu_reg sass_term_value(sass_lowering *lowering, sass_term term, emu_type type);

/* Like the two above in turn. */
emu_reg sass_with_signs(sass_lowering *lowering, unsigned operand, emu_reg value, emu_type type);

/* An f32 or f64 source, with its signs. */
emu_reg sass_float_source(sass_lowering *lowering, unsigned operand, emu_type type);

/* The byte or half that a source selects, with undefined bits above it. The second of these also
 * applies the signs of an f16 or a bf16. */
emu_reg sass_part_source(sass_lowering *lowering, unsigned operand);
emu_reg sass_half_source(sass_lowering *lowering, unsigned operand);

/* Converts a source's f16 or bf16 to f32. */
emu_reg sass_widen_half(sass_lowering *lowering, emu_reg half, emu_type type);

/* An operation with the instruction's rounding, .FTZ and .SAT. */
emu_op sass_float_op(sass_lowering *lowering, emu_op_id id, emu_type type);

/* Turns the terms of an addition, a multiplication or a multiply-add into the operation's sources,
 * with as few negations as it can. An addition may become a subtraction. */
void sass_settle_signs(sass_lowering *lowering, emu_op *op, sass_term *terms, size_t count,
                       emu_reg *sources);

/* Emits `op` on the operands that follow the first, into the first. */
void sass_emit_arithmetic(sass_lowering *lowering, emu_op op, sass_term *terms, size_t count);

/* Lowers a minimum or maximum of two or three values, which are as the operands hold them. The last
 * operand is true for the minimum. */
void sass_emit_extreme(sass_lowering *lowering, emu_op_id id, emu_type type, emu_reg *values,
                       size_t count);

/* Takes a comparison, as the set of outcomes for which it is true. */
unsigned sass_take_float_test(sass_lowering *lowering);

/* Compares two f32 values into a temporary. */
emu_reg sass_test_f32(sass_lowering *lowering, unsigned true_if, emu_reg a, emu_reg b);

#endif
