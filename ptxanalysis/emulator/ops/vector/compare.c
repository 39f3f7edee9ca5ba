/* Comparison and selection. Each type has a few basic tests. Every other comparison is one of
 * those with its operands swapped or its answer inverted: see build/comparison.c. */
#include "emulator/ops/vector/float_lanes.h"

/* A test handles a whole warp in one step. */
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
    put_bits(at, 0, answers ^ -(uint32_t)at->op->compare.inverts);
}

NARROW_TEST(EQUAL_32, get_u32, a == b)
NARROW_TEST(LESS_S32, get_s32, a < b)
NARROW_TEST(LESS_U32, get_u32, a < b)
WIDE_TEST(EQUAL_64, get_u64, a == b)
WIDE_TEST(LESS_S64, get_s64, a < b)
WIDE_TEST(LESS_U64, get_u64, a < b)
NARROW_TEST(EQUAL_F32, get_f32, a == b)
NARROW_TEST(LESS_F32, get_f32, a < b)
NARROW_TEST(AT_MOST_F32, get_f32, a <= b)
NARROW_TEST(LESS_OR_GREATER_F32, get_f32, (a < b) | (a > b))
NARROW_TEST(UNORDERED_F32, get_f32, is_unordered_f32(a, b))
WIDE_TEST(EQUAL_F64, get_f64, a == b)
WIDE_TEST(LESS_F64, get_f64, a < b)
WIDE_TEST(AT_MOST_F64, get_f64, a <= b)
WIDE_TEST(LESS_OR_GREATER_F64, get_f64, (a < b) | (a > b))
WIDE_TEST(UNORDERED_F64, get_f64, is_nan_f64(a) | is_nan_f64(b))

/* A number is preferred to a NaN, and -0 is less than +0. Of two equal values, A is the minimum. */
EMU_INLINE vs64 is_extreme(vf64 a, vf64 b, bool is_max) {
    vs64 is_least = (a < b) | ((a == b) & ((vs64)a <= (vs64)b));
    return ~is_nan_f64(a) & (is_nan_f64(b) | (is_max ? ~is_least : is_least));
}

WIDE_TEST(IS_EXTREME_F64, get_f64, is_extreme(a, b, at->op->constant))

/* The GPU looks only at the exponents, for any step of the fast path that could leave the range. */
EMU_INLINE vs32 is_hard_division(vu32 a, vu32 b) {
    vs32 above = (vs32)(a >> 23 & 0xff), below = (vs32)(b >> 23 & 0xff);
    return (above < 25) | (above > 254) | (below < 2) | (below > 251) | (above - below < -124) |
           (above - below > 126);
}

NARROW_TEST(IS_HARD_DIVISION, get_u32, is_hard_division(a, b))

/* Converts a value of type[0] to an f32 that can be compared, and flushes it if need be. `constant`
 * is the position of its lowest bit in the source. */
EMU_NARROW_HANDLER(COMPARABLE_F32) {
    emu_type type = at->op->type[0];
    vu32 bits = get_u32(at, 0) >> (int)at->op->constant;
    vf32 value = type == EMU_TYPE_F32 ? flush_f32((vf32)bits)
                 : type == EMU_TYPE_BF16 || type == EMU_TYPE_BF16X2
                     ? f32_of_bf16(bits)
                     : flush_below(f32_of_f16(bits), at->op->ftz ? 0x1p-14f : 0);
    put_u32(at, 0, (vu32)value);
}

EMU_NARROW_HANDLER(SELECT_32) {
    put_u32(at, 0, blend_32(get_bits(at, 2), at->lane, get_u32(at, 0), get_u32(at, 1)));
}

EMU_WIDE_HANDLER(SELECT_64) {
    put_u64(at, 0, blend_64(get_bits(at, 2), at->lane, get_u64(at, 0), get_u64(at, 1)));
}

/* The GPU counts zero as normal. */
EMU_LANE_HANDLER(TEST_FLOAT_CLASS) {
    const float_format *format = float_format_of(op->type[0]);
    number_kind kind = float_unpack(format, in[0]).kind;
    bool is_subnormal = float_flush(format, in[0]) != in[0];
    const bool properties[] = {
        [EMU_CLASS_FINITE] = kind == NUMBER_FINITE,
        [EMU_CLASS_INFINITE] = kind == NUMBER_INFINITE,
        [EMU_CLASS_NUMBER] = kind != NUMBER_NAN,
        [EMU_CLASS_NAN] = kind == NUMBER_NAN,
        [EMU_CLASS_NORMAL] = kind == NUMBER_FINITE && !is_subnormal,
        [EMU_CLASS_SUBNORMAL] = is_subnormal,
    };
    out[0] = properties[op->compare.float_class];
}
