/* Warp collectives. The forms with .sync take a member mask as their last source. */
#include "emulator/ptx/lowering.h"

#define SYNC(id) \
    { EMU_OP_##id, .flags = EMU_MEMBERS }
#define SHUFFLES "(.up|.down|.bfly|.idx)"

static const ptx_modifier modifiers[] = {
    PTX_SETS("up", collective.mode, EMU_SHUFFLE_UP),
    PTX_SETS("down", collective.mode, EMU_SHUFFLE_DOWN),
    PTX_SETS("bfly", collective.mode, EMU_SHUFFLE_BUTTERFLY),
    PTX_SETS("idx", collective.mode, EMU_SHUFFLE_INDEX),
    PTX_SETS("all", collective.mode, EMU_VOTE_ALL),
    PTX_SETS("any", collective.mode, EMU_VOTE_ANY),
    PTX_SETS("uni", collective.mode, EMU_VOTE_UNIFORM),
    PTX_SETS("add", collective.mode, EMU_ATOMIC_ADD),
    PTX_SETS("min", collective.mode, EMU_ATOMIC_MIN),
    PTX_SETS("max", collective.mode, EMU_ATOMIC_MAX),
    PTX_SETS("and", collective.mode, EMU_ATOMIC_AND),
    PTX_SETS("or", collective.mode, EMU_ATOMIC_OR),
    PTX_SETS("xor", collective.mode, EMU_ATOMIC_XOR),
    {0},
};

static const ptx_form forms[] = {
    {"shfl.sync" SHUFFLES ".b32", "T|pred = T T T T", SYNC(SHUFFLE)},
    {"shfl" SHUFFLES ".b32", "T|pred = T T T", {EMU_OP_SHUFFLE}},
    {"vote.sync(.all|.any|.uni).pred", "pred = pred b32", SYNC(VOTE)},
    {"vote.sync.ballot.b32", "b32 = pred b32", SYNC(BALLOT)},
    {"vote(.all|.any|.uni).pred", "pred = pred", {EMU_OP_VOTE}},
    {"vote.ballot.b32", "b32 = pred", {EMU_OP_BALLOT}},
    {"match.any.sync(.b32|.b64)", "b32 = T b32", SYNC(MATCH_ANY)},
    {"match.all.sync(.b32|.b64)", "b32|pred = T b32", SYNC(MATCH_ALL)},
    {"redux.sync(.add|.min|.max|.and|.or|.xor)(.s32|.u32|.b32)", "T = T b32", SYNC(WARP_REDUCE)},
    {"elect.sync", "b32|pred = b32", SYNC(ELECT)},
    {"activemask.b32", "T =", {EMU_OP_ACTIVE_MASK}},
};

PTX_FAMILY(warp, "Warp collectives", forms, modifiers);
