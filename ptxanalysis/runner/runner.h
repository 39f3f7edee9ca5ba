/* The PTX of one module, linked on a device of its own, where launches are tried one by one. */
#ifndef PTXA_RUNNER_RUNNER_H
#define PTXA_RUNNER_RUNNER_H

#include "checkers/checker.h"
#include "compat/load.h"
#include "container/reader.h"
#include "gpus/gpu.h"
#include "runner/launch.h"

/* The PTX images that link into a module for one target: one, unless the code is relocatable. */
typedef struct {
    target target;
    image_list images;
} ptx_set;

typedef ARRAY(ptx_set) ptx_set_list;

/* One for each PTX target of the unit, the newest first. For ptx_sets_free(), even on failure. */
MUST_USE fatbin_error *ptx_sets_of(const load_unit *unit, ptx_set_list *out);
void ptx_sets_free(ptx_set_list *sets);

bool unit_has_ptx(const load_unit *unit);

typedef struct {
    gpu_choice gpu;          /* its `gpu` is NULL without --gpu */
    unsigned checks;         /* a check_set */
    ptxa_device_opts device; /* with --threads too */
} emulation_settings;

typedef struct program program;

/* Without --gpu it emulates an H100 if `images` run there, else their own target. */
MUST_USE fatbin_error *program_open(const image_list *images, const emulation_settings *settings,
                                    program **out);
void program_close(program *p); /* takes NULL too */

ptxa_module *program_module(const program *p);
ptxa_device_opts *program_options(const program *p);

typedef struct found {
    verify_finding finding;
    struct found *next;
} found;

/* What a launch did. */
typedef struct {
    bool finished;          /* no fault ended it */
    const found *findings;  /* in order */
    element_array *results; /* by value; a guessed buffer may have grown */
    span output;            /* of printf */
    const char *assertions;
} outcome;

/* Runs the launch on fresh memory, and puts the module's variables back afterwards. The outcome
 * lives in the arena. An error means that the launch does not suit the kernel or the GPU. */
MUST_USE fatbin_error *program_run(program *p, ptxa_kernel *kernel, const spec_launch *launch,
                                   arena *a, outcome *out);

/* Whether the launch changed that value. */
bool outcome_changed(const outcome *o, const spec_launch *launch, size_t index);
/* Its first finding with that verdict, or NULL. */
const verify_finding *outcome_first(const outcome *o, verify_verdict verdict);

#endif
