/* Single precision. Each operation is one function of vectors, from which come a plain handler and
 * one that takes any rounding, `ftz` and `sat`. */
#include "emulator/ops/vector/float_lanes.h"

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

/* The plain handler is much quicker, and the host's modes can apply most modifiers for it. A host
 * with no fused multiply-add cannot flush that way, because our own has steps that must not be
 * flushed. */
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

#define ARITHMETIC(id, count, can_underflow, expression)                          \
    EMU_INLINE vf32 id##_of(vf32 a, vf32 b, vf32 c) {                             \
        (void)b, (void)c;                                                         \
        return expression;                                                        \
    }                                                                             \
    EMU_NARROW_HANDLER(id##_F32_PLAIN) {                                          \
        put_u32(at, 0, canonical_f32(id##_of(OPERANDS(count))));                  \
    }                                                                             \
    EMU_OUTLINE vu32 id##_modified_of(const emu_op *op, vf32 a, vf32 b, vf32 c) { \
        return modified_result(op, id##_of, can_underflow, a, b, c);              \
    }                                                                             \
    EMU_NARROW_HANDLER(id##_F32_MODIFIED) {                                       \
        put_u32(at, 0, id##_modified_of(at->op, OPERANDS(count)));                \
    }                                                                             \
    EMU_HANDLER(id##_F32) {                                                       \
        return run_modified(op, active, EMU_HANDLER_OF(id##_F32_PLAIN),           \
                            EMU_HANDLER_OF(id##_F32_MODIFIED));                   \
    }

ARITHMETIC(ADD, 2, false, a + b)
ARITHMETIC(SUBTRACT, 2, false, a - b)
ARITHMETIC(MULTIPLY, 2, true, a *b)
ARITHMETIC(MULTIPLY_ADD, 3, true, fused_f32(a, b, c))
ARITHMETIC(DIVIDE, 2, true, a / b)
ARITHMETIC(RECIPROCAL, 1, false, 1 / a)
ARITHMETIC(SQUARE_ROOT, 1, false, root_of(a))

EMU_INLINE vf32 get_flushed(const emu_slice *at, int source) {
    return at->op->ftz ? flush_f32(get_f32(at, source)) : get_f32(at, source);
}

/* The product is exact in double, so it is rounded only once. */
EMU_OUTLINE vf32 scaled_product(vf32 a, vf32 b, double scale) {
    halved x = {(vu32)a}, y = {(vu32)b}, product;
    for (int i = 0; i < 2; i++)
        product.halves[i] = (hu32) __builtin_convertvector(
            f64_of_f32(x.halves[i]) * f64_of_f32(y.halves[i]) * scale, hf32);
    return (vf32)product.whole;
}

EMU_NARROW_HANDLER(SCALED_MULTIPLY_F32_NEAREST) {
    vf32 a = get_flushed(at, 0), b = get_flushed(at, 1);
    double scale = f64_value(at->op->constant);
    vf32 product = scaled_product(a, b, scale);
    if (at->op->ftz) /* as in flushed_result() */
        product = select_f32(magnitude_f32(scaled_product(a, b, 2 * scale)) < 2 * FLT_MIN,
                             (vf32)sign_f32(product), product);
    put_u32(at, 0, at->op->sat ? (vu32)saturate_f32(product) : canonical_f32(product));
}

EMU_ROUNDED_HANDLER(SCALED_MULTIPLY_F32, SCALED_MULTIPLY_F32_NEAREST)

/* From sm_100 on, a 64-bit register may hold two values. */
#define PAIR_HANDLER(id, count)                                                            \
    EMU_WIDE_HANDLER(id##_F32X2_NEAREST) {                                                 \
        put_u64(at, 0,                                                                     \
                (vu64)id##_modified_of(at->op, (vf32)get_u64(at, 0), (vf32)get_u64(at, 1), \
                                       (vf32)get_u64(at, (count)-1)));                     \
    }                                                                                      \
    EMU_ROUNDED_HANDLER(id##_F32X2, id##_F32X2_NEAREST)

PAIR_HANDLER(ADD, 2)
PAIR_HANDLER(SUBTRACT, 2)
PAIR_HANDLER(MULTIPLY, 2)
PAIR_HANDLER(MULTIPLY_ADD, 3)

EMU_NARROW_HANDLER(ABSOLUTE_F32) {
    put_u32(at, 0, canonical_f32(magnitude_f32(get_flushed(at, 0))));
}

EMU_NARROW_HANDLER(NEGATE_F32) {
    put_u32(at, 0, canonical_f32(-get_flushed(at, 0)));
}

EMU_NARROW_HANDLER(COPY_SIGN_F32) {
    put_u32(at, 0, sign_f32(get_f32(at, 0)) | (vu32)magnitude_f32(get_f32(at, 1)));
}

EMU_OUTLINE vf32 extreme_of(const emu_op *op, vf32 a, vf32 b) {
    return modified_extreme_f32(op, a, b);
}

EMU_NARROW_HANDLER(MIN_MAX_F32) {
    vf32 result = extreme_of(at->op, get_flushed(at, 0), get_flushed(at, 1));
    if (at->op->src_count > 2)
        result = extreme_of(at->op, result, get_flushed(at, 2));
    put_u32(at, 0, canonical_f32(result));
}

/* Where no operand is a NaN, only their order matters. */
EMU_INLINE void put_plain_extreme(emu_slice *at, bool is_max) {
    vf32 a = get_flushed(at, 0), b = get_flushed(at, 1);
    bool has_nan = __builtin_expect(bits_32(is_unordered_f32(a, b)), 0);
    put_u32(at, 0,
            has_nan ? canonical_f32(extreme_of(at->op, a, b))
                    : (vu32)ordered_extreme_f32(a, b, is_max));
}

EMU_NARROW_HANDLER(MIN_F32_PLAIN) {
    put_plain_extreme(at, false);
}

EMU_NARROW_HANDLER(MAX_F32_PLAIN) {
    put_plain_extreme(at, true);
}
