/* Verifies one module, with its link inputs. Threads may each work on one. */
#ifndef FATINSPECT_COMMANDS_VERIFY_UNIT_H
#define FATINSPECT_COMMANDS_VERIFY_UNIT_H

#include "cli/filter.h"
#include "commands/verify/trial.h"

#include <pthread.h>

typedef enum {
    VERIFY_IMAGES, /* no more than that they decode and agree: a spec says what to run */
    VERIFY_LOWER,
    VERIFY_GUESS,
} verify_depth;

typedef struct {
    emulation_settings settings;
    verify_depth depth;
    bool writes_spec;
    filter *filter;
    pthread_mutex_t filter_lock;
} verify_plan;

bool plan_keeps_target(verify_plan *plan, target t);
bool plan_keeps_kernel(verify_plan *plan, const char *name);

void verify_unit(verify_plan *plan, const load_unit *unit, verdicts *out);

/* Loads the PTX targets that --target and --gpu keep. Those that fail are damage, and left out. */
target_programs open_targets(verify_plan *plan, const load_unit *unit, verdicts *v);
void close_targets(target_programs *targets);

/* Adds the verdict on a kernel that none of those targets has. */
void add_unrunnable(const verify_plan *plan, const load_unit *unit, verdicts *v, run_verdict run);

/* In images.c. Checks that each image decodes, and that cubins agree with the PTX on their kernels
 * and parameters. Adds to `cubin_only` the kernels that no target has. */
typedef ARRAY(run_verdict) kernel_list;
void verify_images(verify_plan *plan, const load_unit *unit, const target_programs *targets,
                   verdicts *v, kernel_list *cubin_only);

#endif
