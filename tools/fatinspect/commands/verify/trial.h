/* Tries kernels on every PTX target of their module, and on a second schedule. */
#ifndef FATINSPECT_COMMANDS_VERIFY_TRIAL_H
#define FATINSPECT_COMMANDS_VERIFY_TRIAL_H

#include "commands/verify/verdicts.h"

typedef struct {
    target target;
    program *program;
} target_program;

/* The newest is first. */
typedef ARRAY(target_program) target_programs;

/* Only lowers the kernel, and says what we lack of it. */
void trial_lower(verdicts *v, const target_programs *targets, const char *name);

/* Adds a verdict for each target. `index` is the launch's in its spec, or -1 if it is made up. An
 * error means that a spec's launch does not suit the kernel. */
MUST_USE fatbin_error *trial_launch(verdicts *v, const target_programs *targets,
                                    const spec_launch *launch, int64_t index);

/* Runs made-up launches, and holds nothing against the kernel that may come of the guess. */
void trial_guess(verdicts *v, const target_programs *targets, const char *name);

/* Adds the first guess, untried, to `v->launches`. trial_guess() adds its best by itself. */
void trial_suggest(verdicts *v, const target_programs *targets, const char *name);

/* The kernel, in the first target from `*index` on that has it; else NULL. */
ptxa_kernel *trial_find(const target_programs *targets, const char *name, size_t *index);

#endif
