/* The options that `run`, `verify` and `exec` share. */
#ifndef FATINSPECT_CLI_SETTINGS_H
#define FATINSPECT_CLI_SETTINGS_H

#include "cli/command.h"
#include "runner/runner.h"

/* For a command's `more_options`: --code, --gpu, --check, --seed and so on. */
extern const option emulation_options[];

/* Reports wrong usage and returns false. `default_checks` holds without --check. */
bool emulation_settings_read(invocation *in, unsigned default_checks, emulation_settings *out);

#endif
