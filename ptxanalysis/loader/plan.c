/* Picks the PTX to run, and the cubin that tells what its kernels need of the GPU. */
#include "compat/target_set.h"
#include "loader/loader.h"

bool unit_has_ptx(const load_unit *unit) {
    target_set targets = unit_targets(unit);
    return target_set_first(&targets, FATBIN_PTX) != NULL;
}

/* Fills in the plan's cubins. The GPU never reads a cubin that only serves as an estimate, so it is
 * no error if that one is damaged. */
static fatbin_error *read_cubin(const load_unit *unit, load_plan *plan) {
    if (plan->choice.outcome == LOAD_NATIVE && plan->choice.image->module == unit->module)
        plan->cubin = plan->choice.image;
    const fatbin_image *image =
        plan->cubin ? plan->cubin : nearest_older_cubin(unit->module, plan->gpu);
    image_reader reader = {0};
    fatbin_error *error = image ? contents_read(&reader, image, 0, &plan->compiled) : NULL;
    image_reader_free(&reader);
    plan->compiled_image = error ? NULL : image;
    if (plan->cubin)
        return error;
    fatbin_error_free(error);
    return NULL;
}

/* Finds the PTX that the plan's cubin was built from. Of several images with that number, it
 * prefers the one with the cubin's suffix, and then the one with none. */
static const fatbin_image *find_source_ptx(const fatbin_module *module, const load_plan *plan) {
    const fatbin_image *best = NULL;
    for (size_t i = 0; i < module->image_count; i++) {
        const fatbin_image *image = &module->images[i];
        target t = image->target;
        if (t.kind != FATBIN_PTX || t.number != plan->compiled->virtual_number ||
            !target_runs_on(t, plan->gpu))
            continue;
        if (t.suffix == plan->cubin->target.suffix)
            return image;
        if (!best || !t.suffix)
            best = image;
    }
    return best;
}

/* Adds the cubin's own PTX, or else the PTX that the driver would compile. False without memory. */
static bool add_ptx(const fatbin_module *module, load_plan *plan) {
    const fatbin_image *ptx = plan->cubin ? find_source_ptx(module, plan) : NULL;
    if (!ptx) {
        ptx = load_module(module, (platform){.gpu = plan->gpu, .force_jit = true}).image;
        plan->is_substitute |= ptx && plan->cubin;
    }
    return !ptx || array_push(&plan->ptx, ptx);
}

fatbin_error *loader_plan(const load_unit *unit, platform on, load_plan *out) {
    *out = (load_plan){on.gpu, load_linked(unit, on)};
    if (!load_works(out->choice))
        return NULL;
    fatbin_error *error = read_cubin(unit, out);
    if (error)
        return error;
    bool has_memory = add_ptx(unit->module, out);
    bool uses_inputs = out->ptx.count == 0;
    for (size_t i = 0; has_memory && uses_inputs && i < unit->inputs.count; i++)
        has_memory = add_ptx(unit->inputs.items[i], out);
    return has_memory ? NULL : error_no_memory();
}

/* Finds the module's PTX for the wanted target, or else its nearest older PTX. */
static const fatbin_image *find_nearest_ptx(const fatbin_module *module, target wanted) {
    const fatbin_image *best = NULL;
    for (size_t i = 0; i < module->image_count; i++) {
        const fatbin_image *image = &module->images[i];
        if (image->target.kind == FATBIN_PTX && target_compare(image->target, wanted) <= 0 &&
            (!best || target_compare(image->target, best->target) > 0))
            best = image;
    }
    return best;
}

/* Adds the module's own PTX for the target, or else that of its link inputs. */
static bool add_target_ptx(const load_unit *unit, target ptx, load_plan *plan) {
    const fatbin_image *own = find_nearest_ptx(unit->module, ptx);
    if (own && target_equal(own->target, ptx))
        return array_push(&plan->ptx, own);
    for (size_t i = 0; i < unit->inputs.count; i++) {
        const fatbin_image *image = find_nearest_ptx(unit->inputs.items[i], ptx);
        if (image && !array_push(&plan->ptx, image))
            return false;
    }
    return true;
}

fatbin_error *loader_plan_target(const load_unit *unit, target ptx, const gpu *named,
                                 load_plan *out) {
    uint32_t unnamed = target_runs_on(ptx, DEFAULT_GPU_NUMBER) ? DEFAULT_GPU_NUMBER : ptx.number;
    platform on = {named ? named->number : unnamed};
    *out = (load_plan){on.gpu, load_linked(unit, on)};
    /* This PTX runs even if the cubin is damaged. A cubin from other PTX is only an estimate. */
    fatbin_error_free(read_cubin(unit, out));
    if (!out->compiled || out->compiled->virtual_number != ptx.number)
        out->cubin = NULL;
    return add_target_ptx(unit, ptx, out) ? NULL : error_no_memory();
}

void load_plan_free(load_plan *plan) {
    array_free(&plan->ptx);
    fatbin_kernels_free(plan->compiled);
}
