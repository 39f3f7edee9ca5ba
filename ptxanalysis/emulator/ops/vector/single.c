/* Single precision. Each operation is one function of vectors, from which come a plain handler and
 * one for any rounding, .ftz and .sat. */
#include "emulator/ops/vector/float_lanes.h"
#include "emulator/ptx/compose.h"

EMU_INLINE vf32 root_of(vf32 x) {
#if defined(X86)
    return X86(sqrt_ps)(x);
#else
    for (int i = 0; i < EMU_NARROW_LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
#endif
}

EMU_INLINE vu32 modified_result(const emu_op *op, f32_operation *compute, bool can_underflow,
                                vf32 a, vf32 b, vf32 c) {
    vf32 result =
        op->ftz ? flushed_result(compute, can_underflow, flush_f32(a), flush_f32(b), flush_f32(c))
                : compute(a, b, c);
    return op->sat ? (vu32)saturate_f32(result) : canonical_f32(result);
}

/* The plain handler is much the quicker, and the host's modes can do most modifiers for it. With no
 * fused multiply-add of the host's, ours has steps that must not be flushed. */
static bool run_modified(const emu_op *op, const emu_active_warps *active, emu_handler *plain,
                         emu_handler *modified) {
#if defined(EMU_AVX)
    bool is_plain = !op->sat;
#else
    bool is_plain = !op->sat && !op->ftz;
#endif
    return emu_run_in_mode(op, active, is_plain ? plain : modified, is_plain && op->ftz);
}

#define OPERANDS(count) \
    get_f32(at, 0), get_f32(at, (count) > 1 ? 1 : 0), get_f32(at, (count) > 2 ? 2 : 0)

#define ARITHMETIC(name, count, can_underflow, expression)                          \
    EMU_INLINE vf32 name##_of(vf32 a, vf32 b, vf32 c) {                             \
        (void)b, (void)c;                                                           \
        return expression;                                                          \
    }                                                                               \
    EMU_NARROW_HANDLER(name) {                                                      \
        put_u32(at, 0, canonical_f32(name##_of(OPERANDS(count))));                  \
    }                                                                               \
    EMU_OUTLINE vu32 name##_modified_of(const emu_op *op, vf32 a, vf32 b, vf32 c) { \
        return modified_result(op, name##_of, can_underflow, a, b, c);              \
    }                                                                               \
    EMU_NARROW_HANDLER(name##_modified) {                                           \
        put_u32(at, 0, name##_modified_of(at->op, OPERANDS(count)));                \
    }                                                                               \
    static bool name##_any(const emu_op *op, const emu_active_warps *active) {      \
        return run_modified(op, active, name, name##_modified);                     \
    }                                                                               \
    static emu_handler name##_any

ARITHMETIC(add, 2, false, a + b);
ARITHMETIC(subtract, 2, false, a - b);
ARITHMETIC(multiply, 2, true, a *b);
ARITHMETIC(multiply_add, 3, true, fused_f32(a, b, c));
ARITHMETIC(divide, 2, true, a / b);
ARITHMETIC(reciprocal, 1, false, 1 / a);
ARITHMETIC(square_root, 1, false, root_of(a));

/* Two values in a 64-bit register, from sm_100 on. */
#define PAIR_HANDLER(name, count)                                                            \
    EMU_WIDE_HANDLER(name##_pair) {                                                          \
        put_u64(at, 0,                                                                       \
                (vu64)name##_modified_of(at->op, (vf32)get_u64(at, 0), (vf32)get_u64(at, 1), \
                                         (vf32)get_u64(at, (count)-1)));                     \
    }                                                                                        \
    EMU_ROUNDED_HANDLER(name##_pair)

PAIR_HANDLER(add, 2);
PAIR_HANDLER(subtract, 2);
PAIR_HANDLER(multiply, 2);
PAIR_HANDLER(multiply_add, 3);

/* Likewise from sm_100 on: all but the last source are halves, which convert exactly. The row's
 * constant is the number of sources. */
static void lower_mixed(emu_lowering *lowering, const ptx_instruction *instruction) {
    uint32_t count = (uint32_t)emu_prototype(lowering)->constant;
    if (!emu_expect_operands(lowering, 1 + count, 1 + count))
        return;
    emu_type half = emu_prototype(lowering)->type[1];
    emu_reg sources[3];
    for (uint32_t i = 0; i + 1 < count; i++)
        sources[i] =
            emu_compute(lowering, half == EMU_TYPE_F16 ? "cvt.f32.f16" : "cvt.f32.bf16", EMU_NARROW,
                        EMU_REGISTERS(emu_source(lowering, &instruction->operands[1 + i], half)));
    sources[count - 1] = emu_source(lowering, &instruction->operands[count], EMU_TYPE_F32);
    emu_reg result = emu_destination(lowering, &instruction->operands[0], EMU_TYPE_F32);
    emu_emit(lowering, &result, 1, sources, count);
}

EMU_INLINE vf32 get_flushed(const emu_slice *at, int source) {
    return at->op->ftz ? flush_f32(get_f32(at, source)) : get_f32(at, source);
}

EMU_NARROW_HANDLER(absolute) {
    put_u32(at, 0, canonical_f32(magnitude_f32(get_flushed(at, 0))));
}

EMU_NARROW_HANDLER(negate) {
    put_u32(at, 0, canonical_f32(-get_flushed(at, 0)));
}

EMU_NARROW_HANDLER(copy_sign) {
    put_u32(at, 0, sign_f32(get_f32(at, 0)) | (vu32)magnitude_f32(get_f32(at, 1)));
}

EMU_OUTLINE vf32 extreme_of(const emu_op *op, vf32 a, vf32 b) {
    return modified_extreme_f32(op, a, b);
}

EMU_NARROW_HANDLER(extreme) {
    vf32 result = extreme_of(at->op, get_flushed(at, 0), get_flushed(at, 1));
    if (at->op->src_count > 2)
        result = extreme_of(at->op, result, get_flushed(at, 2));
    put_u32(at, 0, canonical_f32(result));
}

/* With no NaN about, there is only the order to find. */
EMU_INLINE void put_plain_extreme(emu_slice *at, bool is_max) {
    vf32 a = get_flushed(at, 0), b = get_flushed(at, 1);
    bool has_nan = __builtin_expect(bits_32(is_unordered_f32(a, b)), 0);
    put_u32(at, 0,
            has_nan ? canonical_f32(extreme_of(at->op, a, b))
                    : (vu32)ordered_extreme_f32(a, b, is_max));
}

EMU_NARROW_HANDLER(minimum) {
    put_plain_extreme(at, false);
}

EMU_NARROW_HANDLER(maximum) {
    put_plain_extreme(at, true);
}

static void lower_extreme(emu_lowering *lowering, const ptx_instruction *instruction) {
    emu_op *op = emu_emit_form(lowering);
    if (instruction->operand_count == 3 && !op->choice[1] && !op->choice[2])
        op->run = op->constant ? maximum : minimum;
}

#define MODIFIERS "[.ftz][.sat].f32"
#define MIXED(sources) "[.sat].f32(.f16|.bf16)", .lower = lower_mixed, .constant = (sources)

static const emu_form forms[] = {
    {"add[.rn].f32", "T = T T", .run = add},
    {"add" ANY_ROUNDING MODIFIERS, "T = T T", .run = add_any},
    {"sub[.rn].f32", "T = T T", .run = subtract},
    {"sub" ANY_ROUNDING MODIFIERS, "T = T T", .run = subtract_any},
    {"mul[.rn].f32", "T = T T", .run = multiply},
    {"mul" ANY_ROUNDING MODIFIERS, "T = T T", .run = multiply_any},
    {"fma.rn.f32", "T = T T T", .run = multiply_add},
    {"fma" ROUNDINGS MODIFIERS, "T = T T T", .run = multiply_add_any},
    {"mad" ANY_ROUNDING MODIFIERS, "T = T T T", .run = multiply_add_any},
    {"div.rn.f32", "T = T T", .run = divide},
    {"div" ROUNDINGS "[.ftz].f32", "T = T T", .run = divide_any},
    {"rcp.rn.f32", "T = T", .run = reciprocal},
    {"rcp" ROUNDINGS "[.ftz].f32", "T = T", .run = reciprocal_any},
    {"sqrt.rn.f32", "T = T", .run = square_root},
    {"sqrt" ROUNDINGS "[.ftz].f32", "T = T", .run = square_root_any},
    {"add" ANY_ROUNDING "[.ftz].f32x2", "T = T T", .run = add_pair_rounded},
    {"sub" ANY_ROUNDING "[.ftz].f32x2", "T = T T", .run = subtract_pair_rounded},
    {"mul" ANY_ROUNDING "[.ftz].f32x2", "T = T T", .run = multiply_pair_rounded},
    {"fma" ROUNDINGS "[.ftz].f32x2", "T = T T T", .run = multiply_add_pair_rounded},
    {"add" ANY_ROUNDING MIXED(2), .run = add_any},
    {"sub" ANY_ROUNDING MIXED(2), .run = subtract_any},
    {"fma" ROUNDINGS MIXED(3), .run = multiply_add_any},
    {"abs[.ftz].f32", "T = T", .run = absolute},
    {"neg[.ftz].f32", "T = T", .run = negate},
    {"copysign.f32", "T = T T", .run = copy_sign},
    {"min" EXTREME_MODIFIERS "[.ftz].f32", "T = T T T?", .run = extreme, .lower = lower_extreme},
    {"max" EXTREME_MODIFIERS "[.ftz].f32", "T = T T T?", .run = extreme, .lower = lower_extreme,
     .constant = true},
};

EMU_FAMILY(single, "Single precision", forms);
