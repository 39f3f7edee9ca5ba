/* Swaps the handlers of a program's operations. */
#include "verify/intercept.h"

#include "emulator/core/launch.h"
#include "emulator/ops/handler.h"

static bool run_intercepted(const emu_op *op, const emu_active_warps *active) {
    const interceptor *in = active->block->program->interceptor;
    for (uint32_t i = 0; i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        if (!in->run(in->context, op, &warp))
            return false;
    }
    return true;
}

bool run_original(const emu_op *op, const emu_warp *warp) {
    emu_active_warps alone = {warp->file,
                              warp->block,
                              1,
                              {warp->mask},
                              {warp->base},
                              {warp->number},
                              .is_whole = warp->mask == EMU_ALL_LANES};
    return emu_handler_for(op->id, warp->block->launch->device->simd)(op, &alone);
}

static void set_handlers(emu_op *ops, size_t count, emu_simd simd, const interceptor *in) {
    for (emu_op *op = ops; op < ops + count; op++) {
        bool is_wanted = in && op->run && in->wants(in->context, op);
        op->run = is_wanted ? run_intercepted : emu_handler_for(op->id, simd);
    }
}

void intercept(emu_program *program, const ptxa_device *device, const interceptor *in) {
    if (!in && !program->interceptor)
        return;
    program->interceptor = in;
    set_handlers(program->ops, program->op_count, device->simd, in);
    set_handlers(program->per_launch.ops, program->per_launch.op_count, device->simd, in);
    set_handlers(program->per_block.ops, program->per_block.op_count, device->simd, in);
}
