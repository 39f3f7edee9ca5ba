/* Passes over all of a kernel's operations: which are unused, and which may wait for others. */
#include "emulator/ptx/lowering.h"

#define MAX_SWEEPS 8 /* each follows a chain once more round a loop; stopping early is safe */

#define MAX_MOVE_DISTANCE 24

/* Unused operations */

static void count_reads(emu_lowering *lowering, const emu_op *op, int change) {
    for (unsigned i = 0; i < op->src_count; i++)
        emu_value_of(lowering, op->src[i])->read_count += (uint32_t)change;
    if (op->flags & EMU_GUARDED)
        emu_value_of(lowering, op->guard)->read_count += (uint32_t)change;
}

static bool has_used_result(const emu_lowering *lowering, const emu_op *op) {
    for (unsigned i = 0; i < op->dst_count; i++) {
        const emu_value *value = emu_value_of(lowering, op->dst[i]);
        if (value->read_count || value->is_transfer)
            return true;
    }
    return false;
}

static bool sweep_unused(emu_lowering *lowering, emu_op *ops, size_t count) {
    bool has_dropped = false;
    for (size_t i = count; i-- > 0;) {
        emu_op *op = &ops[i];
        if (emu_is_dropped(op) || has_used_result(lowering, op))
            continue;
        if (op->role == EMU_ROLE_MEMORY && emu_memory_of(op)->kind == EMU_ACCESS_ATOMIC)
            op->dst_count = 0;
        if (op->flags & EMU_EFFECT)
            continue;
        count_reads(lowering, op, -1);
        op->run = NULL;
        has_dropped = true;
    }
    return has_dropped;
}

void emu_drop_unused(emu_lowering *lowering) {
    for (size_t i = 0; i < lowering->ops.count; i++)
        count_reads(lowering, &lowering->ops.items[i], 1);
    for (size_t i = 0; i < lowering->hoisted.count; i++)
        count_reads(lowering, &lowering->hoisted.items[i], 1);
    for (int sweep = 0; sweep < MAX_SWEEPS; sweep++)
        if (!sweep_unused(lowering, lowering->ops.items, lowering->ops.count))
            break;
    sweep_unused(lowering, lowering->hoisted.items, lowering->hoisted.count);
}

/* Moves */

static bool mentions(const emu_op *op, emu_reg reg) {
    bool is_found = (op->flags & EMU_GUARDED) && op->guard.offset == reg.offset;
    for (unsigned i = 0; i < op->dst_count; i++)
        is_found |= op->dst[i].offset == reg.offset;
    for (unsigned i = 0; i < op->src_count; i++)
        is_found |= op->src[i].offset == reg.offset;
    return is_found;
}

/* If a value is made just to be moved, the operation that makes it writes the destination itself.
 */
static void coalesce(emu_lowering *lowering, emu_op *move, const emu_op *block_start) {
    emu_reg from = move->src[0], to = move->dst[0];
    const emu_value *value = emu_value_of(lowering, from);
    if (value->read_count != 1 || value->is_transfer)
        return;
    for (emu_op *op = move; op > block_start && move - op < MAX_MOVE_DISTANCE;) {
        if (emu_is_dropped(--op))
            continue;
        if (op->dst_count == 1 && op->dst[0].offset == from.offset && !(op->flags & ~EMU_EFFECT) &&
            (!op->flags || op->role == EMU_ROLE_MEMORY)) {
            op->dst[0] = to;
            move->run = NULL;
            return;
        }
        if ((op->flags & EMU_CONTROL) || mentions(op, from) || mentions(op, to))
            return;
    }
}

void emu_coalesce_moves(emu_lowering *lowering) {
    for (size_t number = 0; number < lowering->blocks.count; number++) {
        const emu_basic_block *block = &lowering->blocks.items[number];
        for (uint32_t i = block->first_op; i < block->end_op; i++) {
            emu_op *op = &lowering->ops.items[i];
            if (op->role == EMU_ROLE_MOVE && !op->flags && !emu_is_dropped(op))
                coalesce(lowering, op, &lowering->ops.items[block->first_op]);
        }
    }
}

/* Polling */

static bool mark(emu_lowering *lowering, emu_reg reg) {
    emu_value *value = emu_value_of(lowering, reg);
    bool is_new = !value->decides_loop;
    value->decides_loop = true;
    return is_new;
}

typedef struct {
    uint32_t first, last; /* basic blocks */
} loop;

static void mark_if_leaving(emu_lowering *lowering, uint32_t number, loop innermost) {
    const emu_basic_block *block = &lowering->blocks.items[number];
    if (block->end_op == block->first_op)
        return;
    bool may_leave = false;
    for (uint32_t i = block->first_edge; i < block->end_edge; i++)
        may_leave |= lowering->edges.items[i] <= innermost.first ||
                     lowering->edges.items[i] > innermost.last;
    /* A conditional branch may be followed by a plain one. */
    for (uint32_t i = block->end_op; i-- > block->first_op;) {
        const emu_op *op = &lowering->ops.items[i];
        if (!(op->flags & EMU_CONTROL))
            break;
        bool leaves = may_leave || op->role == EMU_ROLE_EXIT || op->role == EMU_ROLE_RETURN;
        if (leaves && (op->flags & EMU_GUARDED))
            mark(lowering, op->guard);
        if (leaves && op->role == EMU_ROLE_TABLE)
            mark(lowering, op->src[0]);
    }
}

/* Marks the conditions on which loops are left. Loops are contiguous, and end at a backward edge.
 */
static void mark_loop_conditions(emu_lowering *lowering) {
    size_t count = lowering->blocks.count, depth = 0;
    uint32_t *loop_end = emu_scratch_alloc(lowering, count, sizeof *loop_end);
    loop *open = emu_scratch_alloc(lowering, count, sizeof *open);
    if (!loop_end || !open)
        return;
    for (uint32_t number = 0; number < count; number++) {
        const emu_basic_block *block = &lowering->blocks.items[number];
        for (uint32_t i = block->first_edge; i < block->end_edge; i++)
            if (lowering->edges.items[i] <= number)
                loop_end[lowering->edges.items[i]] = number + 1;
    }
    for (uint32_t number = 0; number < count; number++) {
        while (depth && open[depth - 1].last < number)
            depth--;
        if (loop_end[number])
            open[depth++] = (loop){number, loop_end[number] - 1};
        if (depth)
            mark_if_leaving(lowering, number, open[depth - 1]);
    }
}

/* Follows marked values back to the reads that they come from. A function's result may decide a
 * loop in its caller, so there all code counts as being in one. */
static bool trace_back(emu_lowering *lowering, emu_op *op, bool is_in_kernel) {
    bool decides = false, has_marked = false;
    for (unsigned i = 0; i < op->dst_count; i++) {
        const emu_value *value = emu_value_of(lowering, op->dst[i]);
        decides |= value->is_transfer ? !is_in_kernel : value->decides_loop;
    }
    if (!decides)
        return false;
    if (op->role == EMU_ROLE_MEMORY && emu_memory_of(op)->is_uncached)
        op->flags |= EMU_MAY_POLL;
    if (op->flags & EMU_MAY_POLL)
        op->flags |= EMU_DECIDES_LOOP;
    else if (op->role != EMU_ROLE_MEMORY)
        for (unsigned i = 0; i < op->src_count; i++)
            has_marked |= mark(lowering, op->src[i]);
    return has_marked;
}

static void mark_deciding_reads(emu_lowering *lowering) {
    mark_loop_conditions(lowering);
    bool has_marked = true;
    for (int sweep = 0; has_marked && sweep < MAX_SWEEPS; sweep++) {
        has_marked = false;
        for (size_t number = lowering->blocks.count; number-- > 0;) {
            const emu_basic_block *block = &lowering->blocks.items[number];
            bool is_in_kernel = number >= lowering->functions.items[0].first_block;
            for (uint32_t i = block->end_op; i-- > block->first_op;)
                if ((block->is_in_loop || !is_in_kernel) &&
                    !emu_is_dropped(&lowering->ops.items[i]))
                    has_marked |= trace_back(lowering, &lowering->ops.items[i], is_in_kernel);
        }
    }
}

/* Whether any order of such updates to one cell leaves the same value there. */
static bool commutes(const emu_memory_op *access) {
    return access->operation <= EMU_ATOMIC_MAX && emu_type_is_integer(access->type);
}

void emu_find_waits(emu_lowering *lowering) {
    bool may_poll = false;
    for (size_t i = 0; i < lowering->ops.count; i++) {
        emu_op *op = &lowering->ops.items[i];
        const emu_memory_op *access = op->role == EMU_ROLE_MEMORY ? emu_memory_of(op) : NULL;
        if (access && op->dst_count && access->order != EMU_ORDER_WEAK &&
            access->space != PTX_SPACE_LOCAL)
            op->flags |= EMU_MAY_POLL;
        may_poll |= (op->flags & EMU_MAY_POLL) || (access && access->is_uncached);
    }
    if (may_poll)
        mark_deciding_reads(lowering);

    const emu_memory_op *first_update = NULL;
    for (size_t i = 0; i < lowering->ops.count; i++) {
        emu_op *op = &lowering->ops.items[i];
        const emu_memory_op *access = op->role == EMU_ROLE_MEMORY ? emu_memory_of(op) : NULL;
        bool is_global = access && !emu_window_of(access->space);
        bool is_update = is_global && access->kind == EMU_ACCESS_ATOMIC;
        if (is_update && !first_update)
            first_update = access;
        /* Different updates do not commute with each other, and may well be to the same cell. */
        bool is_mixed =
            is_update &&
            (access->operation != first_update->operation ||
             (access->operation >= EMU_ATOMIC_MIN && access->type != first_update->type));
        if ((is_global && (op->flags & EMU_MAY_POLL)) || (is_update && !commutes(access)) ||
            is_mixed)
            op->flags |= EMU_SERIAL;
        lowering->program->is_serial |= (op->flags & EMU_SERIAL) != 0;
        lowering->program->polls |= is_global && (op->flags & EMU_MAY_POLL);
    }
}
