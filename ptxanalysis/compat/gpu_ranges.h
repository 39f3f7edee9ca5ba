/* Where a binary runs, as a few ranges of GPUs. */
#ifndef PTXA_COMPAT_GPU_RANGES_H
#define PTXA_COMPAT_GPU_RANGES_H

#include "compat/verdict.h"

/* Both arrays are indexed by status, and hold NULL where no GPU has that status. */
typedef struct {
    const char *gpus[PTXA_FAILS + 1];    /* "sm_80 to sm_89" */
    const char *remarks[PTXA_FAILS + 1]; /* "A100, RTX 30 (driver 580 or later)" */
} gpu_ranges;

/* `matrix` is from verdict_matrix(). The strings live in the arena. */
MUST_USE fatbin_error *gpu_ranges_of(const verdict *matrix, arena *a, gpu_ranges *out);

#endif
