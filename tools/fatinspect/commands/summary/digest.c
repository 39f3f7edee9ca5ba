/* Describes one binary in a headline, two tables and a few notes. */
#include "commands/summary/digest.h"

#include "compat/module_groups.h"
#include "compat/target_set.h"
#include "gpus/gpu.h"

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

fatbin_error *digest_of(document *d, const survey *s, const verdict *matrix, digest *out) {
    *out = (digest){0};
    text words = {0};
    toolkit_range toolkits = survey_toolkits(s);
    if (toolkits.first)
        text_add(&words, version_name(toolkits.first).text);
    if (toolkits.last != toolkits.first)
        text_printf(&words, " to %s", version_name(toolkits.last).text);
    out->toolkit = document_keep(d, &words);

    note_verdicts(&words, matrix);
    note_embedded(&words, s);
    out->notes = document_keep(d, &words);
    return totals_of(s, matrix, &d->arena, &out->totals);
}

static void show_headline(document *d, const digest *summed) {
    text line = {0};
    bool has_counts = summed->totals.kernels != FATBIN_UNKNOWN || summed->totals.modules;
    text_printf(&line, "%s: %s%s", summed->label, format_name(summed->totals.format),
                has_counts ? ", " : "");
    if (summed->totals.kernels != FATBIN_UNKNOWN) {
        text_add_count(&line, (uint64_t)summed->totals.kernels);
        text_printf(&line, " kernel%s%s", plural((uint64_t)summed->totals.kernels),
                    summed->totals.modules ? " in " : "");
    }
    if (summed->totals.modules) {
        text_add_count(&line, summed->totals.modules);
        text_printf(&line, " %smodule%s", summed->totals.embedded ? "embedded " : "",
                    plural(summed->totals.modules));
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
    for (size_t i = 0; i < summed->totals.target_count; i++) {
        const target_total *total = &summed->totals.targets[i];
        counted &= total->kernels != FATBIN_UNKNOWN || total->target.kind > FATBIN_PTX;
        compressed |= total->bytes > total->stored_bytes + MIB;
    }
    table *rows = document_table(d, "targets", columns, COUNT_OF(columns), FOR_PEOPLE);
    for (size_t i = 0; i < summed->totals.target_count; i++) {
        const target_total *total = &summed->totals.targets[i];
        table_add(rows, cell_text(target_name(total->target).text),
                  cell_text(kinds[total->target.kind]),
                  summed->totals.modules > 1 ? cell_count(total->modules) : cell_null(),
                  counted ? cell_figure(total->kernels) : cell_null(), cell_count(total->bytes),
                  compressed ? cell_count(total->stored_bytes) : cell_null());
    }
}

void digest_show(document *d, const digest *summed) {
    show_headline(d, summed);
    show_targets(d, summed);
    gpu_ranges_show(d, &summed->totals.ranges);
    document_details(d, "", summed->notes);
    document_details(d, "warning: ", summed->warnings);
}
