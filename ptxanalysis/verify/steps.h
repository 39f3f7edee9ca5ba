/* What the files of verify/ share. Each step adds what it learns to the verdicts `v`. */
#ifndef PTXA_VERIFY_STEPS_H
#define PTXA_VERIFY_STEPS_H

#include "verify/verify.h"

/* verify.c */

bool keeps_target(const loaded_unit *u, target t);
bool keeps_kernel(const loaded_unit *u, const char *name);

/* Finds the kernel in the first target from `*index` on that has it, and sets `*index` to that
 * target. Returns NULL if no such target has it. */
ptxa_kernel *find_kernel_from(const loaded_unit *u, const char *name, size_t *index);

/* images.c */

typedef ARRAY(run_verdict) run_list;

/* Checks that each image decodes, and that the cubins agree with the PTX on their kernels and
 * parameters. Adds to `without_ptx` the kernels that no loaded target has. */
void check_images(const loaded_unit *u, verdicts *v, run_list *without_ptx);

/* judge.c */

/* Lowers the kernel on each target without running it, and lists what is unsupported in it. */
void check_support(const loaded_unit *u, const char *name, verdicts *v);

/* Runs the launch on each target. `index` is its place in its spec, or NO_SPEC_INDEX if it is made
 * up. An error means that a spec's launch does not suit the kernel or the GPU. */
MUST_USE fatbin_error *judge_launch(const loaded_unit *u, const spec_launch *launch, int64_t index,
                                    verdicts *v);

/* search.c */

/* Searches for a made-up launch that suits the kernel, judges it, and suggests it. */
void judge_best_guess(const loaded_unit *u, const char *name, verdicts *v);

/* Suggests the first made-up launch without running it. */
void suggest_first_guess(const loaded_unit *u, const char *name, verdicts *v);

#endif
