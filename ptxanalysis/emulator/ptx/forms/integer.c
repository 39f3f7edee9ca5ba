/* Integer arithmetic. Most 16-bit forms are 32-bit operations on extended sources. */
#include "emulator/ptx/lowering.h"

static const ptx_modifier modifiers[] = {
    PTX_SETS("hi", dot.takes_high_half, true),
    {0},
};

static const ptx_form integer_forms[] = {
    {"add" INTEGERS_16_32, "T = T T", {EMU_OP_ADD_32}},
    {"add" INTEGERS_64, "T = T T", {EMU_OP_ADD_64}},
    {"sub" INTEGERS_16_32, "T = T T", {EMU_OP_SUBTRACT_32}},
    {"sub" INTEGERS_64, "T = T T", {EMU_OP_SUBTRACT_64}},
    {"neg(.s16|.s32)", "T = T", {EMU_OP_NEGATE_32}},
    {"neg.s64", "T = T", {EMU_OP_NEGATE_64}},
    {"abs.s16", "T = +T", {EMU_OP_ABSOLUTE_32}},
    {"abs.s32", "T = T", {EMU_OP_ABSOLUTE_32}},
    {"abs.s64", "T = T", {EMU_OP_ABSOLUTE_64}},

    {"mul.lo" INTEGERS_16_32, "T = T T", {EMU_OP_MULTIPLY_32}},
    {"mul.lo" INTEGERS_64, "T = T T", {EMU_OP_MULTIPLY_64}},
    {"mul.hi(.s16|.u16)", "T = +T +T", {EMU_OP_MULTIPLY_HIGH_16}},
    {"mul.hi" INTEGERS_32, "T = T T", {EMU_OP_MULTIPLY_HIGH_32}},
    {"mul.hi" INTEGERS_64, "T = T T", {EMU_OP_MULTIPLY_HIGH_64}},
    {"mul.wide(.s16|.u16)", "W = +T +T", {EMU_OP_MULTIPLY_32}},
    {"mul.wide.s32", "W = T T", {EMU_OP_MULTIPLY_WIDE_S32}},
    {"mul.wide.u32", "W = T T", {EMU_OP_MULTIPLY_WIDE_U32}},
    {"mad.lo" INTEGERS_16_32, "T = T T T", {EMU_OP_MULTIPLY_ADD_32}},
    {"mad.lo" INTEGERS_64, "T = T T T", {EMU_OP_MULTIPLY_ADD_64}},
    {"mad.hi(.s16|.u16)", "T = +T +T +T", {EMU_OP_MULTIPLY_HIGH_16}},
    {"mad.hi" INTEGERS_32, "T = T T T", {EMU_OP_MULTIPLY_HIGH_32}},
    {"mad.hi" INTEGERS_64, "T = T T T", {EMU_OP_MULTIPLY_HIGH_64}},
    {"mad.wide(.s16|.u16)", "W = +T +T W", {EMU_OP_MULTIPLY_ADD_32}},
    {"mad.wide.s32", "W = T T W", {EMU_OP_MULTIPLY_ADD_WIDE_S32}},
    {"mad.wide.u32", "W = T T W", {EMU_OP_MULTIPLY_ADD_WIDE_U32}},
    {"mul24.lo" INTEGERS_32, "T = T T", {EMU_OP_MULTIPLY_24}},
    {"mad24.lo" INTEGERS_32, "T = T T T", {EMU_OP_MULTIPLY_24}},
    {"dp4a" INTEGERS_32 INTEGERS_32, "b32 = T U b32", {EMU_OP_DOT_PRODUCT, .dot.element_bits = 8}},
    {"dp2a(.lo|.hi)" INTEGERS_32 INTEGERS_32,
     "b32 = T U b32",
     {EMU_OP_DOT_PRODUCT, .dot.element_bits = 16}},

    {"div(.s16|.u16)", "T = +T +T", {EMU_OP_DIVIDE_32}},
    {"div" INTEGERS_32, "T = T T", {EMU_OP_DIVIDE_32}},
    {"div" INTEGERS_64, "T = T T", {EMU_OP_DIVIDE_64}},
    {"rem(.s16|.u16)", "T = +T +T", {EMU_OP_REMAINDER_32}},
    {"rem" INTEGERS_32, "T = T T", {EMU_OP_REMAINDER_32}},
    {"rem" INTEGERS_64, "T = T T", {EMU_OP_REMAINDER_64}},

    {"min(.s16|.u16)", "T = +T +T", {EMU_OP_MIN_S32}},
    {"min.s32", "T = T T", {EMU_OP_MIN_S32}},
    {"min.u32", "T = T T", {EMU_OP_MIN_U32}},
    {"min" INTEGERS_64, "T = T T", {EMU_OP_MIN_64}},
    {"max(.s16|.u16)", "T = +T +T", {EMU_OP_MAX_S32}},
    {"max.s32", "T = T T", {EMU_OP_MAX_S32}},
    {"max.u32", "T = T T", {EMU_OP_MAX_U32}},
    {"max" INTEGERS_64, "T = T T", {EMU_OP_MAX_64}},
};

PTX_FAMILY(integer, "Integer arithmetic", integer_forms, modifiers);

/* Sums with a carry */

enum { TAKES_CARRY = 1, MULTIPLIES = 2 };

static emu_reg carry_flag(ptx_lowering *lowering) {
    if (lowering->function.carry.offset == EMU_NO_VALUE)
        lowering->function.carry = emu_new_value(lowering->builder, EMU_PREDICATE);
    return lowering->function.carry;
}

static emu_reg emit_product(ptx_lowering *lowering, emu_reg a, emu_reg b) {
    bool is_high = ptx_has_modifier(lowering->instruction->opcode, "hi");
    emu_op multiply = {is_high ? EMU_OP_MULTIPLY_HIGH_32 : EMU_OP_MULTIPLY_32,
                       .type = {ptx_prototype(lowering)->type[0]}};
    if (a.width == EMU_WIDE)
        multiply.id = is_high ? EMU_OP_MULTIPLY_HIGH_64 : EMU_OP_MULTIPLY_64;
    return emu_compute(lowering->builder, multiply, EMU_OPERANDS(a, b));
}

/* A subtraction adds the complement, so its carry is set when there is no borrow. */
static void lower_sum(ptx_lowering *lowering, const ptx_instruction *instruction) {
    emu_builder *builder = lowering->builder;
    unsigned kind = lowering->match->form->argument;
    emu_op add = *ptx_prototype(lowering);
    emu_type type = add.type[0];
    uint32_t count = kind & MULTIPLIES ? 4 : 3;
    if (!ptx_expect_operands(lowering, count, count))
        return;
    const ptx_operand *operands = instruction->operands;
    emu_reg a = ptx_source(lowering, &operands[1], type);
    emu_reg b = ptx_source(lowering, &operands[count - 1], type);
    if (kind & MULTIPLIES)
        a = emit_product(lowering, a, ptx_source(lowering, &operands[2], type));
    emu_reg carry_in = kind & TAKES_CARRY ? carry_flag(lowering)
                                          : emu_constant(builder, EMU_PREDICATE, add.add.subtracts);
    emu_reg carry_out = ptx_has_modifier(instruction->opcode, "cc")
                            ? carry_flag(lowering)
                            : emu_temporary(builder, EMU_PREDICATE);
    emu_reg sum = ptx_destination(lowering, &operands[0], type);
    add.id = sum.width == EMU_WIDE ? EMU_OP_ADD_WITH_CARRY_64 : EMU_OP_ADD_WITH_CARRY_32;
    emu_emit(builder, add, EMU_OPERANDS(sum, carry_out), EMU_OPERANDS(a, b, carry_in));
}

#define WORDS "(.s32|.u32|.s64|.u64)"

static const ptx_form carry_forms[] = {
    {"add.cc" WORDS, .lower = lower_sum},
    {"addc[.cc]" WORDS, .lower = lower_sum, .argument = TAKES_CARRY},
    {"sub.cc" WORDS, .op.add.subtracts = true, .lower = lower_sum},
    {"subc[.cc]" WORDS, .op.add.subtracts = true, .lower = lower_sum, .argument = TAKES_CARRY},
    {"mad(.lo|.hi).cc" WORDS, .lower = lower_sum, .argument = MULTIPLIES},
    {"madc(.lo|.hi)[.cc]" WORDS, .lower = lower_sum, .argument = MULTIPLIES | TAKES_CARRY},
};

PTX_FAMILY(carry, "Integers with a carry", carry_forms, NULL);

static const ptx_modifier rare_modifiers[] = {
    PTX_SETS("shiftamt", find.gives_shift, true),
    {0},
};

static const ptx_form rare_forms[] = {
    {"add.sat.s32", "T = T T", {EMU_OP_ADD_SATURATED}},
    {"sub.sat.s32", "T = T T", {EMU_OP_ADD_SATURATED, .add.subtracts = true}},
    {"add(.u16x2|.s16x2)", "T = T T", {EMU_OP_ADD_PAIRS}},
    {"mad.hi.sat.s32", "T = T T T", {EMU_OP_MULTIPLY_HIGH_SATURATED, .constant = 32}},
    {"mul24.hi" INTEGERS_32, "T = T T", {EMU_OP_MULTIPLY_HIGH_SATURATED, .constant = 24}},
    {"mad24.hi[.sat]" INTEGERS_32, "T = T T T", {EMU_OP_MULTIPLY_HIGH_SATURATED, .constant = 24}},
    {"sad(.s16|.u16|.s32|.u32|.s64|.u64)", "T = T T T", {EMU_OP_ADD_DISTANCE}},
    {"min[.relu](.s32|.s16x2|.u16x2)", "T = T T", {EMU_OP_MIN_MAX_PAIRS}},
    {"max[.relu](.s32|.s16x2|.u16x2)", "T = T T", {EMU_OP_MIN_MAX_PAIRS, .min_max.is_max = true}},
    {"cnot(.b16|.b32|.b64)", "T = T", {EMU_OP_IS_ZERO}},
    {"clz.b64", "u32 = T", {EMU_OP_COUNT_LEADING_ZEROS_64}},
    {"bfind[.shiftamt]" INTEGERS_64, "u32 = T", {EMU_OP_FIND_HIGHEST_BIT_64}},
    {"bfe" INTEGERS_64, "T = T u32 u32", {EMU_OP_EXTRACT_FIELD_64}},
    {"bfi.b64", "T = T T u32 u32", {EMU_OP_INSERT_FIELD_64}},
    {"fns.b32", "T = T T s32", {EMU_OP_FIND_NTH_BIT}},
};

PTX_FAMILY(rare_integer, "Saturating, packed and other integer forms", rare_forms, rare_modifiers);
