/* The copies of one kernel in a unit's targets, and how to run one of them. */
#ifndef PTXA_VERIFY_COPIES_H
#define PTXA_VERIFY_COPIES_H

#include "verify/intercept.h"
#include "verify/verify.h"

typedef struct {
    const char *name;
    size_t count;
    struct kernel_copy *copies; /* PTX before cubins, and the newest of each first */
    /* The work done so far, in units of one unchecked warp instruction. Budgets are counted in
     * this and never in time, so that results repeat. */
    uint64_t work;
    arena arena;
} kernel_copies;

/* How a cubin has compared with its PTX so far. */
typedef struct {
    size_t agreed;       /* launches that changed something, and did so alike */
    size_t excused;      /* launches with a difference that PTX allows */
    const char *excuse;  /* the cause of the first of those */
    bool has_run;        /* It has finished some launch. */
    const char *lack;    /* what kept it from running, or NULL */
    const char *refusal; /* why the GPU would refuse the first launch that it would, or NULL */
    bool differs;
    difference difference;
} cross_record;

typedef struct kernel_copy {
    kernel_copies *all;
    const loaded_target *loaded;
    ptxa_kernel *kernel;
    emu_probe *probes; /* the basic blocks that launches which count have reached */
    size_t probe_count;
    bool is_unsupported; /* A launch needed something that the emulator lacks. */

    /* These are for a cubin. */
    struct kernel_copy *ptx; /* the copy to compare it with, or NULL */
    bool is_built_from_ptx;  /* from that very one */
    cross_record record;
} kernel_copy;

/* Finds the kernel in each loaded target, unless only references have it. False if memory ran out.
 * Closing frees the lowered code.
 */
MUST_USE bool copies_open(const loaded_unit *u, const char *name, kernel_copies *out);
void copies_close(kernel_copies *all);

/* Zero is a run in the usual order, with no checks and the user's limit on steps. */
typedef struct {
    unsigned checks;   /* a check_set */
    unsigned schedule; /* Each number but 0 shuffles the blocks and warps in its own way. */
    uint64_t max_steps;
    bool keeps_unfused;
    bool moves_shared; /* PTX gets its shared memory at other addresses. */
    const interceptor *interceptor;
} run_options;

typedef struct {
    launch_result result;
    const emu_probe *probes;
} copy_run;

/* Like runner_launch(). All copies of a kernel get the launch's buffers at the same addresses. */
MUST_USE fatbin_error *run_copy(kernel_copy *copy, const spec_launch *launch, run_options options,
                                arena *a, copy_run *out);

/* Lowers the copy as a run with these options would. The program is valid until the next call. */
MUST_USE fatbin_error *lower_copy(kernel_copy *copy, run_options options, emu_program **out);

bool run_has_finding(const copy_run *run, const char *kind);

/* Adds what a run reached to a list of probes. Returns whether any of it is new. */
bool add_reached(emu_probe *probes, size_t count, const copy_run *run);

/* The percentage of the copy's instructions that have been reached, or NO_COVERAGE. */
int copy_coverage(const kernel_copy *copy);

#endif
