/* Compares what a launch left behind with what was expected, or with another run of it. */
#ifndef FATINSPECT_COMMANDS_VERIFY_COMPARE_H
#define FATINSPECT_COMMANDS_VERIFY_COMPARE_H

#include "runner/runner.h"

bool launch_has_expectation(const spec_launch *launch);
/* Whether the run printed or changed anything: only then does agreeing with another mean much. */
bool outcome_has_effect(const spec_launch *launch, const outcome *o);

/* These describe the first buffer that differs, and return false. */
bool meets_expectation(const spec_launch *launch, const outcome *o, text *difference);
/* Floats may differ by rounding, and printed lines in their order. */
bool outcomes_agree(const spec_launch *launch, const outcome *a, const outcome *b,
                    text *difference);

#endif
