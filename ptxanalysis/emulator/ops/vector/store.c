/* Fast stores and atomics, to shared and global memory. */
#include "emulator/ops/vector/memory_lanes.h"

EMU_INLINE void store_lane(parts from, unsigned lane, uint8_t *to, emu_shape shape) {
    UNROLLED
    for (size_t k = 0; k < part_count(shape); k++)
        memcpy(to + k * part_size(shape), from.part[k] + (size_t)lane * part_width(shape),
               part_size(shape));
}

/* The low bytes or halves of a vector's words, one after another. */
EMU_INLINE void write_small(uint8_t *to, vu32 words, emu_shape shape) {
    typedef uint8_t bytes __attribute__((vector_size(EMU_NARROW_LANES), may_alias, aligned(1)));
    typedef uint16_t halves
        __attribute__((vector_size(2 * EMU_NARROW_LANES), may_alias, aligned(1)));
    if (part_size(shape) == 1)
        *(bytes *)to = __builtin_convertvector(words, bytes);
    else
        *(halves *)to = __builtin_convertvector(words, halves);
}

EMU_INLINE void store_adjacent(parts from, unsigned half, uint8_t *to, emu_shape shape) {
    unsigned count = part_count(shape), vectors = HALF_VECTORS * part_width(shape) / EMU_NARROW;
    UNROLLED
    for (unsigned i = 0; i < vectors; i++) {
        vu32 v[4];
        UNROLLED
        for (unsigned k = 0; k < count; k++)
            v[k] = ((const vu32 *)from.part[k])[half * vectors + i];
        if (count == 4) {
            zip(&v[0], &v[2], false);
            zip(&v[1], &v[3], false);
            zip(&v[2], &v[3], false);
        }
        if (count >= 2)
            zip(&v[0], &v[1], part_width(shape) == EMU_WIDE);
        if (part_size(shape) < 4)
            write_small(to + (size_t)i * EMU_NARROW_LANES * part_size(shape), v[0], shape);
        else
            UNROLLED
        for (unsigned k = 0; k < count; k++)
            ((loose_vector *)to)[i * count + k] = v[k];
    }
}

EMU_INLINE void store_scattered(parts from, unsigned half, uint8_t *origin, const uint32_t *offsets,
                                emu_shape shape) {
    if (part_count(shape) == 1) {
        UNROLLED
        for (unsigned i = 0; i < HALF_LANES; i++)
            store_lane(from, half * HALF_LANES + i, origin + offsets[i], shape);
        return;
    }
    _Alignas(64) uint8_t adjacent[HALF_LANES * 16];
    store_adjacent(from, half, adjacent, shape);
    UNROLLED
    for (size_t i = 0; i < HALF_LANES; i++)
        memcpy(origin + offsets[i], adjacent + i * shape_size(shape), shape_size(shape));
}

EMU_INLINE void store_warp(const emu_op *op, const emu_warp *warp, uint8_t *origin,
                           const warp_words *offsets, emu_shape shape) {
    parts from = parts_of(warp, op->src + EMU_FIRST_VALUE);
    uint32_t mask = warp->mask;
    warp_words filled_offsets, filled_values;
    if (mask != EMU_ALL_LANES) {
        if (shape_size(shape) > EMU_NARROW || has_few_lanes(mask)) {
            for (; mask; mask &= mask - 1)
                store_lane(from, emu_first_lane(mask),
                           origin + offsets->lanes[emu_first_lane(mask)], shape);
            return;
        }
        /* The last lane is the one to repeat, since its store wins anyway. */
        unsigned last = EMU_LANES - 1 - (unsigned)__builtin_clz(mask);
        fill_outside(mask, offsets, offsets->lanes[last], &filled_offsets);
        fill_outside(mask, from.part[0], ((const emu_lane32 *)from.part[0])[last], &filled_values);
        offsets = &filled_offsets;
        from.part[0] = (uint8_t *)&filled_values;
    }
    bool is_adjacent = has_step(offsets->lanes, false, shape_size(shape));
    for (unsigned half = 0; half < 2; half++) {
        const uint32_t *own = &offsets->lanes[half * HALF_LANES];
        if (is_adjacent)
            store_adjacent(from, half, origin + own[0], shape);
        else
            store_scattered(from, half, origin, own, shape);
    }
}

EMU_INLINE uint32_t store_regular(const emu_op *op, const emu_active_warps *active,
                                  emu_shape shape) {
    emu_access_cache *cache = regular_cache(op, active);
    if (!cache)
        return 0;
    return op->src[EMU_POINTER].width == EMU_NARROW
               ? run_regular(op, active, cache, (regular_form){shape, false, false, true},
                             store_adjacent)
               : run_regular(op, active, cache, (regular_form){shape, false, true, true},
                             store_adjacent);
}

#define DEFINE_STORE(shape)                                                                   \
    EMU_OUTLINE bool store_any_##shape(const emu_op *op, const emu_active_warps *active,      \
                                       uint32_t done) {                                       \
        return run_access(op, active, done, shape_size(EMU_SHAPE_##shape), EMU_SHAPE_##shape, \
                          store_warp);                                                        \
    }                                                                                         \
    EMU_HANDLER(STORE_##shape) {                                                              \
        uint32_t done = store_regular(op, active, EMU_SHAPE_##shape);                         \
        return done == active->count || store_any_##shape(op, active, done);                  \
    }
EACH_STORE_SHAPE(DEFINE_STORE)

EMU_INLINE void update_warp(const emu_op *op, const emu_warp *warp, uint8_t *origin,
                            const warp_words *offsets, emu_shape shape) {
    (void)shape;
    emu_warp copy = *warp; /* so that the original can stay in registers */
    emu_update_lanes(op, &copy, &warp->block->caches[op->cache_index].region, origin,
                     offsets->lanes);
}

/* Adds 32-bit integers, which is the commonest atomic, as in a histogram. */
EMU_INLINE void add_words_in_warp(const emu_op *op, const emu_warp *warp, uint8_t *origin,
                                  const warp_words *offsets, emu_shape shape) {
    if (warp->block->caches[op->cache_index].region.is_contended) {
        update_warp(op, warp, origin, offsets, shape);
        return;
    }
    const emu_lane32 *values = emu_lanes32(warp, op->src[EMU_FIRST_VALUE]);
    if (warp->mask == EMU_ALL_LANES && !op->dst_count && emu_memory_of(op)->has_one_value) {
        uint32_t value = values[0];
        UNROLLED
        for (unsigned lane = 0; lane < EMU_LANES; lane++)
            *(emu_lane32 *)(origin + offsets->lanes[lane]) += value;
        return;
    }
    emu_lane32 unused[EMU_LANES], *results = op->dst_count ? emu_lanes32(warp, op->dst[0]) : unused;
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        unsigned lane = emu_first_lane(rest);
        emu_lane32 *cell = (emu_lane32 *)(origin + offsets->lanes[lane]);
        uint32_t old = *cell;
        *cell = old + values[lane];
        results[lane] = old;
    }
}

EMU_HANDLER(ATOMIC) {
    const emu_memory_op *access = emu_memory_of(op);
    if (access->operation == EMU_ATOMIC_ADD && access->size == EMU_NARROW &&
        emu_type_is_integer(access->type))
        return run_access(op, active, 0, EMU_NARROW, EMU_SHAPE_WORD, add_words_in_warp);
    return run_access(op, active, 0, access->size, EMU_SHAPE_COUNT, update_warp);
}

EMU_HANDLER(ACCESS_BY_LANE) {
    return emu_run_warps(op, active, emu_access_lanes);
}
