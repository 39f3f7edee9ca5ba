/* Verifies the device code of one load unit: a module with its link inputs. It checks that the
 * images decode and agree, runs kernels on each target and on two schedules, and compares each
 * cubin with its PTX. Threads may verify different units at once. */
#ifndef PTXA_VERIFY_VERIFY_H
#define PTXA_VERIFY_VERIFY_H

#include "runner/runner.h"
#include "verify/verdicts.h"

typedef enum {
    VERIFY_IMAGES,  /* Only check that the images decode and agree. */
    VERIFY_SUPPORT, /* Also lower each kernel, and list what the emulator does not support in it. */
    VERIFY_RUN,     /* Also run each kernel. */
} verify_depth;

/* Chooses what to verify. A function that is NULL keeps everything. */
typedef struct {
    void *context;
    bool (*keeps_target)(void *context, target t);
    bool (*keeps_kernel)(void *context, const char *mangled_name);
} verify_filter;

/* Receives the best made-up launch of each kernel, which is valid only during the call. */
typedef struct {
    void *context;
    fatbin_error *(*add)(void *context, const spec_launch *launch); /* may be NULL */
} launch_sink;

typedef struct {
    emulation_settings settings;
    verify_depth depth;
    verify_filter filter;
    launch_sink suggestions;
} verify_options;

/* Verifies the unit, and makes up the launches that it runs. Free `out` with verdicts_free(). */
void verify_unit(const verify_options *options, const load_unit *unit, verdicts *out);

/* Running given launches */

typedef struct {
    target target;
    loaded_module *module;
    uint32_t virtual_number; /* of the PTX that a cubin was built from */
    bool is_reference; /* It is PTX that the filter drops, which only serves to check its cubins. */
    const char *lack;  /* why a cubin could not be loaded */
} loaded_target;

typedef struct {
    const verify_options *options;
    const load_unit *unit;
    ARRAY(loaded_target) targets; /* PTX before cubins, and the newest of each first */
    ARRAY(loaded_target) unloaded_cubins;
    arena arena;
} loaded_unit;

/* Loads each target of the unit that the options keep and the chosen GPU can run. PTX that
 * fails to load is left out, and `v` says why. The result borrows the options and the unit. */
loaded_unit verify_open(const verify_options *options, const load_unit *unit, verdicts *v);
void verify_close(loaded_unit *u); /* takes a zeroed one too */

/* Adds a verdict for each target that has the launch's kernel. `index` is the launch's place in its
 * spec. An error means that the launch does not suit the kernel or the GPU. */
MUST_USE fatbin_error *verify_launch(const loaded_unit *u, const spec_launch *launch, size_t index,
                                     verdicts *v);

#endif
