/* Fast loads from shared and global memory. */
#include "emulator/ops/vector/memory_lanes.h"

/* A vector's worth of adjacent bytes or halves, extended to words. */
EMU_INLINE vu32 read_small(const uint8_t *from, emu_shape shape) {
#ifdef EMU_AVX
    __m128i bytes = {0};
    if (part_size(shape) == 1) {
        memcpy(&bytes, from, EMU_NARROW_LANES);
        return (vu32)(shape == EMU_SHAPE_U8 ? X86(cvtepu8_epi32)(bytes)
                                            : X86(cvtepi8_epi32)(bytes));
    }
    typedef long long halves __attribute__((vector_size(EMU_VECTOR_BYTES / 2)));
    halves packed;
    memcpy(&packed, from, sizeof packed);
    return (vu32)(shape == EMU_SHAPE_U16 ? X86(cvtepu16_epi32)(packed)
                                         : X86(cvtepi16_epi32)(packed));
#else
    size_t size = part_size(shape);
    return (vu32){(uint32_t)read_part(from, shape), (uint32_t)read_part(from + size, shape),
                  (uint32_t)read_part(from + 2 * size, shape),
                  (uint32_t)read_part(from + 3 * size, shape)};
#endif
}

/* Loads for half a warp whose accesses are contiguous in memory. */
EMU_INLINE void load_adjacent(parts to, unsigned half, uint8_t *from, emu_shape shape) {
    unsigned count = part_count(shape), vectors = HALF_VECTORS * part_width(shape) / EMU_NARROW;
    UNROLLED
    for (unsigned i = 0; i < vectors; i++) {
        vu32 v[4];
        UNROLLED
        for (unsigned k = 0; k < count; k++)
            v[k] = part_size(shape) < 4
                       ? read_small(from + (size_t)i * EMU_NARROW_LANES * part_size(shape), shape)
                       : ((const loose_vector *)from)[i * count + k];
        if (count >= 2)
            unzip(&v[0], &v[1], part_width(shape) == EMU_WIDE);
        if (count == 4) {
            unzip(&v[2], &v[3], false);
            unzip(&v[0], &v[2], false);
            unzip(&v[1], &v[3], false);
        }
        UNROLLED
        for (unsigned k = 0; k < count; k++)
            ((vu32 *)to.part[k])[half * vectors + i] = v[k];
    }
}

EMU_INLINE void load_same(parts to, unsigned half, uint32_t mask, const uint8_t *from,
                          emu_shape shape) {
    unsigned lanes = EMU_VECTOR_BYTES / part_width(shape), vectors = HALF_LANES / lanes;
    UNROLLED
    for (unsigned k = 0; k < part_count(shape); k++) {
        uint64_t value = read_part(from + (size_t)k * part_size(shape), shape);
        UNROLLED
        for (unsigned i = 0; i < vectors; i++) {
            vu32 *destination = (vu32 *)to.part[k] + (half * vectors + i);
            if (mask == WHOLE_HALF)
                *destination =
                    part_width(shape) == EMU_WIDE ? (vu32)all_64(value) : all_32((uint32_t)value);
            else if (part_width(shape) == EMU_WIDE)
                store_masked_64(destination, all_64(value), mask, i * lanes);
            else
                store_masked_32(destination, all_32((uint32_t)value), mask, i * lanes);
        }
    }
}

EMU_INLINE void load_lane(parts to, unsigned lane, const uint8_t *from, emu_shape shape) {
    UNROLLED
    for (unsigned k = 0; k < part_count(shape); k++) {
        uint64_t value = read_part(from + (size_t)k * part_size(shape), shape);
        if (part_width(shape) == EMU_WIDE)
            ((emu_lane64 *)to.part[k])[lane] = value;
        else
            ((emu_lane32 *)to.part[k])[lane] = (uint32_t)value;
    }
}

EMU_INLINE void load_scattered(parts to, unsigned half, const uint8_t *origin,
                               const uint32_t *offsets, emu_shape shape) {
    if (part_count(shape) == 1) {
        UNROLLED
        for (unsigned i = 0; i < HALF_LANES; i++)
            load_lane(to, half * HALF_LANES + i, origin + offsets[i], shape);
        return;
    }
    _Alignas(64) uint8_t adjacent[HALF_LANES * 16];
    UNROLLED
    for (size_t i = 0; i < HALF_LANES; i++)
        memcpy(adjacent + i * shape_size(shape), origin + offsets[i], shape_size(shape));
    load_adjacent(to, half, adjacent, shape);
}

EMU_INLINE bool all_have(const warp_words *offsets, uint32_t offset) {
    vu32 differences = {0};
    UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++)
        differences |= offsets->vectors[i] ^ offset;
    return !has_bits(differences, UINT32_MAX);
}

EMU_INLINE void load_masked(uint8_t *to, uint32_t mask, const uint8_t *origin,
                            const warp_words *offsets, emu_shape shape) {
    UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++) {
        const uint32_t *own = &offsets->lanes[i * EMU_NARROW_LANES];
#define GATHERED(lane) (uint32_t) read_part(origin + own[lane], shape)
        store_masked_32((vu32 *)to + i, (vu32){EACH_WORD(GATHERED)}, mask, i * EMU_NARROW_LANES);
    }
}

/* Loads for a warp with many of its lanes active. False if that is better done lane by lane. */
EMU_INLINE bool load_many(parts to, uint32_t mask, const uint8_t *origin, const warp_words *offsets,
                          emu_shape shape) {
    uint32_t first = offsets->lanes[emu_first_lane(mask)];
    warp_words filled;
    fill_outside(mask, offsets, first, &filled);
    if (all_have(&filled, first)) {
        load_same(to, 0, mask & WHOLE_HALF, origin + first, shape);
        load_same(to, 1, mask >> HALF_LANES, origin + first, shape);
        return true;
    }
    if (shape_size(shape) <= EMU_NARROW)
        load_masked(to.part[0], mask, origin, &filled, shape);
    return shape_size(shape) <= EMU_NARROW;
}

EMU_INLINE void load_warp(const emu_op *op, const emu_warp *warp, uint8_t *origin,
                          const warp_words *offsets, emu_shape shape) {
    parts to = parts_of(warp, op->dst);
    uint32_t mask = warp->mask;
    if (mask == EMU_ALL_LANES) {
        bool is_adjacent = has_step(offsets->lanes, false, shape_size(shape));
        for (unsigned half = 0; half < 2; half++) {
            const uint32_t *own = &offsets->lanes[half * HALF_LANES];
            if (is_adjacent)
                load_adjacent(to, half, origin + own[0], shape);
            else
                load_scattered(to, half, origin, own, shape);
        }
    } else if (has_few_lanes(mask) || !load_many(to, mask, origin, offsets, shape)) {
        for (; mask; mask &= mask - 1)
            load_lane(to, emu_first_lane(mask), origin + offsets->lanes[emu_first_lane(mask)],
                      shape);
    }
}

EMU_INLINE void load_for_all(parts to, unsigned half, uint8_t *from, emu_shape shape) {
    load_same(to, half, WHOLE_HALF, from, shape);
}

/* The first two lanes say which pattern to try. */
EMU_INLINE uint32_t load_regular(const emu_op *op, const emu_active_warps *active,
                                 emu_shape shape) {
    emu_access_cache *cache = regular_cache(op, active);
    if (!cache)
        return 0;
    emu_warp first = emu_warp_at(active, 0);
    const emu_lane32 *words = emu_lanes32(&first, op->src[EMU_POINTER]);
    if (op->src[EMU_POINTER].width == EMU_NARROW)
        return words[0] == words[1]
                   ? run_regular(op, active, cache, (regular_form){shape, true, false, false},
                                 load_for_all)
                   : run_regular(op, active, cache, (regular_form){shape, true, false, true},
                                 load_adjacent);
    return words[0] == words[2]
               ? run_regular(op, active, cache, (regular_form){shape, true, true, false},
                             load_for_all)
               : run_regular(op, active, cache, (regular_form){shape, true, true, true},
                             load_adjacent);
}

#define DEFINE_LOAD(shape)                                                                    \
    EMU_OUTLINE bool load_any_##shape(const emu_op *op, const emu_active_warps *active,       \
                                      uint32_t done) {                                        \
        return run_access(op, active, done, shape_size(EMU_SHAPE_##shape), EMU_SHAPE_##shape, \
                          load_warp);                                                         \
    }                                                                                         \
    EMU_HANDLER(LOAD_##shape) {                                                               \
        uint32_t done = load_regular(op, active, EMU_SHAPE_##shape);                          \
        return done == active->count || load_any_##shape(op, active, done);                   \
    }
EACH_LOAD_SHAPE(DEFINE_LOAD)
