/* Single precision, and the special function unit. */
#include "emulator/sass/forms/float.h"

static sass_term read_term(sass_lowering *lowering, unsigned operand) {
    return sass_term_of(lowering, operand, sass_source(lowering, operand), EMU_TYPE_F32);
}

/* The row's argument is the operation. All but the last source may be halves. */
static void lower_arithmetic(sass_lowering *lowering) {
    static const double scales[] = {0.125, 0.25, 0.5, 2, 4, 8};
    emu_op op = sass_float_op(lowering, lowering->form->argument, EMU_TYPE_F32);
    int scale = sass_takes_one(lowering, "D8 D4 D2 M2 M4 M8", -1);
    if (scale >= 0) {
        op.id = EMU_OP_SCALED_MULTIPLY_F32;
        op.constant = f64_bits(scales[scale]);
    }
    emu_type half = sass_takes(lowering, "BF16") ? EMU_TYPE_BF16 : EMU_TYPE_F16;
    unsigned count = lowering->instruction->operand_count - 1u;
    sass_term terms[3];
    for (unsigned i = 0; i < count; i++)
        terms[i] =
            sass_operand_at(lowering, 1 + i)->type == SASS_TYPE_F16
                ? (sass_term){sass_widen_half(lowering, sass_half_source(lowering, 1 + i), half)}
                : read_term(lowering, 1 + i);
    sass_emit_arithmetic(lowering, op, terms, count);
}

/* A source is a pair in either order, or one value that is used twice. Then .NP negates the upper
 * value. */
static sass_term read_pair(sass_lowering *lowering, unsigned operand) {
    enum { IN_ORDER, SWAPPED, REPEATED, ORDERS };
    emu_builder *builder = lowering->builder;
    int selector = sass_takes_selector(
        lowering, operand, "F32x2.HI_LO F32x2.LO_HI F32 F32x2.HI_LO.NP F32x2.LO_HI.NP F32.NP",
        REPEATED);
    int order = selector % ORDERS;
    emu_reg pair = order == IN_ORDER
                       ? sass_wide_source(lowering, operand, 0)
                       : emu_join(builder, sass_source_word(lowering, operand, order == SWAPPED),
                                  sass_source_word(lowering, operand, 0));
    if (selector >= ORDERS) {
        if (sass_takes_flag(lowering, operand, SASS_ABSOLUTE))
            emu_reject(builder, ".NP on an absolute value");
        pair = emu_prepare(builder, (emu_op){EMU_OP_XOR_64},
                           EMU_OPERANDS(pair, emu_constant(builder, EMU_WIDE, UINT64_C(1) << 63)));
    }
    return sass_term_of(lowering, operand, pair, EMU_TYPE_F32X2);
}

static void lower_pair_arithmetic(sass_lowering *lowering) {
    unsigned count = lowering->instruction->operand_count - 1u;
    sass_term terms[3];
    for (unsigned i = 0; i < count; i++)
        terms[i] = read_pair(lowering, 1 + i);
    sass_emit_arithmetic(
        lowering, sass_float_op(lowering, lowering->form->argument, EMU_TYPE_F32X2), terms, count);
}

/* Each lane of a quad has two letters, for the signs with which it adds its sources: positive,
 * negative or zero. */
static void lower_add_in_quad(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    const char *letters = sass_operand_at(lowering, 3)->name;
    sass_takes_selector(lowering, 3, letters, 0);
    emu_reg lane = emu_special_value(builder, EMU_NARROW, EMU_SPECIAL_LANE, 0), terms[2];
    for (unsigned i = 0; i < 2; i++) {
        /* A lane's bit is moved to the sign by a shift of its number. */
        uint32_t negated = 0, kept = 0;
        for (unsigned k = 0; k < EMU_LANES; k++) {
            negated |= (uint32_t)(letters[k % 4 * 2 + i] == 'N') << (31 - k);
            kept |= (uint32_t)(letters[k % 4 * 2 + i] != 'Z') << (31 - k);
        }
        emu_op shift = {EMU_OP_SHIFT_LEFT_32};
        emu_reg sign =
            emu_prepare(builder, shift, EMU_OPERANDS(sass_constant_word(lowering, negated), lane));
        emu_reg mask =
            emu_prepare(builder, shift, EMU_OPERANDS(sass_constant_word(lowering, kept), lane));
        sign = emu_prepare(builder, (emu_op){EMU_OP_AND_32},
                           EMU_OPERANDS(sign, sass_constant_word(lowering, 1u << 31)));
        mask = emu_prepare(builder, (emu_op){EMU_OP_SHIFT_RIGHT_S32_BY_CONSTANT, .constant = 31},
                           &mask, 1);
        terms[i] = emu_compute(builder, (emu_op){EMU_OP_LOGIC_3},
                               EMU_OPERANDS(sass_source(lowering, 1 + i), mask, sign,
                                            sass_constant_word(lowering, (0xf0 & 0xcc) ^ 0xaa)));
    }
    sass_emit(lowering, 0, sass_float_op(lowering, EMU_OP_ADD_F32, EMU_TYPE_F32), terms, 2);
}

static void lower_extreme(sass_lowering *lowering) {
    unsigned count = lowering->instruction->operand_count - 2u;
    emu_reg values[3];
    for (unsigned i = 0; i < count; i++)
        values[i] = sass_source(lowering, 1 + i);
    sass_emit_extreme(lowering, EMU_OP_MIN_MAX_F32, EMU_TYPE_F32, values, count);
}

/* Reads two sources, for an instruction that does no arithmetic on them. */
static void read_flushed(sass_lowering *lowering, unsigned first, emu_reg values[2]) {
    bool flushes = sass_takes(lowering, "FTZ");
    for (unsigned i = 0; i < 2; i++) {
        values[i] = sass_float_source(lowering, first + i, EMU_TYPE_F32);
        if (flushes)
            values[i] =
                emu_prepare(lowering->builder,
                            (emu_op){EMU_OP_COMPARABLE_F32, .type = {EMU_TYPE_F32}}, &values[i], 1);
    }
}

static void lower_select(sass_lowering *lowering) {
    emu_reg values[2];
    read_flushed(lowering, 1, values);
    bool swaps = sass_takes_flag(lowering, 3, SASS_INVERT);
    sass_emit(lowering, 0, (emu_op){EMU_OP_SELECT_32},
              EMU_OPERANDS(values[swaps], values[!swaps], sass_source_word(lowering, 3, 0)));
}

static void lower_set(sass_lowering *lowering) {
    emu_reg values[2];
    read_flushed(lowering, 1, values);
    emu_reg answer = sass_test_f32(lowering, sass_take_float_test(lowering), values[0], values[1]);
    answer =
        sass_combine(lowering, sass_take_combination(lowering), answer, sass_source(lowering, 3));
    sass_emit(lowering, 0, (emu_op){EMU_OP_SELECT_32},
              EMU_OPERANDS(sass_constant_word(lowering, f32_bits(1)),
                           sass_constant_word(lowering, 0), answer));
}

static void lower_compare(sass_lowering *lowering) {
    emu_reg values[2];
    read_flushed(lowering, 2, values);
    sass_compare(lowering, 0, sass_take_float_test(lowering), EMU_TYPE_F32, values[0], values[1],
                 4);
}

/* Signs make no difference to it. */
static void lower_check_division(sass_lowering *lowering) {
    for (unsigned i = 1; i <= 2; i++)
        sass_takes_flag(lowering, i, SASS_NEGATE | SASS_ABSOLUTE);
    emu_reg dividend = sass_source(lowering, 1);
    sass_emit(lowering, 0, (emu_op){EMU_OP_IS_HARD_DIVISION},
              EMU_OPERANDS(dividend, sass_source(lowering, 2)));
}

/* The special function unit */

/* The source and the result are the upper words of doubles. */
static void lower_double_function(sass_lowering *lowering, emu_op_id id) {
    emu_builder *builder = lowering->builder;
    bool is_immediate = sass_operand_at(lowering, 1)->kind == SASS_OPERAND_IMMEDIATE;
    emu_reg word =
        sass_with_signs(lowering, 1, sass_source_word(lowering, 1, is_immediate), EMU_TYPE_F32);
    emu_reg wide = emu_emit_step(builder, (emu_step){EMU_OP_JOIN_HALVES, .a = word, .b = word});
    sass_emit(lowering, 0, (emu_op){EMU_OP_HIGH_HALF},
              EMU_OPERANDS(emu_emit_step(builder, (emu_step){id, .a = wide})));
}

static void lower_special_function(sass_lowering *lowering) {
    static const emu_op_id ids[] = {EMU_OP_MUFU_RECIPROCAL,     EMU_OP_MUFU_COSINE,
                                    EMU_OP_MUFU_SINE,           EMU_OP_MUFU_EXP2,
                                    EMU_OP_APPROXIMATE_LOG2,    EMU_OP_APPROXIMATE_RSQRT,
                                    EMU_OP_APPROXIMATE_SQRT,    EMU_OP_APPROXIMATE_TANH,
                                    EMU_OP_MUFU_RECIPROCAL_F64, EMU_OP_MUFU_RSQRT_F64};
    emu_op_id id =
        ids[sass_takes_one(lowering, "RCP COS SIN EX2 LG2 RSQ SQRT TANH RCP64H RSQ64H", 0)];
    int half = sass_takes_one(lowering, "F16 BF16", -1);
    if (half >= 0)
        sass_emit(lowering, 0,
                  (emu_op){id == EMU_OP_MUFU_EXP2 ? EMU_OP_APPROXIMATE_EXP2_HALF
                                                  : EMU_OP_APPROXIMATE_TANH_HALF,
                           .type = {half ? EMU_TYPE_BF16 : EMU_TYPE_F16}},
                  EMU_OPERANDS(sass_half_source(lowering, 1)));
    else if (sass_operand_at(lowering, 1)->type == SASS_TYPE_F64)
        lower_double_function(lowering, id);
    else
        sass_emit(lowering, 0, (emu_op){id, .ftz = true},
                  EMU_OPERANDS(sass_float_source(lowering, 1, EMU_TYPE_F32)));
}

SASS_FAMILY(single) = {
    {"add_f32", lower_arithmetic, NULL, EMU_OP_ADD_F32},
    {"multiply_f32", lower_arithmetic, NULL, EMU_OP_MULTIPLY_F32},
    {"fma_f32", lower_arithmetic, NULL, EMU_OP_MULTIPLY_ADD_F32},
    {"add_f32_f16", lower_arithmetic, NULL, EMU_OP_ADD_F32},
    {"fma_f32_f16", lower_arithmetic, NULL, EMU_OP_MULTIPLY_ADD_F32},
    {"add_f32x2", lower_pair_arithmetic, NULL, EMU_OP_ADD_F32X2},
    {"multiply_f32x2", lower_pair_arithmetic, NULL, EMU_OP_MULTIPLY_F32X2},
    {"fma_f32x2", lower_pair_arithmetic, NULL, EMU_OP_MULTIPLY_ADD_F32X2},
    {"add_in_quad", lower_add_in_quad, "NDV"},
    {"min_max_f32", lower_extreme},
    {"min_max3_f32", lower_extreme},
    {"select_f32", lower_select},
    {"set_f32", lower_set, "BF"},
    {"compare_f32", lower_compare},
    {"check_division", lower_check_division},
    {"special_function", lower_special_function},
    {0},
};
