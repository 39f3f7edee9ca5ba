/* Comparison and selection. Each type has a few basic tests. Every other comparison is one of
 * those with its operands swapped or its answer inverted, and set and slct are built from setp
 * and selp. */
#include "emulator/ops/vector/float_lanes.h"
#include "emulator/ptx/compose.h"

/* These take a whole warp at a step. The constant is all ones to invert the answer. */
#define NARROW_TEST(name, get, condition)                                \
    EMU_SLICE_HANDLER(name, EMU_LANES) {                                 \
        vs32 answers[EMU_LANES / EMU_NARROW_LANES];                      \
        _Pragma("GCC unroll 8") for (at->lane = 0; at->lane < EMU_LANES; \
                                     at->lane += EMU_NARROW_LANES) {     \
            __auto_type a = get(at, 0);                                  \
            __auto_type b = get(at, 1);                                  \
            answers[at->lane / EMU_NARROW_LANES] = condition;            \
        }                                                                \
        put_answers(at, warp_bits_32(answers));                          \
    }

#define WIDE_TEST(name, get, condition)                                  \
    EMU_SLICE_HANDLER(name, EMU_LANES) {                                 \
        uint32_t answers = 0;                                            \
        _Pragma("GCC unroll 8") for (at->lane = 0; at->lane < EMU_LANES; \
                                     at->lane += EMU_WIDE_LANES) {       \
            __auto_type a = get(at, 0);                                  \
            __auto_type b = get(at, 1);                                  \
            answers |= bits_64(condition) << at->lane;                   \
        }                                                                \
        put_answers(at, answers);                                        \
    }

EMU_INLINE void put_answers(emu_slice *at, uint32_t answers) {
    at->lane = 0;
    put_bits(at, 0, answers ^ (uint32_t)at->op->constant);
}

NARROW_TEST(equal_32, get_u32, a == b)
NARROW_TEST(less_s32, get_s32, a < b)
NARROW_TEST(less_u32, get_u32, a < b)
WIDE_TEST(equal_64, get_u64, a == b)
WIDE_TEST(less_s64, get_s64, a < b)
WIDE_TEST(less_u64, get_u64, a < b)
NARROW_TEST(equal_f32, get_f32, a == b)
NARROW_TEST(less_f32, get_f32, a < b)
NARROW_TEST(at_most_f32, get_f32, a <= b)
NARROW_TEST(apart_f32, get_f32, (a < b) | (a > b))
NARROW_TEST(unordered_f32, get_f32, is_unordered_f32(a, b))
WIDE_TEST(equal_f64, get_f64, a == b)
WIDE_TEST(less_f64, get_f64, a < b)
WIDE_TEST(at_most_f64, get_f64, a <= b)
WIDE_TEST(apart_f64, get_f64, (a < b) | (a > b))
WIDE_TEST(unordered_f64, get_f64, is_nan_f64(a) | is_nan_f64(b))

typedef enum { EQUAL, LESS, AT_MOST, APART, UNORDERED, BASIC_TEST_COUNT } basic_test;

typedef struct {
    basic_test test;
    bool is_swapped;
    bool is_inverted;
} comparison;

/* The first choice of a row. For integers, the unordered ones are the same as the ordered. */
#define INTEGER_TESTS "(.eq|.ne|.lt|.le|.gt|.ge|.lo|.ls|.hi|.hs)"
#define FLOAT_TESTS "(.eq|.ne|.lt|.le|.gt|.ge|.equ|.neu|.ltu|.leu|.gtu|.geu|.num|.nan)"

static const comparison integer_comparisons[] = {
    {EQUAL, false, false}, {EQUAL, false, true}, {LESS, false, false}, {LESS, true, true},
    {LESS, true, false},   {LESS, false, true},  {LESS, false, false}, {LESS, true, true},
    {LESS, true, false},   {LESS, false, true}};

static const comparison float_comparisons[] = {
    {EQUAL, false, false},    {APART, false, false},    {LESS, false, false},
    {AT_MOST, false, false},  {LESS, true, false},      {AT_MOST, true, false},
    {APART, false, true},     {EQUAL, false, true},     {AT_MOST, true, true},
    {LESS, true, true},       {AT_MOST, false, true},   {LESS, false, true},
    {UNORDERED, false, true}, {UNORDERED, false, false}};

static emu_handler *basic_handler(emu_type type, basic_test test) {
    static emu_handler *const f32[] = {equal_f32, less_f32, at_most_f32, apart_f32, unordered_f32};
    static emu_handler *const f64[] = {equal_f64, less_f64, at_most_f64, apart_f64, unordered_f64};
    if (float_format_of(type))
        return type == EMU_TYPE_F64 ? f64[test] : f32[test];
    if (emu_type_bits(type) == 64)
        return test == EQUAL ? equal_64 : type == EMU_TYPE_S64 ? less_s64 : less_u64;
    return test == EQUAL ? equal_32 : emu_type_is_signed(type) ? less_s32 : less_u32;
}

static bool is_pair(emu_type type) {
    return type == EMU_TYPE_F16X2 || type == EMU_TYPE_BF16X2;
}

/* The type that is compared is the last. */
static emu_type compared_type(const emu_op *op) {
    return op->type[1] ? op->type[1] : op->type[0];
}

/* An operand as an f32, flushed if need be. The constant says where in the lane it is. */
EMU_NARROW_HANDLER(make_comparable) {
    emu_type type = compared_type(at->op);
    vu32 bits = get_u32(at, 0) >> (int)at->op->constant;
    vf32 value = type == EMU_TYPE_F32 ? flush_f32((vf32)bits)
                 : type == EMU_TYPE_BF16 || type == EMU_TYPE_BF16X2
                     ? f32_of_bf16(bits)
                     : flush_below(f32_of_f16(bits), at->op->ftz ? 0x1p-14f : 0);
    put_u32(at, 0, (vu32)value);
}

static emu_reg comparable_source(emu_lowering *lowering, const ptx_operand *operand,
                                 unsigned half) {
    emu_type type = compared_type(emu_prototype(lowering));
    if (!float_format_of(type))
        return emu_extended_source(lowering, operand, type);
    emu_reg source = emu_source(lowering, operand, type);
    if (type == EMU_TYPE_F64 || (type == EMU_TYPE_F32 && !emu_prototype(lowering)->ftz))
        return source;
    emu_reg value = emu_temporary(lowering, EMU_NARROW);
    emu_emit_handler(lowering, make_comparable, value, &source, 1)->constant = 16 * half;
    return value;
}

/* One answer of a setp or a set: of the operands or one half of them, and perhaps its opposite. */
static void emit_test(emu_lowering *lowering, const ptx_instruction *instruction, emu_reg answer,
                      unsigned half, bool is_opposite) {
    emu_type type = compared_type(emu_prototype(lowering));
    const comparison *table = float_format_of(type) ? float_comparisons : integer_comparisons;
    comparison how = table[emu_prototype(lowering)->choice[0] - 1];
    emu_reg a = comparable_source(lowering, &instruction->operands[1 + how.is_swapped], half);
    emu_reg b = comparable_source(lowering, &instruction->operands[2 - how.is_swapped], half);
    emu_emit_handler(lowering, basic_handler(type, how.test), answer, EMU_REGISTERS(a, b))
        ->constant = how.is_inverted != is_opposite ? UINT32_MAX : 0;
}

/* The second choice of a row. */
#define COMBINATIONS "[.and|.or|.xor]"

static emu_reg combined_answer(emu_lowering *lowering, const ptx_instruction *instruction,
                               unsigned half, bool is_opposite) {
    static const char *const spellings[] = {NULL, "and.pred", "or.pred", "xor.pred"};
    const char *combination = spellings[emu_prototype(lowering)->choice[1]];
    emu_reg answer = emu_temporary(lowering, EMU_PREDICATE);
    emit_test(lowering, instruction, answer, half, is_opposite);
    if (!combination)
        return answer;
    emu_reg other = emu_source(lowering, &instruction->operands[3], EMU_TYPE_PRED);
    return emu_compute(lowering, combination, EMU_PREDICATE, EMU_REGISTERS(answer, other));
}

static bool has_its_operands(emu_lowering *lowering) {
    uint32_t count = emu_prototype(lowering)->choice[1] ? 4 : 3;
    return emu_expect_operands(lowering, count, count);
}

/* A second destination gets the answer for the upper halves of pairs, and else the opposite. */
static void lower_setp(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!has_its_operands(lowering))
        return;
    const ptx_operand *targets = &instruction->operands[0];
    unsigned count = targets->kind == PTX_OPERAND_PAIR ? 2 : 1;
    if (count == 1 && instruction->operand_count == 3) {
        emit_test(lowering, instruction, emu_destination(lowering, targets, EMU_TYPE_PRED), 0,
                  false);
        return;
    }
    bool has_halves = is_pair(emu_prototype(lowering)->type[0]);
    emu_reg answers[2];
    for (unsigned i = 0; i < count; i++)
        answers[i] = combined_answer(lowering, instruction, has_halves ? i : 0, !has_halves && i);
    for (unsigned i = 0; i < count; i++) {
        const ptx_operand *target = count == 2 ? &targets->elements[i] : targets;
        emu_emit_as(lowering, "mov.pred",
                    EMU_REGISTERS(emu_destination(lowering, target, EMU_TYPE_PRED), answers[i]));
    }
}

EMU_NARROW_HANDLER(select_narrow) {
    put_u32(at, 0, blend_32(get_bits(at, 2), at->lane, get_u32(at, 0), get_u32(at, 1)));
}

EMU_WIDE_HANDLER(select_wide) {
    put_u64(at, 0, blend_64(get_bits(at, 2), at->lane, get_u64(at, 0), get_u64(at, 1)));
}

/* What set gives for true: one in a floating-point type, and else all ones. */
static uint32_t truth_of(emu_type type) {
    return float_format_of(type) ? (uint32_t)float_convert(type, EMU_TYPE_F32, f32_bits(1))
                                 : UINT32_MAX;
}

static void lower_set(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!has_its_operands(lowering))
        return;
    emu_type type = emu_prototype(lowering)->type[0];
    uint32_t truth = truth_of(type);
    emu_reg answer = combined_answer(lowering, instruction, 0, false);
    emu_reg yes = emu_constant(lowering, EMU_NARROW, truth);
    emu_reg no = emu_constant(lowering, EMU_NARROW, 0);
    if (is_pair(emu_prototype(lowering)->type[1])) {
        emu_reg upper_answer = combined_answer(lowering, instruction, 1, false);
        emu_reg upper = emu_constant(lowering, EMU_NARROW, truth << 16);
        no = emu_compute(lowering, "selp.b32", EMU_NARROW, EMU_REGISTERS(upper, no, upper_answer));
        emu_reg lower = emu_constant(lowering, EMU_NARROW, truth & 0xffff);
        yes = emu_compute(lowering, "or.b32", EMU_NARROW, EMU_REGISTERS(no, lower));
    }
    emu_emit_handler(lowering, select_narrow,
                     emu_destination(lowering, &instruction->operands[0], type),
                     EMU_REGISTERS(yes, no, answer));
}

static void lower_slct(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 4, 4))
        return;
    const ptx_operand *operands = instruction->operands;
    emu_type type = emu_prototype(lowering)->type[0];
    bool is_float = emu_prototype(lowering)->type[1] == EMU_TYPE_F32;
    emu_reg yes = emu_source(lowering, &operands[1], type),
            no = emu_source(lowering, &operands[2], type);
    emu_reg selector = comparable_source(lowering, &operands[3], 0);
    emu_reg answer = emu_compute(lowering, is_float ? "setp.ge.f32" : "setp.ge.s32", EMU_PREDICATE,
                                 EMU_REGISTERS(selector, emu_constant(lowering, EMU_NARROW, 0)));
    emu_emit_handler(lowering, emu_type_bits(type) == 64 ? select_wide : select_narrow,
                     emu_destination(lowering, &operands[0], type), EMU_REGISTERS(yes, no, answer));
}

/* The GPU counts zero as normal. */
static void test_property(const emu_op *op, const uint64_t *in, uint64_t *out) {
    const float_format *format = float_format_of(op->type[0]);
    number_kind kind = float_unpack(format, in[0]).kind;
    bool is_subnormal = float_flush(format, in[0]) != in[0];
    const bool properties[] = {kind == NUMBER_FINITE,
                               kind == NUMBER_INFINITE,
                               kind != NUMBER_NAN,
                               kind == NUMBER_NAN,
                               kind == NUMBER_FINITE && !is_subnormal,
                               is_subnormal};
    out[0] = properties[op->choice[0] - 1];
}

#define INTEGERS "(.b16|.b32|.b64|.s16|.s32|.s64|.u16|.u32|.u64)"
#define FLOATS "(.f16|.f16x2|.bf16|.bf16x2|.f32|.f64)"
#define SET_RESULTS "(.u16|.s16|.u32|.s32|.f16|.f16x2|.bf16|.bf16x2|.f32)"

static const emu_form forms[] = {
    {"setp" INTEGER_TESTS COMBINATIONS INTEGERS, .lower = lower_setp},
    {"setp" FLOAT_TESTS COMBINATIONS "[.ftz]" FLOATS, .lower = lower_setp},
    {"set" INTEGER_TESTS COMBINATIONS SET_RESULTS INTEGERS, .lower = lower_set},
    {"set" FLOAT_TESTS COMBINATIONS "[.ftz]" SET_RESULTS FLOATS, .lower = lower_set},
    {"selp(.b16|.s16|.u16|.b32|.s32|.u32|.f32)", "T = T T pred", .run = select_narrow},
    {"selp(.b64|.s64|.u64|.f64)", "T = T T pred", .run = select_wide},
    {"slct[.ftz](.b16|.s16|.u16|.b32|.s32|.u32|.f32|.b64|.s64|.u64|.f64)(.s32|.f32)",
     .lower = lower_slct},
    {"testp(.finite|.infinite|.number|.notanumber|.normal|.subnormal)(.f32|.f64)", "pred = T",
     .lane = test_property},
};

EMU_FAMILY(compare, "Comparison and selection", forms);
