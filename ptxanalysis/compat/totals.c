/* Counts a binary's images, bytes and kernels for each target. */
#include "compat/totals.h"

#include "compat/target_set.h"

static bool any_unit_affects_verdict(const survey *s) {
    for (size_t i = 0; i < s->units.count; i++)
        if (survey_affects_verdict(s, &s->units.items[i]))
            return true;
    return false;
}

static bool add_images(image_list *out, const fatbin_module *module, bool only_ptx) {
    for (size_t i = 0; i < module->image_count; i++) {
        const fatbin_image *image = &module->images[i];
        if ((!only_ptx || image->target.kind == FATBIN_PTX) && !array_push(out, image))
            return false;
    }
    return true;
}

/* Collects the images of the units that affect the verdict, and the PTX of their link inputs. If no
 * unit affects it, it collects them all. Returns false if memory ran out. */
static bool collect_images(const survey *s, image_list *out) {
    bool all = !any_unit_affects_verdict(s);
    bool collected = true;
    for (size_t i = 0; i < s->units.count; i++) {
        const load_unit *unit = &s->units.items[i];
        if (!all && !survey_affects_verdict(s, unit))
            continue;
        collected &= add_images(out, unit->module, false);
        for (size_t j = 0; j < unit->inputs.count; j++)
            collected &= add_images(out, unit->inputs.items[j], true);
    }
    return collected;
}

static bool collect_samples(const survey *s, image_list *out) {
    for (size_t i = 0; i < s->units.count; i++) {
        const fatbin_image *sample = smallest_readable_image(s->units.items[i].module);
        if (sample && survey_affects_verdict(s, &s->units.items[i]) && !array_push(out, sample))
            return false;
    }
    return true;
}

static bool fits(const image_list *images, uint64_t budget) {
    for (size_t i = 0; i < images->count; i++) {
        if (images->items[i]->size > budget)
            return false;
        budget -= images->items[i]->size;
    }
    return true;
}

fatbin_error *totals_prepare(survey *s, uint64_t budget) {
    image_list images = {0};
    bool collected = collect_images(s, &images);
    if (collected && !fits(&images, budget)) {
        images.count = 0;
        collected = collect_samples(s, &images);
    }
    fatbin_error *err = collected ? NULL : error_no_memory();
    if (!err && fits(&images, budget))
        err = survey_read(s, &images);
    array_free(&images);
    return err;
}

static void add_to_total(target_total *total, const survey *s, const fatbin_image *image) {
    const image_facts *facts = survey_image(s, image);
    total->modules++;
    total->bytes += image->size;
    total->stored_bytes += image->payload.size;
    if (!facts)
        total->kernels = FATBIN_UNKNOWN;
    else if (total->kernels != FATBIN_UNKNOWN)
        total->kernels += (int64_t)facts->kernel_count;
}

/* Returns false if memory ran out. */
static bool total_targets(const survey *s, arena *a, binary_totals *out) {
    image_list images = {0};
    bool collected = collect_images(s, &images);
    target_set targets = {0};
    for (size_t i = 0; i < images.count; i++)
        target_set_add(&targets, images.items[i]->target);
    out->targets = arena_alloc(a, targets.count, sizeof *out->targets);
    for (; out->targets && out->target_count < targets.count; out->target_count++) {
        target_total *total = &out->targets[out->target_count];
        total->target = targets.items[out->target_count];
        for (size_t i = 0; i < images.count; i++)
            if (target_equal(images.items[i]->target, total->target))
                add_to_total(total, s, images.items[i]);
    }
    array_free(&images);
    return collected && out->targets;
}

static int64_t count_kernels(const survey *s) {
    int64_t kernels = 0;
    for (size_t i = 0; i < s->units.count; i++) {
        const fatbin_module *module = s->units.items[i].module;
        const image_facts *facts = survey_module(s, module);
        if (!survey_affects_verdict(s, &s->units.items[i]) || module->image_count == 0)
            continue;
        if (!facts)
            return FATBIN_UNKNOWN;
        kernels += (int64_t)facts->kernel_count;
    }
    return kernels;
}

fatbin_error *totals_of(const survey *s, const verdict *matrix, arena *a, binary_totals *out) {
    *out = (binary_totals){
        .format = s->file->format,
        .modules = matrix->modules,
        .embedded = s->by_embedded,
        .kernels = matrix->damaged ? FATBIN_UNKNOWN : count_kernels(s),
    };
    return total_targets(s, a, out) ? gpu_ranges_of(matrix, a, &out->ranges) : error_no_memory();
}
