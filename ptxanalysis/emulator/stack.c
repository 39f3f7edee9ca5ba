/* Each warp's local memory grows as its frames need it. */
#include "emulator/stack.h"

#include "emulator/launch.h"

#define ROW_ALIGNMENT 64

bool emu_reserve_stack(emu_stack *stack, uint32_t bytes) {
    bytes = (uint32_t)align_up(bytes, EMU_NARROW);
    if (bytes > stack->capacity) {
        size_t capacity = max_u64(bytes, 2 * (uint64_t)stack->capacity);
        uint32_t *rows = aligned_alloc(ROW_ALIGNMENT, capacity * EMU_LANES);
        if (!rows)
            return false;
        memset(rows, 0, capacity * EMU_LANES);
        if (stack->used)
            memcpy(rows, stack->rows, (size_t)stack->used * EMU_LANES);
        free(stack->rows);
        stack->rows = rows;
        stack->capacity = (uint32_t)capacity;
    }
    stack->used = (uint32_t)max_u64(stack->used, bytes);
    return true;
}

void emu_reset_stack(emu_stack *stack, uint32_t bytes) {
    if (stack->used)
        memset(stack->rows, 0, (size_t)stack->used * EMU_LANES);
    stack->used = (uint32_t)align_up(bytes, EMU_NARROW);
    for (unsigned lane = 0; lane < EMU_LANES; lane++)
        stack->top[lane] = bytes;
}

static emu_stack *stack_of(const emu_warp *warp) {
    return &warp->block->stacks[warp->number];
}

/* The lanes of the mask whose stacks are as deep as that of the first. Usually that is all. */
static uint32_t level_lanes(const emu_stack *stack, uint32_t mask) {
    uint32_t top = stack->top[emu_first_lane(mask)], differences = 0, lanes = 0;
    for (unsigned lane = 0; lane < EMU_LANES; lane++)
        differences |= stack->top[lane] ^ top;
    if (!differences)
        return mask;
    for (unsigned lane = 0; lane < EMU_LANES; lane++)
        lanes |= (uint32_t)(stack->top[lane] == top) << lane;
    return lanes & mask;
}

static void copy_lanes(emu_lane32 *to, const emu_lane32 *from, uint32_t mask) {
    if (mask == EMU_ALL_LANES)
        memcpy(to, from, EMU_LANES * sizeof *to);
    else
        for (; mask; mask &= mask - 1)
            to[emu_first_lane(mask)] = from[emu_first_lane(mask)];
}

/* Raises the top of the stack of `lanes` to `top`. */
static bool grow(const emu_op *op, const emu_warp *warp, uint32_t lanes, uint64_t top) {
    uint32_t limit = warp->block->launch->stack_limit;
    if (top > limit)
        return emu_raise(op, warp, emu_first_lane(lanes), EMU_FAULT_STACK_OVERFLOW,
                         "the thread's stack has grown beyond %u bytes", limit);
    if (!emu_reserve_stack(stack_of(warp), (uint32_t)top))
        return emu_raise(op, warp, emu_first_lane(lanes), EMU_FAULT_OUT_OF_MEMORY,
                         "no memory for the thread's stack");
    warp->block->has_used_stacks = true;
    emu_fill_lanes(stack_of(warp)->top, lanes, (uint32_t)top);
    return true;
}

bool emu_push_frame(const emu_op *op, const emu_warp *warp) {
    const emu_stack *stack = stack_of(warp);
    bool is_alloca = op->src[0].per_warp || op->dst[0].width == EMU_WIDE;
    copy_lanes(emu_lanes32(warp, op->dst[1]), stack->top, warp->mask);
    for (uint32_t rest = warp->mask, lanes; rest; rest &= ~lanes) {
        unsigned first = emu_first_lane(rest);
        lanes = is_alloca ? 1u << first : level_lanes(stack, rest);
        uint64_t frame = (stack->top[first] + op->constant - 1) & ~(op->constant - 1);
        uint64_t size = min_u64(emu_get(warp, op->src[0], first), EMU_MAX_STACK + 1);
        if (!grow(op, warp, lanes, frame + size))
            return false;
        if (is_alloca)
            emu_set(warp, op->dst[0], first, frame);
        else
            emu_fill_lanes(emu_lanes32(warp, op->dst[0]), lanes, (uint32_t)frame);
    }
    return true;
}

bool emu_pop_frame(const emu_op *op, const emu_warp *warp) {
    emu_stack *stack = stack_of(warp);
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        unsigned lane = emu_first_lane(rest);
        stack->top[lane] = (uint32_t)min_u64(emu_get(warp, op->src[0], lane), stack->top[lane]);
    }
    return true;
}

bool emu_read_stack_top(const emu_op *op, const emu_warp *warp) {
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1)
        emu_set(warp, op->dst[0], emu_first_lane(rest), stack_of(warp)->top[emu_first_lane(rest)]);
    return true;
}

/* Saved registers take whole words, whatever the top of the stack is. */

static uint32_t saved_bytes(const emu_reg_list *list) {
    uint32_t bytes = EMU_NARROW;
    for (size_t i = 0; i < list->count; i++)
        bytes += list->regs[i].width == EMU_WIDE ? EMU_WIDE : EMU_NARROW;
    return bytes;
}

static void exchange_wide(emu_lane64 *values, uint32_t *rows, uint32_t lanes, bool is_saving) {
    for (; lanes; lanes &= lanes - 1) {
        unsigned lane = emu_first_lane(lanes);
        if (is_saving) {
            rows[lane] = (uint32_t)values[lane];
            rows[EMU_LANES + lane] = (uint32_t)(values[lane] >> 32);
        } else {
            values[lane] = (uint64_t)rows[EMU_LANES + lane] << 32 | rows[lane];
        }
    }
}

/* Each lane saves a whole predicate, and takes back only its own bit. */
static uint32_t own_bits(const uint32_t *row) {
    uint32_t bits = 0;
#pragma GCC unroll 32
    for (unsigned lane = 0; lane < EMU_LANES; lane++)
        bits |= row[lane] & 1u << lane;
    return bits;
}

static void exchange(const emu_op *op, const emu_warp *warp, uint32_t lanes, uint32_t from,
                     bool is_saving) {
    const emu_reg_list *list = op->data;
    uint32_t *row = stack_of(warp)->rows + align_up(from, EMU_NARROW) / EMU_NARROW * EMU_LANES;
    for (const emu_reg *reg = list->regs; reg < list->regs + list->count; reg++) {
        emu_lane32 *values = emu_lanes32(warp, *reg);
        if (reg->width == EMU_NARROW)
            copy_lanes(is_saving ? row : values, is_saving ? values : row, lanes);
        else if (reg->width == EMU_WIDE)
            exchange_wide(emu_lanes64(warp, *reg), row, lanes, is_saving);
        else if (is_saving)
            emu_fill_lanes(row, lanes, *values);
        else
            *values = (*values & ~lanes) | (own_bits(row) & lanes);
        row += reg->width == EMU_WIDE ? 2 * EMU_LANES : EMU_LANES;
    }
}

bool emu_save_registers(const emu_op *op, const emu_warp *warp) {
    for (uint32_t rest = warp->mask, lanes; rest; rest &= ~lanes) {
        lanes = level_lanes(stack_of(warp), rest);
        uint32_t top = stack_of(warp)->top[emu_first_lane(lanes)];
        if (!grow(op, warp, lanes, (uint64_t)top + saved_bytes(op->data)))
            return false;
        exchange(op, warp, lanes, top, true);
    }
    return true;
}

bool emu_restore_registers(const emu_op *op, const emu_warp *warp) {
    emu_stack *stack = stack_of(warp);
    uint32_t bytes = saved_bytes(op->data);
    for (uint32_t rest = warp->mask, lanes; rest; rest &= ~lanes) {
        lanes = level_lanes(stack, rest);
        uint32_t top = stack->top[emu_first_lane(lanes)];
        if (top < bytes)
            return emu_raise(op, warp, emu_first_lane(lanes), EMU_FAULT_LOCAL_BOUNDS,
                             "the callee has given up its caller's part of the stack");
        exchange(op, warp, lanes, top - bytes, false);
        emu_fill_lanes(stack->top, lanes, top - bytes);
    }
    return true;
}

bool emu_clear_registers(const emu_op *op, const emu_warp *warp) {
    const emu_reg_list *list = op->data;
    for (size_t i = 0; i < list->count; i++) {
        emu_reg reg = list->regs[i];
        if (reg.width == EMU_PREDICATE)
            emu_set_predicate(warp, reg, 0);
        else if (warp->mask == EMU_ALL_LANES)
            memset(emu_register(warp, reg), 0, (size_t)reg.width * EMU_LANES);
        else
            for (uint32_t rest = warp->mask; rest; rest &= rest - 1)
                emu_set(warp, reg, emu_first_lane(rest), 0);
    }
    return true;
}
