/* Lanes of a warp meeting: at a shuffle, a vote, a warp barrier, or an aligned instruction. */
#include "emulator/core/block.h"

enum { MAX_MOVED_OPERANDS = 8, SLOT_BYTES = EMU_LANES * EMU_WIDE };

static const emu_lane32 *member_masks(const emu_op *op, const emu_warp *warp) {
    return emu_lanes32(warp, op->src[op->src_count - 1]);
}

/* The lanes among `lanes` that name the same live members as the first. */
static uint32_t same_party(const emu_lane32 *members, uint32_t lanes, uint32_t live) {
    uint32_t wanted = members[emu_first_lane(lanes)] & live, party = 0;
    for (uint32_t rest = lanes; rest; rest &= rest - 1)
        party |= (uint32_t)((members[emu_first_lane(rest)] & live) == wanted)
                 << emu_first_lane(rest);
    return party;
}

/* Finds the lanes of the warp whose members are not all there. */
static bool find_unready(const emu_op *op, const emu_warp *warp, uint32_t *unready) {
    uint32_t live = warp->block->warps[warp->number].live;
    *unready = 0;
    if (op->flags & EMU_ALIGNED) {
        *unready = warp->mask == live ? 0 : warp->mask;
        return true;
    }
    const emu_lane32 *members = member_masks(op, warp);
    uint32_t differences = 0;
    for (unsigned lane = 0; lane < EMU_LANES; lane++)
        differences |= members[lane] ^ members[0];
    if (!differences && (members[0] & live) == warp->mask)
        return true;
    for (uint32_t rest = warp->mask, party; rest; rest &= ~party) {
        uint32_t named = members[emu_first_lane(rest)];
        party = same_party(members, rest, live);
        if (party & ~named) {
            unsigned lane = emu_first_lane(party & ~named);
            return emu_raise(op, warp, lane, EMU_FAULT_WARP_MASK,
                             "lane %u runs %s, but its mask 0x%08x leaves it out", lane,
                             op->place->instruction, members[lane]);
        }
        if (party != (named & live))
            *unready |= party;
    }
    return true;
}

static void take_in_waiting(emu_team *team, uint32_t pc, emu_gang *gang) {
    for (uint32_t i = 0; i < team->group_count; i++) {
        emu_group *group = &team->groups[i];
        if (group->pc != pc || group->state != EMU_GROUP_AT_WARP)
            continue;
        for (uint32_t k = 0; k < gang->count; k++)
            group->mask[gang->warp[k] - team->first_warp] |= gang->mask[k];
        emu_gang_of(gang->block, team, group->mask, gang);
        emu_remove_group(team, i);
        return;
    }
}

bool emu_meet(emu_team *team, const emu_op *op, emu_gang *gang) {
    if ((op->flags & EMU_ALIGNED) && emu_has_all_live_lanes(gang))
        return true;
    uint32_t pc = (uint32_t)(op - gang->block->program->ops);
    uint32_t unready[EMU_GANG_WARPS], any = 0;
    take_in_waiting(team, pc, gang);
    for (uint32_t i = 0; i < gang->count; i++) {
        emu_warp warp = emu_gang_warp(gang, i);
        if (!find_unready(op, &warp, &unready[i]))
            return false;
        any |= unready[i];
    }
    if (any) {
        emu_gang waiting;
        emu_split_gang(gang, unready, &waiting);
        emu_park(team, &waiting, pc, EMU_GROUP_AT_WARP);
    }
    return true;
}

void emu_report_meeting(const emu_op *op, const emu_gang *gang) {
    emu_sync_kind kind = op->flags & EMU_ORDERS_WARP ? EMU_SYNC_WARP : EMU_SYNC_WARP_EXCHANGE;
    for (uint32_t i = 0; i < gang->count; i++) {
        emu_warp warp = emu_gang_warp(gang, i);
        for (uint32_t rest = warp.mask, party; rest; rest &= ~party) {
            party =
                op->flags & EMU_ALIGNED ? rest : same_party(member_masks(op, &warp), rest, rest);
            emu_report_sync(op, &warp, party, kind, 0);
        }
    }
}

/* Meeting across a branch. The lanes' operands are brought together in spare registers, the
 * operation runs there once, and the results are handed back. */

typedef struct {
    emu_block *block;
    emu_team *team;
    uint32_t index;   /* of the warp, in the team */
    const emu_op *op; /* the first of them */
    uint32_t members; /* the live ones */
} party;

static bool is_alike(const emu_op *a, const emu_op *b) {
    return (b->flags & EMU_MEMBERS) && a->run == b->run && a->warp == b->warp &&
           a->constant == b->constant && a->dst_count == b->dst_count &&
           a->src_count == b->src_count &&
           strcmp(a->place->instruction, b->place->instruction) == 0;
}

/* The lanes of a group that belong to the party. */
static emu_warp share_of(const party *p, const emu_group *group) {
    const emu_op *op = &p->block->program->ops[group->pc];
    emu_warp warp = emu_block_warp(p->block, p->team->first_warp + p->index, 0);
    if (group->state != EMU_GROUP_AT_WARP || !is_alike(p->op, op))
        return warp;
    uint32_t live = p->block->warps[warp.number].live;
    for (uint32_t rest = group->mask[p->index] & p->members; rest; rest &= rest - 1)
        if ((member_masks(op, &warp)[emu_first_lane(rest)] & live) == p->members)
            warp.mask |= rest & -rest;
    return warp;
}

static void copy_operands(const emu_warp *to, const emu_reg *to_regs, const emu_warp *from,
                          const emu_reg *from_regs, unsigned count, uint32_t lanes) {
    for (unsigned i = 0; i < count; i++)
        for (uint32_t rest = lanes; rest; rest &= rest - 1)
            emu_set(to, to_regs[i], emu_first_lane(rest),
                    emu_get(from, from_regs[i], emu_first_lane(rest)));
}

static void send_on(const party *p, const emu_op *merged, const emu_warp *spare) {
    for (uint32_t i = p->team->group_count; i-- > 0;) {
        emu_group *group = &p->team->groups[i];
        emu_warp share = share_of(p, group);
        if (!share.mask)
            continue;
        uint32_t pc = group->pc, left = 0;
        copy_operands(&share, p->block->program->ops[pc].dst, spare, merged->dst, merged->dst_count,
                      share.mask);
        group->mask[p->index] &= ~share.mask;
        for (size_t k = 0; k < EMU_GANG_WARPS; k++)
            left |= group->mask[k];
        if (!left)
            emu_remove_group(p->team, i);
        emu_gang gang = {.count = 1, .mask = {share.mask}, .warp = {share.number}};
        emu_park(p->team, &gang, pc + 1, EMU_GROUP_READY);
    }
}

static bool run_party(const party *p) {
    _Alignas(64) uint8_t file[MAX_MOVED_OPERANDS * SLOT_BYTES] = {0};
    emu_reg regs[MAX_MOVED_OPERANDS + EMU_OPERAND_PADDING] = {0};
    emu_op merged = *p->op;
    for (unsigned i = 0; i < merged.dst_count + merged.src_count; i++) {
        emu_reg own = i < merged.dst_count ? merged.dst[i] : merged.src[i - merged.dst_count];
        regs[i] = (emu_reg){.offset = i * SLOT_BYTES, .width = own.width};
    }
    /* What lowering knew of the operands holds only for the first. */
    merged.flags &= ~(uint32_t)EMU_ALIGNED;
    merged.data = NULL;
    merged.dst = regs;
    merged.src = regs + merged.dst_count;
    emu_gang gang = {file, p->block, 1, {p->members}, {0}, {p->team->first_warp + p->index}};
    emu_warp spare = emu_gang_warp(&gang, 0);
    for (const emu_group *group = p->team->groups; group < p->team->groups + p->team->group_count;
         group++) {
        emu_warp share = share_of(p, group);
        copy_operands(&spare, merged.src, &share, p->block->program->ops[group->pc].src,
                      merged.src_count, share.mask);
    }
    if (p->block->observer)
        emu_report_meeting(&merged, &gang);
    if (!merged.run(&merged, &gang))
        return false;
    send_on(p, &merged, &spare);
    return true;
}

static bool is_complete(const party *p) {
    uint32_t present = 0;
    for (uint32_t i = 0; i < p->team->group_count; i++)
        present |= share_of(p, &p->team->groups[i]).mask;
    return present == p->members;
}

bool emu_meet_across(emu_block *block, emu_team *team, bool *has_met) {
    for (const emu_group *group = team->groups; group < team->groups + team->group_count; group++) {
        const emu_op *op = &block->program->ops[group->pc];
        if (group->state != EMU_GROUP_AT_WARP || !(op->flags & EMU_MEMBERS) ||
            op->dst_count + op->src_count > MAX_MOVED_OPERANDS)
            continue;
        for (uint32_t index = 0; index < team->warp_count; index++) {
            emu_warp warp = emu_block_warp(block, team->first_warp + index, 0);
            uint32_t live = block->warps[warp.number].live;
            for (uint32_t rest = group->mask[index]; rest;) {
                party p = {block, team, index, op,
                           member_masks(op, &warp)[emu_first_lane(rest)] & live};
                *has_met = is_complete(&p);
                if (*has_met)
                    return run_party(&p);
                rest &= (rest - 1) & ~p.members;
            }
        }
    }
    return true;
}
