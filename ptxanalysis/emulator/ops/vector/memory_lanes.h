/* What the fast paths to memory share: checking all of a warp's addresses at once, and turning
 * vectors of whole accesses into vectors of their parts. */
#ifndef PTXA_EMULATOR_OPS_VECTOR_MEMORY_LANES_H
#define PTXA_EMULATOR_OPS_VECTOR_MEMORY_LANES_H

#include "emulator/core/stack.h"
#include "emulator/ops/vector/integer_lanes.h"

/* Patterns are looked for in each half of a warp, which also suits blocks of 16 by 16. */
enum {
    HALF_LANES = EMU_LANES / 2,
    WHOLE_HALF = 0xffff,
    WARP_VECTORS = EMU_LANES / EMU_NARROW_LANES,
    HALF_VECTORS = WARP_VECTORS / 2,
    CACHE_LINE = 64,
    PREFETCH_STRIDES = 2,
    FEW_LANES = 6,
};

#define UNROLLED _Pragma("GCC unroll 16")

typedef uint32_t loose_vector __attribute__((vector_size(EMU_VECTOR_BYTES), may_alias, aligned(1)));

/* Shuffles */

#if EMU_VECTOR_BYTES == 64
#define EACH_WORD(f)                                                                               \
    f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), \
        f(15)
#elif EMU_VECTOR_BYTES == 32
#define EACH_WORD(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define EACH_WORD(f) f(0), f(1), f(2), f(3)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, pattern) __builtin_shufflevector(a, b, EACH_WORD(pattern))
#else
#define SHUFFLE(a, b, pattern) __builtin_shuffle(a, b, (vu32){EACH_WORD(pattern)})
#endif

#define EVEN_WORD(i) (2 * (i))
#define ODD_WORD(i) (2 * (i) + 1)
#define EVEN_PAIR(i) ((i) / 2 * 4 + (i) % 2)
#define ODD_PAIR(i) (EVEN_PAIR(i) + 2)
#define LOW_WORDS_ZIPPED(i) ((i) / 2 + (i) % 2 * EMU_NARROW_LANES)
#define HIGH_WORDS_ZIPPED(i) (LOW_WORDS_ZIPPED(i) + EMU_NARROW_LANES / 2)
#define LOW_PAIRS_ZIPPED(i) ((i) / 4 * 2 + (i) % 2 + (i) / 2 % 2 * EMU_NARROW_LANES)
#define HIGH_PAIRS_ZIPPED(i) (LOW_PAIRS_ZIPPED(i) + EMU_NARROW_LANES / 2)

/* Separates the even elements of a and b from the odd ones. An element is one word or two. */
EMU_INLINE void unzip(vu32 *a, vu32 *b, bool is_wide) {
#if defined(EMU_AVX2)
    if (!is_wide) { /* gcc would cross the halves of the vectors twice as often */
        __m256 even = _mm256_shuffle_ps((__m256)*a, (__m256)*b, 0x88);
        __m256 odd = _mm256_shuffle_ps((__m256)*a, (__m256)*b, 0xdd);
        *a = (vu32)_mm256_permute4x64_pd((__m256d)even, 0xd8);
        *b = (vu32)_mm256_permute4x64_pd((__m256d)odd, 0xd8);
        return;
    }
#endif
    vu32 even = is_wide ? SHUFFLE(*a, *b, EVEN_PAIR) : SHUFFLE(*a, *b, EVEN_WORD);
    *b = is_wide ? SHUFFLE(*a, *b, ODD_PAIR) : SHUFFLE(*a, *b, ODD_WORD);
    *a = even;
}

EMU_INLINE void zip(vu32 *a, vu32 *b, bool is_wide) {
    vu32 low = is_wide ? SHUFFLE(*a, *b, LOW_PAIRS_ZIPPED) : SHUFFLE(*a, *b, LOW_WORDS_ZIPPED);
    *b = is_wide ? SHUFFLE(*a, *b, HIGH_PAIRS_ZIPPED) : SHUFFLE(*a, *b, HIGH_WORDS_ZIPPED);
    *a = low;
}

/* Whether any lane has any of these bits. */
EMU_INLINE bool has_bits(vu32 value, uint32_t bits) {
#if defined(EMU_AVX512)
    return _mm512_test_epi32_mask((__m512i)value, (__m512i)all_32(bits));
#elif defined(EMU_AVX2)
    return !_mm256_testz_si256((__m256i)value, (__m256i)all_32(bits));
#else
    return bits_32((value & bits) == 0) != 0xf;
#endif
}

/* Shapes. These fold to constants, since each handler is compiled for one shape. */

EMU_INLINE unsigned part_count(emu_shape shape) {
    return shape == EMU_SHAPE_4_WORDS                                ? 4
           : shape == EMU_SHAPE_2_WORDS || shape == EMU_SHAPE_2_WIDE ? 2
                                                                     : 1;
}

EMU_INLINE unsigned part_size(emu_shape shape) {
    return shape >= EMU_SHAPE_WIDE   ? 8
           : shape >= EMU_SHAPE_WORD ? 4
           : shape >= EMU_SHAPE_U16  ? 2
                                     : 1;
}

EMU_INLINE unsigned shape_size(emu_shape shape) {
    return part_count(shape) * part_size(shape);
}

/* The bytes of a lane in a register. */
EMU_INLINE unsigned part_width(emu_shape shape) {
    return shape >= EMU_SHAPE_WIDE ? EMU_WIDE : EMU_NARROW;
}

EMU_INLINE uint64_t read_part(const uint8_t *from, emu_shape shape) {
    switch (shape) {
    case EMU_SHAPE_U8: return *from;
    case EMU_SHAPE_S8: return (uint32_t)(int8_t)*from;
    case EMU_SHAPE_U16: return *(const emu_lane16 *)from;
    case EMU_SHAPE_S16: return (uint32_t)(int16_t) * (const emu_lane16 *)from;
    default: return part_size(shape) == 4 ? *(const emu_lane32 *)from : *(const emu_lane64 *)from;
    }
}

/* Where each of an access's registers is, for one warp. */
typedef struct {
    uint8_t *part[4];
} parts;

EMU_INLINE parts parts_of(const emu_warp *warp, const emu_reg *regs) {
    parts p;
    UNROLLED
    for (unsigned i = 0; i < 4; i++)
        p.part[i] = emu_register(warp, regs[i]);
    return p;
}

/* Regular accesses. In each half of each warp, the lanes use adjacent addresses, or all use the
 * same one. Checking the first lane's bounds then checks the rest. */

typedef void half_function(parts regs, unsigned half, uint8_t *address, emu_shape shape);

/* Whether the pointers in each half of a warp go up from its first by `step`. */
EMU_INLINE bool has_step(const void *pointers, bool is_wide, uint32_t step) {
    const vu32 *vectors = pointers;
    unsigned count = is_wide ? 2 * WARP_VECTORS : WARP_VECTORS;
    vu32 differences = {0};
    UNROLLED
    for (unsigned i = 0; i < count; i++) {
        unsigned lane = i * (EMU_LANES / count), first = lane / HALF_LANES * HALF_LANES;
        if (is_wide)
            differences |= (vu32)((vu64)vectors[i] - ((const emu_lane64 *)pointers)[first]) ^
                           (vu32)((lane_numbers_64() + (lane - first)) * step);
        else
            differences |= (vectors[i] - ((const emu_lane32 *)pointers)[first]) ^
                           ((lane_numbers_32() + (lane - first)) * step);
    }
    return !has_bits(differences, UINT32_MAX);
}

/* Returns how far an operation's address has moved since it last ran. It is likely to move as far
 * again, and the host's prefetcher cannot see that pattern among the accesses of other
 * operations. */
EMU_INLINE uintptr_t stride_of(emu_access_cache *cache, uint64_t offset) {
    uintptr_t address = (uintptr_t)cache->origin + offset;
    uintptr_t stride = address - cache->latest;
    cache->latest = address;
    return stride;
}

/* An operation's operands and its cache, copied so that they can stay in the host's registers. */
typedef struct {
    const uint8_t *pointers;
    size_t per_warp;
    parts regs;
    size_t regs_per_warp[4];
    uint8_t *origin;
    uint64_t first;
    unsigned shift;
} stream;

/* The case that a loop is specialised for. Every member is a compile-time constant. */
typedef struct {
    emu_shape shape;
    bool is_load, is_wide, is_adjacent;
} regular_form;

EMU_INLINE stream stream_of(const emu_op *op, const emu_active_warps *active,
                            const emu_access_cache *cache, regular_form form) {
    const emu_reg *regs = form.is_load ? op->dst : op->src + EMU_FIRST_VALUE;
    stream s = {.pointers = active->file + op->src[EMU_POINTER].offset,
                .per_warp = (size_t)op->src[EMU_POINTER].per_warp,
                .origin = cache->origin,
                .first = cache->first,
                .shift = emu_memory_of(op)->shift};
    UNROLLED
    for (unsigned k = 0; k < 4; k++) {
        s.regs.part[k] = active->file + regs[k].offset;
        s.regs_per_warp[k] = form.is_load ? SIZE_MAX : (size_t)regs[k].per_warp;
    }
    return s;
}

/* How far the first lane of a half is from the cache's first pointer. */
EMU_INLINE uint64_t start_of(const stream *s, size_t base, size_t half, regular_form form) {
    const void *pointers = s->pointers + (base & s->per_warp);
    return form.is_wide ? ((const emu_lane64 *)pointers)[half * HALF_LANES] - s->first
                        : ((const emu_lane32 *)pointers)[half * HALF_LANES] - (uint32_t)s->first;
}

EMU_INLINE void transfer_halves(const stream *s, size_t base, uint8_t *low, uint8_t *high,
                                regular_form form, half_function *transfer) {
    parts regs;
    UNROLLED
    for (unsigned k = 0; k < 4; k++)
        regs.part[k] = s->regs.part[k] + (base & s->regs_per_warp[k]);
    transfer(regs, 0, low, form.shape);
    transfer(regs, 1, high, form.shape);
}

/* A mask of the warps from the first active one to the last. */
EMU_INLINE uint32_t span_of_warps(const emu_active_warps *active) {
    return (uint32_t)((UINT64_C(2) << active->warp[active->count - 1]) -
                      (UINT64_C(1) << active->warp[0]));
}

/* Runs the active warps for as long as their accesses are regular and in bounds. Returns how many
 * it ran. */
EMU_INLINE uint32_t check_and_run(const emu_active_warps *active, emu_access_cache *cache,
                                  const stream *s, regular_form form, half_function *transfer) {
    uint32_t step = form.is_adjacent ? shape_size(form.shape) >> s->shift : 0;
    if (cache->span < (HALF_LANES - 1) * step || (form.is_adjacent && !step))
        return 0;
    uint64_t last = cache->span - (HALF_LANES - 1) * step;
    uintptr_t ahead =
        PREFETCH_STRIDES * stride_of(cache, start_of(s, active->base[0], 0, form) << s->shift);
    unsigned fetched = form.is_adjacent ? HALF_LANES * shape_size(form.shape) : 0;
    size_t done = 0, count = active->is_whole ? active->count : 1;
    while (count < active->count && active->mask[count] == EMU_ALL_LANES)
        count++;
    for (; done < count; done++) {
        size_t base = active->base[done];
        uint64_t low = start_of(s, base, 0, form), high = start_of(s, base, 1, form);
        if (low > last || high > last ||
            !has_step(s->pointers + (base & s->per_warp), form.is_wide, step))
            break;
        low <<= s->shift;
        high <<= s->shift;
        if ((low | high) & (shape_size(form.shape) - 1))
            break;
        transfer_halves(s, base, s->origin + low, s->origin + high, form, transfer);
        UNROLLED
        for (unsigned line = 0; line < fetched; line += CACHE_LINE) {
            __builtin_prefetch((const void *)((uintptr_t)s->origin + low + ahead + line));
            __builtin_prefetch((const void *)((uintptr_t)s->origin + high + ahead + line));
        }
    }
    return (uint32_t)done;
}

/* Pointers that never change, as into a tile of shared memory, are checked only once. */
EMU_INLINE uint32_t run_regular(const emu_op *op, const emu_active_warps *active,
                                emu_access_cache *cache, regular_form form,
                                half_function *transfer) {
    stream s = stream_of(op, active, cache, form);
    uint32_t warps = span_of_warps(active), *checked = &cache->checked_warps[form.is_adjacent];
    if (form.is_wide || !active->is_whole || (warps & ~*checked)) {
        uint32_t done = check_and_run(active, cache, &s, form, transfer);
        if (emu_memory_of(op)->is_fixed &&
            done == active->warp[active->count - 1] - active->warp[0] + 1)
            *checked |= warps;
        return done;
    }
    for (size_t i = 0, count = active->count; i < count; i++) {
        size_t base = active->base[i];
        transfer_halves(&s, base, s.origin + (start_of(&s, base, 0, form) << s.shift),
                        s.origin + (start_of(&s, base, 1, form) << s.shift), form, transfer);
    }
    return active->count;
}

EMU_INLINE bool is_filled_for(const emu_op *op, const emu_active_warps *active,
                              const emu_access_cache *cache) {
    return cache->origin &&
           cache->base == *(const emu_lane64 *)(active->file + op->src[EMU_BASE].offset);
}

/* The operation's cache, filled in, if the access may be regular; else NULL. */
EMU_INLINE emu_access_cache *regular_cache(const emu_op *op, const emu_active_warps *active) {
    emu_access_cache *cache = &active->block->caches[op->cache_index];
    if (active->mask[0] != EMU_ALL_LANES || active->block->reports_accesses)
        return NULL;
    if (is_filled_for(op, active, cache))
        return cache;
    emu_warp first = emu_warp_at(active, 0);
    return emu_fill_cache(op, &first, cache) ? cache : NULL;
}

/* Accesses with any pattern */

typedef union {
    vu32 vectors[WARP_VECTORS];
    uint32_t lanes[EMU_LANES];
} warp_words;

/* What the check needs of an operation and its cache, copied so that it stays in registers. */
typedef struct {
    emu_reg pointer;
    uint8_t *origin;
    uint64_t first;
    vu32 span, shift;
} bounds;

EMU_INLINE bounds bounds_of(const emu_op *op, const emu_access_cache *cache) {
    return (bounds){op->src[EMU_POINTER], cache->origin, cache->first, all_32(cache->span),
                    all_32(emu_memory_of(op)->shift)};
}

/* False unless all active lanes are within the cached range, and aligned. The others get the offset
 * 0. */
EMU_INLINE bool find_offsets(const bounds *b, const emu_warp *warp, uint32_t size,
                             warp_words *out) {
    const vu32 *pointers = emu_register(warp, b->pointer);
    vu32 distances[WARP_VECTORS], outside = {0}, joined = {0};
    if (b->pointer.width == EMU_NARROW) {
        UNROLLED
        for (unsigned i = 0; i < WARP_VECTORS; i++)
            distances[i] = pointers[i] - (uint32_t)b->first;
    } else {
        UNROLLED
        for (unsigned i = 0; i < WARP_VECTORS; i++) {
            vu32 low = (vu32)((vu64)pointers[2 * i] - b->first);
            vu32 high = (vu32)((vu64)pointers[2 * i + 1] - b->first);
            unzip(&low, &high, false);
            distances[i] = low | (vu32)(high != 0);
        }
    }
    if (warp->mask != EMU_ALL_LANES)
        UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++)
        distances[i] &= (vu32)condition_32(warp->mask, i * EMU_NARROW_LANES);
    UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++) {
        outside |= distances[i] | (b->span - distances[i]);
#ifdef EMU_AVX
        out->vectors[i] = distances[i] << b->shift;
#else
        out->vectors[i] = distances[i] << b->shift[0];
#endif
        joined |= out->vectors[i];
    }
    return !has_bits((outside & SIGN_32) | (joined & (size - 1)), UINT32_MAX);
}

/* The host cannot predict where a loop over the lanes of a mask ends. So unless they are few, it is
 * quicker to do all 32, and have the inactive lanes repeat what an active one does. */
EMU_INLINE bool has_few_lanes(uint32_t mask) {
    return __builtin_popcount(mask) <= FEW_LANES;
}

EMU_INLINE void fill_outside(uint32_t mask, const void *lanes, uint32_t value, warp_words *out) {
    UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++)
        out->vectors[i] =
            blend_32(mask, i * EMU_NARROW_LANES, ((const vu32 *)lanes)[i], all_32(value));
}

typedef void transfer_function(const emu_op *op, const emu_warp *warp, uint8_t *origin,
                               const warp_words *offsets, emu_shape shape);

/* Runs an access that its cache does not cover: a generic one that turns out to be to the stack, or
 * one that needs every check. */
bool EMU_VARIANT(emu_access_uncached)(const emu_op *op, const emu_warp *warp);

/* Runs the active warps from number `done` on. */
EMU_INLINE bool run_access(const emu_op *op, const emu_active_warps *active, uint32_t done,
                           uint32_t size, emu_shape shape, transfer_function *transfer) {
    emu_access_cache *cache = &active->block->caches[op->cache_index];
    uint32_t filled_at = UINT32_MAX;
    bool is_observed = active->block->reports_accesses;
    for (;;) {
        bounds b = bounds_of(op, cache);
        for (uint32_t count = is_filled_for(op, active, cache) ? active->count : 0; done < count;
             done++) {
            emu_warp warp = emu_warp_at(active, done);
            warp_words offsets;
            if (!find_offsets(&b, &warp, size, &offsets))
                break;
            transfer(op, &warp, b.origin, &offsets, shape);
            if (__builtin_expect(is_observed, false)) {
                emu_warp reader = emu_warp_at(active, done);
                emu_report_read(op, &reader, cache, offsets.lanes);
            }
        }
        if (done == active->count)
            return true;
        emu_warp missed = emu_warp_at(active, done);
        if (filled_at != done && emu_fill_cache(op, &missed, cache))
            filled_at = done;
        else if (EMU_VARIANT(emu_access_uncached)(op, &missed))
            done++;
        else
            return false;
    }
}

/* The stack. When all lanes use one address there, each word of it is a row of 32 lanes. */

EMU_INLINE void load_rows(uint8_t *reg, const vu32 *row, uint32_t offset, uint32_t mask,
                          emu_shape shape) {
    UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++) {
        unsigned first = i * EMU_NARROW_LANES;
        vu32 low = row[i];
        if (part_size(shape) < 4)
            low = extend_32(low >> (offset % EMU_NARROW * 8), 8 * part_size(shape),
                            shape == EMU_SHAPE_S8 || shape == EMU_SHAPE_S16);
        if (part_width(shape) == EMU_NARROW) {
            store_masked_32((vu32 *)reg + i, low, mask, first);
            continue;
        }
        vu32 high = row[WARP_VECTORS + i];
        zip(&low, &high, false);
        store_masked_64((vu32 *)reg + 2 * i, (vu64)low, mask, first);
        store_masked_64((vu32 *)reg + 2 * i + 1, (vu64)high, mask, first + EMU_WIDE_LANES);
    }
}

EMU_INLINE void store_rows(const uint8_t *reg, vu32 *row, uint32_t offset, uint32_t mask,
                           emu_shape shape) {
    UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++) {
        unsigned first = i * EMU_NARROW_LANES;
        vu32 low = ((const vu32 *)reg)[i * part_width(shape) / EMU_NARROW];
        if (part_size(shape) < 4) {
            unsigned position = offset % EMU_NARROW * 8;
            uint32_t field = (part_size(shape) == 1 ? 0xffu : 0xffffu) << position;
            low = (row[i] & ~field) | (low << position & field);
        }
        if (part_width(shape) == EMU_WIDE) {
            vu32 high = ((const vu32 *)reg)[2 * i + 1];
            unzip(&low, &high, false);
            store_masked_32(row + WARP_VECTORS + i, high, mask, first);
        }
        store_masked_32(row + i, low, mask, first);
    }
}

/* A store does not care about signs, so it has fewer shapes than a load. */
#define EACH_STORE_SHAPE(X) X(U8) X(U16) X(WORD) X(2_WORDS) X(4_WORDS) X(WIDE) X(2_WIDE)
#define EACH_LOAD_SHAPE(X) EACH_STORE_SHAPE(X) X(S8) X(S16)

#endif
