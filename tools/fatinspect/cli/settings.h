/* The options that `run`, `verify` and `exec` share. */
#ifndef FATINSPECT_CLI_SETTINGS_H
#define FATINSPECT_CLI_SETTINGS_H

#include "checkers/checker.h"
#include "cli/command.h"
#include "gpus/gpu.h"

/* For a command's `more_options`: --gpu, --check, --seed, --unordered, --no-fuse, --max-steps. */
extern const option emulation_options[];

typedef struct {
    gpu_choice gpu;          /* its `gpu` is NULL without --gpu */
    unsigned checks;         /* a check_set */
    ptxa_device_opts device; /* with --threads too */
} emulation_settings;

/* Reports wrong usage and returns false. `default_checks` holds without --check. */
bool emulation_settings_read(invocation *in, unsigned default_checks, emulation_settings *out);

#endif
