/* Puts a comparison into the document: the changes, the gates' verdicts, and the exit code. */
#ifndef FATINSPECT_DIFF_CHANGES_H
#define FATINSPECT_DIFF_CHANGES_H

#include "diff/compare.h"
#include "frame/command.h"

/* People see the first `top` changes. */
void show_comparison(invocation *in, const comparison *c, const gate gates[FIELD_COUNT],
                     size_t top);

#endif
