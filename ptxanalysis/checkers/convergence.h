/* Finds warps of a block that meet at different __syncthreads(). CUDA leaves that undefined, and a
 * GPU lets them go on, so the emulator itself stops only for the lanes of one warp. */
#ifndef PTXA_CHECKERS_CONVERGENCE_H
#define PTXA_CHECKERS_CONVERGENCE_H

#include "checkers/report.h"

/* Of one block. Zero is a new one. */
typedef struct {
    emu_actor first; /* to wait for the barrier to open */
} convergence;

void convergence_check(convergence *c, reporter *r, const emu_sync_event *event);

#endif
