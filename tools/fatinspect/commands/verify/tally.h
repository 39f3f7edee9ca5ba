/* Turns verdicts into `verify`'s rows, JUnit cases and text. */
#ifndef FATINSPECT_COMMANDS_VERIFY_TALLY_H
#define FATINSPECT_COMMANDS_VERIFY_TALLY_H

#include "cli/inputs.h"
#include "commands/verify/verdicts.h"

typedef struct {
    invocation *in;
    table *rows;
    size_t total_runs;
    size_t total_runnable;

    /* Of the binary in hand. */
    binary *binary;
    size_t runs[RUN_STATUS_COUNT];
    size_t images_read;
    bool executed;
    ARRAY(run_verdict) shown;
    ARRAY(const char *) descriptions; /* of findings */
    size_t hidden_findings;
    map findings_seen;
    map kernels_by_lack;
    ARRAY(const char *) lacks;
    arena arena;
} tally;

void tally_start(tally *t, invocation *in);
/* Takes the damage out of the verdicts, and leaves the rest. */
void tally_add(tally *t, binary *b, verdicts *v);
/* Writes the binary's text, and forgets it. */
void tally_finish_binary(tally *t, binary *b, bool made_up_arguments);

#endif
