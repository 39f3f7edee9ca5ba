/* What the lanes of a warp do together: shuffles, votes, matches and reductions. The scheduler
 * has gathered the members; each lane's own mask, the last source, says which are its partners. */
#include "emulator/compose.h"
#include "emulator/vector/integer_lanes.h"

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

/* Returns the lanes whose partners are in range. */
EMU_INLINE uint32_t find_partners(const emu_op *op, const emu_warp *warp, shuffle_mode mode,
                                  vu32 *partners) {
    const vu32 *wanted = emu_register(warp, op->src[1]), *control = emu_register(warp, op->src[2]);
    uint32_t in_range = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < SLICES; i++) {
        vs32 is_in_range;
        partners[i] = shuffle_partner(mode, lane_numbers_32() + i * EMU_NARROW_LANES, wanted[i],
                                      control[i], &is_in_range);
        in_range |= bits_32(is_in_range) << i * EMU_NARROW_LANES;
    }
    return in_range;
}

EMU_INLINE bool shuffle(const emu_op *op, const emu_gang *gang, shuffle_mode mode) {
    emu_reg source = op->src[0], result = op->dst[0], flag = op->dst[1];
    bool differs_by_warp = op->src[1].per_warp || op->src[2].per_warp;
    vu32 partners[SLICES], values[SLICES];
    emu_warp warp = emu_gang_warp(gang, 0);
    uint32_t in_range = find_partners(op, &warp, mode, partners);
    for (uint32_t k = 0; k < gang->count; k++) {
        warp.base = gang->base[k];
        warp.mask = gang->mask[k];
        if (k && differs_by_warp)
            in_range = find_partners(op, &warp, mode, partners);
#pragma GCC unroll 8
        for (unsigned i = 0; i < SLICES; i++)
            values[i] = pick_lanes(emu_lanes32(&warp, source), partners[i]);
        /* What a lane that is not there gives is undefined. With 0, runs repeat. */
        for (unsigned i = 0; warp.mask != EMU_ALL_LANES && i < SLICES; i++)
            values[i] &= -(warp.mask >> partners[i] & 1);
        vu32 *results = emu_register(&warp, result);
#pragma GCC unroll 8
        for (unsigned i = 0; i < SLICES; i++) {
            if (warp.mask == EMU_ALL_LANES)
                results[i] = values[i];
            else
                store_masked_32(&results[i], values[i], warp.mask, i * EMU_NARROW_LANES);
        }
        emu_set_predicate(&warp, flag, in_range);
    }
    return true;
}

#define SHUFFLE(name, mode)                                    \
    static bool name(const emu_op *op, const emu_gang *gang) { \
        return shuffle(op, gang, mode);                        \
    }

SHUFFLE(shuffle_up, UP)
SHUFFLE(shuffle_down, DOWN)
SHUFFLE(shuffle_butterfly, BUTTERFLY)
SHUFFLE(shuffle_index, INDEX)

/* Groups */

/* The lanes of the warp's mask whose 32-bit register holds this value. */
static uint32_t lanes_holding(const emu_warp *warp, const emu_lane32 *lanes, uint32_t value) {
    uint32_t found = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < SLICES; i++)
        found |= bits_32(((const vu32 *)lanes)[i] == value) << i * EMU_NARROW_LANES;
    return found & warp->mask;
}

static void set_lanes(const emu_warp *warp, emu_reg reg, uint32_t value) {
    vu32 *results = emu_register(warp, reg);
#pragma GCC unroll 8
    for (unsigned i = 0; i < SLICES; i++)
        store_masked_32(&results[i], all_32(value), warp->mask, i * EMU_NARROW_LANES);
}

/* Acts for the lanes in `group`'s mask, which all name the same `members`. */
typedef void group_function(const emu_op *op, const emu_warp *group, uint32_t members);

/* With no member mask, as before sm_70, the lanes that are here are one group. */
EMU_INLINE bool for_each_group(const emu_op *op, const emu_warp *warp, group_function *act) {
    if (!(op->flags & EMU_MEMBERS)) {
        act(op, warp, warp->mask);
        return true;
    }
    const emu_lane32 *masks = emu_lanes32(warp, op->src[op->src_count - 1]);
    for (emu_warp rest = *warp; rest.mask;) {
        uint32_t members = masks[emu_first_lane(rest.mask)];
        emu_warp group = rest;
        group.mask = lanes_holding(&rest, masks, members);
        act(op, &group, members & warp->mask);
        rest.mask &= ~group.mask;
    }
    return true;
}

#define COLLECTIVE(name)                                       \
    static group_function name##_group;                        \
    static bool name(const emu_op *op, const emu_warp *warp) { \
        return for_each_group(op, warp, name##_group);         \
    }                                                          \
    static void name##_group(const emu_op *op, const emu_warp *group, uint32_t members)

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

#define SYNC .flags = EMU_MEMBERS

static const emu_form forms[] = {
    {"shfl.sync.up.b32", "T|pred = T T T T", .run = shuffle_up, SYNC},
    {"shfl.sync.down.b32", "T|pred = T T T T", .run = shuffle_down, SYNC},
    {"shfl.sync.bfly.b32", "T|pred = T T T T", .run = shuffle_butterfly, SYNC},
    {"shfl.sync.idx.b32", "T|pred = T T T T", .run = shuffle_index, SYNC},
    {"shfl.up.b32", "T|pred = T T T", .run = shuffle_up, .flags = EMU_EFFECT},
    {"shfl.down.b32", "T|pred = T T T", .run = shuffle_down, .flags = EMU_EFFECT},
    {"shfl.bfly.b32", "T|pred = T T T", .run = shuffle_butterfly, .flags = EMU_EFFECT},
    {"shfl.idx.b32", "T|pred = T T T", .run = shuffle_index, .flags = EMU_EFFECT},
    {"vote.sync(.all|.any|.uni).pred", "pred = pred b32", .warp = vote, SYNC},
    {"vote.sync.ballot.b32", "b32 = pred b32", .warp = ballot, SYNC},
    {"vote(.all|.any|.uni).pred", "pred = pred", .warp = vote},
    {"vote.ballot.b32", "b32 = pred", .warp = ballot},
    {"match.any.sync(.b32|.b64)", "b32 = T b32", .warp = match_any, SYNC},
    {"match.all.sync(.b32|.b64)", "b32|pred = T b32", .warp = match_all, SYNC},
    {"redux.sync(.add|.min|.max|.and|.or|.xor)(.s32|.u32|.b32)", "T = T b32", .warp = reduce, SYNC},
    {"elect.sync", "b32|pred = b32", .warp = elect, SYNC},
    {"activemask.b32", "T =", .warp = active_mask},
};

EMU_FAMILY(warp, "Warp collectives", forms);
