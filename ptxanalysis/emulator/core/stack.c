/* Each warp's local memory grows as its frames need it. */
#include "emulator/core/stack.h"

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
