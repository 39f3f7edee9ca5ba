/* Comparisons of integers, and logic on predicates. */
#include "emulator/sass/lowering.h"

emu_reg sass_combine(sass_lowering *lowering, emu_op_id id, emu_reg a, emu_reg b) {
    if (sass_equals(lowering, b, id == EMU_OP_AND_PREDICATE))
        return a;
    return emu_emit_step(lowering->builder, (emu_step){id, .a = a, .b = b});
}

emu_op_id sass_take_combination(sass_lowering *lowering) {
    static const emu_op_id ids[] = {EMU_OP_AND_PREDICATE, EMU_OP_OR_PREDICATE,
                                    EMU_OP_XOR_PREDICATE};
    return ids[sass_takes_one(lowering, "AND OR XOR", 0)];
}

static void set_predicates(sass_lowering *lowering, unsigned first, emu_op_id id, emu_reg answer,
                           emu_reg other) {
    emu_builder *builder = lowering->builder;
    emu_reg opposite = {0};
    if (sass_is_kept(lowering, first + 1))
        opposite = sass_combine(
            lowering, id, emu_emit_step(builder, (emu_step){EMU_OP_NOT_PREDICATE, .a = answer}),
            other);
    emu_emit_step(builder, (emu_step){id, sass_result(lowering, first), answer, other});
    if (opposite.offset != EMU_NO_VALUE)
        emu_emit_move(builder, sass_result(lowering, first + 1), opposite);
}

void sass_set_predicates(sass_lowering *lowering, unsigned first, emu_reg answer, unsigned with) {
    set_predicates(lowering, first, sass_take_combination(lowering), answer,
                   sass_source(lowering, with));
}

void sass_emit_test(emu_builder *builder, unsigned true_if, emu_type type, emu_reg to, emu_reg a,
                    emu_reg b) {
    unsigned outcomes = EMU_IF_LESS | EMU_IF_EQUAL | EMU_IF_GREATER |
                        (emu_type_is_integer(type) ? 0 : EMU_IF_UNORDERED);
    if (true_if == 0 || true_if == outcomes)
        emu_emit_move(builder, to, emu_constant(builder, EMU_PREDICATE, true_if));
    else
        emu_emit_comparison(builder, true_if, type, to, a, b);
}

void sass_compare(sass_lowering *lowering, unsigned first, unsigned true_if, emu_type type,
                  emu_reg a, emu_reg b, unsigned with) {
    emu_op_id id = sass_take_combination(lowering);
    emu_reg other = sass_source(lowering, with);
    bool is_lone = !sass_is_kept(lowering, first + 1) &&
                   sass_equals(lowering, other, id == EMU_OP_AND_PREDICATE);
    emu_reg answer =
        is_lone ? sass_result(lowering, first) : emu_temporary(lowering->builder, EMU_PREDICATE);
    sass_emit_test(lowering->builder, true_if, type, answer, a, b);
    if (!is_lone)
        set_predicates(lowering, first, id, answer, other);
}

/* With .EX the operands are the upper halves of wider numbers. If they are equal, the answer is
 * that for the lower halves, which is the last operand. */
static void lower_compare(sass_lowering *lowering) {
    static const emu_type types[] = {EMU_TYPE_U32, EMU_TYPE_U64, EMU_TYPE_S64, EMU_TYPE_S32};
    emu_builder *builder = lowering->builder;
    unsigned true_if = (unsigned)sass_takes_one(lowering, "F LT EQ LE GT NE GE T", 0);
    emu_type type = types[sass_takes_one(lowering, "U32 U64 S64", 3)];
    bool is_wide = emu_width_of(type) == EMU_WIDE;
    emu_reg a = is_wide ? sass_wide_source(lowering, 2, 0) : sass_source(lowering, 2);
    emu_reg b = is_wide ? sass_wide_source(lowering, 3, 0) : sass_source(lowering, 3);
    if (!sass_takes(lowering, "EX")) {
        if (lowering->instruction->operand_count > 5)
            sass_takes_flag(lowering, 5, SASS_INVERT);
        sass_compare(lowering, 0, true_if, type, a, b, 4);
        return;
    }
    emu_reg decided = emu_temporary(builder, EMU_PREDICATE),
            equal = emu_temporary(builder, EMU_PREDICATE);
    sass_emit_test(builder, true_if & ~(unsigned)EMU_IF_EQUAL, type, decided, a, b);
    sass_emit_test(builder, EMU_IF_EQUAL, type, equal, a, b);
    emu_op choose = {EMU_OP_LOGIC_3_PREDICATE, .constant = 0xf8}; /* a | (b & c) */
    sass_set_predicates(
        lowering, 0,
        emu_compute(builder, choose, EMU_OPERANDS(decided, equal, sass_source(lowering, 5))), 4);
}

/* A source is a predicate, or the sign of a register. Each of the two results has a truth table. */
static void lower_predicate_logic(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    emu_reg sources[3], second = {0};
    for (unsigned i = 0; i < 3; i++) {
        sources[i] = sass_source(lowering, 2 + i);
        if (sass_takes_selector(lowering, 2 + i, "SIGN", -1) == 0)
            sources[i] =
                emu_emit_step(builder, (emu_step){EMU_OP_LESS_S32, .a = sources[i],
                                                  .b = emu_constant(builder, EMU_NARROW, 0)});
    }
    emu_op logic = {EMU_OP_LOGIC_3_PREDICATE,
                    .constant = (uint64_t)sass_operand_at(lowering, 6)->value};
    if (sass_is_kept(lowering, 1))
        second = emu_compute(builder, logic, sources, 3);
    logic.constant = (uint64_t)sass_operand_at(lowering, 5)->value;
    sass_emit(lowering, 0, logic, sources, 3);
    if (second.offset != EMU_NO_VALUE)
        emu_emit_move(builder, sass_result(lowering, 1), second);
}

/* The predicates as the bits of a byte. The last operand picks the bits that take part. */

static uint32_t predicate_mask(sass_lowering *lowering) {
    uint64_t mask = 0;
    if (!emu_is_constant(lowering->builder,
                         sass_source(lowering, lowering->instruction->operand_count - 1u), &mask) ||
        (mask & 0xff) != mask)
        emu_reject(lowering->builder, "a mask that is not a constant byte");
    return (uint32_t)mask;
}

static void lower_pack_predicates(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    unsigned shift = 8 * (unsigned)sass_takes_one(lowering, "B0 B1 B2 B3", 0);
    uint32_t mask = predicate_mask(lowering);
    emu_reg word = emu_emit_step(
        builder, (emu_step){EMU_OP_AND_32, .a = sass_source(lowering, 2),
                            .b = emu_constant(builder, EMU_NARROW, ~(mask << shift))});
    for (unsigned i = 0; i < SASS_TRUE_PREDICATE; i++) {
        if (!(mask >> i & 1))
            continue;
        emu_reg set = emu_emit_step(
            builder, (emu_step){EMU_OP_OR_32, .a = word,
                                .b = emu_constant(builder, EMU_NARROW, 1u << i << shift)});
        word = emu_emit_step(builder, (emu_step){EMU_OP_SELECT_32, .a = set, .b = word,
                                                 .c = sass_source_word(lowering, 1, i)});
    }
    emu_emit_move(builder, sass_result(lowering, 0), word);
}

static void lower_unpack_predicates(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    unsigned shift = 8 * (unsigned)sass_takes_selector(lowering, 1, "B0 B1 B2 B3", 0);
    uint32_t mask = predicate_mask(lowering);
    emu_reg word = sass_source(lowering, 1);
    for (unsigned i = 0; i < SASS_TRUE_PREDICATE; i++) {
        if (!(mask >> i & 1))
            continue;
        emu_reg bit = emu_constant(builder, EMU_NARROW, 1u << i << shift);
        emu_reg kept = emu_emit_step(builder, (emu_step){EMU_OP_AND_32, .a = word, .b = bit});
        emu_emit_step(builder,
                      (emu_step){EMU_OP_EQUAL_32, sass_result_word(lowering, 0, i), kept, bit});
    }
}

SASS_FAMILY(predicate) = {
    {"compare", lower_compare},
    {"predicate_logic3", lower_predicate_logic, "LUT"},
    {"pack_predicates", lower_pack_predicates},
    {"unpack_predicates", lower_unpack_predicates},
    {0},
};
