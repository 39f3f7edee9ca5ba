/* Picks the PTX that stands for the image that the driver would load. */
#include "loader/loader.h"

#include "compat/target_set.h"

#define H100 90

/* The PTX with the cubin's virtual number, and with its suffix if there is a choice. */
static const fatbin_image *source_of(const fatbin_module *module, target source, uint32_t gpu) {
    const fatbin_image *found = NULL;
    for (size_t i = 0; i < module->image_count; i++) {
        const fatbin_image *image = &module->images[i];
        target t = image->target;
        if (t.kind != FATBIN_PTX || t.number != source.number || !target_runs_on(t, gpu))
            continue;
        if (t.suffix == source.suffix)
            return image;
        if (!found || !t.suffix)
            found = image;
    }
    return found;
}

static fatbin_error *read_source_target(const fatbin_image *cubin, target *out) {
    fatbin_kernels *contents = NULL;
    fatbin_error *err = fatbin_kernels_read(cubin, &contents);
    if (err)
        return err;
    *out = (target){FATBIN_PTX, contents->virtual_number, cubin->target.suffix};
    fatbin_kernels_free(contents);
    return NULL;
}

static fatbin_error *add_ptx_of(const fatbin_module *module, uint32_t gpu, run_plan *plan,
                                target source) {
    const fatbin_image *ptx = plan->cubin ? source_of(module, source, gpu) : NULL;
    if (!ptx) {
        ptx = load_module(module, (platform){.gpu = gpu, .force_jit = true}).image;
        plan->substitute |= ptx && plan->cubin;
    }
    return !ptx || array_push(&plan->ptx, ptx) ? NULL : error_no_memory();
}

fatbin_error *run_plan_make(const load_unit *unit, platform on, run_plan *out) {
    *out = (run_plan){.load = load_linked(unit, on)};
    if (!load_works(out->load))
        return NULL;
    if (out->load.outcome == LOAD_NATIVE && out->load.image->module == unit->module)
        out->cubin = out->load.image;

    target source = {0};
    target_set targets = unit_targets(unit);
    fatbin_error *err = NULL;
    if (out->cubin && target_set_first(&targets, FATBIN_PTX))
        err = read_source_target(out->cubin, &source);
    if (!err)
        err = add_ptx_of(unit->module, on.gpu, out, source);
    if (!err && out->ptx.count == 0) {
        for (size_t i = 0; !err && i < unit->inputs.count; i++)
            err = add_ptx_of(unit->inputs.items[i], on.gpu, out, source);
        out->without_ptx = unit->inputs.count - out->ptx.count;
    }
    if (err)
        run_plan_free(out);
    return err;
}

void run_plan_free(run_plan *plan) {
    array_free(&plan->ptx);
}

/* What cannot be read is taken to have kernels; whoever loads it reports the damage. */
static bool has_kernels(const load_unit *unit) {
    const fatbin_image *image = smallest_readable_image(unit->module);
    if (!image)
        return false;
    fatbin_kernels *contents = NULL;
    fatbin_error *err = fatbin_kernels_read(image, &contents);
    bool found = err || contents->count > 0;
    fatbin_error_free(err);
    fatbin_kernels_free(contents);
    return found;
}

static bool all_load_on(const load_unit *units, size_t count, uint32_t gpu) {
    for (size_t i = 0; i < count; i++)
        if (!load_works(load_linked(&units[i], (platform){.gpu = gpu})) && has_kernels(&units[i]))
            return false;
    return true;
}

uint32_t default_emulated_gpu(const load_unit *units, size_t count) {
    if (all_load_on(units, count, H100))
        return H100;
    target_set gpus = {0};
    for (size_t i = 0; i < count; i++) {
        target_set targets = has_kernels(&units[i]) ? unit_targets(&units[i]) : (target_set){0};
        for (size_t j = 0; j < targets.count; j++)
            target_set_add(&gpus, (target){FATBIN_CUBIN, targets.items[j].number, 0});
    }
    for (size_t i = gpus.count; i-- > 0;)
        if (all_load_on(units, count, gpus.items[i].number))
            return gpus.items[i].number;
    return gpus.count ? gpus.items[gpus.count - 1].number : H100;
}
