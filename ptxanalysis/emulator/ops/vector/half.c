/* f16 and bf16, alone or in pairs. They are computed in f32, which is precise enough that rounding
 * twice cannot change a sum or a product. A fused multiply-add needs more care. */
#include "emulator/ops/vector/float_lanes.h"

#define F16_LEAST_NORMAL 0x1p-14f

typedef vf32 operation(const emu_op *op, bool is_bf16, vf32 a, vf32 b, vf32 c);

/* Which of an operation's three handlers is being compiled. The plain ones take no modifiers. */
typedef enum { PLAIN_F16, PLAIN_BF16, MODIFIED } variant;

/* Both halves of every lane, in whatever order is quickest. */
typedef struct {
    vf32 parts[2];
} unpacked;

EMU_INLINE unpacked unpack(vu32 bits, bool is_bf16, bool is_flushed) {
    if (is_bf16)
        return (unpacked){{f32_of_bf16(bits), f32_of_bf16(bits >> 16)}};
#if defined(EMU_AVX)
    unpacked values = {{X86(cvtph_ps)((x86_half_integers)(halved){bits}.halves[0]),
                        X86(cvtph_ps)((x86_half_integers)(halved){bits}.halves[1])}};
#else
    unpacked values = {{f32_of_f16(bits), f32_of_f16(bits >> 16)}};
#endif
    for (int i = 0; i < 2 && is_flushed; i++)
        values.parts[i] = flush_below(values.parts[i], F16_LEAST_NORMAL);
    return values;
}

EMU_INLINE vu32 pack(vf32 first, vf32 second, bool is_bf16) {
    if (is_bf16)
        return bf16_of_f32(first) | bf16_of_f32(second) << 16;
#if defined(EMU_AVX)
    x86_half_integers low = X86(cvtps_ph)((vf32)canonical_f32(first), _MM_FROUND_TO_NEAREST_INT);
    x86_half_integers high = X86(cvtps_ph)((vf32)canonical_f32(second), _MM_FROUND_TO_NEAREST_INT);
#endif
#if defined(EMU_AVX512)
    return (vu32)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
#elif defined(EMU_AVX2)
    return (vu32)_mm256_set_m128i(high, low);
#else
    return f16_of_f32(first) | f16_of_f32(second) << 16;
#endif
}

EMU_INLINE vf32 modified(const emu_op *op, vf32 value) {
    if (op->ftz) /* This flushes what stays subnormal when it is rounded to eleven bits. */
        value = flush_below(value, F16_LEAST_NORMAL * (1 - 0x1p-12f));
    return op->sat ? saturate_f32(value) : value;
}

/* A single value is computed as a pair, since the bits above it are undefined anyway. */
EMU_INLINE vu32 on_halves(const emu_op *op, variant which, operation *compute, vu32 a, vu32 b,
                          vu32 c) {
    bool is_bf16 = which == MODIFIED
                       ? op->type[0] == EMU_TYPE_BF16 || op->type[0] == EMU_TYPE_BF16X2
                       : which == PLAIN_BF16;
    bool is_flushed = which == MODIFIED && op->ftz;
    unpacked x = unpack(a, is_bf16, is_flushed), y = unpack(b, is_bf16, is_flushed),
             z = unpack(c, is_bf16, is_flushed);
    vf32 first = compute(op, is_bf16, x.parts[0], y.parts[0], z.parts[0]);
    vf32 second = compute(op, is_bf16, x.parts[1], y.parts[1], z.parts[1]);
    if (which == MODIFIED)
        return pack(modified(op, first), modified(op, second), is_bf16);
    return pack(first, second, is_bf16);
}

#define OPERANDS(count) \
    get_u32(at, 0), get_u32(at, (count) > 1 ? 1 : 0), get_u32(at, (count) > 2 ? 2 : 0)

#define HALF_HANDLER(name, count, expression)                                           \
    EMU_INLINE vf32 name##_of(const emu_op *op, bool is_bf16, vf32 a, vf32 b, vf32 c) { \
        (void)op, (void)is_bf16, (void)b, (void)c;                                      \
        return expression;                                                              \
    }                                                                                   \
    EMU_OUTLINE vu32 name##_halves(const emu_op *op, vu32 a, vu32 b, vu32 c) {          \
        return on_halves(op, MODIFIED, name##_of, a, b, c);                             \
    }                                                                                   \
    EMU_NARROW_HANDLER(name##_HALF) {                                                   \
        put_u32(at, 0, name##_halves(at->op, OPERANDS(count)));                         \
    }

#define PLAIN_HANDLERS(name, count)                                                \
    EMU_NARROW_HANDLER(name##_F16_PLAIN) {                                         \
        put_u32(at, 0, on_halves(at->op, PLAIN_F16, name##_of, OPERANDS(count)));  \
    }                                                                              \
    EMU_NARROW_HANDLER(name##_BF16_PLAIN) {                                        \
        put_u32(at, 0, on_halves(at->op, PLAIN_BF16, name##_of, OPERANDS(count))); \
    }

/* An inexact sum is rounded to whichever neighbour is odd. That never makes a tie, so that rounding
 * it again to fewer bits gives what rounding the exact sum would. */
EMU_INLINE vf32 sum_to_odd(vf32 a, vf32 b) {
    vf32 sum = a + b, b_part = sum - a;
    vf32 error = (a - (sum - b_part)) + (b - b_part);
    vu32 is_inexact = (vu32)(magnitude_f32(error) > 0);
    vu32 overshoots = (vu32)(((vs32)sum ^ (vs32)error) >> 31) & is_inexact;
    return (vf32)(((vu32)sum + overshoots) | (is_inexact & 1));
}

/* A product of bf16 values can leave the range of f32, so this does the same in double. */
EMU_OUTLINE float fused_bf16_at_limits(float a, float b, float c) {
    double product = (double)a * b, sum = product + c, c_part = sum - product;
    double error = (product - (sum - c_part)) + (c - c_part);
    uint64_t bits = f64_bits(sum);
    if (fabs(error) > 0)
        bits = (bits - ((error < 0) != (sum < 0))) | 1;
    return f32_value((uint32_t)float_convert(EMU_TYPE_BF16, EMU_TYPE_F64, bits) << 16);
}

EMU_INLINE vf32 fused(const emu_op *op, bool is_bf16, vf32 a, vf32 b, vf32 c) {
    vf32 product = a * b, sum = sum_to_odd(product, c);
    if (is_bf16) {
        vf32 size = magnitude_f32(product);
        uint32_t at_limits =
            bits_32((size > 0x1p100f) | ((size < 0x1p-100f) & (a != 0) & (b != 0)));
        for (; at_limits; at_limits &= at_limits - 1) {
            unsigned i = emu_first_lane(at_limits);
            sum[i] = fused_bf16_at_limits(a[i], b[i], c[i]);
        }
    }
    return op->relu ? (vf32)((vs32)sum & ~(sum <= 0)) : sum;
}

HALF_HANDLER(ADD, 2, a + b)
HALF_HANDLER(SUBTRACT, 2, a - b)
HALF_HANDLER(MULTIPLY, 2, a *b)
HALF_HANDLER(MULTIPLY_ADD, 3, fused(op, is_bf16, a, b, c))
HALF_HANDLER(ABSOLUTE, 1, magnitude_f32(a))
HALF_HANDLER(NEGATE, 1, -a)
HALF_HANDLER(MIN_MAX, 2, modified_extreme_f32(op, a, b))

PLAIN_HANDLERS(ADD, 2)
PLAIN_HANDLERS(SUBTRACT, 2)
PLAIN_HANDLERS(MULTIPLY, 2)
PLAIN_HANDLERS(MULTIPLY_ADD, 3)
