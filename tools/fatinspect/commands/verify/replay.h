/* Runs the launches of a spec. */
#ifndef FATINSPECT_COMMANDS_VERIFY_REPLAY_H
#define FATINSPECT_COMMANDS_VERIFY_REPLAY_H

#include "commands/verify/tally.h"
#include "spec/spec.h"
#include "verify/verify.h"

typedef struct {
    spec spec;
    bool *is_found;       /* for each launch, whether some binary had its kernel */
    const char *only_ptx; /* if not NULL, the launches that name other PTX are skipped */
} replay;

/* For replay_close(), even on failure. */
MUST_USE fatbin_error *replay_open(const char *path, replay *out);
void replay_close(replay *r);

/* Runs the launches whose kernels the binary has. */
void replay_binary(replay *from, const verify_options *options, tally *t, binary *b);
/* Reports the launches whose kernels no binary had. */
void replay_report_missing(const replay *r, invocation *in);

#endif
