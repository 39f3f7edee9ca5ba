/* What `verify` has learnt of one module. A worker thread fills it, and the command's thread turns
 * it into rows. It copies all that it is given. Running out of memory sticks. Zero is an empty one.
 */
#ifndef FATINSPECT_COMMANDS_VERIFY_VERDICTS_H
#define FATINSPECT_COMMANDS_VERIFY_VERDICTS_H

#include "cli/settings.h"
#include "runner/runner.h"

#include <jansson.h>

typedef enum {
    RUN_PASSED,     /* it met an expectation */
    RUN_CONSISTENT, /* targets or schedules agreed */
    RUN_RAN,        /* it ended, with nothing to compare */
    RUN_RUNNABLE,   /* we have all that it needs, and it did not run to its end */
    RUN_FAILED,
    RUN_UNSUPPORTED,
    RUN_STATUS_COUNT,
} run_status;

typedef struct {
    target target;
    const char *name;
    int64_t launch; /* its index in the spec, or -1 */
    bool executed;
    run_status status;
    const char *reason;
} run_verdict;

typedef struct {
    severity severity;
    verify_finding finding;
} module_finding;

typedef struct {
    const fatbin_module *module;
    ARRAY(run_verdict) runs;
    ARRAY(module_finding) findings;
    ARRAY(const char *) lacks;    /* what the emulator lacks, once for each kernel that needs it */
    ARRAY(fatbin_error *) damage; /* images that do not decode */
    json_t *launches;             /* for --write-spec */
    size_t images_read;
    bool is_unjudged; /* it has code for which there can be no row */
    arena arena;
    bool failed;
} verdicts;

/* The verdict gives all but the reason. */
PRINTF_LIKE(3, 4) void verdicts_add_run(verdicts *v, run_verdict run, const char *format, ...);
void verdicts_add_finding(verdicts *v, severity level, const verify_finding *finding);
/* A finding of our own about a kernel. */
PRINTF_LIKE(5, 6)
void verdicts_add_problem(verdicts *v, severity level, const char *kind, const char *kernel,
                          const char *format, ...);
/* Consumes `error`. */
void verdicts_add_damage(verdicts *v, fatbin_error *error);
void verdicts_free(verdicts *v);

/* "shared-race at app.cu:14", or with what we lack, the message's first line. */
void summarise_finding(text *out, const verify_finding *finding);

#endif
