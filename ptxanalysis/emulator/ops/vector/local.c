/* Fast loads and stores on the stack. The lanes' words are interleaved there. So when all lanes use
 * one address, as they mostly do, a word can be copied as a whole register. */
#include "emulator/ops/vector/memory_lanes.h"

/* False unless all active lanes are within their stacks, and aligned. */
EMU_INLINE bool find_stack_offsets(const emu_op *op, const emu_warp *warp, uint32_t size,
                                   warp_words *out) {
    const emu_memory_op *access = emu_memory_of(op);
    const vu32 *pointers = emu_register(warp, op->src[EMU_POINTER]);
    const vu32 *tops = (const vu32 *)warp->block->stacks[warp->number].top;
    uint64_t base = emu_get(warp, op->src[EMU_BASE], 0) + op->constant - EMU_LOCAL_WINDOW;
    vu32 wrong = {0};
    UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++) {
        vu32 low, high = {0};
        if (op->src[EMU_POINTER].width == EMU_NARROW) {
            low = ((pointers[i] + access->bias) << access->shift) + (uint32_t)base;
        } else {
            low = (vu32)(((vu64)pointers[2 * i] << access->shift) + base);
            high = (vu32)(((vu64)pointers[2 * i + 1] << access->shift) + base);
            unzip(&low, &high, false);
            high &= access->window ? 0 : UINT32_MAX;
        }
        vu32 outside = (low | (low + size) | (tops[i] - size - low)) & SIGN_32;
        wrong |= (high | outside | (low & (size - 1))) &
                 (vu32)condition_32(warp->mask, i * EMU_NARROW_LANES);
        out->vectors[i] = low;
    }
    return !has_bits(wrong, UINT32_MAX);
}

EMU_INLINE bool all_at(const warp_words *offsets, uint32_t mask, uint32_t offset) {
    vu32 differences = {0};
    UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++)
        differences |=
            (offsets->vectors[i] ^ offset) & (vu32)condition_32(mask, i * EMU_NARROW_LANES);
    return !has_bits(differences, UINT32_MAX);
}

EMU_INLINE void move_lane(parts regs, unsigned lane, uint8_t *word, bool is_load, emu_shape shape) {
    unsigned words_per_part = part_width(shape) / EMU_NARROW;
    UNROLLED
    for (size_t k = 0; k < part_count(shape) * words_per_part; k++) {
        emu_lane32 *in_register = (emu_lane32 *)regs.part[k / words_per_part] +
                                  lane * words_per_part + k % words_per_part;
        uint8_t *in_stack = word + k * EMU_LANES * EMU_NARROW;
        if (is_load)
            *in_register =
                (uint32_t)read_part(in_stack, part_size(shape) < 4 ? shape : EMU_SHAPE_WORD);
        else
            memcpy(in_stack, in_register, part_size(shape) < 4 ? part_size(shape) : 4);
    }
}

EMU_INLINE void move_scattered(parts regs, uint32_t mask, uint8_t *rows, warp_words *offsets,
                               bool is_load, emu_shape shape) {
    /* This turns each offset into that of its byte in `rows`, as emu_stack_byte() does. */
    UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++)
        offsets->vectors[i] = (offsets->vectors[i] & ~3u) * EMU_LANES + (offsets->vectors[i] & 3) +
                              (lane_numbers_32() + i * EMU_NARROW_LANES) * EMU_NARROW;
    if (mask == EMU_ALL_LANES && part_count(shape) == 1) {
        UNROLLED
        for (unsigned lane = 0; lane < EMU_LANES; lane++)
            move_lane(regs, lane, rows + offsets->lanes[lane], is_load, shape);
        return;
    }
    for (; mask; mask &= mask - 1)
        move_lane(regs, emu_first_lane(mask), rows + offsets->lanes[emu_first_lane(mask)], is_load,
                  shape);
}

/* The usual case is quicker to check: a whole warp with one pointer, which all its stacks hold. */
EMU_INLINE bool has_one_offset(const emu_op *op, const emu_warp *warp, uint32_t size,
                               uint32_t *out) {
    const vu32 *pointers = emu_register(warp, op->src[EMU_POINTER]);
    const vs32 *tops = (const vs32 *)warp->block->stacks[warp->number].top;
    uint64_t offset = emu_lane_address(op, warp, 0) - EMU_LOCAL_WINDOW;
    if (warp->mask != EMU_ALL_LANES || offset > EMU_MAX_STACK || offset % size)
        return false;
    vu32 wrong = {0};
    if (op->src[EMU_POINTER].width == EMU_NARROW) {
        UNROLLED
        for (unsigned i = 0; i < WARP_VECTORS; i++)
            wrong |= pointers[i] ^ *(const emu_lane32 *)pointers;
    } else {
        UNROLLED
        for (unsigned i = 0; i < 2 * WARP_VECTORS; i++)
            wrong |= (vu32)((vu64)pointers[i] ^ *(const emu_lane64 *)pointers);
    }
    UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++)
        wrong |= (vu32)(tops[i] < (int32_t)(offset + size));
    *out = (uint32_t)offset;
    return !has_bits(wrong, UINT32_MAX);
}

EMU_INLINE void move_rows(parts regs, const emu_stack *stack, uint32_t offset, uint32_t mask,
                          bool is_load, emu_shape shape) {
    UNROLLED
    for (unsigned k = 0; k < part_count(shape); k++) {
        vu32 *row = (vu32 *)emu_stack_byte(stack, 0, (offset + k * part_size(shape)) & ~3u);
        if (is_load)
            load_rows(regs.part[k], row, offset, mask, shape);
        else
            store_rows(regs.part[k], row, offset, mask, shape);
    }
}

EMU_INLINE bool access_local(const emu_op *op, const emu_active_warps *active, bool is_load,
                             emu_shape shape) {
    for (uint32_t i = 0; i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        const emu_stack *stack = &warp.block->stacks[warp.number];
        parts regs = parts_of(&warp, is_load ? op->dst : op->src + EMU_FIRST_VALUE);
        warp_words offsets;
        uint32_t first;
        if (has_one_offset(op, &warp, shape_size(shape), &first)) {
            move_rows(regs, stack, first, EMU_ALL_LANES, is_load, shape);
        } else if (find_stack_offsets(op, &warp, shape_size(shape), &offsets)) {
            first = offsets.lanes[emu_first_lane(warp.mask)];
            if (all_at(&offsets, warp.mask, first))
                move_rows(regs, stack, first, warp.mask, is_load, shape);
            else
                move_scattered(regs, warp.mask, (uint8_t *)stack->rows, &offsets, is_load, shape);
        } else {
            emu_warp missed = emu_warp_at(active, i);
            if (!emu_access_lanes(op, &missed))
                return false;
        }
    }
    return true;
}

#define DEFINE_LOAD(shape)                                        \
    EMU_HANDLER(LOCAL_LOAD_##shape) {                             \
        return access_local(op, active, true, EMU_SHAPE_##shape); \
    }
#define DEFINE_STORE(shape)                                        \
    EMU_HANDLER(LOCAL_STORE_##shape) {                             \
        return access_local(op, active, false, EMU_SHAPE_##shape); \
    }
EACH_LOAD_SHAPE(DEFINE_LOAD)
EACH_STORE_SHAPE(DEFINE_STORE)

/* The handlers above truncate the address of a narrow pointer to 32 bits, so each lane must be
 * checked to be in the local window first. They check wide pointers themselves. */
static bool is_all_local(const emu_op *op, const emu_warp *warp) {
    bool is_wide = op->src[EMU_POINTER].width == EMU_WIDE;
    for (uint32_t rest = is_wide ? warp->mask & -warp->mask : warp->mask; rest; rest &= rest - 1)
        if (emu_space_of(emu_lane_address(op, warp, emu_first_lane(rest))) != EMU_SPACE_LOCAL)
            return false;
    return true;
}

bool EMU_VARIANT(emu_access_uncached)(const emu_op *op, const emu_warp *warp) {
    const emu_memory_op *access = emu_memory_of(op);
    if (access->space != EMU_SPACE_GENERIC || access->kind == EMU_ACCESS_ATOMIC ||
        !is_all_local(op, warp))
        return emu_access_lanes(op, warp);
    emu_active_warps alone = {warp->file,   warp->block,  1,
                              {warp->mask}, {warp->base}, {warp->number}};
#define LOAD_ROW(shape) [EMU_SHAPE_##shape] = EMU_HANDLER_OF(LOCAL_LOAD_##shape),
#define STORE_ROW(shape) [EMU_SHAPE_##shape] = EMU_HANDLER_OF(LOCAL_STORE_##shape),
    static emu_handler *const loads[] = {EACH_LOAD_SHAPE(LOAD_ROW)};
    static emu_handler *const stores[] = {EACH_STORE_SHAPE(STORE_ROW)};
    return (access->kind == EMU_ACCESS_READ ? loads : stores)[access->shape](op, &alone);
}
