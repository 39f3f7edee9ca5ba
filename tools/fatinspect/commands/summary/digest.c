/* Sums up a binary by target, and says it in a few lines. */
#include "commands/summary/digest.h"

#include "compat/module_groups.h"
#include "compat/target_set.h"
#include "gpus/gpu.h"

static bool any_unit_counts(const survey *s) {
    for (size_t i = 0; i < s->units.count; i++)
        if (survey_counts(s, &s->units.items[i]))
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

/* The images of the units that have a say, with the PTX that link inputs lend them. Where none has
 * a say, all are shown. False if memory ran out. */
static bool collect_images(const survey *s, image_list *out) {
    bool all = !any_unit_counts(s);
    bool collected = true;
    for (size_t i = 0; i < s->units.count; i++) {
        const load_unit *unit = &s->units.items[i];
        if (!all && !survey_counts(s, unit))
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
        if (sample && survey_counts(s, &s->units.items[i]) && !array_push(out, sample))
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

fatbin_error *digest_prepare(survey *s, uint64_t budget) {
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

static void total_targets(document *d, const survey *s, digest *out) {
    image_list images = {0};
    d->failed |= !collect_images(s, &images);
    target_set targets = {0};
    for (size_t i = 0; i < images.count; i++)
        target_set_add(&targets, images.items[i]->target);
    out->targets = arena_alloc(&d->arena, targets.count, sizeof *out->targets);
    d->failed |= !out->targets;
    for (; out->targets && out->target_count < targets.count; out->target_count++) {
        target_total *total = &out->targets[out->target_count];
        total->target = targets.items[out->target_count];
        for (size_t i = 0; i < images.count; i++)
            if (target_equal(images.items[i]->target, total->target))
                add_to_total(total, s, images.items[i]);
    }
    array_free(&images);
}

static int64_t count_kernels(const survey *s) {
    int64_t kernels = 0;
    for (size_t i = 0; i < s->units.count; i++) {
        const fatbin_module *module = s->units.items[i].module;
        const image_facts *facts = survey_module(s, module);
        if (!survey_counts(s, &s->units.items[i]) || module->image_count == 0)
            continue;
        if (!facts)
            return FATBIN_UNKNOWN;
        kernels += (int64_t)facts->kernel_count;
    }
    return kernels;
}

static void note_embedded(text *out, const survey *s) {
    size_t modules = 0;
    uint64_t stored = 0;
    target_set targets = {0};
    for (size_t i = 0; i < s->units.count && !s->by_embedded; i++) {
        const fatbin_module *module = s->units.items[i].module;
        if (module->origin != FATBIN_EMBEDDED)
            continue;
        modules++;
        stored += module->stored_size;
        for (size_t j = 0; j < module->image_count; j++)
            target_set_add(&targets, module->images[j].target);
    }
    if (s->by_embedded)
        text_add(out, "Its code lies in plain data, and it picks from that at run time; one usable "
                      "image is taken as enough.\n");
    if (modules == 0)
        return;
    text_add(out, "It also embeds ");
    text_add_count(out, modules);
    text_printf(out, " module%s (", plural(modules));
    text_add_size(out, stored);
    text_add(out, ") that it loads by itself, for ");
    target_set_describe(out, &targets);
    text_add(out, ".\n");
}

static void note_verdicts(text *out, const verdict *matrix) {
    if (matrix->damaged) {
        text_add(out, "Where it runs is unknown, since a part of it could not be read.\n");
        return;
    }
    if (matrix->modules == 0)
        text_add(out, "It has no kernels and no variables, so no GPU is ruled out.\n");
    if (matrix->modules && matrix->empty > 1) {
        text_add_count(out, matrix->empty);
        text_add(out, " more modules hold no kernels or variables, and are left out here.\n");
    }
    const verdict *partial = NULL;
    for (size_t i = 0; i < gpu_count(); i++) {
        if (verdict_looks_specialised(&matrix[i])) {
            text_add(out, "Partial is normal for libraries that choose kernels at run time.\n");
            return;
        }
        if (matrix[i].status == PTXA_PARTIAL && !is_tegra(matrix[i].on.gpu))
            partial = partial && partial->on.gpu >= 75 ? partial : &matrix[i];
    }
    if (partial)
        text_printf(out, "`fatinspect check --gpu sm_%u` names the kernels at stake.\n",
                    partial->on.gpu);
}

digest digest_of(document *d, const survey *s, const verdict *matrix) {
    digest summed = {
        .format = format_name(s->file->format),
        .modules = matrix->modules,
        .embedded = s->by_embedded,
        .kernels = matrix->damaged ? FATBIN_UNKNOWN : count_kernels(s),
        .reach = reach_of(d, matrix),
    };
    total_targets(d, s, &summed);

    text words = {0};
    toolkit_range toolkits = survey_toolkits(s);
    if (toolkits.first)
        text_add(&words, version_name(toolkits.first).text);
    if (toolkits.last != toolkits.first)
        text_printf(&words, " to %s", version_name(toolkits.last).text);
    summed.toolkit = document_keep(d, &words);

    note_verdicts(&words, matrix);
    note_embedded(&words, s);
    summed.notes = document_keep(d, &words);
    return summed;
}

static void show_headline(document *d, const digest *summed) {
    text line = {0};
    bool has_counts = summed->kernels != FATBIN_UNKNOWN || summed->modules;
    text_printf(&line, "%s: %s%s", summed->label, summed->format, has_counts ? ", " : "");
    if (summed->kernels != FATBIN_UNKNOWN) {
        text_add_count(&line, (uint64_t)summed->kernels);
        text_printf(&line, " kernel%s%s", plural((uint64_t)summed->kernels),
                    summed->modules ? " in " : "");
    }
    if (summed->modules) {
        text_add_count(&line, summed->modules);
        text_printf(&line, " %smodule%s", summed->embedded ? "embedded " : "",
                    plural(summed->modules));
    }
    if (summed->toolkit)
        text_printf(&line, ", built with CUDA %s", summed->toolkit);
    document_headline(d, TONE_STRONG, "%s", text_string(&line));
    d->failed |= line.failed;
    text_free(&line);
}

static void show_targets(document *d, const digest *summed) {
    static const column columns[] = {
        {NULL, "target"},
        {NULL, "kind"},
        {NULL, "images", .optional = true},
        {NULL, "kernels", .optional = true},
        {NULL, "size", STYLE_BYTES},
        {NULL, "on disk", STYLE_BYTES, .optional = true},
    };
    static const char *const kinds[] = {[FATBIN_CUBIN] = "cubin",
                                        [FATBIN_PTX] = "PTX",
                                        [FATBIN_LTO] = "LTO-IR",
                                        [FATBIN_OTHER] = "other"};
    /* A column that would be patchy, or would tell a small program nothing, is left out. */
    bool counted = true;
    bool compressed = false;
    for (size_t i = 0; i < summed->target_count; i++) {
        const target_total *total = &summed->targets[i];
        counted &= total->kernels != FATBIN_UNKNOWN || total->target.kind > FATBIN_PTX;
        compressed |= total->bytes > total->stored_bytes + MIB;
    }
    table *rows = document_table(d, "targets", columns, COUNT_OF(columns), FOR_PEOPLE);
    for (size_t i = 0; i < summed->target_count; i++) {
        const target_total *total = &summed->targets[i];
        table_add(rows, cell_text(target_name(total->target).text),
                  cell_text(kinds[total->target.kind]),
                  summed->modules > 1 ? cell_count(total->modules) : cell_null(),
                  counted ? cell_figure(total->kernels) : cell_null(), cell_count(total->bytes),
                  compressed ? cell_count(total->stored_bytes) : cell_null());
    }
}

void digest_show(document *d, const digest *summed) {
    show_headline(d, summed);
    show_targets(d, summed);
    reach_show(d, &summed->reach);
    document_details(d, "", summed->notes);
    document_details(d, "warning: ", summed->warnings);
}
