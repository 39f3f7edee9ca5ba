/* Verdicts in words: what happens, to which kernels, and what to do about it. */
#include "compat/verdict.h"

#include "compat/arch_list.h"
#include "compat/module_groups.h"

/* Fewer holes than this look like an oversight, whatever their targets. */
#define SPECIALISED_FROM 10

const char *status_name(ptxa_status status) {
    static const char *const names[] = {
        [PTXA_NATIVE] = "native",   [PTXA_JIT] = "jit",     [PTXA_UNKNOWN] = "unknown",
        [PTXA_PARTIAL] = "partial", [PTXA_FAILS] = "fails",
    };
    return names[status];
}

void module_verdict_reason(text *out, const survey *s, const module_verdict *m, platform on) {
    switch (m->obstacle) {
    case OBSTACLE_NONE: load_explain(out, m->unit, on, m->load); break;
    case OBSTACLE_INPUT_LEFT_OUT: {
        load_unit input = {.module = m->left_out};
        text_add(out, "loads without its link input, ");
        describe_module(out, s, m->left_out);
        text_add(out, ", which has ");
        load_describe_targets(out, &input);
        break;
    }
    case OBSTACLE_NEWER_TOOLKIT:
        text_printf(out, "was built with CUDA %s, which needs driver %s or later",
                    version_name(survey_toolkit(s, m->load.image)).text,
                    driver_name(m->min_driver).text);
        break;
    case OBSTACLE_NEWER_GPU:
        text_printf(out, "has %s, but the GPU itself needs driver %s or later",
                    m->load.image->target_name.text, driver_name(driver_for_gpu(on.gpu)).text);
        break;
    }
}

static void describe_fix(text *out, platform on, const driver_version *driver, bool image,
                         bool both) {
    if (driver)
        text_printf(out, "update the driver to %s or later", driver_name(*driver).text);
    if (driver && image)
        text_add(out, both ? ", and " : ", or ");
    if (image) {
        target_set wanted = {0};
        target_set_add(&wanted, (target){FATBIN_CUBIN, on.gpu, 0});
        describe_adding(out, &wanted);
    }
    const toolkit *cuda = driver_toolkit(on.driver);
    if (driver && !image && cuda && driver_meets(on.driver, driver_for_gpu(on.gpu)))
        text_printf(out, ", or build with CUDA %u.x", cuda->version / 10);
}

void module_verdict_fix(text *out, const module_verdict *m, platform on) {
    bool old_driver = !driver_meets(on.driver, m->min_driver);
    bool old_for_gpu = !driver_meets(on.driver, driver_for_gpu(on.gpu));
    bool image = m->load.outcome != LOAD_NATIVE || m->left_out;
    describe_fix(out, on, old_driver ? &m->min_driver : NULL, image && !(old_driver && old_for_gpu),
                 false);
}

/* Whether some module has no image for the GPU under any driver. */
static bool has_hole(const verdict *v) {
    const survey *s = v->survey;
    platform newest = v->on;
    newest.driver = (driver_version){0};
    return verdict_of_binary(s, newest).status > PTXA_JIT;
}

void verdict_fix(text *out, const verdict *v) {
    if (v->damaged || v->modules == 0)
        return;
    bool old_for_gpu = !driver_meets(v->on.driver, driver_for_gpu(v->on.gpu));
    if (!v->driver_would_help && !old_for_gpu) {
        describe_fix(out, v->on, NULL, v->image_would_help, false);
        return;
    }
    driver_version needed = driver_later(v->min_driver, driver_for_gpu(v->on.gpu));
    bool hole = has_hole(v);
    describe_fix(out, v->on, &needed, hole || (v->image_would_help && !old_for_gpu), hole);
}

static void add_share(text *out, const verdict *v, size_t part, const char *one, const char *many) {
    const char *noun = v->survey->by_embedded ? "embedded module" : "module";
    bool is_plural = describe_share(out, part, v->modules, noun);
    text_printf(out, " %s", is_plural ? many : one);
}

static void headline_of_success(text *out, const verdict *v) {
    if (v->status == PTXA_NATIVE) {
        add_share(out, v, v->count[PTXA_NATIVE], "has", "have");
        text_printf(out, " a cubin for it");
    } else {
        add_share(out, v, v->count[PTXA_JIT], "is", "are");
        text_add(out, " compiled from PTX at load time");
    }
    if (v->image)
        text_printf(out, " (%s)", v->image);
}

static void headline_of_failure(text *out, const verdict *v) {
    size_t lacking = v->count[PTXA_FAILS];
    if (lacking == 0) {
        add_share(out, v, v->count[PTXA_PARTIAL], "lacks", "lack");
        text_add(out, " some kernels");
    } else if (v->driver_would_help) {
        add_share(out, v, lacking, "does", "do");
        text_printf(out, " not load under driver %s", driver_name(v->on.driver).text);
    } else {
        add_share(out, v, lacking, "has", "have");
        text_add(out, " no usable image");
    }
}

void verdict_headline(text *out, const verdict *v) {
    if (v->damaged) {
        text_add(out, "a part of it could not be read");
    } else if (v->modules == 0) {
        text_add(out, "it has no kernels and no variables, so there is nothing to judge");
    } else if (v->status <= PTXA_JIT) {
        headline_of_success(out, v);
    } else if (v->status == PTXA_UNKNOWN) {
        add_share(out, v, v->count[PTXA_UNKNOWN], "has", "have");
        text_add(out, " no image that is promised to run");
    } else {
        headline_of_failure(out, v);
    }
}

void verdict_details(text *out, const verdict *v) {
    const survey *s = v->survey;
    module_groups groups = {0};
    text remark = {0};
    for (size_t i = 0; i < s->units.count && v->status > PTXA_JIT; i++) {
        const load_unit *unit = &s->units.items[i];
        if (!survey_counts(s, unit) || unit->module->damaged)
            continue;
        module_verdict m = verdict_of_module(s, unit, v->on);
        if (m.status <= PTXA_JIT)
            continue;
        text_clear(&remark);
        module_verdict_reason(&remark, s, &m, v->on);
        module_groups_add(&groups, s, unit->module, text_string(&remark));
    }
    out->failed |= remark.failed;
    text_free(&remark);
    module_groups_finish(&groups, s, out);
}

void verdict_reason(text *out, const verdict *v) {
    verdict_headline(out, v);
    text details = {0};
    verdict_details(&details, v);
    const char *separator = ": ";
    for (const char *line = text_string(&details); *line; separator = "; ") {
        size_t length = strcspn(line, "\n");
        text_add(out, separator);
        text_append(out, line, length);
        line += length + (line[length] != '\0');
    }
    out->failed |= details.failed;
    text_free(&details);
}

static bool has_cubin(const fatbin_module *module, target t) {
    for (size_t i = 0; i < module->image_count; i++)
        if (target_equal(module->images[i].target, t))
            return true;
    return false;
}

/* One list of targets with holes in it is a build's mistake. But where modules that run lack the
 * targets of those that do not, each was built for its own GPUs on purpose. */
bool verdict_looks_specialised(const verdict *v) {
    const survey *s = v->survey;
    if (v->status != PTXA_PARTIAL || v->count[PTXA_FAILS] < SPECIALISED_FROM ||
        v->driver_would_help)
        return false;
    const fatbin_image *theirs = smallest_readable_image(v->typical.unit->module);
    for (size_t i = 0; theirs && i < s->units.count; i++) {
        const load_unit *unit = &s->units.items[i];
        if (survey_counts(s, unit) && load_works(load_linked(unit, v->on)) &&
            !has_cubin(unit->module, theirs->target))
            return true;
    }
    return false;
}
