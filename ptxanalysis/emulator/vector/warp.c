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

/* With AVX2, picking from four vectors is slow, and a slice's partners are usually in two. */
typedef struct {
    unsigned first[SLICES], last[SLICES];
    bool is_enough;
} vector_pairs;

EMU_INLINE vector_pairs find_pairs(const vu32 *partners) {
    vector_pairs pairs = {0};
#if defined(EMU_AVX2)
    vs32 is_found = {-1, -1, -1, -1, -1, -1, -1, -1};
#pragma GCC unroll 4
    for (unsigned i = 0; i < SLICES; i++) {
        vu32 vectors = partners[i] / EMU_NARROW_LANES;
        pairs.first[i] = vectors[0];
        pairs.last[i] = vectors[EMU_NARROW_LANES - 1];
        is_found &= (vectors == pairs.first[i]) | (vectors == pairs.last[i]);
    }
    pairs.is_enough = bits_32(~is_found) == 0;
#else
    (void)partners;
#endif
    return pairs;
}

EMU_INLINE void pick_partners(const emu_lane32 *lanes, const vu32 *partners,
                              const vector_pairs *pairs, vu32 *values) {
    const vu32 *vectors = (const vu32 *)lanes;
#pragma GCC unroll 8
    for (unsigned i = 0; i < SLICES; i++)
        values[i] = pairs->is_enough ? select_32(partners[i] / EMU_NARROW_LANES == pairs->first[i],
                                                 permute_32(vectors[pairs->first[i]], partners[i]),
                                                 permute_32(vectors[pairs->last[i]], partners[i]))
                                     : pick_lanes(lanes, partners[i]);
}

EMU_INLINE bool shuffle(const emu_op *op, const emu_gang *gang, shuffle_mode mode) {
    emu_reg source = op->src[0], result = op->dst[0], flag = op->dst[1];
    bool differs_by_warp = op->src[1].per_warp || op->src[2].per_warp;
    vu32 partners[SLICES], values[SLICES];
    emu_warp warp = emu_gang_warp(gang, 0);
    uint32_t in_range = find_partners(op, &warp, mode, partners);
    vector_pairs pairs = differs_by_warp ? (vector_pairs){0} : find_pairs(partners);
    for (uint32_t k = 0; k < gang->count; k++) {
        warp.base = gang->base[k];
        warp.mask = gang->mask[k];
        if (k && differs_by_warp)
            in_range = find_partners(op, &warp, mode, partners);
        pick_partners(emu_lanes32(&warp, source), partners, &pairs, values);
        vu32 *results = emu_register(&warp, result);
#pragma GCC unroll 8
        for (unsigned i = 0; i < SLICES; i++) {
            /* What a lane that is not there gives is undefined. With 0, runs repeat. */
            if (warp.mask == EMU_ALL_LANES)
                results[i] = values[i];
            else
                store_masked_32(&results[i], values[i] & -(warp.mask >> partners[i] & 1), warp.mask,
                                i * EMU_NARROW_LANES);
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
    static bool name(const emu_op *op, const emu_gang *gang) {                               \
        for (uint32_t i = 0; i < gang->count; i++) {                                         \
            emu_warp warp = emu_gang_warp(gang, i);                                          \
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
