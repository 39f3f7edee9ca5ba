/* Fast handlers from one expression on vectors, for the files in vector/.
 *
 *     EMU_NARROW_HANDLER(ADD_32) {
 *         put_u32(at, 0, get_u32(at, 0) + get_u32(at, 1));
 *     }
 *
 * The body runs for each slice of each warp, a slice being the lanes that fill one of the host's
 * vectors. `at` is the slice, and the numbers say which source or destination. A narrow handler
 * works on 32-bit lanes. A wide one works on 64-bit lanes, so on half as many at a time, and sees
 * 32-bit registers as half vectors. Never use a vector wider than the host's: gcc would compare its
 * lanes one by one.
 *
 * A condition is a signed vector of all ones and zeros, as comparisons give. EMU_AVX512 and
 * EMU_AVX2 (which brings FMA, F16C and BMI2) say which intrinsics may be used. */
#ifndef PTXA_EMULATOR_OPS_VECTOR_SLICES_H
#define PTXA_EMULATOR_OPS_VECTOR_SLICES_H

#include "emulator/ops/handler.h"

#if defined(__AVX512F__)
#define EMU_AVX512 1
#define EMU_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define EMU_AVX2 1
#define EMU_VECTOR_BYTES 32
#else
#define EMU_VECTOR_BYTES 16
#endif

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__SSE2__)
#include <emmintrin.h>
#endif

enum {
    EMU_NARROW_LANES = EMU_VECTOR_BYTES / 4,
    EMU_WIDE_LANES = EMU_VECTOR_BYTES / 8,
    EMU_SLICE_SOURCES = 6,
    EMU_SLICE_DESTINATIONS = 4,
};

#define EMU_VECTOR_OF(type, bytes) type __attribute__((vector_size(bytes), may_alias))
typedef EMU_VECTOR_OF(uint32_t, EMU_VECTOR_BYTES) vu32;
typedef EMU_VECTOR_OF(int32_t, EMU_VECTOR_BYTES) vs32;
typedef EMU_VECTOR_OF(float, EMU_VECTOR_BYTES) vf32;
typedef EMU_VECTOR_OF(uint64_t, EMU_VECTOR_BYTES) vu64;
typedef EMU_VECTOR_OF(int64_t, EMU_VECTOR_BYTES) vs64;
typedef EMU_VECTOR_OF(double, EMU_VECTOR_BYTES) vf64;
typedef EMU_VECTOR_OF(uint32_t, EMU_VECTOR_BYTES / 2) hu32;
typedef EMU_VECTOR_OF(int32_t, EMU_VECTOR_BYTES / 2) hs32;
typedef EMU_VECTOR_OF(float, EMU_VECTOR_BYTES / 2) hf32;

/* Conditions and masks */

EMU_INLINE vu32 select_32(vs32 condition, vu32 yes, vu32 no) {
    return ((vu32)condition & yes) | (~(vu32)condition & no);
}

EMU_INLINE vu64 select_64(vs64 condition, vu64 yes, vu64 no) {
    return ((vu64)condition & yes) | (~(vu64)condition & no);
}

/* 0, 1, 2 and so on. */
EMU_INLINE vu32 lane_numbers_32(void) {
    static const _Alignas(64)
        uint32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const vu32 *)numbers;
}

EMU_INLINE vu64 lane_numbers_64(void) {
    static const _Alignas(64) uint64_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return *(const vu64 *)numbers;
}

/* The bits of a mask from lane `first` on as a condition, and back. The mask itself is not shifted,
 * so that the slices of a warp share one broadcast of it. */
EMU_INLINE vs32 condition_32(uint32_t bits, unsigned first) {
#if defined(EMU_AVX512)
    return (vs32)_mm512_movm_epi32((__mmask16)(bits >> first));
#else
    vu32 own_bit = 1u << lane_numbers_32() << first;
    return (own_bit & bits) == own_bit;
#endif
}

EMU_INLINE vs64 condition_64(uint32_t bits, unsigned first) {
#if defined(EMU_AVX512)
    return (vs64)_mm512_movm_epi64((__mmask8)(bits >> first));
#else
    vu32 own_bit = 1u << (lane_numbers_32() >> 1) << first;
    return (vs64)((own_bit & bits) == own_bit);
#endif
}

EMU_INLINE uint32_t bits_32(vs32 condition) {
#if defined(EMU_AVX512)
    return _mm512_movepi32_mask((__m512i)condition);
#elif defined(EMU_AVX2)
    return (uint32_t)_mm256_movemask_ps((__m256)condition);
#elif defined(__SSE2__)
    return (uint32_t)_mm_movemask_ps((__m128)condition);
#else
    vu32 bits = (vu32)condition & (1u << lane_numbers_32());
    return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

EMU_INLINE uint32_t bits_64(vs64 condition) {
#if defined(EMU_AVX512)
    return _mm512_movepi64_mask((__m512i)condition);
#elif defined(EMU_AVX2)
    return (uint32_t)_mm256_movemask_pd((__m256d)condition);
#elif defined(__SSE2__)
    return (uint32_t)_mm_movemask_pd((__m128d)condition);
#else
    return (uint32_t)((condition[0] & 1) | (condition[1] & 2));
#endif
}

/* Like bits_32(), for the conditions of a whole warp. */
EMU_INLINE uint32_t warp_bits_32(const vs32 *conditions) {
    uint32_t bits = 0;
#if defined(EMU_AVX2)
    const __m256i *c = (const __m256i *)conditions;
    __m256i bytes =
        _mm256_packs_epi16(_mm256_packs_epi32(c[0], c[1]), _mm256_packs_epi32(c[2], c[3]));
    bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    bits = (uint32_t)_mm256_movemask_epi8(bytes);
#elif defined(__SSE2__) && !defined(EMU_AVX512)
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; half++) {
        const __m128i *c = (const __m128i *)conditions + 4 * half;
        __m128i bytes = _mm_packs_epi16(_mm_packs_epi32(c[0], c[1]), _mm_packs_epi32(c[2], c[3]));
        bits |= (uint32_t)_mm_movemask_epi8(bytes) << 16 * half;
    }
#else
#pragma GCC unroll 8
    for (unsigned i = 0; i < EMU_LANES / EMU_NARROW_LANES; i++)
        bits |= bits_32(conditions[i]) << i * EMU_NARROW_LANES;
#endif
    return bits;
}

/* Gives `yes` in the lanes of the mask and `no` in the others. The vectors start at lane
 * `first`. */
EMU_INLINE vu32 blend_32(uint32_t mask, unsigned first, vu32 yes, vu32 no) {
#if defined(EMU_AVX512)
    return (vu32)_mm512_mask_mov_epi32((__m512i)no, (__mmask16)(mask >> first), (__m512i)yes);
#elif defined(EMU_AVX2)
    return (vu32)_mm256_blendv_ps((__m256)no, (__m256)yes, (__m256)condition_32(mask, first));
#else
    return select_32(condition_32(mask, first), yes, no);
#endif
}

EMU_INLINE vu64 blend_64(uint32_t mask, unsigned first, vu64 yes, vu64 no) {
#if defined(EMU_AVX512)
    return (vu64)_mm512_mask_mov_epi64((__m512i)no, (__mmask8)(mask >> first), (__m512i)yes);
#elif defined(EMU_AVX2)
    return (vu64)_mm256_blendv_ps((__m256)no, (__m256)yes, (__m256)condition_64(mask, first));
#else
    return select_64(condition_64(mask, first), yes, no);
#endif
}

/* Stores the lanes of the mask into a register. The vector starts at lane `first`. */
EMU_INLINE void store_masked_32(void *to, vu32 value, uint32_t mask, unsigned first) {
    if (__builtin_constant_p(mask) && mask == EMU_ALL_LANES) {
        *(vu32 *)to = value;
        return;
    }
#if defined(EMU_AVX512)
    _mm512_mask_store_epi32(to, (__mmask16)(mask >> first), (__m512i)value);
#else
    *(vu32 *)to = blend_32(mask, first, value, *(vu32 *)to);
#endif
}

EMU_INLINE void store_masked_64(void *to, vu64 value, uint32_t mask, unsigned first) {
    if (__builtin_constant_p(mask) && mask == EMU_ALL_LANES) {
        *(vu64 *)to = value;
        return;
    }
#if defined(EMU_AVX512)
    _mm512_mask_store_epi64(to, (__mmask8)(mask >> first), (__m512i)value);
#else
    *(vu64 *)to = blend_64(mask, first, value, *(vu64 *)to);
#endif
}

EMU_INLINE void store_masked_half(void *to, hu32 value, uint32_t mask, unsigned first) {
#if defined(EMU_AVX512)
    _mm256_mask_store_epi32(to, (__mmask8)(mask >> first), (__m256i)value);
#else
    hu32 own_bit = __builtin_convertvector(1u << lane_numbers_64(), hu32) << first;
    hu32 chosen = (hu32)((own_bit & mask) == own_bit);
    *(hu32 *)to = (chosen & value) | (~chosen & *(hu32 *)to);
#endif
}

/* Slices */

/* All of this lives in the host's registers, once the body is inlined. */
typedef struct {
    const emu_op *op;
    size_t base; /* of the warp */
    uint32_t mask;
    unsigned lane; /* the slice's first */
    bool is_masked;
    const uint8_t *src[EMU_SLICE_SOURCES]; /* without the warp's base */
    size_t per_warp[EMU_SLICE_SOURCES];
    uint8_t *dst[EMU_SLICE_DESTINATIONS];
    uint32_t predicate[EMU_SLICE_DESTINATIONS]; /* gathered, and written after the last slice */
    bool has_predicate[EMU_SLICE_DESTINATIONS];
} emu_slice;

EMU_INLINE const uint8_t *slice_source(const emu_slice *at, int source, size_t width) {
    return at->src[source] + (at->base & at->per_warp[source]) + at->lane * width;
}

EMU_INLINE vu32 get_u32(const emu_slice *at, int source) {
    return *(const vu32 *)slice_source(at, source, EMU_NARROW);
}

EMU_INLINE vs32 get_s32(const emu_slice *at, int source) {
    return (vs32)get_u32(at, source);
}

EMU_INLINE vf32 get_f32(const emu_slice *at, int source) {
    return (vf32)get_u32(at, source);
}

EMU_INLINE vu64 get_u64(const emu_slice *at, int source) {
    return *(const vu64 *)slice_source(at, source, EMU_WIDE);
}

EMU_INLINE vs64 get_s64(const emu_slice *at, int source) {
    return (vs64)get_u64(at, source);
}

EMU_INLINE vf64 get_f64(const emu_slice *at, int source) {
    return (vf64)get_u64(at, source);
}

/* A 32-bit register in a wide handler. */
EMU_INLINE hu32 get_half(const emu_slice *at, int source) {
    return *(const hu32 *)slice_source(at, source, EMU_NARROW);
}

/* A predicate, for the whole warp. */
EMU_INLINE uint32_t get_bits(const emu_slice *at, int source) {
    return *(const emu_lane32 *)slice_source(at, source, EMU_PREDICATE);
}

/* A destination always belongs to one warp. */
EMU_INLINE uint8_t *slice_destination(const emu_slice *at, int destination, size_t width) {
    return at->dst[destination] + at->base + at->lane * width;
}

EMU_INLINE void put_u32(emu_slice *at, int destination, vu32 value) {
    uint8_t *to = slice_destination(at, destination, EMU_NARROW);
    if (at->is_masked)
        store_masked_32(to, value, at->mask, at->lane);
    else
        *(vu32 *)to = value;
}

EMU_INLINE void put_u64(emu_slice *at, int destination, vu64 value) {
    uint8_t *to = slice_destination(at, destination, EMU_WIDE);
    if (at->is_masked)
        store_masked_64(to, value, at->mask, at->lane);
    else
        *(vu64 *)to = value;
}

EMU_INLINE void put_half(emu_slice *at, int destination, hu32 value) {
    uint8_t *to = slice_destination(at, destination, EMU_NARROW);
    if (at->is_masked)
        store_masked_half(to, value, at->mask, at->lane);
    else
        *(hu32 *)to = value;
}

/* Writes a predicate's bits, from bits_32() or bits_64(). No bit beyond the slice may be set. */
EMU_INLINE void put_bits(emu_slice *at, int destination, uint32_t bits) {
    at->predicate[destination] |= bits << at->lane;
    at->has_predicate[destination] = true;
}

/* The loops */

typedef void emu_slice_function(emu_slice *at);

EMU_INLINE void emu_run_warp_slices(emu_slice *at, unsigned step, emu_slice_function *body) {
#pragma GCC unroll 4
    for (int i = 0; i < EMU_SLICE_DESTINATIONS; i++) {
        at->predicate[i] = 0;
        at->has_predicate[i] = false;
    }
#if defined(EMU_AVX2)
#pragma GCC unroll 8
#else
#pragma GCC unroll 4
#endif
    for (unsigned lane = 0; lane < EMU_LANES; lane += step) {
        at->lane = lane;
        body(at);
    }
#pragma GCC unroll 4
    for (int i = 0; i < EMU_SLICE_DESTINATIONS; i++) {
        emu_lane32 *to = (emu_lane32 *)slice_destination(at, i, EMU_PREDICATE);
        if (at->has_predicate[i])
            *to = at->is_masked ? (*to & ~at->mask) | (at->predicate[i] & at->mask)
                                : at->predicate[i];
    }
}

/* The operation and its operands are copied first, or each store would make the compiler load them
 * again. Their arrays are padded for that. A copy that the body does not use costs nothing. */
EMU_INLINE bool emu_run_slices(const emu_op *op, const emu_active_warps *active, unsigned step,
                               emu_slice_function *body) {
    const emu_op own = *op;
    emu_slice at = {.op = &own};
#pragma GCC unroll 6
    for (int i = 0; i < EMU_SLICE_SOURCES; i++) {
        at.src[i] = active->file + op->src[i].offset;
        at.per_warp[i] = (size_t)op->src[i].per_warp;
    }
#pragma GCC unroll 4
    for (int i = 0; i < EMU_SLICE_DESTINATIONS; i++)
        at.dst[i] = active->file + op->dst[i].offset;
    size_t i = 0, count = active->count;
    if (active->is_whole || op->may_write_all) {
        do {
            at.base = active->base[i];
            emu_run_warp_slices(&at, step, body);
        } while (++i < count);
        return true;
    }
    at.is_masked = true;
    do {
        at.base = active->base[i];
        at.mask = active->mask[i];
        emu_run_warp_slices(&at, step, body);
    } while (++i < count);
    return true;
}

/* Defines the handler of an operation, whose body follows. A step of EMU_LANES suits predicates. */
#define EMU_SLICE_HANDLER(id, step)                          \
    EMU_INLINE void id##_slice(emu_slice *at);               \
    EMU_HANDLER(id) {                                        \
        return emu_run_slices(op, active, step, id##_slice); \
    }                                                        \
    EMU_INLINE void id##_slice(emu_slice *at)

#define EMU_NARROW_HANDLER(id) EMU_SLICE_HANDLER(id, EMU_NARROW_LANES)
#define EMU_WIDE_HANDLER(id) EMU_SLICE_HANDLER(id, EMU_WIDE_LANES)

#endif
