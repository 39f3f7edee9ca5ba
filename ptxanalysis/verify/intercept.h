/* Watches or changes what chosen operations of a program do, by standing in for their handlers. The
 * other operations run at full speed, and so does the whole program afterwards. */
#ifndef PTXA_VERIFY_INTERCEPT_H
#define PTXA_VERIFY_INTERCEPT_H

#include "emulator/core/block.h"

typedef struct {
    void *context;
    bool (*wants)(void *context, const emu_op *op);
    /* Runs the operation for one warp with run_original(), and returns what that returns. */
    bool (*run)(void *context, const emu_op *op, const emu_warp *warp);
} interceptor;

/* Installs an interceptor, which the program borrows. NULL removes it. */
void intercept(emu_program *program, const ptxa_device *device, const interceptor *in);

bool run_original(const emu_op *op, const emu_warp *warp);

/* Numbers the threads of a launch. */
static inline uint64_t thread_number(const emu_warp *warp, unsigned lane) {
    return (warp->block->view.number * EMU_MAX_WARPS + warp->number) * EMU_LANES + lane;
}

#endif
