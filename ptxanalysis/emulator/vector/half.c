/* f16 and bf16, alone or in pairs. They are computed in f32, which is precise enough that rounding
 * twice cannot change a sum or a product. A fused multiply-add needs more care. */
#include "emulator/compose.h"
#include "emulator/vector/float_lanes.h"

#define F16_LEAST_NORMAL 0x1p-14f

typedef vf32 operation(const emu_op *op, vf32 a, vf32 b, vf32 c);

EMU_INLINE bool is_bf16(const emu_op *op) {
    return op->type[0] == EMU_TYPE_BF16 || op->type[0] == EMU_TYPE_BF16X2;
}

EMU_INLINE vf32 unpack(const emu_op *op, vu32 bits) {
    if (is_bf16(op))
        return f32_of_bf16(bits);
    return op->ftz ? flush_below(f32_of_f16(bits), F16_LEAST_NORMAL) : f32_of_f16(bits);
}

EMU_INLINE vu32 pack(const emu_op *op, vf32 value) {
    if (is_bf16(op))
        return bf16_of_f32(value);
    if (op->ftz) /* what stays below the least normal value when rounded to eleven bits */
        value = flush_below(value, F16_LEAST_NORMAL * (1 - 0x1p-12f));
    return f16_of_f32(op->sat ? saturate_f32(value) : value);
}

EMU_INLINE vu32 on_halves(const emu_op *op, operation *compute, vu32 a, vu32 b, vu32 c) {
    vu32 lower = pack(op, compute(op, unpack(op, a), unpack(op, b), unpack(op, c)));
    if (emu_type_bits(op->type[0]) == 16)
        return lower;
    vf32 upper = compute(op, unpack(op, a >> 16), unpack(op, b >> 16), unpack(op, c >> 16));
    return lower | pack(op, upper) << 16;
}

#define HALF_HANDLER(name, count, expression)                                           \
    EMU_INLINE vf32 name##_of(const emu_op *op, vf32 a, vf32 b, vf32 c) {               \
        (void)op, (void)b, (void)c;                                                     \
        return expression;                                                              \
    }                                                                                   \
    EMU_OUTLINE vu32 name##_halves(const emu_op *op, vu32 a, vu32 b, vu32 c) {          \
        return on_halves(op, name##_of, a, b, c);                                       \
    }                                                                                   \
    EMU_NARROW_HANDLER(name) {                                                          \
        put_u32(at, 0,                                                                  \
                name##_halves(at->op, get_u32(at, 0), get_u32(at, (count) > 1 ? 1 : 0), \
                              get_u32(at, (count) > 2 ? 2 : 0)));                       \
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

/* The first choice is .relu. */
EMU_INLINE vf32 fused(const emu_op *op, vf32 a, vf32 b, vf32 c) {
    vf32 product = a * b, sum = sum_to_odd(product, c);
    if (is_bf16(op)) {
        vf32 size = magnitude_f32(product);
        uint32_t at_limits =
            bits_32((size > 0x1p100f) | ((size < 0x1p-100f) & (a != 0) & (b != 0)));
        for (; at_limits; at_limits &= at_limits - 1) {
            unsigned i = emu_first_lane(at_limits);
            sum[i] = fused_bf16_at_limits(a[i], b[i], c[i]);
        }
    }
    return op->choice[0] ? (vf32)((vs32)sum & ~(sum <= 0)) : sum;
}

HALF_HANDLER(add, 2, a + b)
HALF_HANDLER(subtract, 2, a - b)
HALF_HANDLER(multiply, 2, a *b)
HALF_HANDLER(multiply_add, 3, fused(op, a, b, c))
HALF_HANDLER(absolute, 1, magnitude_f32(a))
HALF_HANDLER(negate, 1, -a)
HALF_HANDLER(extreme, 2, modified_extreme_f32(op, a, b))

#define F16 "[.ftz](.f16|.f16x2)"
#define BF16 "(.bf16|.bf16x2)"

static const emu_form forms[] = {
    {"add[.rn][.sat]" F16, "T = T T", .run = add},
    {"add[.rn]" BF16, "T = T T", .run = add},
    {"sub[.rn][.sat]" F16, "T = T T", .run = subtract},
    {"sub[.rn]" BF16, "T = T T", .run = subtract},
    {"mul[.rn][.sat]" F16, "T = T T", .run = multiply},
    {"mul[.rn]" BF16, "T = T T", .run = multiply},
    {"fma.rn[.relu][.sat]" F16, "T = T T T", .run = multiply_add},
    {"fma.rn[.relu]" BF16, "T = T T T", .run = multiply_add},
    {"abs" F16, "T = T", .run = absolute},
    {"abs" BF16, "T = T", .run = absolute},
    {"neg" F16, "T = T", .run = negate},
    {"neg" BF16, "T = T", .run = negate},
    {"min" EXTREME_MODIFIERS F16, "T = T T", .run = extreme},
    {"min" EXTREME_MODIFIERS BF16, "T = T T", .run = extreme},
    {"max" EXTREME_MODIFIERS F16, "T = T T", .run = extreme, .constant = true},
    {"max" EXTREME_MODIFIERS BF16, "T = T T", .run = extreme, .constant = true},
};

EMU_FAMILY(half, "Half precision", forms);
