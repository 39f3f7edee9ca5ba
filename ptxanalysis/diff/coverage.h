/* Which targets each of two builds has: as a whole, and for each kernel. A build can keep a target
 * and still lose it in one module. */
#ifndef PTXA_DIFF_COVERAGE_H
#define PTXA_DIFF_COVERAGE_H

#include "diff/match.h"

typedef struct {
    target target;
    bool present[SIDES]; /* the empty images that nvcc's link step adds do not count */
    uint64_t stored_bytes[SIDES];
} target_coverage;

/* How many modules hold a kernel: for one target, or for any. */
typedef struct kernel_coverage {
    const build_kernel *example; /* from the old build, if that has it */
    target target;
    const struct kernel_coverage *on_any; /* NULL in the record for any target */
    size_t modules[SIDES];
    const build_module *counted; /* the last one, as a module's kernels come together */
} kernel_coverage;

typedef struct {
    ARRAY(target_coverage) targets;
    ARRAY(kernel_coverage *) kernels;         /* for one target each */
    const kernel_coverage **of_kernel[SIDES]; /* for each kernel of a build, on its own target */
    map target_places, by_name, by_name_and_target;
    arena arena;
} coverage;

/* Free `out` even on failure. */
MUST_USE fatbin_error *coverage_make(const build *const builds[SIDES], coverage *out);
void coverage_free(coverage *c);

/* Returns whether both builds have the target. */
bool coverage_shares(const coverage *c, target t);
/* Returns whether a module that holds the kernel has lost the target, while the kernel stayed. */
bool kernel_lost_target(const kernel_coverage *k);

#endif
