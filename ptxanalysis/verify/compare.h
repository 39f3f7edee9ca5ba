/* Compares what a launch left behind with what was expected, or with another run of it. */
#ifndef PTXA_VERIFY_COMPARE_H
#define PTXA_VERIFY_COMPARE_H

#include "runner/runner.h"

bool launch_has_expectation(const spec_launch *launch);
/* Whether a value holds made-up pointers, which are filled in without the kernel's doing. */
bool is_made_up_table(const spec_launch *launch, size_t index);
/* Whether the run printed or changed anything. If not, its agreeing with another proves little. */
bool result_has_effect(const spec_launch *launch, const launch_result *result);

/* If a buffer is not as expected, describes the first such one and returns false. */
bool meets_expectation(const spec_launch *launch, const launch_result *result, text *difference);
/* Like meets_expectation(), but compares two runs. Floats may differ by rounding, and printed lines
 * may come in any order. */
bool results_agree(const spec_launch *launch, const launch_result *a, const launch_result *b,
                   text *difference);

/* Hashes printed lines, whatever their order. It skips any line that may hold an address from %p.
 */
uint64_t hash_lines(span output);

#endif
