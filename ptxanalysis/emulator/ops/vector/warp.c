/* What the lanes of a warp do together: shuffles, votes, matches and reductions. The scheduler
 * has gathered the members; each lane's own mask, the last source, says which are its partners. */
#include "emulator/ops/vector/integer_lanes.h"

#include "emulator/core/float_format.h"

#include <string.h>

enum { SLICES = EMU_LANES / EMU_NARROW_LANES };

/* Shuffles */

/* The lane that each lane reads: its own, where the one that it asks for is out of its segment. */
EMU_INLINE vu32 shuffle_partner(emu_shuffle_mode mode, vu32 lane, vu32 wanted, vu32 control,
                                vs32 *is_in_range) {
    vu32 segment = control >> 8 & 31;
    vs32 bound = (vs32)((lane & segment) | (control & 31 & ~segment));
    wanted &= 31;
    vu32 partner = mode == EMU_SHUFFLE_UP          ? lane - wanted
                   : mode == EMU_SHUFFLE_DOWN      ? lane + wanted
                   : mode == EMU_SHUFFLE_BUTTERFLY ? lane ^ wanted
                                                   : (lane & segment) | (wanted & ~segment);
    *is_in_range = mode == EMU_SHUFFLE_UP ? (vs32)partner >= bound : (vs32)partner <= bound;
    return select_32(*is_in_range, partner, lane);
}

/* Which lane reads which. A shuffle whose operands are constants has one as its `data`. */
typedef struct {
    vu32 partners[SLICES];
    uint32_t in_range;
    /* With AVX2, picking from four vectors is slow, and a slice's partners are usually in two. */
    bool has_pairs;
    uint8_t first[SLICES], last[SLICES];
} shuffle_plan;

EMU_INLINE void find_partners(emu_shuffle_mode mode, const vu32 *wanted, const vu32 *control,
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
        /* Reading an inactive lane is undefined. It gives 0 here, so that runs are repeatable. */
        if (warp->mask == EMU_ALL_LANES)
            results[i] = values[i];
        else
            store_masked_32(&results[i], values[i] & -(warp->mask >> plan->partners[i] & 1),
                            warp->mask, i * EMU_NARROW_LANES);
    }
}

EMU_HANDLER(SHUFFLE) {
    bool differs_by_warp = op->src[1].per_warp || op->src[2].per_warp;
    shuffle_plan plan;
    if (op->data)
        memcpy(&plan, op->data, sizeof plan);
    for (uint32_t i = 0; i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        if (!op->data && (i == 0 || differs_by_warp))
            find_partners(op->collective.mode, emu_register(&warp, op->src[1]),
                          emu_register(&warp, op->src[2]), &plan);
        shuffle_warp(op, &warp, &plan);
    }
    return true;
}

_Static_assert(sizeof(shuffle_plan) <= EMU_SHUFFLE_PLAN_BYTES, "a plan fits its room");

emu_shuffle_planner EMU_VARIANT(emu_plan_shuffle);
void EMU_VARIANT(emu_plan_shuffle)(const emu_op *op, uint32_t wanted, uint32_t control,
                                   void *plan) {
    vu32 wanted_lanes[SLICES], control_lanes[SLICES];
    for (unsigned i = 0; i < SLICES; i++) {
        wanted_lanes[i] = all_32(wanted);
        control_lanes[i] = all_32(control);
    }
    shuffle_plan aligned;
    find_partners(op->collective.mode, wanted_lanes, control_lanes, &aligned);
    find_pairs(&aligned);
    memcpy(plan, &aligned, sizeof aligned);
}

/* Groups */

/* The lanes of the warp's mask whose 32-bit register holds this value. */
EMU_INLINE uint32_t lanes_holding(const emu_warp *warp, const emu_lane32 *lanes, uint32_t value) {
    return lanes_equal_to(lanes, value) & warp->mask;
}

EMU_INLINE void set_lanes(const emu_warp *warp, emu_reg reg, uint32_t value) {
    fill_lanes(emu_register(warp, reg), warp->mask, value);
}

/* Runs an operation for the lanes in `group`'s mask, which all name the same `members`. */
typedef void group_function(const emu_op *op, const emu_warp *group, uint32_t members);

/* If the member mask is known to be full, or there is none as before sm_70, the active lanes are
 * one group. */
EMU_INLINE void for_each_group(const emu_op *op, const emu_warp *warp, group_function *run_group) {
    if (!(op->flags & EMU_MEMBERS) || (op->flags & EMU_ALIGNED)) {
        run_group(op, warp, warp->mask);
        return;
    }
    const emu_lane32 *masks = emu_lanes32(warp, op->src[op->src_count - 1]);
    for (emu_warp rest = *warp; rest.mask;) {
        uint32_t members = masks[emu_first_lane(rest.mask)];
        emu_warp group = rest;
        group.mask = lanes_holding(&rest, masks, members);
        run_group(op, &group, members & warp->mask);
        rest.mask &= ~group.mask;
    }
}

#define COLLECTIVE(name)                                                                     \
    EMU_INLINE void name##_group(const emu_op *op, const emu_warp *group, uint32_t members); \
    EMU_HANDLER(name) {                                                                      \
        for (uint32_t i = 0; i < active->count; i++) {                                       \
            emu_warp warp = emu_warp_at(active, i);                                          \
            for_each_group(op, &warp, name##_group);                                         \
        }                                                                                    \
        return true;                                                                         \
    }                                                                                        \
    EMU_INLINE void name##_group(const emu_op *op, const emu_warp *group, uint32_t members)

COLLECTIVE(BALLOT) {
    set_lanes(group, op->dst[0], emu_predicate(group, op->src[0]) & members);
}

COLLECTIVE(VOTE) {
    uint32_t yes_votes = emu_predicate(group, op->src[0]) & members;
    const bool outcomes[] = {[EMU_VOTE_ALL] = yes_votes == members,
                             [EMU_VOTE_ANY] = yes_votes != 0,
                             [EMU_VOTE_UNIFORM] = yes_votes == members || yes_votes == 0};
    emu_set_predicate(group, op->dst[0], outcomes[op->collective.mode] ? EMU_ALL_LANES : 0);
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

COLLECTIVE(MATCH_ANY) {
    (void)members;
    for (emu_warp rest = *group; rest.mask;) {
        emu_warp alike = rest;
        alike.mask = lanes_like(op, &rest, emu_first_lane(rest.mask));
        set_lanes(&alike, op->dst[0], alike.mask);
        rest.mask &= ~alike.mask;
    }
}

COLLECTIVE(MATCH_ALL) {
    bool is_unanimous = lanes_like(op, group, emu_first_lane(group->mask)) == group->mask;
    set_lanes(group, op->dst[0], is_unanimous ? members : 0);
    emu_set_predicate(group, op->dst[1], is_unanimous ? EMU_ALL_LANES : 0);
}

static uint32_t reduce_pair(emu_atomic_operation how, uint32_t a, uint32_t b, uint32_t order_bias) {
    switch (how) {
    case EMU_ATOMIC_ADD: return a + b;
    case EMU_ATOMIC_MIN: return (a ^ order_bias) < (b ^ order_bias) ? a : b;
    case EMU_ATOMIC_MAX: return (a ^ order_bias) > (b ^ order_bias) ? a : b;
    case EMU_ATOMIC_AND: return a & b;
    case EMU_ATOMIC_OR: return a | b;
    default: return a ^ b;
    }
}

/* The least or greatest f32. NaNs are passed over, unless `constant` is set or all are NaNs. */
static uint32_t reduce_floats(const emu_op *op, const emu_lane32 *values, uint32_t lanes) {
    uint32_t result = F32_NAN;
    for (; lanes; lanes &= lanes - 1) {
        uint32_t value = values[emu_first_lane(lanes)];
        bool is_nan = (value & ~SIGN_32) > F32_INFINITY;
        if (is_nan && op->constant)
            return F32_NAN;
        /* Two negative floats are in the opposite order from their bits. */
        uint32_t order_bias = value & result & SIGN_32 ? UINT32_MAX : SIGN_32;
        if (!is_nan)
            result = result == F32_NAN
                         ? value
                         : reduce_pair(op->collective.mode, result, value, order_bias);
    }
    return result;
}

COLLECTIVE(WARP_REDUCE) {
    (void)members;
    const emu_lane32 *values = emu_lanes32(group, op->src[0]);
    if (op->type[0] == EMU_TYPE_F32) {
        set_lanes(group, op->dst[0], reduce_floats(op, values, group->mask));
        return;
    }
    uint32_t order_bias = op->type[0] == EMU_TYPE_S32 ? SIGN_32 : 0;
    uint32_t result = values[emu_first_lane(group->mask)];
    for (uint32_t rest = group->mask & (group->mask - 1); rest; rest &= rest - 1)
        result = reduce_pair(op->collective.mode, result, values[emu_first_lane(rest)], order_bias);
    set_lanes(group, op->dst[0], result);
}

COLLECTIVE(ELECT) {
    (void)members;
    unsigned leader = emu_first_lane(group->mask);
    set_lanes(group, op->dst[0], leader);
    emu_set_predicate(group, op->dst[1], 1u << leader);
}

COLLECTIVE(BROADCAST) {
    uint32_t givers = emu_predicate(group, op->src[1]) & members;
    uint32_t value = (uint32_t)emu_get(group, op->src[givers ? 0 : 2],
                                       emu_first_lane(givers ? givers : members));
    if (op->dst[0].width == EMU_PREDICATE)
        emu_set_predicate(group, op->dst[0], -value);
    else
        set_lanes(group, op->dst[0], value);
}

COLLECTIVE(ACTIVE_MASK) {
    set_lanes(group, op->dst[0], members);
}
