/* The one loader behind `run`, `verify` and `exec`. It works in four steps:
 *
 *   1. loader_choose_gpu() picks the GPU to emulate, and loader_set_limits() applies its limits.
 *   2. loader_plan() picks the images to run, or says why the module would not load.
 *   3. loader_load() parses them, and loader_link() puts them on a device.
 *   4. loader_check_launch() says whether the GPU would accept a launch.
 *
 * The driver's rules decide whether a module loads, but it is always PTX that runs. A cubin only
 * supplies each kernel's resource usage, such as its number of registers. Nothing here prints. */
#ifndef PTXA_LOADER_LOADER_H
#define PTXA_LOADER_LOADER_H

#include "base/map.h"
#include "compat/load.h"
#include "contents/contents.h"
#include "emulator/core/emulator.h"
#include "occupancy/occupancy.h"
#include "ptx/tree.h"

/* Choosing the GPU */

/* Returns the number of the GPU to emulate when the user names none. That is the default GPU if
 * every unit with kernels loads there. Otherwise it is the newest of their targets on which they
 * all load, or failing that, their newest target. */
uint32_t loader_choose_gpu(const load_unit *units, size_t count);

/* Sets the limits that depend on the GPU from its row in gpus/, and leaves the others alone. */
void loader_set_limits(emu_limits *limits, uint32_t gpu_number);

/* Planning */

typedef struct {
    uint32_t gpu;
    load_choice choice; /* the driver's; if it does not work, load_explain() says why */
    /* The PTX to link and run: one image, or one for each link input that has any. With none, the
     * module has no kernel that we can run. */
    image_list ptx;
    const fatbin_image *cubin; /* the one that the GPU would run; NULL if it would compile PTX */
    bool is_substitute;        /* the cubin was built from PTX that the module does not hold */
    /* The kernels of `cubin`. Without one they are those of the nearest older cubin, which is the
     * best estimate of what the driver would compile. Both fields are NULL if there is neither. */
    fatbin_kernels *compiled;
    const fatbin_image *compiled_image;
} load_plan;

/* Plans to run the PTX that stands for the image that the driver would load. The plan is empty if
 * the driver would load none. Free it with load_plan_free(), even on failure. */
MUST_USE fatbin_error *loader_plan(const load_unit *unit, platform on, load_plan *out);

/* Like loader_plan(), but takes the unit's PTX for one target, whatever the driver would pick. If
 * `named` is NULL, the GPU is the default one where that PTX runs on it, and else the target's. */
MUST_USE fatbin_error *loader_plan_target(const load_unit *unit, target ptx, const gpu *named,
                                          load_plan *out);
void load_plan_free(load_plan *plan);

bool unit_has_ptx(const load_unit *unit);

/* Loading */

/* The parsed code of a module, which belongs to no device. Zero is an empty one. */
typedef struct {
    uint32_t gpu;
    ARRAY(ptx_module *) trees;
    fatbin_kernels *compiled; /* as in the plan */
    const fatbin_image *compiled_image;
    map compiled_by_name;
    bool is_usage_exact; /* `compiled` describes the very cubin that the GPU would run */
    uint32_t ptx_number, binary_number; /* as the function attributes report them: 90 for sm_90 */
} module_code;

/* Parses the plan's PTX into `code`, and takes over its `compiled`. Call it once for each unit that
 * is to be linked. Free the code with module_code_free(), even on failure. */
MUST_USE fatbin_error *loader_load(load_plan *plan, module_code *code);
void module_code_free(module_code *code);

/* Returns the name of a function that the code calls and nothing defines, or NULL. */
const char *loader_find_undefined(const module_code *code);

/* Links the code into a module on the device. The code must outlive the module. */
MUST_USE fatbin_error *loader_link(const module_code *code, ptxa_device *device, ptxa_module **out);

/* Checking a launch */

/* What is known of a kernel before it is linked. It borrows from the module's code. */
typedef struct {
    const module_code *code;
    const char *name;
    const ptx_module *tree; /* This and `syntax` are NULL if only the cubin has the kernel. */
    const ptx_function *syntax;
    const fatbin_kernel *compiled; /* NULL if no cubin has it */
    occupancy_demand usage;        /* from `compiled`, or else guessed from the PTX */
} kernel_code;

/* Finds a kernel by its mangled name. The error is FATBIN_ERR_NOT_FOUND if there is none. */
MUST_USE fatbin_error *loader_find_kernel(const module_code *code, const char *name,
                                          kernel_code *out);

typedef enum {
    REFUSED_SHAPE,       /* the grid, block or shared memory is beyond the limits or the bounds */
    REFUSED_REGISTERS,   /* the block needs more registers than an SM has */
    REFUSED_COOPERATIVE, /* the blocks of a cooperative launch cannot all be resident at once */
} launch_refusal;

/* Returns NULL if the GPU would accept the launch of a kernel that has PTX. Otherwise the error
 * explains the refusal, and `*reason` classifies it. Unless the code's usage is exact, a refusal
 * may rest on an estimate, and the caller decides whether it stands. */
MUST_USE fatbin_error *loader_check_launch(const kernel_code *kernel, const ptxa_launch_opts *shape,
                                           launch_refusal *reason);

#endif
