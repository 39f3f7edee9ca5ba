/* The cross-check of one launch: runs a cubin where its PTX has run, and compares their bits. There
 * is no tolerance. A difference is excused only if it is traced to something that PTX leaves open.
 */
#ifndef PTXA_VERIFY_CROSS_H
#define PTXA_VERIFY_CROSS_H

#include "verify/copies.h"

typedef enum {
    CROSS_SAME,
    CROSS_SAME_IN_PART, /* The elements that differ are open, and the others are the same. */
    CROSS_OPEN,         /* There is a difference, and any result of this launch is open. */
    CROSS_DIFFERENT,
    CROSS_UNSUPPORTED, /* The cubin needs something that the emulator lacks. */
} cross_outcome;

/* An element of one of a launch's values. */
typedef struct {
    size_t value;
    uint64_t offset; /* in bytes */
} element_place;

typedef struct {
    cross_outcome outcome;
    const char *cause; /* of what is open: "the order of atomics" */
    run_options options;
    launch_result ptx; /* fused as in the cubin, if that mattered */
    copy_run cubin;

    /* What differs and has no excuse. The cubin may also have faulted. */
    element_place *places; /* in ascending order */
    size_t place_count;
    bool output_differs;
} cross_result;

/* `ptx` is a finished run of the cubin's PTX with these options. The result lives in the arena. */
MUST_USE fatbin_error *cross_check(kernel_copy *cubin, const spec_launch *launch,
                                   run_options options, const launch_result *ptx, arena *a,
                                   cross_result *out);

/* The bits of an element. Beyond the end of a buffer that has grown less than another, they are 0.
 */
uint64_t bits_at(const launch_result *result, element_place place, uint32_t size);

/* shrink.c: makes a made-up launch that gives CROSS_DIFFERENT as small as it can. The new launch
 * lives in the arena, and its buffers hold all that either side touches. */
MUST_USE fatbin_error *shrink_launch(kernel_copy *cubin, const spec_launch *launch,
                                     run_options options, arena *a, spec_launch *out);

/* difference.c */

/* Cross-checks one more launch, and adds the outcome to the cubin's record and coverage. */
MUST_USE fatbin_error *cross_record_launch(kernel_copy *cubin, const spec_launch *launch,
                                           run_options options, const launch_result *ptx, arena *a,
                                           cross_result *out, verdicts *v);

/* Whether more launches could change the verdict on the cubin. */
bool cross_is_pending(const kernel_copy *cubin);

/* Adds the verdict that the cubin's record gives. `agreed` is its status if it agrees. */
void cross_report(const kernel_copy *cubin, run_verdict run, run_status agreed, verdicts *v);

#endif
