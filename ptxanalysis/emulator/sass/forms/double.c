/* Double precision. */
#include "emulator/sass/forms/float.h"

/* The row's argument is the operation. */
static void lower_arithmetic(sass_lowering *lowering) {
    unsigned count = lowering->instruction->operand_count - 1u;
    sass_term terms[3];
    for (unsigned i = 0; i < count; i++)
        terms[i] =
            sass_term_of(lowering, 1 + i, sass_wide_source(lowering, 1 + i, 0), EMU_TYPE_F64);
    sass_emit_arithmetic(lowering, sass_float_op(lowering, lowering->form->argument, EMU_TYPE_F64),
                         terms, count);
}

/* There is no minimum or maximum of doubles, but a comparison that prepares for one. Its first
 * answer is whether to select A, and its second is whether both sources are NaNs. */
static void lower_extreme_test(sass_lowering *lowering, bool is_max, emu_reg a, emu_reg b) {
    emu_builder *builder = lowering->builder;
    emu_reg is_a_nan = emu_emit_step(builder, (emu_step){EMU_OP_UNORDERED_F64, .a = a, .b = a});
    emu_reg is_b_nan = emu_emit_step(builder, (emu_step){EMU_OP_UNORDERED_F64, .a = b, .b = b});
    emu_reg takes_a = emu_compute(builder, (emu_op){EMU_OP_IS_EXTREME_F64, .constant = is_max},
                                  EMU_OPERANDS(a, b));
    takes_a =
        sass_combine(lowering, sass_take_combination(lowering), takes_a, sass_source(lowering, 4));
    emu_emit_move(builder, sass_result(lowering, 0), takes_a);
    sass_emit(lowering, 1, (emu_op){EMU_OP_AND_PREDICATE}, EMU_OPERANDS(is_a_nan, is_b_nan));
}

static void lower_compare(sass_lowering *lowering) {
    emu_reg a = sass_float_source(lowering, 2, EMU_TYPE_F64);
    emu_reg b = sass_float_source(lowering, 3, EMU_TYPE_F64);
    int extreme = sass_takes_one(lowering, "MIN MAX", -1);
    if (extreme >= 0)
        lower_extreme_test(lowering, extreme, a, b);
    else
        sass_compare(lowering, 0, sass_take_float_test(lowering), EMU_TYPE_F64, a, b, 4);
}

SASS_FAMILY(double) = {
    {"add_f64", lower_arithmetic, NULL, EMU_OP_ADD_F64},
    {"multiply_f64", lower_arithmetic, NULL, EMU_OP_MULTIPLY_F64},
    {"fma_f64", lower_arithmetic, NULL, EMU_OP_MULTIPLY_ADD_F64},
    {"compare_f64", lower_compare},
    {0},
};
