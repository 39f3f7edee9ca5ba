/* Floating point on the host's vectors: the GPU's rules for NaNs and subnormals, fused
 * multiply-add, and the 16-bit formats. */
#ifndef PTXA_EMULATOR_OPS_VECTOR_FLOAT_LANES_H
#define PTXA_EMULATOR_OPS_VECTOR_FLOAT_LANES_H

#include "emulator/core/float_format.h"
#include "emulator/ops/rounding.h"
#include "emulator/ops/vector/integer_lanes.h"

#include <float.h>
#include <math.h>

/* f32 */

EMU_INLINE vf32 all_f32(float value) {
    return (vf32)all_32(f32_bits(value));
}

EMU_INLINE vf32 select_f32(vs32 condition, vf32 yes, vf32 no) {
    return (vf32)select_32(condition, (vu32)yes, (vu32)no);
}

EMU_INLINE vf32 magnitude_f32(vf32 x) {
    return (vf32)((vu32)x & ~SIGN_32);
}

EMU_INLINE vu32 sign_f32(vf32 x) {
    return (vu32)x & SIGN_32;
}

EMU_INLINE vs32 is_nan_f32(vf32 x) {
    return x != x; // NOLINT(misc-redundant-expression)
}

EMU_INLINE vs32 is_unordered_f32(vf32 a, vf32 b) {
#if defined(EMU_AVX2)
    return (vs32)_mm256_cmp_ps(a, b, _CMP_UNORD_Q);
#else
    return is_nan_f32(a) | is_nan_f32(b);
#endif
}

/* Replaces every NaN with the canonical one, as the GPU's f32 arithmetic does. */
EMU_INLINE vu32 canonical_f32(vf32 x) {
#if defined(EMU_AVX512)
    return (vu32)_mm512_mask_mov_epi32((__m512i)x, _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q),
                                       (__m512i)all_32(F32_NAN));
#elif defined(EMU_AVX2)
    return (vu32)_mm256_blendv_ps(x, (vf32)all_32(F32_NAN), _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
#else
    vu32 is_nan = (vu32)is_nan_f32(x);
    return ((vu32)x | is_nan) ^ is_nan << 31;
#endif
}

/* Turns a value whose magnitude is below `least` into a zero of the same sign. */
EMU_INLINE vf32 flush_below(vf32 x, float least) {
    return (vf32)((vu32)x & ~((vu32)(magnitude_f32(x) < least) >> 1));
}

EMU_INLINE vf32 flush_f32(vf32 x) {
    return flush_below(x, FLT_MIN);
}

/* An operation with fewer than three operands ignores the rest. */
typedef vf32 f32_operation(vf32 a, vf32 b, vf32 c);

/* `ftz` flushes a result that is tiny once rounded with an unbounded exponent. As a subnormal, such
 * a result may have been rounded up to the least normal value. Computing twice the result shows
 * whether it was. */
EMU_INLINE vf32 flushed_result(f32_operation *compute, bool can_underflow, vf32 a, vf32 b, vf32 c) {
    vf32 result = compute(a, b, c);
    vs32 is_least = magnitude_f32(result) == FLT_MIN;
    if (can_underflow && __builtin_expect(bits_32(is_least), 0)) {
        vs32 is_tiny = is_least & (magnitude_f32(compute(a + a, b, c + c)) < 2 * FLT_MIN);
        result = select_f32(is_tiny, (vf32)sign_f32(result), result);
    }
    return flush_f32(result);
}

/* Clamps to [+0, 1]. A NaN becomes +0. */
EMU_INLINE vf32 saturate_f32(vf32 x) {
    return (vf32)least_s32((vs32)x & (x > 0), (vs32)all_f32(1));
}

EMU_INLINE vf32 fused_f32(vf32 a, vf32 b, vf32 c) {
#if defined(EMU_AVX)
    return X86(fmadd_ps)(a, b, c);
#else
#if defined(__SSE2__)
    /* Products are exact in double, and rounding the sum twice can go wrong only from a tie, or
     * for a subnormal result. */
    vf64 low = _mm_cvtps_pd(a) * _mm_cvtps_pd(b) + _mm_cvtps_pd(c);
    vf64 high = _mm_cvtps_pd(_mm_movehl_ps(a, a)) * _mm_cvtps_pd(_mm_movehl_ps(b, b)) +
                _mm_cvtps_pd(_mm_movehl_ps(c, c));
    vf32 sum = _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
    vu32 dropped = (vu32)_mm_shuffle_ps((vf32)low, (vf32)high, 0x88) << 3;
    vs32 is_tiny = (vs32)((vu32)magnitude_f32(sum) + INT32_MAX) < INT32_MIN + (1 << 23);
    if (__builtin_expect(!bits_32((dropped == SIGN_32) | is_tiny), 1))
        return sum;
#endif
    for (int i = 0; i < EMU_NARROW_LANES; i++)
        c[i] = fmaf(a[i], b[i], c[i]);
    return c;
#endif
}

/* Returns the minimum or maximum of values that are not NaNs, with -0 below +0. */
EMU_INLINE vf32 ordered_extreme_f32(vf32 a, vf32 b, bool is_max) {
    vs32 least = least_s32((vs32)a, (vs32)b), greatest = greatest_s32((vs32)a, (vs32)b);
    vs32 is_reversed = ((vs32)a & (vs32)b) >> 31;
    return (vf32)(is_max ? select_32(is_reversed, (vu32)least, (vu32)greatest)
                         : select_32(is_reversed, (vu32)greatest, (vu32)least));
}

/* Returns the minimum or maximum, and prefers a number to a NaN. */
EMU_INLINE vf32 extreme_f32(vf32 a, vf32 b, bool is_max) {
    return select_f32(is_nan_f32(a), b,
                      select_f32(is_nan_f32(b), a, ordered_extreme_f32(a, b, is_max)));
}

/* The minimum or maximum, as the operation's modifiers ask. */
EMU_INLINE vf32 modified_extreme_f32(const emu_op *op, vf32 a, vf32 b) {
    bool is_max = op->min_max.is_max;
    vf32 extreme = op->min_max.drops_signs ? extreme_f32(magnitude_f32(a), magnitude_f32(b), is_max)
                                           : extreme_f32(a, b, is_max);
    if (op->min_max.mixes_signs)
        extreme = (vf32)((vu32)extreme | (sign_f32(a) ^ sign_f32(b)));
    return op->min_max.keeps_nan ? (vf32)((vs32)extreme | is_nan_f32(a) | is_nan_f32(b)) : extreme;
}

/* f64 */

EMU_INLINE vf64 select_f64(vs64 condition, vf64 yes, vf64 no) {
    return (vf64)select_64(condition, (vu64)yes, (vu64)no);
}

EMU_INLINE vf64 magnitude_f64(vf64 x) {
    return (vf64)((vu64)x & ~SIGN_64);
}

EMU_INLINE vs64 is_nan_f64(vf64 x) {
    return x != x; // NOLINT(misc-redundant-expression)
}

EMU_INLINE bool has_nan_f64(vf64 x) {
#if defined(EMU_AVX512)
    return _mm512_cmp_pd_mask(x, x, _CMP_UNORD_Q);
#else
    return bits_64(is_nan_f64(x));
#endif
}

/* Replaces a NaN result with the first NaN among these operands, quieted, or else with F64_NAN. */
EMU_INLINE vu64 with_nan_of(vf64 result, vf64 first, vf64 second, vf64 third) {
    if (__builtin_expect(!has_nan_f64(result), 1))
        return (vu64)result;
    vu64 nan = select_64(is_nan_f64(third), (vu64)third, all_64(F64_NAN));
    nan = select_64(is_nan_f64(second), (vu64)second, nan);
    nan = select_64(is_nan_f64(first), (vu64)first, nan);
    return select_64(is_nan_f64(result), nan | F64_QUIET, (vu64)result);
}

EMU_INLINE vu64 fused_f64(vf64 a, vf64 b, vf64 c) {
#if defined(EMU_AVX)
    vf64 sum = X86(fmadd_pd)(a, b, c);
#else
    vf64 sum = {fma(a[0], b[0], c[0]), fma(a[1], b[1], c[1])};
#endif
    return with_nan_of(sum, b, c, a);
}

/* Doubles and 32-bit values */

EMU_INLINE vf64 f64_of_f32(hu32 x) {
#if defined(EMU_AVX)
    return X86(cvtps_pd)((hf32)x);
#else
    return __builtin_convertvector((hf32)x, vf64);
#endif
}

EMU_INLINE vf64 f64_of_s32(hu32 x) {
#if defined(EMU_AVX)
    return X86(cvtepi32_pd)((x86_half_integers)x);
#else
    return __builtin_convertvector((hs32)x, vf64);
#endif
}

EMU_INLINE vf64 f64_of_u32(hu32 x) {
    return f64_of_s32(x ^ SIGN_32) + 0x1p31;
}

/* For work in doubles within a narrow handler. */
typedef union {
    vu32 whole;
    hu32 halves[2];
} halved;

EMU_INLINE vf64 half_as_f64(vu32 integers, int half) {
    return f64_of_s32((halved){integers}.halves[half]);
}

/* Rounds toward zero. The values must fit. */
EMU_INLINE hu32 s32_of_f64(vf64 x) {
    return (hu32) __builtin_convertvector(x, hs32);
}

/* f16 and bf16. Each is in the low half of its lane; the upper half is ignored, or made zero. */

EMU_INLINE vf32 f32_of_f16(vu32 x) {
#if defined(EMU_AVX512)
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)x));
#elif defined(EMU_AVX2)
    __m256i words = (__m256i)(x & 0xffff);
    return _mm256_cvtph_ps(
        _mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
#else
    vu32 shifted = (x & 0x7fff) << 13;
    vu32 is_special = (vu32)((vs32)shifted >= 0x0f800000);
    return (vf32)((vu32)((vf32)shifted * 0x1p112f) | (is_special & F32_INFINITY) |
                  (x << 16 & SIGN_32));
#endif
}

EMU_INLINE vu32 f16_of_f32(vf32 x) {
#if defined(EMU_AVX)
    x86_half_integers halves = X86(cvtps_ph)((vf32)canonical_f32(x), _MM_FROUND_TO_NEAREST_INT);
    return (vu32)X86(cvtepu16_epi32)(halves);
#else
    /* Adding a power of two that is 2^13 times as large leaves eleven bits, rounded. */
    vs32 size = least_s32((vs32)magnitude_f32(x), (vs32)all_f32(0x1p16f));
    vu32 binade = (vu32)greatest_s32(size, (vs32)all_f32(0x1p-14f)) & F32_INFINITY;
    vu32 significand = (vu32)((vf32)size + (vf32)(binade + (13 << 23))) & 0xfff;
    vu32 half = ((binade - f32_bits(0x1p-14f)) >> 13) + significand;
    return select_32(is_nan_f32(x), all_32(HALF_NAN), half | sign_f32(x) >> 16);
#endif
}

EMU_INLINE vf32 f32_of_bf16(vu32 x) {
    return (vf32)(x << 16);
}

EMU_INLINE vu32 bf16_of_f32(vf32 x) {
    vu32 rounded = ((vu32)x + 0x7fff + ((vu32)x >> 16 & 1)) >> 16;
    return select_32(is_nan_f32(x), all_32(HALF_NAN), rounded);
}

#endif
