/* Fast loads and stores on the stack. Lanes' words are interleaved there, so when all lanes use one
 * address, as they mostly do, a word is a whole register to copy. */
#include "emulator/vector/memory_lanes.h"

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

EMU_INLINE void load_rows(uint8_t *reg, const vu32 *row, uint32_t offset, uint32_t mask,
                          emu_shape shape) {
    UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++) {
        unsigned first = i * EMU_NARROW_LANES;
        vu32 low = row[i];
        if (part_size(shape) < 4)
            low = extend_32(low >> (offset % EMU_NARROW * 8), 8 * part_size(shape),
                            shape == EMU_SHAPE_S8 || shape == EMU_SHAPE_S16);
        if (part_width(shape) == EMU_NARROW) {
            store_masked_32((vu32 *)reg + i, low, mask, first);
            continue;
        }
        vu32 high = row[WARP_VECTORS + i];
        zip(&low, &high, false);
        store_masked_64((vu32 *)reg + 2 * i, (vu64)low, mask, first);
        store_masked_64((vu32 *)reg + 2 * i + 1, (vu64)high, mask, first + EMU_WIDE_LANES);
    }
}

EMU_INLINE void store_rows(const uint8_t *reg, vu32 *row, uint32_t offset, uint32_t mask,
                           emu_shape shape) {
    UNROLLED
    for (unsigned i = 0; i < WARP_VECTORS; i++) {
        unsigned first = i * EMU_NARROW_LANES;
        vu32 low = ((const vu32 *)reg)[i * part_width(shape) / EMU_NARROW];
        if (part_size(shape) < 4) {
            unsigned position = offset % EMU_NARROW * 8;
            uint32_t field = (part_size(shape) == 1 ? 0xffu : 0xffffu) << position;
            low = (row[i] & ~field) | (low << position & field);
        }
        if (part_width(shape) == EMU_WIDE) {
            vu32 high = ((const vu32 *)reg)[2 * i + 1];
            unzip(&low, &high, false);
            store_masked_32(row + WARP_VECTORS + i, high, mask, first);
        }
        store_masked_32(row + i, low, mask, first);
    }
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
    /* As emu_stack_byte() finds them. */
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

EMU_INLINE bool access_local(const emu_op *op, const emu_gang *gang, bool is_load,
                             emu_shape shape) {
    for (uint32_t i = 0; i < gang->count; i++) {
        emu_warp warp = emu_gang_warp(gang, i);
        const emu_stack stack = {.rows = warp.block->stacks[warp.number].rows};
        warp_words offsets;
        if (!find_stack_offsets(op, &warp, shape_size(shape), &offsets)) {
            emu_warp missed = emu_gang_warp(gang, i);
            if (!emu_access_lanes(op, &missed))
                return false;
            continue;
        }
        parts regs = parts_of(&warp, is_load ? op->dst : op->src + EMU_FIRST_VALUE);
        uint32_t first = offsets.lanes[emu_first_lane(warp.mask)];
        if (!all_at(&offsets, warp.mask, first)) {
            move_scattered(regs, warp.mask, (uint8_t *)stack.rows, &offsets, is_load, shape);
            continue;
        }
        UNROLLED
        for (unsigned k = 0; k < part_count(shape); k++) {
            vu32 *row = (vu32 *)emu_stack_byte(&stack, 0, (first + k * part_size(shape)) & ~3u);
            if (is_load)
                load_rows(regs.part[k], row, first, warp.mask, shape);
            else
                store_rows(regs.part[k], row, first, warp.mask, shape);
        }
    }
    return true;
}

#define DEFINE_LOCAL(shape)                                             \
    static bool load_##shape(const emu_op *op, const emu_gang *gang) {  \
        return access_local(op, gang, true, EMU_SHAPE_##shape);         \
    }                                                                   \
    static bool store_##shape(const emu_op *op, const emu_gang *gang) { \
        return access_local(op, gang, false, EMU_SHAPE_##shape);        \
    }
EACH_SHAPE(DEFINE_LOCAL)

#define LOAD_ROW(shape) [EMU_SHAPE_##shape] = load_##shape,
#define STORE_ROW(shape) [EMU_SHAPE_##shape] = store_##shape,
emu_handler_table EMU_VARIANT(emu_local_loads) = {EACH_SHAPE(LOAD_ROW)};
emu_handler_table EMU_VARIANT(emu_local_stores) = {EACH_SHAPE(STORE_ROW)};

/* Narrow pointers are cut to 32 bits above, so each must be seen to be in the window first. */
static bool is_all_local(const emu_op *op, const emu_warp *warp) {
    bool is_wide = op->src[EMU_POINTER].width == EMU_WIDE;
    for (uint32_t rest = is_wide ? warp->mask & -warp->mask : warp->mask; rest; rest &= rest - 1)
        if (emu_space_of(emu_lane_address(op, warp, emu_first_lane(rest))) != PTX_SPACE_LOCAL)
            return false;
    return true;
}

bool EMU_VARIANT(emu_access_elsewhere)(const emu_op *op, const emu_warp *warp) {
    const emu_memory_op *access = emu_memory_of(op);
    if (access->space != PTX_SPACE_GENERIC || access->kind == EMU_ACCESS_ATOMIC ||
        !is_all_local(op, warp))
        return emu_access_lanes(op, warp);
    emu_gang alone = {warp->file, warp->block, 1, {warp->mask}, {warp->base}, {warp->number}};
    return (access->kind == EMU_ACCESS_READ
                ? EMU_VARIANT(emu_local_loads)
                : EMU_VARIANT(emu_local_stores))[access->shape](op, &alone);
}
