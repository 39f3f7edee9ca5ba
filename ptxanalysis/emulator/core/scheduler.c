/* Running a team: independent thread scheduling, with forward progress.
 *
 * The ready group with the lowest pc runs, until it reaches the pc of another, where the two merge.
 * That alone would hang on a lock that a later group holds. So a group that goes round a loop while
 * polling memory is made to rest, and all the others run before it does again. */
#include "emulator/core/block.h"

#include "base/map.h"
#include "emulator/core/launch.h"

#include <inttypes.h>

#define MAX_SPINS 3          /* laps of a loop that what it polls decides, with no lane leaving */
#define MAX_POLLING_LAPS 256 /* laps of any loop that polls */
#define MAX_LAPS 65536

#define NEEDS_CARE (EMU_GUARDED | EMU_CONTROL | EMU_MEMBERS | EMU_ALIGNED | EMU_POLLS)

/* Groups and gangs */

/* `masks` are by place in the gang. */
static void park_lanes(emu_team *team, const emu_gang *gang, const uint32_t *masks, uint32_t pc,
                       emu_group_state state) {
    emu_group *group = team->groups, *end = group + team->group_count;
    while (group < end && (group->pc != pc || group->state != state))
        group++;
    if (group == end) {
        *group = (emu_group){pc, state};
        team->group_count++;
    }
    uint32_t *parked = group->mask;
    if (gang->count == EMU_GANG_WARPS) {
        uint32_t added[EMU_GANG_WARPS]; /* a copy cannot overlap, so this becomes vector code */
        memcpy(added, masks, sizeof added);
        for (size_t i = 0; i < EMU_GANG_WARPS; i++)
            parked[i] |= added[i];
        return;
    }
    for (uint32_t i = 0, count = gang->count, first = team->first_warp; i < count; i++)
        parked[gang->warp[i] - first] |= masks[i];
}

void emu_park(emu_team *team, const emu_gang *gang, uint32_t pc, emu_group_state state) {
    park_lanes(team, gang, gang->mask, pc, state);
}

void emu_remove_group(emu_team *team, uint32_t index) {
    team->groups[index] = team->groups[--team->group_count];
}

void emu_gang_of(emu_block *block, const emu_team *team, const uint32_t *masks, emu_gang *gang) {
    if (memcmp(masks, team->whole.mask, sizeof team->whole.mask) == 0) {
        *gang = team->whole;
        return;
    }
    uint32_t base = emu_block_warp(block, team->first_warp, 0).base, count = 0;
    uint32_t warp_bytes = block->program->warp_bytes, common = EMU_ALL_LANES;
    for (uint32_t i = 0; i < team->warp_count; i++, base += warp_bytes) {
        gang->mask[count] = masks[i];
        gang->base[count] = base;
        gang->warp[count] = team->first_warp + i;
        count += masks[i] != 0;
        common &= masks[i] ? masks[i] : EMU_ALL_LANES;
    }
    gang->is_whole = common == EMU_ALL_LANES;
    gang->file = block->registers.bytes;
    gang->block = block;
    gang->count = count;
}

/* `out` may be the gang itself. */
static void select_lanes(const emu_gang *gang, const uint32_t *chosen, uint32_t flip,
                         emu_gang *out) {
    uint32_t count = 0, common = EMU_ALL_LANES;
    for (uint32_t i = 0, total = gang->count; i < total; i++) {
        uint32_t mask = gang->mask[i] & (chosen[i] ^ flip);
        out->mask[count] = mask;
        out->base[count] = gang->base[i];
        out->warp[count] = gang->warp[i];
        count += mask != 0;
        common &= mask ? mask : EMU_ALL_LANES;
    }
    out->is_whole = common == EMU_ALL_LANES;
    out->file = gang->file;
    out->block = gang->block;
    out->count = count;
}

void emu_split_gang(emu_gang *gang, const uint32_t *chosen, emu_gang *out) {
    select_lanes(gang, chosen, 0, out);
    select_lanes(gang, chosen, EMU_ALL_LANES, gang);
}

/* The gang that is running. */
typedef struct {
    emu_block *block;
    emu_team *team;
    const emu_op *ops;
    emu_gang gang;
    uint32_t pc;
    uint32_t limit; /* the lowest pc of the team's other ready groups */
} runner;

/* Takes the ready groups with the lowest pc out of the team. False if none is ready. */
static bool take_lowest(runner *r) {
    emu_team *team = r->team;
    r->pc = r->limit = r->block->program->op_count;
    for (const emu_group *group = team->groups; group < team->groups + team->group_count; group++) {
        if (group->state != EMU_GROUP_READY || group->pc == r->pc)
            continue;
        r->limit = (uint32_t)min_u64(r->limit, max_u64(group->pc, r->pc));
        r->pc = (uint32_t)min_u64(r->pc, group->pc);
    }
    if (r->pc == r->limit)
        return false;
    uint32_t masks[EMU_GANG_WARPS] = {0};
    for (uint32_t i = team->group_count; i-- > 0;) {
        if (team->groups[i].state != EMU_GROUP_READY || team->groups[i].pc != r->pc)
            continue;
        for (size_t k = 0; k < EMU_GANG_WARPS; k++)
            masks[k] |= team->groups[i].mask[k];
        emu_remove_group(team, i);
    }
    emu_gang_of(r->block, team, masks, &r->gang);
    return true;
}

/* Parks the lanes in `masks`, by place in the gang, which must be some of them and not all. */
static void leave_behind(runner *r, const uint32_t *masks, uint32_t pc) {
    park_lanes(r->team, &r->gang, masks, pc, EMU_GROUP_READY);
    select_lanes(&r->gang, masks, EMU_ALL_LANES, &r->gang);
    r->limit = pc < r->limit ? pc : r->limit;
}

/* Guards */

typedef enum { PASS_NONE, PASS_SOME, PASS_ALL } passing;

static passing test_guard(const emu_op *op, const emu_gang *gang, uint32_t *passed) {
    uint32_t flip = op->flags & EMU_GUARD_NEGATED ? EMU_ALL_LANES : 0, any = 0, missing = 0;
    const uint8_t *guard = gang->file + op->guard.offset;
    uint32_t per_warp = (uint32_t)op->guard.per_warp;
    for (uint32_t i = 0; i < gang->count; i++) {
        passed[i] =
            (*(const emu_lane32 *)(guard + (gang->base[i] & per_warp)) ^ flip) & gang->mask[i];
        any |= passed[i];
        missing |= passed[i] ^ gang->mask[i];
    }
    return !any ? PASS_NONE : missing ? PASS_SOME : PASS_ALL;
}

/* Polling */

static void note_poll(runner *r, const emu_op *op, const emu_gang *gang) {
    r->team->polls |= op->flags;
    r->block->polls |= op->flags;
    for (uint32_t i = 0; r->block->is_watched && i < gang->count; i++) {
        emu_warp warp = emu_gang_warp(gang, i);
        for (unsigned k = 0; k < op->dst_count; k++) {
            size_t size =
                op->dst[k].width ? (size_t)op->dst[k].width * EMU_LANES : sizeof(uint32_t);
            r->block->seen += hash_bytes(emu_register(&warp, op->dst[k]), size);
        }
    }
}

/* Called at each backward branch. */
static bool should_rest(emu_team *team, const emu_gang *gang) {
    if (team->polls & EMU_POLLED) {
        uint32_t spinners = 0;
        for (uint32_t i = 0; i < gang->count; i++)
            spinners = spinners * 31 + gang->mask[i];
        team->spins = spinners == team->spinners ? team->spins + 1 : 0;
        team->spinners = spinners;
    }
    team->polling_laps += team->polls != 0;
    team->polls = 0;
    if (++team->laps < MAX_LAPS && team->polling_laps < MAX_POLLING_LAPS && team->spins < MAX_SPINS)
        return false;
    team->laps = team->polling_laps = team->spins = 0;
    return true;
}

/* Jumps. These return false after a fault, and leave the gang empty if it has stopped. */

static bool jump(runner *r, const emu_op *op, uint32_t target) {
    bool is_backward = target <= r->pc;
    r->pc = target;
    if (!is_backward)
        return true;
    if (r->block->steps > r->block->step_limit) {
        emu_park(r->team, &r->gang, (uint32_t)(op - r->ops), EMU_GROUP_RESTING);
        emu_raise_max_steps(r->block);
        return false;
    }
    if (op->role <= EMU_ROLE_TABLE && should_rest(r->team, &r->gang)) {
        emu_park(r->team, &r->gang, target, EMU_GROUP_RESTING);
        r->block->has_rested = true;
        r->gang.count = 0;
    }
    return true;
}

static bool find_target(const emu_op *op, const emu_warp *warp, unsigned lane, uint32_t *target) {
    uint64_t value = emu_get(warp, op->src[0], lane);
    const emu_jump_table *table = op->data;
    if (op->role == EMU_ROLE_RETURN) {
        *target = (uint32_t)value;
        /* A thread can overwrite a return address that was saved on its stack. */
        const emu_program *program = warp->block->program;
        emu_role before = value && value < program->op_count ? program->ops[value - 1].role : 0;
        return before == EMU_ROLE_CALL || before == EMU_ROLE_CALL_INDIRECT ||
               emu_raise(op, warp, lane, EMU_FAULT_INVALID_JUMP, "the return address is damaged");
    }
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->jumps[middle].address == value) {
            *target = table->jumps[middle].target;
            return true;
        }
        if (table->jumps[middle].address < value)
            low = middle + 1;
        else
            high = middle;
    }
    if (op->role == EMU_ROLE_TABLE)
        return emu_raise(op, warp, lane, EMU_FAULT_INVALID_JUMP,
                         "jump to entry %" PRIu64 " of a table of %zu", value, table->count);
    return emu_raise(op, warp, lane, EMU_FAULT_INVALID_JUMP,
                     "call to 0x%" PRIx64 ", which is no function that takes these arguments",
                     value);
}

static uint32_t lanes_holding(const emu_warp *warp, emu_reg reg, uint64_t value) {
    uint32_t lanes = 0, differences = 0;
    if (reg.width == EMU_NARROW) {
        const emu_lane32 *values = emu_lanes32(warp, reg);
        for (unsigned lane = 0; lane < EMU_LANES; lane++)
            differences |= values[lane] ^ (uint32_t)value;
        if (!differences)
            return warp->mask;
    }
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1)
        lanes |= (uint32_t)(emu_get(warp, reg, emu_first_lane(rest)) == value)
                 << emu_first_lane(rest);
    return lanes;
}

/* Each lane has a target of its own. The last to be sorted out go on, and the rest are parked. */
static bool scatter(runner *r, const emu_op *op) {
    for (;;) {
        emu_warp first = emu_gang_warp(&r->gang, 0);
        unsigned lane = emu_first_lane(first.mask);
        uint64_t value = emu_get(&first, op->src[0], lane);
        uint32_t target = 0, same[EMU_GANG_WARPS], others = 0;
        if (!find_target(op, &first, lane, &target))
            return false;
        for (uint32_t i = 0; i < r->gang.count; i++) {
            emu_warp warp = emu_gang_warp(&r->gang, i);
            same[i] = lanes_holding(&warp, op->src[0], value);
            others |= same[i] ^ warp.mask;
        }
        if (!others)
            return jump(r, op, target);
        leave_behind(r, same, target);
    }
}

static void set_return_address(const runner *r, const emu_op *op) {
    if (r->block->program->calls_toolkit)
        emu_note_call(op, &r->gang, r->pc + 1);
    for (uint32_t i = 0; i < r->gang.count; i++) {
        emu_warp warp = emu_gang_warp(&r->gang, i);
        emu_fill_lanes(emu_lanes32(&warp, op->dst[0]), warp.mask, r->pc + 1);
    }
}

static bool run_control(runner *r, const emu_op *op) {
    switch (op->role) {
    case EMU_ROLE_BRANCH: return jump(r, op, op->site);
    case EMU_ROLE_CALL: set_return_address(r, op); return jump(r, op, op->site);
    case EMU_ROLE_CALL_INDIRECT: set_return_address(r, op); return scatter(r, op);
    case EMU_ROLE_EXIT:
        emu_exit(r->team, op, &r->gang);
        r->gang.count = 0;
        return true;
    case EMU_ROLE_BARRIER:
        if (emu_barrier_is_free(op, &r->gang)) {
            r->pc++;
            return true;
        }
        bool ok = emu_arrive(r->team, op, &r->gang);
        r->gang.count = 0;
        return ok;
    case EMU_ROLE_RETURN:
        if (r->block->program->calls_toolkit)
            emu_note_return(op, &r->gang);
        return scatter(r, op);
    default: return scatter(r, op);
    }
}

/* Operations */

static bool run_on(runner *r, const emu_op *op, const emu_gang *gang) {
    r->pc++;
    if (!op->run(op, gang))
        return false;
    if (op->flags & EMU_POLLS)
        note_poll(r, op, gang);
    return true;
}

static bool run_meeting(runner *r, const emu_op *op) {
    if (!emu_meet(r->team, op, &r->gang))
        return false;
    if (!r->gang.count)
        return true;
    if (r->block->observer)
        emu_report_meeting(op, &r->gang);
    return run_on(r, op, &r->gang);
}

static bool run_with_care(runner *r, const emu_op *op) {
    uint32_t passed[EMU_GANG_WARPS];
    passing pass = op->flags & EMU_GUARDED ? test_guard(op, &r->gang, passed) : PASS_ALL;
    emu_gang part;
    uint32_t skipped_to = r->pc + (op->flags & EMU_GUARDS_NEXT ? 2 : 1);
    if (pass == PASS_NONE) {
        r->pc = skipped_to;
        return true;
    }
    if (pass == PASS_SOME && !(op->flags & (EMU_CONTROL | EMU_MEMBERS | EMU_ALIGNED))) {
        select_lanes(&r->gang, passed, 0, &part);
        return run_on(r, op, &part);
    }
    if (pass == PASS_SOME && op->role == EMU_ROLE_BRANCH && op->site > r->pc) {
        leave_behind(r, passed, op->site);
        r->pc++;
        return true;
    }
    if (pass == PASS_SOME) {
        for (uint32_t i = 0; i < r->gang.count; i++)
            passed[i] ^= r->gang.mask[i];
        leave_behind(r, passed, skipped_to);
    }
    if (op->flags & EMU_CONTROL)
        return run_control(r, op);
    return op->flags & (EMU_MEMBERS | EMU_ALIGNED) ? run_meeting(r, op) : run_on(r, op, &r->gang);
}

static bool run_gang(runner *r) {
    while (r->gang.count) {
        if (r->pc >= r->limit) {
            emu_park(r->team, &r->gang, r->pc, EMU_GROUP_READY);
            return true;
        }
        const emu_op *first = r->ops + r->pc, *op = first, *stop = r->ops + r->limit;
        for (; op != stop && !(op->flags & NEEDS_CARE); op++)
            if (!op->run(op, &r->gang))
                return false;
        r->pc = (uint32_t)(op - r->ops);
        r->block->steps += (uint64_t)(op - first + (op != stop)) * r->gang.count;
        if (op != stop && !run_with_care(r, op))
            return false;
    }
    return true;
}

bool emu_run_team(emu_block *block, emu_team *team) {
    runner r;
    r.block = block;
    r.team = team;
    r.ops = block->program->ops;
    for (uint32_t i = 0; i < team->group_count; i++)
        if (team->groups[i].state == EMU_GROUP_RESTING)
            team->groups[i].state = EMU_GROUP_READY;
    for (bool has_met = true; has_met;) {
        while (take_lowest(&r))
            if (!run_gang(&r))
                return false;
        has_met = false;
        if (team->group_count > 1 && !emu_meet_across(block, team, &has_met))
            return false;
    }
    return true;
}
