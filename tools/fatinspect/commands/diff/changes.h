/* Puts a comparison into the document: the changes, the gates' verdicts, and the exit code. */
#ifndef FATINSPECT_COMMANDS_DIFF_CHANGES_H
#define FATINSPECT_COMMANDS_DIFF_CHANGES_H

#include "cli/command.h"
#include "diff/compare.h"

/* People see the first `top` changes. */
void show_comparison(invocation *in, const comparison *c, const gate gates[FIELD_COUNT],
                     size_t top);

#endif
