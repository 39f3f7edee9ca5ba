/* Surveys a binary under a command's filters, and reports what the survey could not read. */
#ifndef FATINSPECT_CLI_FILTERED_SURVEY_H
#define FATINSPECT_CLI_FILTERED_SURVEY_H

#include "cli/inputs.h"
#include "compat/survey.h"

/* Surveys a binary with --target, --kernel and the globs, which may be NULL, applied on top of
 * `opts`. If it returns false, it has reported the error. Call survey_close() on `*out` in either
 * case. */
bool survey_binary(invocation *in, binary *b, survey_opts opts, const glob_list *ignored,
                   survey *out);
/* Reports the damage that the survey met, and frees it. */
void survey_close(invocation *in, binary *b, survey *s);

#endif
