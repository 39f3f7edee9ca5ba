/* Passes over all of a kernel's operations. They drop dead code, coalesce moves, and find the reads
 * that may be polling for another thread. */
#include "emulator/build/passes.h"

#define MAX_SWEEPS 8 /* Each follows a chain once more round a loop. Stopping early is safe. */

#define MAX_MOVE_DISTANCE 24

/* Unused operations */

static void count_reads(emu_builder *builder, const emu_op *op, int change) {
    for (unsigned i = 0; i < op->src_count; i++)
        emu_value_of(builder, op->src[i])->read_count += (uint32_t)change;
    if (op->flags & EMU_GUARDED)
        emu_value_of(builder, op->guard)->read_count += (uint32_t)change;
}

static bool has_used_result(const emu_builder *builder, const emu_op *op) {
    for (unsigned i = 0; i < op->dst_count; i++) {
        const emu_value *value = emu_value_of(builder, op->dst[i]);
        if (value->read_count || value->is_transfer)
            return true;
    }
    return false;
}

static bool sweep_unused(emu_builder *builder, emu_op *ops, size_t count) {
    bool has_dropped = false;
    for (size_t i = count; i-- > 0;) {
        emu_op *op = &ops[i];
        if (emu_is_dropped(op) || has_used_result(builder, op))
            continue;
        if ((op->flags & EMU_ACCESS) && emu_memory_of(op)->kind == EMU_ACCESS_ATOMIC)
            op->dst_count = 0;
        if (op->flags & EMU_EFFECT)
            continue;
        count_reads(builder, op, -1);
        op->id = EMU_OP_NONE;
        has_dropped = true;
    }
    return has_dropped;
}

void emu_drop_unused(emu_builder *builder) {
    for (size_t i = 0; i < builder->ops.count; i++)
        count_reads(builder, &builder->ops.items[i], 1);
    for (size_t i = 0; i < builder->hoisted.count; i++)
        count_reads(builder, &builder->hoisted.items[i], 1);
    for (int sweep = 0; sweep < MAX_SWEEPS; sweep++)
        if (!sweep_unused(builder, builder->ops.items, builder->ops.count))
            break;
    sweep_unused(builder, builder->hoisted.items, builder->hoisted.count);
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
static void coalesce(emu_builder *builder, emu_op *move, const emu_op *block_start) {
    emu_reg from = move->src[0], to = move->dst[0];
    const emu_value *value = emu_value_of(builder, from);
    if (value->read_count != 1 || value->is_transfer)
        return;
    for (emu_op *op = move; op > block_start && move - op < MAX_MOVE_DISTANCE;) {
        if (emu_is_dropped(--op))
            continue;
        bool is_plain = !op->flags || op->flags == (EMU_ACCESS | EMU_EFFECT);
        if (is_plain && op->dst_count == 1 && op->dst[0].offset == from.offset) {
            op->dst[0] = to;
            move->id = EMU_OP_NONE;
            return;
        }
        if ((op->flags & EMU_CONTROL) || mentions(op, from) || mentions(op, to))
            return;
    }
}

void emu_coalesce_moves(emu_builder *builder) {
    for (size_t number = 0; number < builder->blocks.count; number++) {
        const emu_basic_block *block = &builder->blocks.items[number];
        for (uint32_t i = block->first_op; i < block->end_op; i++) {
            emu_op *op = &builder->ops.items[i];
            if (emu_is_move(op) && !op->flags)
                coalesce(builder, op, &builder->ops.items[block->first_op]);
        }
    }
}

/* Polling */

static bool mark(emu_builder *builder, emu_reg reg) {
    emu_value *value = emu_value_of(builder, reg);
    bool is_new = !value->decides_loop;
    value->decides_loop = true;
    return is_new;
}

typedef struct {
    uint32_t first, last; /* basic blocks */
} loop;

static void mark_if_leaving(emu_builder *builder, uint32_t number, loop innermost) {
    const emu_basic_block *block = &builder->blocks.items[number];
    if (block->end_op == block->first_op)
        return;
    bool may_leave = false;
    for (uint32_t i = block->first_edge; i < block->end_edge; i++)
        may_leave |=
            builder->edges.items[i] <= innermost.first || builder->edges.items[i] > innermost.last;
    /* A conditional branch may be followed by a plain one. */
    for (uint32_t i = block->end_op; i-- > block->first_op;) {
        const emu_op *op = &builder->ops.items[i];
        if (!(op->flags & EMU_CONTROL))
            break;
        bool leaves = may_leave || op->id == EMU_OP_EXIT || op->id == EMU_OP_RETURN;
        if (leaves && (op->flags & EMU_GUARDED))
            mark(builder, op->guard);
        if (leaves && op->id == EMU_OP_BRANCH_TABLE)
            mark(builder, op->src[0]);
    }
}

/* Marks the conditions on which loops are left. Loops are contiguous, and end at a backward edge.
 */
static void mark_loop_conditions(emu_builder *builder) {
    size_t count = builder->blocks.count, depth = 0;
    uint32_t *loop_end = emu_scratch_alloc(builder, count, sizeof *loop_end);
    loop *open = emu_scratch_alloc(builder, count, sizeof *open);
    if (!loop_end || !open)
        return;
    for (uint32_t number = 0; number < count; number++) {
        const emu_basic_block *block = &builder->blocks.items[number];
        for (uint32_t i = block->first_edge; i < block->end_edge; i++)
            if (builder->edges.items[i] <= number)
                loop_end[builder->edges.items[i]] = number + 1;
    }
    for (uint32_t number = 0; number < count; number++) {
        while (depth && open[depth - 1].last < number)
            depth--;
        if (loop_end[number])
            open[depth++] = (loop){number, loop_end[number] - 1};
        if (depth)
            mark_if_leaving(builder, number, open[depth - 1]);
    }
}

/* Follows marked values back to the reads that they come from. A function's result may decide a
 * loop in its caller, so there all code counts as being in one. */
static bool trace_back(emu_builder *builder, emu_op *op, bool is_in_kernel) {
    bool decides = false, has_marked = false;
    for (unsigned i = 0; i < op->dst_count; i++) {
        const emu_value *value = emu_value_of(builder, op->dst[i]);
        decides |= value->is_transfer ? !is_in_kernel : value->decides_loop;
    }
    if (!decides)
        return false;
    if ((op->flags & EMU_ACCESS) && emu_memory_of(op)->is_uncached)
        op->flags |= EMU_MAY_POLL;
    if (op->flags & EMU_MAY_POLL)
        op->flags |= EMU_DECIDES_LOOP;
    else if (!(op->flags & EMU_ACCESS))
        for (unsigned i = 0; i < op->src_count; i++)
            has_marked |= mark(builder, op->src[i]);
    return has_marked;
}

static void mark_deciding_reads(emu_builder *builder) {
    mark_loop_conditions(builder);
    bool has_marked = true;
    for (int sweep = 0; has_marked && sweep < MAX_SWEEPS; sweep++) {
        has_marked = false;
        for (size_t number = builder->blocks.count; number-- > 0;) {
            const emu_basic_block *block = &builder->blocks.items[number];
            bool is_in_kernel = number >= builder->functions.items[0].first_block;
            for (uint32_t i = block->end_op; i-- > block->first_op;)
                if ((block->is_in_loop || !is_in_kernel) && !emu_is_dropped(&builder->ops.items[i]))
                    has_marked |= trace_back(builder, &builder->ops.items[i], is_in_kernel);
        }
    }
}

/* Whether any order of such updates to one cell leaves the same value there. */
static bool commutes(const emu_memory_op *access) {
    return access->operation <= EMU_ATOMIC_MAX && emu_type_is_integer(access->type);
}

void emu_find_waits(emu_builder *builder) {
    bool may_poll = false;
    for (size_t i = 0; i < builder->ops.count; i++) {
        emu_op *op = &builder->ops.items[i];
        const emu_memory_op *access = (op->flags & EMU_ACCESS) ? emu_memory_of(op) : NULL;
        if (access && op->dst_count && access->order != EMU_ORDER_WEAK &&
            access->space != EMU_SPACE_LOCAL)
            op->flags |= EMU_MAY_POLL;
        may_poll |= (op->flags & EMU_MAY_POLL) || (access && access->is_uncached);
    }
    if (may_poll)
        mark_deciding_reads(builder);

    const emu_memory_op *first_update = NULL;
    for (size_t i = 0; i < builder->ops.count; i++) {
        emu_op *op = &builder->ops.items[i];
        const emu_memory_op *access = (op->flags & EMU_ACCESS) ? emu_memory_of(op) : NULL;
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
        builder->program->is_serial |= (op->flags & EMU_SERIAL) != 0;
        builder->program->polls |= is_global && (op->flags & EMU_MAY_POLL);
    }
}
