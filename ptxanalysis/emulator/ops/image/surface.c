/* suld, sust, sured and suq on surface objects. The first coordinate counts bytes. */
#include "emulator/ops/image/image.h"
#include "emulator/ops/integer_value.h"

#include <inttypes.h>
#include <string.h>

enum { VALUES = IMAGE_ADDRESS_SOURCES, MOST_VALUES = 4 };

/* A row's second choice. */
#define EDGES "(.trap|.clamp|.zero)"
typedef enum { TRAP = 1, CLAMP, ZERO } edge_rule;

static uint32_t value_bytes(const emu_op *op) {
    return emu_type_bits(op->type[0]) / 8;
}

/* Sets *memory to NULL for an access that is out of range, and so dropped. */
static bool locate(const image_access *at, uint32_t size, emu_access_kind kind, uint8_t **memory) {
    const texture_level *level = &at->object.levels[0];
    int64_t row_bytes = (int64_t)level->width * image_texel_bytes(&at->object);
    const int64_t last[3] = {(row_bytes - size) & -(int64_t)size, level->height - 1,
                             level->depth - 1};
    int64_t place[3] = {(int32_t)image_source(at, IMAGE_COORDINATES),
                        (int32_t)image_source(at, IMAGE_COORDINATES + 1),
                        (int32_t)image_source(at, IMAGE_COORDINATES + 2) +
                            (int64_t)image_source(at, IMAGE_LAYER)};
    *memory = NULL;
    if (place[0] % size)
        return emu_raise(at->op, at->warp, at->lane, EMU_FAULT_MISALIGNED,
                         "a surface access of %" PRIu32 " bytes at byte %" PRId64 " of its row",
                         size, place[0]);
    for (int axis = 0; axis < 3; axis++) {
        if (place[axis] >= 0 && place[axis] <= last[axis])
            continue;
        if (at->op->choice[1] == TRAP)
            return emu_raise(
                at->op, at->warp, at->lane, EMU_FAULT_GLOBAL_BOUNDS,
                "a surface access of %" PRIu32 " bytes at (%" PRId64 ", %" PRId64 ", %" PRId64
                "), outside its %" PRId64 " bytes by %" PRIu32 " by %" PRIu32,
                size, place[0], place[1], place[2], row_bytes, level->height, level->depth);
        if (at->op->choice[1] == ZERO || last[axis] < 0)
            return true;
        place[axis] = clamp_between(place[axis], 0, last[axis]);
    }
    *memory = image_locate(at, level, place, size, kind);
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
    size_t size = value_bytes(at->op), count = at->op->src_count - VALUES;
    uint8_t *memory;
    if (!locate(at, (uint32_t)(size * count), EMU_ACCESS_WRITE, &memory))
        return false;
    for (size_t i = 0; i < count && memory; i++) {
        uint64_t value = emu_get(at->warp, at->op->src[VALUES + i], at->lane);
        memcpy(memory + i * size, &value, size);
    }
    return true;
}

/* The third choice is (.add|.min|.max|.and|.or). Blocks run in turn, so this need not be atomic. */
static bool reduce_for_lane(const image_access *at) {
    emu_type type = at->op->type[0];
    uint64_t old = 0, value = emu_get(at->warp, at->op->src[VALUES], at->lane);
    uint8_t *memory;
    if (!locate(at, value_bytes(at->op), EMU_ACCESS_ATOMIC, &memory))
        return false;
    if (!memory)
        return true;
    memcpy(&old, memory, value_bytes(at->op));
    bool is_less =
        emu_type_is_signed(type) ? extend_type(value, type) < extend_type(old, type) : value < old;
    const uint64_t results[] = {old + value, is_less ? value : old, is_less ? old : value,
                                old & value, old | value};
    memcpy(memory, &results[at->op->choice[2] - 1], value_bytes(at->op));
    return true;
}

static bool load(const emu_op *op, const emu_warp *warp) {
    return image_for_each_lane(op, warp, SURFACE_MAGIC, load_for_lane);
}

static bool store(const emu_op *op, const emu_warp *warp) {
    return image_for_each_lane(op, warp, SURFACE_MAGIC, store_for_lane);
}

static bool reduce(const emu_op *op, const emu_warp *warp) {
    return image_for_each_lane(op, warp, SURFACE_MAGIC, reduce_for_lane);
}

static void lower_access(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 2, 2))
        return;
    const ptx_operand *operands = instruction->operands;
    emu_type type = emu_prototype(lowering)->type[0];
    bool is_load = emu_prototype(lowering)->warp == load;
    emu_reg sources[VALUES + MOST_VALUES], results[MOST_VALUES];
    image_lower_address(lowering, &operands[is_load], EMU_TYPE_S32, sources);
    size_t count = is_load
                       ? emu_destinations(lowering, &operands[0], type, results, MOST_VALUES)
                       : emu_sources(lowering, &operands[1], type, sources + VALUES, MOST_VALUES);
    if (count == 0 || count == 3)
        emu_reject(lowering, "other than one, two or four values");
    emu_emit(lowering, results, is_load ? count : 0, sources, VALUES + (is_load ? 0 : count));
}

#define PLACE "(.1d|.2d|.3d|.a1d|.a2d)" EDGES
#define DATA "[.v2|.v4](.b8|.b16|.b32|.b64)"

static const emu_form forms[] = {
    {"suld.b" PLACE "[.ca|.cg|.cs|.cv]" DATA, .warp = load, .lower = lower_access},
    {"sust.b" PLACE "[.wb|.cg|.cs|.wt]" DATA, .warp = store, .lower = lower_access},
    {"sured.b" PLACE "(.add|.min|.max|.and|.or)(.b32|.u32|.s32|.u64|.s64)", .warp = reduce,
     .lower = lower_access, .flags = EMU_SERIAL},
    {"suq(.width|.height|.depth).b32", .warp = image_query, .lower = image_lower_query,
     .constant = SURFACE_MAGIC},
};

EMU_FAMILY(surface, "Surfaces", forms);
