/* The conversions that programs use in their loops, done with the host's own instructions.
 * ops/any_conversion.c has the full rules, and handles every other pair of types. */
#include "emulator/ops/vector/float_lanes.h"

/* From integers, to nearest */

EMU_NARROW_HANDLER(F32_FROM_S32) {
    put_u32(at, 0, (vu32) __builtin_convertvector(get_s32(at, 0), vf32));
}

EMU_NARROW_HANDLER(F32_FROM_U32) {
    put_u32(at, 0, (vu32) __builtin_convertvector(get_u32(at, 0), vf32));
}

EMU_WIDE_HANDLER(F32_FROM_S64) {
    put_half(at, 0, (hu32) __builtin_convertvector(get_s64(at, 0), hf32));
}

EMU_WIDE_HANDLER(F32_FROM_U64) {
    put_half(at, 0, (hu32) __builtin_convertvector(get_u64(at, 0), hf32));
}

EMU_WIDE_HANDLER(F64_FROM_S32) {
    put_u64(at, 0, (vu64)f64_of_s32(get_half(at, 0)));
}

EMU_WIDE_HANDLER(F64_FROM_U32) {
    put_u64(at, 0, (vu64)f64_of_u32(get_half(at, 0)));
}

EMU_WIDE_HANDLER(F64_FROM_S64) {
    put_u64(at, 0, (vu64) __builtin_convertvector(get_s64(at, 0), vf64));
}

EMU_WIDE_HANDLER(F64_FROM_U64) {
    put_u64(at, 0, (vu64) __builtin_convertvector(get_u64(at, 0), vf64));
}

/* From integers, with any rounding. The value goes through a double, exactly. If it is too long for
 * that, its last bits become one, which only says that they were not all zero. */

EMU_INLINE vf64 shortened_f64(vu64 x, bool is_signed) {
    const uint64_t last_bits = 0x7ff, limit = UINT64_C(1) << 53;
    vs64 is_long = x + (is_signed ? limit : 0) >= limit << is_signed;
    x = select_64(is_long, (x | ((x & last_bits) + last_bits)) & ~last_bits, x);
    return is_signed ? __builtin_convertvector((vs64)x, vf64) : __builtin_convertvector(x, vf64);
}

EMU_WIDE_HANDLER(F32_FROM_INTEGER_NEAREST) {
    emu_type type = at->op->type[1];
    bool is_signed = emu_type_is_signed(type);
    vf64 x = emu_type_bits(type) == 64 ? shortened_f64(get_u64(at, 0), is_signed)
             : is_signed               ? f64_of_s32(get_half(at, 0))
                                       : f64_of_u32(get_half(at, 0));
    x = (vf64)((vs64)x & (x != 0)); /* Rounding down, the steps above may make zero negative. */
    put_half(at, 0, (hu32) __builtin_convertvector(x, hf32));
}

EMU_ROUNDED_HANDLER(F32_FROM_INTEGER, F32_FROM_INTEGER_NEAREST)

/* To whole numbers. Adding a power of two with no fraction bits rounds to nearest, and the other
 * modes then step back if that went the wrong way. */

#define WHOLE_NUMBER(name, floats, words, magnitude, choose, no_fraction)                          \
    EMU_OUTLINE floats name(floats x, emu_rounding rounding) {                                     \
        floats size = magnitude(x), zero = {0}, whole = size + (no_fraction) - (no_fraction);      \
        if (rounding != EMU_ROUND_NEAREST) {                                                       \
            floats below = whole - choose(whole > size, zero + 1, zero);                           \
            floats outward = rounding == EMU_ROUND_ZERO ? zero                                     \
                             : rounding == EMU_ROUND_UP ? x                                        \
                                                        : -x;                                      \
            whole = below + choose(outward > below, zero + 1, zero);                               \
        }                                                                                          \
        return choose(size < (no_fraction), (floats)((words)whole | ((words)x ^ (words)size)), x); \
    }

WHOLE_NUMBER(whole_f32, vf32, vu32, magnitude_f32, select_f32, 0x1p23f)
WHOLE_NUMBER(whole_f64, vf64, vu64, magnitude_f64, select_f64, 0x1p52)

EMU_INLINE vf32 get_flushed(const emu_slice *at) {
    return at->op->ftz ? flush_f32(get_f32(at, 0)) : get_f32(at, 0);
}

EMU_NARROW_HANDLER(ROUND_F32) {
    put_u32(at, 0, canonical_f32(whole_f32(get_flushed(at), at->op->rounding)));
}

EMU_WIDE_HANDLER(ROUND_F64) {
    vf64 x = get_f64(at, 0);
    put_u64(at, 0, with_nan_of(whole_f64(x, at->op->rounding), x, x, x));
}

/* To integers, which saturate. The host's conversion truncates, so rounding toward zero needs no
 * step of its own. */

EMU_INLINE vf32 get_whole_f32(const emu_slice *at) {
    emu_rounding rounding = at->op->rounding;
    return rounding == EMU_ROUND_ZERO ? get_f32(at, 0) : whole_f32(get_flushed(at), rounding);
}

EMU_INLINE vf64 get_whole_f64(const emu_slice *at) {
    emu_rounding rounding = at->op->rounding;
    return rounding == EMU_ROUND_ZERO ? get_f64(at, 0) : whole_f64(get_f64(at, 0), rounding);
}

EMU_INLINE vu32 saturated_s32(vf32 x) {
    vs32 fits = magnitude_f32(x) < 0x1p31f;
    vu32 value = (vu32) __builtin_convertvector((vf32)((vs32)x & fits), vs32);
    return value | (vu32)(x >= 0x1p31f) >> 1 | (vu32)(x <= -0x1p31f) << 31;
}

EMU_NARROW_HANDLER(S32_FROM_F32) {
    put_u32(at, 0, saturated_s32(get_whole_f32(at)));
}

EMU_NARROW_HANDLER(U32_FROM_F32) {
    vf32 x = get_whole_f32(at);
    vs32 is_large = x >= 0x1p31f;
    vu32 rest = saturated_s32(x - (vf32)((vs32)all_f32(0x1p31f) & is_large));
    put_u32(at, 0, (rest | (vu32)is_large << 31) & (vu32)(x > 0));
}

EMU_NARROW_HANDLER(SMALL_FROM_F32) {
    bool is_signed = emu_type_is_signed(at->op->type[0]);
    vs32 greatest = (vs32)all_32(UINT32_MAX >> (32 - emu_type_bits(at->op->type[0]) + is_signed));
    vs32 value = (vs32)saturated_s32(get_whole_f32(at));
    put_u32(at, 0,
            (vu32)greatest_s32(least_s32(value, greatest), ~greatest & (is_signed ? -1 : 0)));
}

/* A NaN gives INT32_MIN, as a value that is too negative does. */
EMU_WIDE_HANDLER(S32_FROM_F64) {
    vf64 x = get_whole_f64(at), zero = {0};
    x = select_f64(x > INT32_MIN, x, zero + INT32_MIN);
    put_half(at, 0, s32_of_f64(select_f64(x < INT32_MAX, x, zero + INT32_MAX)));
}

EMU_INLINE vu64 saturated_s64(vf64 x) {
    vs64 fits = magnitude_f64(x) < 0x1p63;
    vu64 value = (vu64) __builtin_convertvector((vf64)((vs64)x & fits), vs64);
    return select_64(fits, value, SIGN_64 ^ (vu64)(x > 0));
}

EMU_WIDE_HANDLER(U32_FROM_F64) {
    vf64 x = get_whole_f64(at), zero = {0};
    vs64 is_nan = is_nan_f64(x);
    x = select_f64(x > 0, select_f64(x < UINT32_MAX, x, zero + UINT32_MAX), zero);
    put_half(at, 0, low_words(saturated_s64(x) | ((vu64)is_nan & SIGN_32)));
}

/* To either 64-bit type, from f32 or f64. */
EMU_WIDE_HANDLER(WIDE_FROM_FLOAT) {
    vf64 x = at->op->type[1] == EMU_TYPE_F64 ? get_f64(at, 0) : f64_of_f32(get_half(at, 0)),
         zero = {0};
    if (at->op->rounding != EMU_ROUND_ZERO)
        x = whole_f64(x, at->op->rounding);
    if (at->op->type[0] == EMU_TYPE_S64) {
        put_u64(at, 0, saturated_s64(x));
        return;
    }
    vs64 is_large = x >= 0x1p63;
    vu64 rest = saturated_s64(x - select_f64(is_large, zero + 0x1p63, zero));
    put_u64(at, 0, (rest | (vu64)is_large << 63) & ~(vu64)(x <= 0));
}

/* Between floating-point formats, to nearest */

EMU_WIDE_HANDLER(F64_FROM_F32) {
    put_u64(at, 0, (vu64)f64_of_f32(get_half(at, 0)));
}

EMU_WIDE_HANDLER(F32_FROM_F64) {
    put_half(at, 0, (hu32) __builtin_convertvector(get_f64(at, 0), hf32));
}

EMU_NARROW_HANDLER(FLUSH_F32) {
    put_u32(at, 0, canonical_f32(get_flushed(at)));
}

EMU_NARROW_HANDLER(SATURATE_F32) {
    put_u32(at, 0, (vu32)saturate_f32(get_flushed(at)));
}

EMU_NARROW_HANDLER(F32_FROM_F16) {
    put_u32(at, 0, canonical_f32(f32_of_f16(get_u32(at, 0))));
}

EMU_NARROW_HANDLER(F32_FROM_BF16) {
    put_u32(at, 0, (vu32)f32_of_bf16(get_u32(at, 0)));
}

EMU_NARROW_HANDLER(F16_FROM_F32) {
    put_u32(at, 0, f16_of_f32(get_f32(at, 0)));
}

EMU_NARROW_HANDLER(BF16_FROM_F32) {
    put_u32(at, 0, bf16_of_f32(get_f32(at, 0)));
}

EMU_NARROW_HANDLER(F16_PAIR_FROM_F32) {
    put_u32(at, 0, f16_of_f32(get_f32(at, 0)) << 16 | f16_of_f32(get_f32(at, 1)));
}

EMU_NARROW_HANDLER(BF16_PAIR_FROM_F32) {
    put_u32(at, 0, bf16_of_f32(get_f32(at, 0)) << 16 | bf16_of_f32(get_f32(at, 1)));
}

/* Rounds ties away from zero. The GPU works on the bits, so a NaN is only truncated, which may make
 * it an infinity. `satfinite` then subtracts one unit from a NaN as it does from an infinity. */
EMU_NARROW_HANDLER(TF32_FROM_F32) {
    const uint32_t unit = 0x2000;
    vu32 x = get_u32(at, 0);
    x = (x + ((vu32)((x & F32_INFINITY) != F32_INFINITY) & unit / 2)) & -unit;
    if (at->op->satfinite)
        x -= (vu32)((x & F32_INFINITY) == F32_INFINITY) & unit;
    put_u32(at, 0, x);
}

EMU_NARROW_HANDLER(EVEN_TF32_FROM_F32) {
    vu32 x = canonical_f32(get_f32(at, 0));
    put_u32(at, 0, (x + ((0xfff + (x >> 13 & 1)) & (vu32)(x != F32_NAN))) & ~0x1fffu);
}
