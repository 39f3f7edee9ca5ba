/* Loads, stores and reductions on surface objects. The first coordinate counts bytes. */
#include "emulator/ops/image/image.h"
#include "emulator/ops/integer_value.h"

#include <inttypes.h>
#include <string.h>

static uint32_t value_bytes(const emu_op *op) {
    return emu_type_bits(op->type[0]) / 8;
}

/* Sets *memory to NULL for an access that is out of range, and so dropped. */
static bool locate(const image_access *at, uint32_t size, emu_access_kind kind, uint8_t **memory) {
    const texture_level *level = &at->object.levels[0];
    int64_t row_bytes = (int64_t)level->width * image_texel_bytes(&at->object);
    const int64_t last[3] = {(row_bytes - size) & -(int64_t)size, level->height - 1,
                             level->depth - 1};
    int64_t position[3] = {(int32_t)image_source(at, IMAGE_COORDINATES),
                           (int32_t)image_source(at, IMAGE_COORDINATES + 1),
                           (int32_t)image_source(at, IMAGE_COORDINATES + 2) +
                               (int64_t)image_source(at, IMAGE_LAYER)};
    *memory = NULL;
    if (position[0] % size)
        return emu_raise(at->op, at->warp, at->lane, EMU_FAULT_MISALIGNED,
                         "a surface access of %" PRIu32 " bytes at byte %" PRId64 " of its row",
                         size, position[0]);
    for (int axis = 0; axis < 3; axis++) {
        if (position[axis] >= 0 && position[axis] <= last[axis])
            continue;
        if (at->op->image.boundary == EMU_BOUNDARY_TRAP)
            return emu_raise(at->op, at->warp, at->lane, EMU_FAULT_GLOBAL_BOUNDS,
                             "a surface access of %" PRIu32 " bytes at (%" PRId64 ", %" PRId64
                             ", %" PRId64 "), outside its %" PRId64 " bytes by %" PRIu32
                             " by %" PRIu32,
                             size, position[0], position[1], position[2], row_bytes, level->height,
                             level->depth);
        if (at->op->image.boundary == EMU_BOUNDARY_ZERO || last[axis] < 0)
            return true;
        position[axis] = clamp_between(position[axis], 0, last[axis]);
    }
    *memory = image_locate(at, level, position, size, kind);
    return *memory;
}

static bool load_for_lane(const image_access *at) {
    size_t size = value_bytes(at->op);
    uint8_t *memory;
    if (!locate(at, (uint32_t)size * at->op->dst_count, EMU_ACCESS_READ, &memory))
        return false;
    for (size_t i = 0; i < at->op->dst_count; i++) {
        uint64_t value = 0;
        if (memory)
            memcpy(&value, memory + i * size, size);
        emu_set(at->warp, at->op->dst[i], at->lane, value);
    }
    return true;
}

static bool store_for_lane(const image_access *at) {
    size_t size = value_bytes(at->op), count = at->op->src_count - SURFACE_VALUES;
    uint8_t *memory;
    if (!locate(at, (uint32_t)(size * count), EMU_ACCESS_WRITE, &memory))
        return false;
    for (size_t i = 0; i < count && memory; i++) {
        uint64_t value = emu_get(at->warp, at->op->src[SURFACE_VALUES + i], at->lane);
        memcpy(memory + i * size, &value, size);
    }
    return true;
}

/* Blocks run in turn, so this need not be atomic. */
static bool reduce_for_lane(const image_access *at) {
    emu_type type = at->op->type[0];
    uint64_t old = 0, value = emu_get(at->warp, at->op->src[SURFACE_VALUES], at->lane);
    uint8_t *memory;
    if (!locate(at, value_bytes(at->op), EMU_ACCESS_ATOMIC, &memory))
        return false;
    if (!memory)
        return true;
    memcpy(&old, memory, value_bytes(at->op));
    bool is_less =
        emu_type_is_signed(type) ? extend_type(value, type) < extend_type(old, type) : value < old;
    const uint64_t results[] = {[EMU_ATOMIC_ADD] = old + value,
                                [EMU_ATOMIC_AND] = old & value,
                                [EMU_ATOMIC_OR] = old | value,
                                [EMU_ATOMIC_MIN] = is_less ? value : old,
                                [EMU_ATOMIC_MAX] = is_less ? old : value};
    memcpy(memory, &results[at->op->image.operation], value_bytes(at->op));
    return true;
}

EMU_WARP_HANDLER(SURFACE_LOAD) {
    return image_for_each_lane(op, warp, SURFACE_MAGIC, load_for_lane);
}

EMU_WARP_HANDLER(SURFACE_STORE) {
    return image_for_each_lane(op, warp, SURFACE_MAGIC, store_for_lane);
}

EMU_WARP_HANDLER(SURFACE_REDUCE) {
    return image_for_each_lane(op, warp, SURFACE_MAGIC, reduce_for_lane);
}
