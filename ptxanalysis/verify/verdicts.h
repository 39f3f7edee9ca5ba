/* The results of verifying one module. They keep a copy of all that they are given. Zero is an
 * empty set, and running out of memory only sets `failed`. */
#ifndef PTXA_VERIFY_VERDICTS_H
#define PTXA_VERIFY_VERDICTS_H

#include "base/arena.h"
#include "base/array.h"
#include "checkers/finding.h"
#include "model/model.h"
#include "runner/launch.h"

typedef enum {
    RUN_PASSED,     /* It gave the expected results. */
    RUN_CONSISTENT, /* Targets or schedules agreed with each other. */
    RUN_RAN,        /* It finished, but there was nothing to compare. */
    RUN_RUNNABLE,   /* The emulator supports it, but it was not run to its end. */
    RUN_FAILED,
    RUN_UNSUPPORTED,
    RUN_STATUS_COUNT,
} run_status;

enum { NO_SPEC_INDEX = -1, NO_COVERAGE = -1 };

/* Whether a cubin was compared with PTX. */
typedef enum { NOTHING_TO_COMPARE, COMPARED, NOT_COMPARED } run_comparison;

/* The verdict on one kernel on one target. */
typedef struct {
    target target;
    const char *name; /* mangled; NULL for all the kernels of the target */
    int64_t launch;   /* its index in the spec, or NO_SPEC_INDEX */
    bool executed;
    run_status status;
    const char *reason;
    int coverage; /* if it was executed, the percentage of its instructions, or NO_COVERAGE */
    run_comparison comparison;
} run_verdict;

static inline run_verdict unjudged_run(target t, const char *name, int64_t launch) {
    return (run_verdict){t, name, launch, .status = RUN_UNSUPPORTED};
}

/* How a cubin disagrees with the PTX that it was built from. What is not known is zero. */
typedef struct {
    target target, ptx_target;
    const char *name;
    const char *message;
    const char *element; /* "argument2[0]"; NULL if the cubin faults or prints other text */
    const char *ptx_value, *cubin_value;
    const char *instruction; /* the cubin's store to that element */
    uint32_t offset;
    const char *source;
    uint32_t line;
    int64_t launch_index; /* in the spec, or NO_SPEC_INDEX */
    spec_launch launch;   /* if it was made up */
} difference;

typedef enum { LEVEL_NOTE, LEVEL_WARNING, LEVEL_ERROR } finding_level;

typedef struct {
    finding_level level;
    verify_finding finding;
} module_finding;

typedef struct {
    const fatbin_module *module;
    ARRAY(run_verdict) runs;
    ARRAY(module_finding) findings;
    ARRAY(difference) differences;
    size_t cubins_not_run; /* kernels that have a note and no verdict, because their PTX has one */
    ARRAY(const char *) unsupported; /* each feature once for each kernel that needs it */
    ARRAY(fatbin_error *) damage;    /* one for each image that does not decode */
    size_t images_read;
    bool is_unjudged; /* The module has code whose kernels cannot be listed. */
    arena arena;
    bool failed;
} verdicts;

/* Returns a copy that lives as long as the verdicts, or NULL for NULL or if memory ran out. */
const char *verdicts_keep(verdicts *v, const char *string);
/* Adds `run`, with the formatted text as its reason. */
PRINTF_LIKE(3, 4) void verdicts_add_run(verdicts *v, run_verdict run, const char *format, ...);
/* Adds a checker's finding. */
void verdicts_add_finding(verdicts *v, finding_level level, const verify_finding *finding);
/* Adds a finding about a kernel as a whole, which has no place in the code. */
PRINTF_LIKE(5, 6)
void verdicts_add_problem(verdicts *v, finding_level level, const char *kind, const char *kernel,
                          const char *format, ...);
/* Consumes `error`. */
void verdicts_add_damage(verdicts *v, fatbin_error *error);
void verdicts_free(verdicts *v);

#endif
