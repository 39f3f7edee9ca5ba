/* The values of the special registers. Every block is a cluster of its own. */
#include "emulator/core/special.h"

#include "emulator/core/address_space.h"
#include "emulator/core/launch.h"

#define SPECIALS(X) /* id, spelling, level, has x, y and z */              \
    X(THREAD, "%tid", EMU_BY_THREAD, true)                                 \
    X(BLOCK_SIZE, "%ntid", EMU_BY_LAUNCH, true)                            \
    X(BLOCK, "%ctaid", EMU_BY_BLOCK, true)                                 \
    X(GRID_SIZE, "%nctaid", EMU_BY_LAUNCH, true)                           \
    X(CLUSTER, "%clusterid", EMU_BY_BLOCK, true)                           \
    X(CLUSTERS, "%nclusterid", EMU_BY_LAUNCH, true)                        \
    X(CLUSTER_BLOCK, "%cluster_ctaid", EMU_BY_LAUNCH, true)                \
    X(CLUSTER_SIZE, "%cluster_nctaid", EMU_BY_LAUNCH, true)                \
    X(CLUSTER_RANK, "%cluster_ctarank", EMU_BY_LAUNCH, false)              \
    X(CLUSTER_RANKS, "%cluster_nctarank", EMU_BY_LAUNCH, false)            \
    X(EXPLICIT_CLUSTER, "%is_explicit_cluster", EMU_BY_LAUNCH, false)      \
    X(LANE, "%laneid", EMU_BY_LAUNCH, false)                               \
    X(LANE_EQ, "%lanemask_eq", EMU_BY_LAUNCH, false)                       \
    X(LANE_LT, "%lanemask_lt", EMU_BY_LAUNCH, false)                       \
    X(LANE_LE, "%lanemask_le", EMU_BY_LAUNCH, false)                       \
    X(LANE_GT, "%lanemask_gt", EMU_BY_LAUNCH, false)                       \
    X(LANE_GE, "%lanemask_ge", EMU_BY_LAUNCH, false)                       \
    X(WARP, "%warpid", EMU_BY_THREAD, false)                               \
    X(WARPS, "%nwarpid", EMU_BY_LAUNCH, false)                             \
    X(SM, "%smid", EMU_BY_BLOCK, false)                                    \
    X(SMS, "%nsmid", EMU_BY_LAUNCH, false)                                 \
    X(GRID, "%gridid", EMU_BY_LAUNCH, false)                               \
    X(DYNAMIC_SHARED, "%dynamic_smem_size", EMU_BY_LAUNCH, false)          \
    X(TOTAL_SHARED, "%total_smem_size", EMU_BY_LAUNCH, false)              \
    X(ALL_SHARED, "%aggr_smem_size", EMU_BY_LAUNCH, false)                 \
    X(RESERVED_BEGIN, "%reserved_smem_offset_begin", EMU_BY_LAUNCH, false) \
    X(RESERVED_END, "%reserved_smem_offset_end", EMU_BY_LAUNCH, false)     \
    X(RESERVED_CAP, "%reserved_smem_offset_cap", EMU_BY_LAUNCH, false)     \
    X(RESERVED_0, "%reserved_smem_offset_0", EMU_BY_LAUNCH, false)         \
    X(RESERVED_1, "%reserved_smem_offset_1", EMU_BY_LAUNCH, false)         \
    X(WORKSPACE_HIGH, "%envreg1", EMU_BY_LAUNCH, false)                    \
    X(WORKSPACE_LOW, "%envreg2", EMU_BY_LAUNCH, false)                     \
    X(ZERO, "%current_graph_exec", EMU_BY_LAUNCH, false)

#define AS_ENUM(id, spelling, level, has_components) SPECIAL_##id,
typedef enum { SPECIALS(AS_ENUM) SPECIAL_COUNT } special_id;

#define AS_ROW(id, spelling, level, has_components) {spelling, level, has_components},
static const struct {
    const char *name;
    uint8_t level;
    bool has_components;
} specials[] = {SPECIALS(AS_ROW)};

enum { AXES = 3 };

static bool is_about_lanes(special_id id) {
    return id >= SPECIAL_LANE && id <= SPECIAL_LANE_GE;
}

bool emu_find_special(const char *name, const char *component, emu_special *out) {
    special_id id = 0;
    while (id < SPECIAL_COUNT && strcmp(name, specials[id].name) != 0)
        id++;
    if (id == SPECIAL_COUNT && (starts_with(name, "%envreg") || starts_with(name, "%pm")))
        id = SPECIAL_ZERO;
    if (id == SPECIAL_COUNT)
        return false;
    uint32_t axis = specials[id].has_components ? (uint32_t)(component[0] - 'x') : 0;
    bool is_uniform = specials[id].level != EMU_BY_THREAD && !is_about_lanes(id);
    *out =
        (emu_special){id * AXES + axis, specials[id].level, is_uniform, id == SPECIAL_RESERVED_1};
    return axis < AXES;
}

static uint32_t value_for_block(const emu_block *block, special_id id, uint32_t axis) {
    const emu_launch *launch = block->launch;
    const emu_limits *limits = &launch->device->limits;
    uint64_t workspace = launch->workspace ? launch->workspace->address : 0;
    switch (id) {
    case SPECIAL_BLOCK_SIZE: return launch->view.block[axis];
    case SPECIAL_BLOCK:
    case SPECIAL_CLUSTER: return block->view.index[axis];
    case SPECIAL_GRID_SIZE:
    case SPECIAL_CLUSTERS: return launch->view.grid[axis];
    case SPECIAL_CLUSTER_SIZE:
    case SPECIAL_CLUSTER_RANKS: return 1;
    case SPECIAL_WARPS: return limits->threads_per_sm / EMU_LANES;
    case SPECIAL_SM: return (uint32_t)(block->view.number % max_u64(limits->multiprocessors, 1));
    case SPECIAL_SMS: return limits->multiprocessors;
    case SPECIAL_GRID: return (uint32_t)launch->number;
    case SPECIAL_DYNAMIC_SHARED: return launch->dynamic_shared;
    case SPECIAL_TOTAL_SHARED: return block->shared.own_bytes;
    case SPECIAL_ALL_SHARED: return block->shared.own_bytes + EMU_SHARED_START;
    case SPECIAL_RESERVED_1: return EMU_RESERVED_START;
    case SPECIAL_RESERVED_END:
    case SPECIAL_RESERVED_CAP: return EMU_SHARED_START;
    case SPECIAL_WORKSPACE_HIGH: return (uint32_t)(workspace >> 32);
    case SPECIAL_WORKSPACE_LOW: return (uint32_t)workspace;
    default: return 0;
    }
}

static uint32_t value_for_lane(special_id id, uint32_t lane) {
    uint32_t own = 1u << lane, below = own - 1;
    switch (id) {
    case SPECIAL_LANE_EQ: return own;
    case SPECIAL_LANE_LT: return below;
    case SPECIAL_LANE_LE: return below | own;
    case SPECIAL_LANE_GT: return ~(below | own);
    case SPECIAL_LANE_GE: return ~below;
    default: return lane;
    }
}

/* Counts through the block's coordinates, since dividing for each lane would show in a launch. */
static void thread_indices(const emu_block *block, uint32_t axis, uint32_t warp, uint32_t *out) {
    const uint32_t *size = block->launch->view.block;
    uint32_t index[AXES];
    emu_unflatten((uint64_t)warp * EMU_LANES, size, index);
    for (unsigned lane = 0; lane < EMU_LANES; lane++) {
        out[lane] = index[axis];
        emu_step_index(size, index);
    }
}

void emu_special_values(const emu_block *block, uint32_t number, uint32_t warp, uint32_t *out) {
    special_id id = number / AXES;
    uint32_t axis = number % AXES;
    if (id == SPECIAL_THREAD) {
        thread_indices(block, axis, warp, out);
    } else if (is_about_lanes(id)) {
        for (unsigned lane = 0; lane < EMU_LANES; lane++)
            out[lane] = value_for_lane(id, lane);
    } else {
        uint32_t value = id == SPECIAL_WARP ? warp : value_for_block(block, id, axis);
        for (unsigned lane = 0; lane < EMU_LANES; lane++)
            out[lane] = value;
    }
}
