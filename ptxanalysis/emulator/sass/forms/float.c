/* What the floating-point forms share: the signs of operands, and modifiers. */
#include "emulator/sass/forms/float.h"

/* Signs. They change only the sign bit, except that a double's NaN keeps its own. */

static uint64_t sign_bits(emu_type type) {
    uint64_t sign = float_sign(float_format_of(type == EMU_TYPE_F32X2 ? EMU_TYPE_F32 : type));
    return sign >> (emu_type_bits(type) - 1) ? sign : sign | sign << emu_type_bits(type) / 2;
}

/* Whether a value is a constant, and if it is a double, also not a NaN. */
static bool is_plain_constant(const sass_lowering *lowering, emu_reg value, emu_type type,
                              uint64_t *bits) {
    return emu_is_constant(lowering->builder, value, bits) &&
           (type != EMU_TYPE_F64 || float_unpack(float_format_of(type), *bits).kind != NUMBER_NAN);
}

static emu_reg change_sign(sass_lowering *lowering, emu_reg value, emu_type type, bool negates) {
    emu_builder *builder = lowering->builder;
    uint64_t signs = sign_bits(type), bits;
    if (is_plain_constant(lowering, value, type, &bits))
        return emu_constant(builder, value.width, negates ? bits ^ signs : bits & ~signs);
    if (type == EMU_TYPE_F64)
        return emu_prepare(builder, (emu_op){negates ? EMU_OP_NEGATE_F64 : EMU_OP_ABSOLUTE_F64},
                           &value, 1);
    static const emu_op_id ids[2][2] = {{EMU_OP_AND_32, EMU_OP_AND_64},
                                        {EMU_OP_XOR_32, EMU_OP_XOR_64}};
    emu_reg mask = emu_constant(builder, value.width, negates ? signs : ~signs);
    return emu_prepare(builder, (emu_op){ids[negates][value.width == EMU_WIDE]},
                       EMU_OPERANDS(value, mask));
}

sass_term sass_term_of(sass_lowering *lowering, unsigned operand, emu_reg value, emu_type type) {
    if (sass_takes_flag(lowering, operand, SASS_ABSOLUTE))
        value = change_sign(lowering, value, type, false);
    return (sass_term){value, sass_takes_flag(lowering, operand, SASS_NEGATE)};
}

emu_reg sass_term_value(sass_lowering *lowering, sass_term term, emu_type type) {
    return term.is_negated ? change_sign(lowering, term.value, type, true) : term.value;
}

emu_reg sass_with_signs(sass_lowering *lowering, unsigned operand, emu_reg value, emu_type type) {
    return sass_term_value(lowering, sass_term_of(lowering, operand, value, type), type);
}

emu_reg sass_float_source(sass_lowering *lowering, unsigned operand, emu_type type) {
    emu_reg value = type == EMU_TYPE_F64 ? sass_wide_source(lowering, operand, 0)
                                         : sass_source(lowering, operand);
    return sass_with_signs(lowering, operand, value, type);
}

emu_reg sass_part_source(sass_lowering *lowering, unsigned operand) {
    static const uint8_t positions[] = {0, 8, 16, 24, 16, 16};
    emu_op shift = {
        EMU_OP_SHIFT_RIGHT_U32_BY_CONSTANT,
        .constant =
            positions[sass_takes_selector(lowering, operand, "H0_H0 B1 B2 B3 H1 H1_H1", 0)]};
    emu_reg value = sass_source(lowering, operand);
    return shift.constant ? emu_prepare(lowering->builder, shift, &value, 1) : value;
}

emu_reg sass_half_source(sass_lowering *lowering, unsigned operand) {
    return sass_with_signs(lowering, operand, sass_part_source(lowering, operand), EMU_TYPE_F16);
}

emu_reg sass_widen_half(sass_lowering *lowering, emu_reg half, emu_type type) {
    emu_op widen = {type == EMU_TYPE_F16 ? EMU_OP_F32_FROM_F16 : EMU_OP_F32_FROM_BF16};
    return emu_prepare(lowering->builder, widen, &half, 1);
}

/* Arithmetic */

emu_op sass_float_op(sass_lowering *lowering, emu_op_id id, emu_type type) {
    static const uint8_t roundings[] = {EMU_ROUND_NEAREST, EMU_ROUND_DOWN, EMU_ROUND_UP,
                                        EMU_ROUND_ZERO};
    int rounding = sass_takes_one(lowering, "RN RM RP RZ ROUND FLOOR CEIL TRUNC", 0) % 4;
    bool ftz = sass_takes(lowering, "FTZ"), sat = sass_takes(lowering, "SAT");
    return (emu_op){id, .type = {type}, .rounding = roundings[rounding], .ftz = ftz, .sat = sat};
}

static emu_op_id subtraction_for(emu_op_id addition) {
    switch (addition) {
    case EMU_OP_ADD_F32: return EMU_OP_SUBTRACT_F32;
    case EMU_OP_ADD_F32X2: return EMU_OP_SUBTRACT_F32X2;
    case EMU_OP_ADD_F64: return EMU_OP_SUBTRACT_F64;
    case EMU_OP_ADD_HALF: return EMU_OP_SUBTRACT_HALF;
    default: return EMU_OP_NONE;
    }
}

static bool is_varying(const sass_lowering *lowering, sass_term term) {
    return emu_value_of(lowering->builder, term.value)->level == EMU_VARYING;
}

/* Doubles keep their order, which decides between two NaNs, unless the second is a constant. */
static void settle_sum(sass_lowering *lowering, emu_op *op, sass_term *terms) {
    uint64_t bits;
    bool may_swap = op->type[0] != EMU_TYPE_F64 ||
                    is_plain_constant(lowering, terms[1].value, EMU_TYPE_F64, &bits);
    if (may_swap && terms[0].is_negated && is_varying(lowering, terms[0])) {
        sass_term first = terms[0];
        terms[0] = terms[1];
        terms[1] = first;
    }
    if (terms[1].is_negated)
        op->id = subtraction_for(op->id);
    terms[1].is_negated = false;
}

/* A product's sign goes on a factor that does not change, if there is one. */
static void settle_product(const sass_lowering *lowering, sass_term *factors) {
    bool is_negated = factors[0].is_negated != factors[1].is_negated;
    factors[0].is_negated = factors[1].is_negated = false;
    factors[is_varying(lowering, factors[0])].is_negated = is_negated;
}

void sass_settle_signs(sass_lowering *lowering, emu_op *op, sass_term *terms, size_t count,
                       emu_reg *sources) {
    if (subtraction_for(op->id) != EMU_OP_NONE)
        settle_sum(lowering, op, terms);
    else
        settle_product(lowering, terms);
    for (size_t i = 0; i < count; i++)
        sources[i] = sass_term_value(lowering, terms[i], op->type[0]);
}

void sass_emit_arithmetic(sass_lowering *lowering, emu_op op, sass_term *terms, size_t count) {
    emu_reg sources[3];
    sass_settle_signs(lowering, &op, terms, count, sources);
    sass_emit(lowering, 0, op, sources, count);
}

/* Minimum and maximum */

static void emit_extreme(emu_builder *builder, emu_op op, bool is_max, emu_reg to,
                         const emu_reg *values, size_t count) {
    op.min_max.is_max = is_max;
    emu_reg first = count > 2 ? emu_compute(builder, op, values, 2) : values[0];
    emu_emit(builder, op, &to, 1, EMU_OPERANDS(first, values[count - 1]));
}

void sass_emit_extreme(sass_lowering *lowering, emu_op_id id, emu_type type, emu_reg *values,
                       size_t count) {
    emu_builder *builder = lowering->builder;
    emu_op op = sass_float_op(lowering, id, type);
    op.min_max.keeps_nan = sass_takes(lowering, "NAN");
    op.min_max.mixes_signs = op.min_max.drops_signs = count == 2 && sass_takes(lowering, "XORSIGN");
    for (unsigned i = 0; i < count; i++) {
        uint64_t bits = UINT64_MAX;
        (void)emu_is_constant(builder, values[i], &bits);
        if (!op.min_max.mixes_signs)
            values[i] = sass_with_signs(lowering, 1 + i, values[i], type);
        else if (!sass_takes_flag(lowering, 1 + i, SASS_ABSOLUTE) && (bits & sign_bits(type)))
            emu_reject(builder, ".XORSIGN on a source that keeps its sign");
    }
    emu_reg is_min = sass_source(lowering, 1 + (unsigned)count);
    uint64_t known;
    if (emu_is_constant(builder, is_min, &known)) {
        emit_extreme(builder, op, !known, sass_result(lowering, 0), values, count);
        return;
    }
    emu_reg least = emu_temporary(builder, EMU_NARROW),
            greatest = emu_temporary(builder, EMU_NARROW);
    emit_extreme(builder, op, false, least, values, count);
    emit_extreme(builder, op, true, greatest, values, count);
    sass_emit(lowering, 0, (emu_op){EMU_OP_SELECT_32}, EMU_OPERANDS(least, greatest, is_min));
}

/* Comparisons */

unsigned sass_take_float_test(sass_lowering *lowering) {
    return (unsigned)sass_takes_one(lowering,
                                    "F LT EQ LE GT NE GE NUM NAN LTU EQU LEU GTU NEU GEU T", 0);
}

emu_reg sass_test_f32(sass_lowering *lowering, unsigned true_if, emu_reg a, emu_reg b) {
    emu_reg answer = emu_temporary(lowering->builder, EMU_PREDICATE);
    sass_emit_test(lowering->builder, true_if, EMU_TYPE_F32, answer, a, b);
    return answer;
}
