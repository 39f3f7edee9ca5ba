/* Comparison and selection. set and slct are a comparison followed by a select. */
#include "emulator/ptx/lowering.h"

#include "emulator/core/float_format.h"

unsigned ptx_comparison(const ptx_opcode *opcode) {
    enum {
        LESS = EMU_IF_LESS,
        EQUAL = EMU_IF_EQUAL,
        GREATER = EMU_IF_GREATER,
        UNORDERED = EMU_IF_UNORDERED
    };
    static const struct {
        const char *word;
        unsigned true_if;
    } comparisons[] = {
        {"eq", EQUAL},
        {"ne", LESS | GREATER},
        {"lt", LESS},
        {"le", LESS | EQUAL},
        {"gt", GREATER},
        {"ge", GREATER | EQUAL},
        {"lo", LESS},
        {"ls", LESS | EQUAL},
        {"hi", GREATER},
        {"hs", GREATER | EQUAL},
        {"equ", UNORDERED | EQUAL},
        {"neu", UNORDERED | LESS | GREATER},
        {"ltu", UNORDERED | LESS},
        {"leu", UNORDERED | LESS | EQUAL},
        {"gtu", UNORDERED | GREATER},
        {"geu", UNORDERED | GREATER | EQUAL},
        {"num", LESS | EQUAL | GREATER},
        {"nan", UNORDERED},
    };
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (ptx_has_modifier(opcode, comparisons[i].word))
            return comparisons[i].true_if;
    return 0;
}

static bool is_pair(emu_type type) {
    return type == EMU_TYPE_F16X2 || type == EMU_TYPE_BF16X2;
}

/* The type that is compared is the instruction's last. */
static emu_type compared_type(const ptx_lowering *lowering) {
    const emu_op *op = ptx_prototype(lowering);
    return op->type[1] ? op->type[1] : op->type[0];
}

/* Extends an integer, or converts one half of a pair or a flushed value to f32. */
static emu_reg comparable_source(ptx_lowering *lowering, const ptx_operand *operand,
                                 unsigned half) {
    emu_type type = compared_type(lowering);
    bool ftz = ptx_prototype(lowering)->ftz;
    if (emu_type_is_integer(type))
        return ptx_extended_source(lowering, operand, type);
    emu_reg source = ptx_source(lowering, operand, type);
    if (type == EMU_TYPE_F64 || (type == EMU_TYPE_F32 && !ftz))
        return source;
    emu_op convert = {EMU_OP_COMPARABLE_F32, .type = {type}, .ftz = ftz,
                      .constant = UINT64_C(16) * half};
    return emu_compute(lowering->builder, convert, &source, 1);
}

/* One answer of a setp or a set: of the operands or one half of them, and perhaps its opposite. */
static void emit_test(ptx_lowering *lowering, emu_reg answer, unsigned half, bool is_opposite) {
    const ptx_instruction *instruction = lowering->instruction;
    unsigned true_if = ptx_comparison(instruction->opcode);
    emu_reg a = comparable_source(lowering, &instruction->operands[1], half);
    emu_reg b = comparable_source(lowering, &instruction->operands[2], half);
    emu_emit_comparison(lowering->builder, is_opposite ? ~true_if : true_if,
                        compared_type(lowering), answer, a, b);
}

/* The operation that combines the answer with a last operand, if there is one. */
static emu_op_id combination(const ptx_opcode *opcode) {
    return ptx_has_modifier(opcode, "and")   ? EMU_OP_AND_PREDICATE
           : ptx_has_modifier(opcode, "or")  ? EMU_OP_OR_PREDICATE
           : ptx_has_modifier(opcode, "xor") ? EMU_OP_XOR_PREDICATE
                                             : EMU_OP_NONE;
}

static emu_reg combined_answer(ptx_lowering *lowering, unsigned half, bool is_opposite) {
    emu_op_id combine = combination(lowering->instruction->opcode);
    emu_reg answer = emu_temporary(lowering->builder, EMU_PREDICATE);
    emit_test(lowering, answer, half, is_opposite);
    if (combine == EMU_OP_NONE)
        return answer;
    emu_reg other = ptx_source(lowering, &lowering->instruction->operands[3], EMU_TYPE_PRED);
    return emu_emit_step(lowering->builder, (emu_step){combine, .a = answer, .b = other});
}

static bool has_its_operands(ptx_lowering *lowering) {
    uint32_t count = combination(lowering->instruction->opcode) == EMU_OP_NONE ? 3 : 4;
    return ptx_expect_operands(lowering, count, count);
}

/* A second destination gets the answer for the upper halves of pairs, and otherwise the opposite.
 */
static void lower_setp(ptx_lowering *lowering, const ptx_instruction *instruction) {
    if (!has_its_operands(lowering))
        return;
    const ptx_operand *targets = &instruction->operands[0];
    unsigned count = targets->kind == PTX_OPERAND_PAIR ? 2 : 1;
    if (count == 1 && instruction->operand_count == 3) {
        emit_test(lowering, ptx_destination(lowering, targets, EMU_TYPE_PRED), 0, false);
        return;
    }
    bool has_halves = is_pair(compared_type(lowering));
    emu_reg answers[2];
    for (unsigned i = 0; i < count; i++)
        answers[i] = combined_answer(lowering, has_halves ? i : 0, !has_halves && i);
    for (unsigned i = 0; i < count; i++) {
        const ptx_operand *target = count == 2 ? &targets->elements[i] : targets;
        emu_emit_move(lowering->builder, ptx_destination(lowering, target, EMU_TYPE_PRED),
                      answers[i]);
    }
}

static void emit_select(ptx_lowering *lowering, emu_reg yes, emu_reg no, emu_reg answer) {
    emu_reg result = ptx_destination(lowering, lowering->instruction->operands,
                                     ptx_prototype(lowering)->type[0]);
    emu_op_id select = result.width == EMU_WIDE ? EMU_OP_SELECT_64 : EMU_OP_SELECT_32;
    emu_emit_step(lowering->builder, (emu_step){select, result, yes, no, answer});
}

/* What set gives for true: one in a floating-point type, and else all ones. */
static uint32_t truth_of(emu_type type) {
    return float_format_of(type) ? (uint32_t)float_convert(type, EMU_TYPE_F32, f32_bits(1))
                                 : UINT32_MAX;
}

static void lower_set(ptx_lowering *lowering, const ptx_instruction *instruction) {
    (void)instruction;
    if (!has_its_operands(lowering))
        return;
    emu_builder *builder = lowering->builder;
    uint32_t truth = truth_of(ptx_prototype(lowering)->type[0]);
    emu_reg answer = combined_answer(lowering, 0, false);
    emu_reg yes = emu_constant(builder, EMU_NARROW, truth);
    emu_reg no = emu_constant(builder, EMU_NARROW, 0);
    if (is_pair(compared_type(lowering))) {
        emu_reg upper_answer = combined_answer(lowering, 1, false);
        emu_reg upper = emu_constant(builder, EMU_NARROW, truth << 16);
        no = emu_emit_step(builder,
                           (emu_step){EMU_OP_SELECT_32, .a = upper, .b = no, .c = upper_answer});
        emu_reg lower = emu_constant(builder, EMU_NARROW, truth & 0xffff);
        yes = emu_emit_step(builder, (emu_step){EMU_OP_OR_32, .a = no, .b = lower});
    }
    emit_select(lowering, yes, no, answer);
}

static void lower_slct(ptx_lowering *lowering, const ptx_instruction *instruction) {
    if (!ptx_expect_operands(lowering, 4, 4))
        return;
    emu_builder *builder = lowering->builder;
    const ptx_operand *operands = instruction->operands;
    emu_type type = ptx_prototype(lowering)->type[0];
    emu_reg yes = ptx_source(lowering, &operands[1], type);
    emu_reg no = ptx_source(lowering, &operands[2], type);
    emu_reg selector = comparable_source(lowering, &operands[3], 0);
    emu_reg answer = emu_temporary(builder, EMU_PREDICATE);
    emu_emit_comparison(builder, EMU_IF_GREATER | EMU_IF_EQUAL, compared_type(lowering), answer,
                        selector, emu_constant(builder, EMU_NARROW, 0));
    emit_select(lowering, yes, no, answer);
}

#define INTEGER_TESTS "(.eq|.ne|.lt|.le|.gt|.ge|.lo|.ls|.hi|.hs)"
#define FLOAT_TESTS "(.eq|.ne|.lt|.le|.gt|.ge|.equ|.neu|.ltu|.leu|.gtu|.geu|.num|.nan)"
#define COMBINATIONS "[.and|.or|.xor]"
#define INTEGERS "(.b16|.b32|.b64|.s16|.s32|.s64|.u16|.u32|.u64)"
#define FLOATS "(.f16|.f16x2|.bf16|.bf16x2|.f32|.f64)"
#define SET_RESULTS "(.u16|.s16|.u32|.s32|.f16|.f16x2|.bf16|.bf16x2|.f32)"

static const ptx_modifier modifiers[] = {
    PTX_SETS("finite", compare.float_class, EMU_CLASS_FINITE),
    PTX_SETS("infinite", compare.float_class, EMU_CLASS_INFINITE),
    PTX_SETS("number", compare.float_class, EMU_CLASS_NUMBER),
    PTX_SETS("notanumber", compare.float_class, EMU_CLASS_NAN),
    PTX_SETS("normal", compare.float_class, EMU_CLASS_NORMAL),
    PTX_SETS("subnormal", compare.float_class, EMU_CLASS_SUBNORMAL),
    {0},
};

static const ptx_form forms[] = {
    {"setp" INTEGER_TESTS COMBINATIONS INTEGERS, .lower = lower_setp},
    {"setp" FLOAT_TESTS COMBINATIONS "[.ftz]" FLOATS, .lower = lower_setp},
    {"set" INTEGER_TESTS COMBINATIONS SET_RESULTS INTEGERS, .lower = lower_set},
    {"set" FLOAT_TESTS COMBINATIONS "[.ftz]" SET_RESULTS FLOATS, .lower = lower_set},
    {"selp(.b16|.s16|.u16|.b32|.s32|.u32|.f32)", "T = T T pred", {EMU_OP_SELECT_32}},
    {"selp(.b64|.s64|.u64|.f64)", "T = T T pred", {EMU_OP_SELECT_64}},
    {"slct[.ftz](.b16|.s16|.u16|.b32|.s32|.u32|.f32|.b64|.s64|.u64|.f64)(.s32|.f32)",
     .lower = lower_slct},
    {"testp(.finite|.infinite|.number|.notanumber|.normal|.subnormal)(.f32|.f64)",
     "pred = T",
     {EMU_OP_TEST_FLOAT_CLASS}},
};

PTX_FAMILY(compare, "Comparison and selection", forms, modifiers);
