/* Integer arithmetic on the host's vectors, where C has no operator or compilers make poor code. */
#ifndef PTXA_EMULATOR_OPS_VECTOR_INTEGER_LANES_H
#define PTXA_EMULATOR_OPS_VECTOR_INTEGER_LANES_H

#include "emulator/ops/vector/slices.h"

/* X86(add_ps) is that intrinsic at the host's width. */
#if defined(EMU_AVX512)
#define X86(name) _mm512_##name
typedef __m512i x86_integers;
typedef __m256i x86_half_integers;
#elif defined(EMU_AVX2)
#define X86(name) _mm256_##name
typedef __m256i x86_integers;
typedef __m128i x86_half_integers;
#elif defined(__SSE2__)
#define X86(name) _mm_##name
typedef __m128i x86_integers;
#endif
#if defined(EMU_AVX512) || defined(EMU_AVX2)
#define EMU_AVX 1
#endif

/* For a computation that is too long to be inlined into every slice of its handler. */
#define EMU_OUTLINE static __attribute__((noinline))

#define SIGN_32 UINT32_C(0x80000000)
#define SIGN_64 UINT64_C(0x8000000000000000)

EMU_INLINE vu32 all_32(uint32_t value) {
    return (vu32){0} + value;
}

EMU_INLINE vu64 all_64(uint64_t value) {
    return (vu64){0} + value;
}

/* The low `bits` of each lane, from 1 to 32 of them, as a 32-bit value. */
EMU_INLINE vu32 extend_32(vu32 value, unsigned bits, bool is_signed) {
    vu32 on_top = value << (32 - bits);
    return is_signed ? (vu32)((vs32)on_top >> (32 - bits)) : on_top >> (32 - bits);
}

EMU_INLINE vu64 widen_unsigned(hu32 value) {
#if defined(EMU_AVX)
    return (vu64)X86(cvtepu32_epi64)((x86_half_integers)value);
#else
    return __builtin_convertvector(value, vu64);
#endif
}

EMU_INLINE vu64 widen_signed(hu32 value) {
#if defined(EMU_AVX)
    return (vu64)X86(cvtepi32_epi64)((x86_half_integers)value);
#else
    return widen_unsigned(value ^ SIGN_32) - SIGN_32;
#endif
}

EMU_INLINE hu32 low_words(vu64 value) {
#if defined(EMU_AVX512)
    return (hu32)_mm512_cvtepi64_epi32((__m512i)value);
#elif defined(EMU_AVX2)
    __m128 low = _mm256_castps256_ps128((__m256)value),
           high = _mm256_extractf128_ps((__m256)value, 1);
    return (hu32)_mm_shuffle_ps(low, high, 0x88);
#else
    return __builtin_convertvector(value, hu32);
#endif
}

#if defined(EMU_AVX)
#define EXTREME_32(intrinsic, is_first, a, b) \
    (vu32) X86(intrinsic)((x86_integers)(a), (x86_integers)(b))
#else
#define EXTREME_32(intrinsic, is_first, a, b) select_32(is_first, (vu32)(a), (vu32)(b))
#endif

EMU_INLINE vs32 least_s32(vs32 a, vs32 b) {
    return (vs32)EXTREME_32(min_epi32, a < b, a, b);
}

EMU_INLINE vs32 greatest_s32(vs32 a, vs32 b) {
    return (vs32)EXTREME_32(max_epi32, a > b, a, b);
}

EMU_INLINE vu32 least_u32(vu32 a, vu32 b) {
    return EXTREME_32(min_epu32, a < b, a, b);
}

EMU_INLINE vu32 greatest_u32(vu32 a, vu32 b) {
    return EXTREME_32(max_epu32, a > b, a, b);
}

/* The whole product of the lanes' low words. */
EMU_INLINE vu64 product_unsigned(vu64 a, vu64 b) {
#if defined(X86)
    return (vu64)X86(mul_epu32)((x86_integers)a, (x86_integers)b);
#else
    return (a & UINT32_MAX) * (b & UINT32_MAX);
#endif
}

EMU_INLINE vu64 product_signed(vu64 a, vu64 b) {
#if defined(EMU_AVX)
    return (vu64)X86(mul_epi32)((x86_integers)a, (x86_integers)b);
#else
    vu32 excess = ((vu32)((vs32)a >> 31) & (vu32)b) + ((vu32)((vs32)b >> 31) & (vu32)a);
    return product_unsigned(a, b) - ((vu64)excess << 32);
#endif
}

/* Lane i of the result is values[index[i]], for indices within the vector. */
EMU_INLINE vu32 permute_32(vu32 values, vu32 index) {
#if defined(EMU_AVX512)
    return (vu32)_mm512_permutexvar_epi32((__m512i)index, (__m512i)values);
#elif defined(EMU_AVX2)
    return (vu32)_mm256_permutevar8x32_epi32((__m256i)values, (__m256i)index);
#else
    return (vu32){values[index[0]], values[index[1]], values[index[2]], values[index[3]]};
#endif
}

/* Like permute_32(), but picks from the 32 lanes of a register. Indices must be below 32. */
EMU_INLINE vu32 pick_lanes(const emu_lane32 *lanes, vu32 index) {
#if defined(EMU_AVX512)
    const __m512i *halves = (const __m512i *)lanes;
    return (vu32)_mm512_permutex2var_epi32(halves[0], (__m512i)index, halves[1]);
#elif defined(EMU_AVX2)
    const vu32 *quarters = (const vu32 *)lanes;
    __m256 is_odd = (__m256)(index << 28), is_upper = (__m256)(index << 27);
    __m256 lower = _mm256_blendv_ps((__m256)permute_32(quarters[0], index),
                                    (__m256)permute_32(quarters[1], index), is_odd);
    __m256 upper = _mm256_blendv_ps((__m256)permute_32(quarters[2], index),
                                    (__m256)permute_32(quarters[3], index), is_odd);
    return (vu32)_mm256_blendv_ps(lower, upper, is_upper);
#else
    return (vu32){lanes[index[0]], lanes[index[1]], lanes[index[2]], lanes[index[3]]};
#endif
}

EMU_INLINE vu32 count_bits_32(vu32 x) {
    x -= x >> 1 & 0x55555555;
    x = (x & 0x33333333) + (x >> 2 & 0x33333333);
    x = (x + (x >> 4)) & 0x0f0f0f0f;
    x += x >> 8;
    return (x + (x >> 16)) & 0x3f;
}

/* Whole registers */

EMU_INLINE uint32_t lanes_equal_to(const emu_lane32 *lanes, uint32_t value) {
    vs32 is_equal[EMU_LANES / EMU_NARROW_LANES];
#pragma GCC unroll 8
    for (unsigned i = 0; i < EMU_LANES / EMU_NARROW_LANES; i++)
        is_equal[i] = ((const vu32 *)lanes)[i] == value;
    return warp_bits_32(is_equal);
}

EMU_INLINE void fill_lanes(void *lanes, uint32_t mask, uint32_t value) {
#pragma GCC unroll 8
    for (unsigned i = 0; i < EMU_LANES / EMU_NARROW_LANES; i++)
        store_masked_32((vu32 *)lanes + i, all_32(value), mask, i * EMU_NARROW_LANES);
}

#endif
