/* Synchronises the lanes of a warp at a shuffle, a vote, a warp barrier or an aligned operation. */
#include "emulator/core/block.h"

enum { MAX_MERGED_OPERANDS = 8, SLOT_BYTES = EMU_LANES * EMU_WIDE };

static const emu_lane32 *member_masks(const emu_op *op, const emu_warp *warp) {
    return emu_lanes32(warp, op->src[op->src_count - 1]);
}

/* The lanes among `lanes` that name the same live members as the first. */
static uint32_t same_members(const emu_lane32 *members, uint32_t lanes, uint32_t live) {
    uint32_t wanted = members[emu_first_lane(lanes)] & live, alike = 0;
    for (uint32_t rest = lanes; rest; rest &= rest - 1)
        alike |= (uint32_t)((members[emu_first_lane(rest)] & live) == wanted)
                 << emu_first_lane(rest);
    return alike;
}

/* Finds the lanes of the warp whose members are not all there. */
static bool find_unready_lanes(const emu_op *op, const emu_warp *warp, uint32_t *unready) {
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
    for (uint32_t rest = warp->mask, alike; rest; rest &= ~alike) {
        uint32_t named = members[emu_first_lane(rest)];
        alike = same_members(members, rest, live);
        if (alike & ~named) {
            unsigned lane = emu_first_lane(alike & ~named);
            return emu_raise(op, warp, lane, EMU_FAULT_WARP_MASK,
                             "lane %u runs %s, but its mask 0x%08x leaves it out", lane,
                             op->location->instruction, members[lane]);
        }
        if (alike != (named & live))
            *unready |= alike;
    }
    return true;
}

static void merge_waiting(emu_warp_set *set, uint32_t pc, emu_active_warps *active) {
    for (uint32_t i = 0; i < set->group_count; i++) {
        emu_lane_group *group = &set->groups[i];
        if (group->pc != pc || group->state != EMU_GROUP_AT_WARP_SYNC)
            continue;
        for (uint32_t k = 0; k < active->count; k++)
            group->mask[active->warp[k] - set->first_warp] |= active->mask[k];
        emu_activate(active->block, set, group->mask, active);
        emu_remove_group(set, i);
        return;
    }
}

bool emu_sync_warps(emu_warp_set *set, const emu_op *op, emu_active_warps *active) {
    if ((op->flags & EMU_ALIGNED) && emu_has_all_live_lanes(active))
        return true;
    uint32_t pc = (uint32_t)(op - active->block->program->ops);
    uint32_t unready[EMU_SET_WARPS], any = 0;
    merge_waiting(set, pc, active);
    for (uint32_t i = 0; i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        if (!find_unready_lanes(op, &warp, &unready[i]))
            return false;
        any |= unready[i];
    }
    if (any) {
        emu_active_warps waiting;
        emu_split_active(active, unready, &waiting);
        emu_park(set, &waiting, pc, EMU_GROUP_AT_WARP_SYNC);
    }
    return true;
}

void emu_report_warp_sync(const emu_op *op, const emu_active_warps *active) {
    emu_sync_kind kind = op->id == EMU_OP_WARP_BARRIER ? EMU_SYNC_WARP : EMU_SYNC_WARP_EXCHANGE;
    for (uint32_t i = 0; i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        for (uint32_t rest = warp.mask, alike; rest; rest &= ~alike) {
            alike =
                op->flags & EMU_ALIGNED ? rest : same_members(member_masks(op, &warp), rest, rest);
            emu_report_sync(op, &warp, alike, kind, 0);
        }
    }
}

/* Lanes may also synchronise from different sides of a branch. Their operands are then copied to
 * spare registers, the operation runs there once, and the results are copied back. */

typedef struct {
    emu_block *block;
    emu_warp_set *set;
    uint32_t index;   /* of the warp, in its set */
    const emu_op *op; /* the operation at which the first of them waits */
    uint32_t members; /* the live lanes that their member mask names */
} participants;

static bool is_alike(const emu_op *a, const emu_op *b) {
    return (b->flags & EMU_MEMBERS) && a->id == b->id && a->type[0] == b->type[0] &&
           a->collective.mode == b->collective.mode && a->dst_count == b->dst_count &&
           a->src_count == b->src_count;
}

/* The lanes of a group that are among the participants. */
static emu_warp lanes_of(const participants *p, const emu_lane_group *group) {
    const emu_op *op = &p->block->program->ops[group->pc];
    emu_warp warp = emu_block_warp(p->block, p->set->first_warp + p->index, 0);
    if (group->state != EMU_GROUP_AT_WARP_SYNC || !is_alike(p->op, op))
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

static void resume_participants(const participants *p, const emu_op *merged,
                                const emu_warp *spare) {
    for (uint32_t i = p->set->group_count; i-- > 0;) {
        emu_lane_group *group = &p->set->groups[i];
        emu_warp waiting_lanes = lanes_of(p, group);
        if (!waiting_lanes.mask)
            continue;
        uint32_t pc = group->pc, left = 0;
        copy_operands(&waiting_lanes, p->block->program->ops[pc].dst, spare, merged->dst,
                      merged->dst_count, waiting_lanes.mask);
        group->mask[p->index] &= ~waiting_lanes.mask;
        for (size_t k = 0; k < EMU_SET_WARPS; k++)
            left |= group->mask[k];
        if (!left)
            emu_remove_group(p->set, i);
        emu_active_warps active = {
            .count = 1, .mask = {waiting_lanes.mask}, .warp = {waiting_lanes.number}};
        emu_park(p->set, &active, pc + 1, EMU_GROUP_READY);
    }
}

static bool run_merged(const participants *p) {
    _Alignas(64) uint8_t file[MAX_MERGED_OPERANDS * SLOT_BYTES] = {0};
    emu_reg regs[MAX_MERGED_OPERANDS + EMU_OPERAND_PADDING] = {0};
    emu_op merged = *p->op;
    for (unsigned i = 0; i < merged.dst_count + merged.src_count; i++) {
        emu_reg own = i < merged.dst_count ? merged.dst[i] : merged.src[i - merged.dst_count];
        regs[i] = (emu_reg){.offset = i * SLOT_BYTES, .width = own.width};
    }
    /* What the builder knew of the operands holds only for the first operation. */
    merged.flags &= ~(uint32_t)EMU_ALIGNED;
    merged.data = NULL;
    merged.dst = regs;
    merged.src = regs + merged.dst_count;
    emu_active_warps active = {file,         p->block, 1,
                               {p->members}, {0},      {p->set->first_warp + p->index}};
    emu_warp spare = emu_warp_at(&active, 0);
    for (const emu_lane_group *group = p->set->groups; group < p->set->groups + p->set->group_count;
         group++) {
        emu_warp waiting_lanes = lanes_of(p, group);
        copy_operands(&spare, merged.src, &waiting_lanes, p->block->program->ops[group->pc].src,
                      merged.src_count, waiting_lanes.mask);
    }
    if (p->block->reports_sync)
        emu_report_warp_sync(&merged, &active);
    if (!merged.run(&merged, &active))
        return false;
    resume_participants(p, &merged, &spare);
    return true;
}

static bool is_complete(const participants *p) {
    uint32_t present = 0;
    for (uint32_t i = 0; i < p->set->group_count; i++)
        present |= lanes_of(p, &p->set->groups[i]).mask;
    return present == p->members;
}

bool emu_sync_across_branches(emu_block *block, emu_warp_set *set, bool *has_synced) {
    for (const emu_lane_group *group = set->groups; group < set->groups + set->group_count;
         group++) {
        const emu_op *op = &block->program->ops[group->pc];
        if (group->state != EMU_GROUP_AT_WARP_SYNC || !(op->flags & EMU_MEMBERS) ||
            op->dst_count + op->src_count > MAX_MERGED_OPERANDS)
            continue;
        for (uint32_t index = 0; index < set->warp_count; index++) {
            emu_warp warp = emu_block_warp(block, set->first_warp + index, 0);
            uint32_t live = block->warps[warp.number].live;
            for (uint32_t rest = group->mask[index]; rest;) {
                participants p = {block, set, index, op,
                                  member_masks(op, &warp)[emu_first_lane(rest)] & live};
                *has_synced = is_complete(&p);
                if (*has_synced)
                    return run_merged(&p);
                rest &= (rest - 1) & ~p.members;
            }
        }
    }
    return true;
}
