/* Fences, traps, and the other operations that compute no value. */
#include "emulator/core/block.h"
#include "emulator/ops/handler.h"

/* The scheduler has already brought the lanes together, so nothing is left to do. */
EMU_HANDLER(WARP_BARRIER) {
    (void)op;
    (void)active;
    return true;
}

EMU_HANDLER(FENCE) {
    if (op->fence.scope != EMU_SCOPE_BLOCK)
        emu_fence_host();
    for (uint32_t i = 0; active->block->reports_sync && i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        emu_report_sync(op, &warp, warp.mask, EMU_SYNC_FENCE, 0);
    }
    return true;
}

EMU_WARP_HANDLER(TRAP) {
    return emu_raise(op, warp, emu_first_lane(warp->mask), EMU_FAULT_TRAP, "the thread ran %s",
                     op->location->instruction);
}

EMU_WARP_HANDLER(UNSUPPORTED) {
    return emu_raise(op, warp, emu_first_lane(warp->mask), EMU_FAULT_UNSUPPORTED,
                     "cannot emulate %s", (const char *)op->data);
}
