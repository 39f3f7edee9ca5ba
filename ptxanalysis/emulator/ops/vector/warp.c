/* What the lanes of a warp do together: shuffles, votes, matches and reductions. The scheduler
 * has gathered the members; each lane's own mask, the last source, says which are its partners. */
#include "emulator/ops/vector/integer_lanes.h"
#include "emulator/ptx/compose.h"

#include <string.h>

enum { SLICES = EMU_LANES / EMU_NARROW_LANES };

/* Shuffles */

typedef enum { UP, DOWN, BUTTERFLY, INDEX } shuffle_mode;

/* The lane that each lane reads: its own, where the one that it asks for is out of its segment. */
EMU_INLINE vu32 shuffle_partner(shuffle_mode mode, vu32 lane, vu32 wanted, vu32 control,
                                vs32 *is_in_range) {
    vu32 segment = control >> 8 & 31;
    vs32 bound = (vs32)((lane & segment) | (control & 31 & ~segment));
    wanted &= 31;
    vu32 partner = mode == UP          ? lane - wanted
                   : mode == DOWN      ? lane + wanted
                   : mode == BUTTERFLY ? lane ^ wanted
                                       : (lane & segment) | (wanted & ~segment);
    *is_in_range = mode == UP ? (vs32)partner >= bound : (vs32)partner <= bound;
    return select_32(*is_in_range, partner, lane);
}

/* Who reads whom. A shuffle whose operands are constants has one as its `data`. */
typedef struct {
    vu32 partners[SLICES];
    uint32_t in_range;
    /* With AVX2, picking from four vectors is slow, and a slice's partners are usually in two. */
    bool has_pairs;
    uint8_t first[SLICES], last[SLICES];
} shuffle_plan;

EMU_INLINE void find_partners(shuffle_mode mode, const vu32 *wanted, const vu32 *control,
                              shuffle_plan *plan) {
    vs32 is_in_range[SLICES];
#pragma GCC unroll 8
    for (unsigned i = 0; i < SLICES; i++)
        plan->partners[i] = shuffle_partner(mode, lane_numbers_32() + i * EMU_NARROW_LANES,
                                            wanted[i], control[i], &is_in_range[i]);
    plan->in_range = warp_bits_32(is_in_range);
    plan->has_pairs = false;
}

static void find_pairs(shuffle_plan *plan) {
    plan->has_pairs = SLICES == 4;
    for (unsigned i = 0; i < SLICES; i++) {
        vu32 vectors = plan->partners[i] / EMU_NARROW_LANES;
        plan->first[i] = (uint8_t)vectors[0];
        plan->last[i] = (uint8_t)vectors[EMU_NARROW_LANES - 1];
        plan->has_pairs &= !bits_32((vectors != plan->first[i]) & (vectors != plan->last[i]));
    }
}

EMU_INLINE vu32 pick_partners(const emu_lane32 *lanes, const shuffle_plan *plan, unsigned slice) {
    const vu32 *vectors = (const vu32 *)lanes, partners = plan->partners[slice];
    if (SLICES != 4 || !plan->has_pairs)
        return pick_lanes(lanes, partners);
    return select_32(partners / EMU_NARROW_LANES == plan->first[slice],
                     permute_32(vectors[plan->first[slice]], partners),
                     permute_32(vectors[plan->last[slice]], partners));
}

EMU_INLINE void shuffle_warp(const emu_op *op, const emu_warp *warp, const shuffle_plan *plan) {
    vu32 values[SLICES], *results = emu_register(warp, op->dst[0]);
#pragma GCC unroll 8
    for (unsigned i = 0; i < SLICES; i++)
        values[i] = pick_partners(emu_lanes32(warp, op->src[0]), plan, i);
    emu_set_predicate(warp, op->dst[1], plan->in_range);
#pragma GCC unroll 8
    for (unsigned i = 0; i < SLICES; i++) {
        /* What a lane that is not there gives is undefined. With 0, runs repeat. */
        if (warp->mask == EMU_ALL_LANES)
            results[i] = values[i];
        else
            store_masked_32(&results[i], values[i] & -(warp->mask >> plan->partners[i] & 1),
                            warp->mask, i * EMU_NARROW_LANES);
    }
}

/* The constant is the mode. */
static bool shuffle(const emu_op *op, const emu_active_warps *active) {
    bool differs_by_warp = op->src[1].per_warp || op->src[2].per_warp;
    shuffle_plan plan;
    if (op->data)
        memcpy(&plan, op->data, sizeof plan);
    for (uint32_t i = 0; i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        if (!op->data && (i == 0 || differs_by_warp))
            find_partners(op->constant, emu_register(&warp, op->src[1]),
                          emu_register(&warp, op->src[2]), &plan);
        shuffle_warp(op, &warp, &plan);
    }
    return true;
}

static void lower_shuffle(emu_lowering *lowering, const ptx_instruction *instruction) {
    (void)instruction;
    emu_op *op = emu_emit_form(lowering);
    uint64_t wanted, control;
    if (!emu_is_constant(lowering, op->src[1], &wanted) ||
        !emu_is_constant(lowering, op->src[2], &control))
        return;
    vu32 wanted_lanes[SLICES], control_lanes[SLICES];
    for (unsigned i = 0; i < SLICES; i++) {
        wanted_lanes[i] = all_32((uint32_t)wanted);
        control_lanes[i] = all_32((uint32_t)control);
    }
    shuffle_plan plan;
    find_partners(op->constant, wanted_lanes, control_lanes, &plan);
    find_pairs(&plan);
    void *kept = emu_lowering_alloc(lowering, sizeof plan); /* which is not aligned for vectors */
    op->data = kept ? memcpy(kept, &plan, sizeof plan) : NULL;
}

/* Groups */

/* The lanes of the warp's mask whose 32-bit register holds this value. */
EMU_INLINE uint32_t lanes_holding(const emu_warp *warp, const emu_lane32 *lanes, uint32_t value) {
    return lanes_equal_to(lanes, value) & warp->mask;
}

EMU_INLINE void set_lanes(const emu_warp *warp, emu_reg reg, uint32_t value) {
    fill_lanes(emu_register(warp, reg), warp->mask, value);
}

/* Acts for the lanes in `group`'s mask, which all name the same `members`. */
typedef void group_function(const emu_op *op, const emu_warp *group, uint32_t members);

/* With a member mask that is known to be full, or none as before sm_70, the lanes that are here are
 * one group. */
EMU_INLINE void for_each_group(const emu_op *op, const emu_warp *warp, group_function *act) {
    if (!(op->flags & EMU_MEMBERS) || (op->flags & EMU_ALIGNED)) {
        act(op, warp, warp->mask);
        return;
    }
    const emu_lane32 *masks = emu_lanes32(warp, op->src[op->src_count - 1]);
    for (emu_warp rest = *warp; rest.mask;) {
        uint32_t members = masks[emu_first_lane(rest.mask)];
        emu_warp group = rest;
        group.mask = lanes_holding(&rest, masks, members);
        act(op, &group, members & warp->mask);
        rest.mask &= ~group.mask;
    }
}

#define COLLECTIVE(name)                                                                     \
    EMU_INLINE void name##_group(const emu_op *op, const emu_warp *group, uint32_t members); \
    static bool name(const emu_op *op, const emu_active_warps *active) {                     \
        for (uint32_t i = 0; i < active->count; i++) {                                       \
            emu_warp warp = emu_warp_at(active, i);                                          \
            for_each_group(op, &warp, name##_group);                                         \
        }                                                                                    \
        return true;                                                                         \
    }                                                                                        \
    EMU_INLINE void name##_group(const emu_op *op, const emu_warp *group, uint32_t members)

COLLECTIVE(ballot) {
    set_lanes(group, op->dst[0], emu_predicate(group, op->src[0]) & members);
}

COLLECTIVE(vote) {
    uint32_t ayes = emu_predicate(group, op->src[0]) & members;
    const bool outcomes[] = {ayes == members, ayes != 0, ayes == members || ayes == 0};
    emu_set_predicate(group, op->dst[0], outcomes[op->choice[0] - 1] ? EMU_ALL_LANES : 0);
}

/* The lanes of the group whose first source is the same as this lane's. */
static uint32_t lanes_like(const emu_op *op, const emu_warp *group, unsigned lane) {
    if (op->src[0].width == EMU_NARROW) {
        const emu_lane32 *values = emu_lanes32(group, op->src[0]);
        return lanes_holding(group, values, values[lane]);
    }
    const emu_lane64 *values = emu_lanes64(group, op->src[0]);
    uint32_t found = 0;
    for (unsigned first = 0; first < EMU_LANES; first += EMU_WIDE_LANES)
        found |= bits_64(*(const vu64 *)&values[first] == values[lane]) << first;
    return found & group->mask;
}

COLLECTIVE(match_any) {
    (void)members;
    for (emu_warp rest = *group; rest.mask;) {
        emu_warp alike = rest;
        alike.mask = lanes_like(op, &rest, emu_first_lane(rest.mask));
        set_lanes(&alike, op->dst[0], alike.mask);
        rest.mask &= ~alike.mask;
    }
}

COLLECTIVE(match_all) {
    bool is_unanimous = lanes_like(op, group, emu_first_lane(group->mask)) == group->mask;
    set_lanes(group, op->dst[0], is_unanimous ? members : 0);
    emu_set_predicate(group, op->dst[1], is_unanimous ? EMU_ALL_LANES : 0);
}

/* In the order of the row's first choice. */
typedef enum { ADD = 1, MIN, MAX, AND, OR, XOR } reduction;

static uint32_t reduce_pair(reduction how, uint32_t a, uint32_t b, uint32_t order_bias) {
    switch (how) {
    case ADD: return a + b;
    case MIN: return (a ^ order_bias) < (b ^ order_bias) ? a : b;
    case MAX: return (a ^ order_bias) > (b ^ order_bias) ? a : b;
    case AND: return a & b;
    case OR: return a | b;
    default: return a ^ b;
    }
}

COLLECTIVE(reduce) {
    (void)members;
    const emu_lane32 *values = emu_lanes32(group, op->src[0]);
    uint32_t order_bias = op->type[0] == EMU_TYPE_S32 ? SIGN_32 : 0;
    uint32_t result = values[emu_first_lane(group->mask)];
    for (uint32_t rest = group->mask & (group->mask - 1); rest; rest &= rest - 1)
        result = reduce_pair(op->choice[0], result, values[emu_first_lane(rest)], order_bias);
    set_lanes(group, op->dst[0], result);
}

COLLECTIVE(elect) {
    (void)members;
    unsigned leader = emu_first_lane(group->mask);
    set_lanes(group, op->dst[0], leader);
    emu_set_predicate(group, op->dst[1], 1u << leader);
}

COLLECTIVE(active_mask) {
    set_lanes(group, op->dst[0], members);
}

#define SHUFFLE(mode) .run = shuffle, .lower = lower_shuffle, .constant = (mode)
#define SYNC .flags = EMU_MEMBERS

static const emu_form forms[] = {
    {"shfl.sync.up.b32", "T|pred = T T T T", SHUFFLE(UP), SYNC},
    {"shfl.sync.down.b32", "T|pred = T T T T", SHUFFLE(DOWN), SYNC},
    {"shfl.sync.bfly.b32", "T|pred = T T T T", SHUFFLE(BUTTERFLY), SYNC},
    {"shfl.sync.idx.b32", "T|pred = T T T T", SHUFFLE(INDEX), SYNC},
    {"shfl.up.b32", "T|pred = T T T", SHUFFLE(UP), .flags = EMU_EFFECT},
    {"shfl.down.b32", "T|pred = T T T", SHUFFLE(DOWN), .flags = EMU_EFFECT},
    {"shfl.bfly.b32", "T|pred = T T T", SHUFFLE(BUTTERFLY), .flags = EMU_EFFECT},
    {"shfl.idx.b32", "T|pred = T T T", SHUFFLE(INDEX), .flags = EMU_EFFECT},
    {"vote.sync(.all|.any|.uni).pred", "pred = pred b32", .run = vote, SYNC},
    {"vote.sync.ballot.b32", "b32 = pred b32", .run = ballot, SYNC},
    {"vote(.all|.any|.uni).pred", "pred = pred", .run = vote, .flags = EMU_EFFECT},
    {"vote.ballot.b32", "b32 = pred", .run = ballot, .flags = EMU_EFFECT},
    {"match.any.sync(.b32|.b64)", "b32 = T b32", .run = match_any, SYNC},
    {"match.all.sync(.b32|.b64)", "b32|pred = T b32", .run = match_all, SYNC},
    {"redux.sync(.add|.min|.max|.and|.or|.xor)(.s32|.u32|.b32)", "T = T b32", .run = reduce, SYNC},
    {"elect.sync", "b32|pred = b32", .run = elect, SYNC},
    {"activemask.b32", "T =", .run = active_mask, .flags = EMU_EFFECT},
};

EMU_FAMILY(warp, "Warp collectives", forms);
