/* Turns verdicts into `verify`'s rows, JUnit cases and text. */
#ifndef FATINSPECT_COMMANDS_VERIFY_TALLY_H
#define FATINSPECT_COMMANDS_VERIFY_TALLY_H

#include "cli/inputs.h"
#include "verify/verdicts.h"

typedef struct {
    invocation *in;
    table *rows, *differences;
    size_t total_runs;
    size_t total_runnable;

    /* The rest describes the current binary. */
    binary *binary;
    size_t runs[RUN_STATUS_COUNT];
    size_t images_read;
    bool executed;
    size_t compared, not_compared; /* cubins, with their PTX */
    ARRAY(run_verdict) shown;
    ARRAY(const char *) descriptions; /* of findings */
    size_t hidden_findings;
    map findings_seen;
    map kernels_by_feature;
    ARRAY(const char *) unsupported; /* the features, in the order in which they were met */
    arena arena;
} tally;

void tally_start(tally *t, invocation *in);
/* Adds the verdicts. It takes over their `damage`, and copies the rest. */
void tally_add(tally *t, binary *b, verdicts *v);
/* Writes the binary's text, and forgets it. */
void tally_finish_binary(tally *t, binary *b, bool made_up_arguments);

#endif
