/* What a binary holds for each target, and where it runs. */
#ifndef PTXA_COMPAT_TOTALS_H
#define PTXA_COMPAT_TOTALS_H

#include "compat/gpu_ranges.h"

typedef struct {
    target target;
    size_t modules;
    int64_t kernels; /* FATBIN_UNKNOWN unless all its images were opened */
    uint64_t bytes, stored_bytes;
} target_total;

typedef struct {
    file_format format;
    size_t modules;  /* those that count towards its verdict */
    bool embedded;   /* those modules are embedded ones */
    int64_t kernels; /* FATBIN_UNKNOWN unless all those modules were opened */
    target_total *targets;
    size_t target_count;
    gpu_ranges ranges;
} binary_totals;

/* Opens all the images, or else one of each module, if that takes at most `budget` bytes. Without
 * this, the totals may have no kernel counts. */
MUST_USE fatbin_error *totals_prepare(survey *s, uint64_t budget);
/* `matrix` is from verdict_matrix(). All that `out` points to lives in the arena. */
MUST_USE fatbin_error *totals_of(const survey *s, const verdict *matrix, arena *a,
                                 binary_totals *out);

#endif
