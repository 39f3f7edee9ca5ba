/* The steps of verifying one module. */
#include "commands/verify/unit.h"

#include "base/demangle.h"
#include "compat/run_plan.h"
#include "emulator/ptx/front_end.h"

bool plan_keeps_target(verify_plan *plan, target t) {
    pthread_mutex_lock(&plan->filter_lock);
    bool is_kept = filter_keeps_target(plan->filter, t);
    pthread_mutex_unlock(&plan->filter_lock);
    return is_kept;
}

bool plan_keeps_kernel(verify_plan *plan, const char *name) {
    if (plan->filter->kernels.count == 0)
        return true;
    arena names = {0};
    const char *demangled = demangle(&names, name);
    pthread_mutex_lock(&plan->filter_lock);
    bool is_kept = filter_keeps_kernel(plan->filter, name, demangled ? demangled : name);
    pthread_mutex_unlock(&plan->filter_lock);
    arena_free(&names);
    return is_kept;
}

static void open_target(const verify_plan *plan, const ptx_set *set, verdicts *v,
                        target_programs *targets) {
    target_program opened = {set->target};
    fatbin_error *error = program_open(&set->images, &plan->settings, &opened.program);
    if (error && (fatbin_error_code(error) == FATBIN_ERR_UNSUPPORTED ||
                  fatbin_error_code(error) == FATBIN_ERR_LIMIT)) {
        verdicts_add_run(v, (run_verdict){set->target, NULL, -1, false, RUN_UNSUPPORTED}, "%s",
                         fatbin_error_message(error));
        fatbin_error_free(error);
    } else if (error) {
        verdicts_add_damage(v, error);
    } else if (array_push(targets, opened)) {
        v->images_read += set->images.count;
    } else {
        program_close(opened.program);
        v->failed = true;
    }
}

target_programs open_targets(verify_plan *plan, const load_unit *unit, verdicts *v) {
    target_programs targets = {0};
    const gpu *named = plan->settings.gpu.gpu;
    ptx_set_list sets;
    fatbin_error *error = ptx_sets_of(unit, &sets);
    for (size_t i = 0; !error && i < sets.count; i++) {
        target t = sets.items[i].target;
        if (plan_keeps_target(plan, t) && (!named || target_runs_on(t, named->number)))
            open_target(plan, &sets.items[i], v, &targets);
    }
    if (error)
        verdicts_add_damage(v, error);
    ptx_sets_free(&sets);
    return targets;
}

void close_targets(target_programs *targets) {
    for (size_t i = 0; i < targets->count; i++)
        program_close(targets->items[i].program);
    array_free(targets);
}

void add_unrunnable(const verify_plan *plan, const load_unit *unit, verdicts *v, run_verdict run) {
    run.status = RUN_UNSUPPORTED;
    target_spelling ptx = target_name((target){FATBIN_PTX, run.target.number, run.target.suffix});
    if (!unit_has_ptx(unit))
        verdicts_add_run(v, run, "no PTX; build with -gencode arch=%s,code=%s too", ptx.text,
                         ptx.text);
    else if (plan->settings.gpu.gpu)
        verdicts_add_run(v, run, "it is in no PTX that runs on %s",
                         gpu_label(plan->settings.gpu).text);
    else
        verdicts_add_run(v, run, "it is in no PTX that was loaded");
}

static void verify_kernel(const verify_plan *plan, const target_programs *targets, verdicts *v,
                          const char *name) {
    if (plan->depth == VERIFY_GUESS) {
        trial_guess(v, targets, name);
        return;
    }
    trial_lower(v, targets, name);
    if (plan->writes_spec)
        trial_suggest(v, targets, name);
}

/* Each kernel is taken up at the newest target that has it. */
static void verify_kernels(verify_plan *plan, const target_programs *targets, verdicts *v) {
    for (size_t t = 0; t < targets->count; t++) {
        ptxa_module *module = program_module(targets->items[t].program);
        for (size_t k = 0; k < emu_kernel_count(module) && !v->failed; k++) {
            const char *name = ptx_kernel_syntax(emu_kernel_at(module, k))->name;
            size_t newest = 0;
            if (trial_find(targets, name, &newest) && newest == t && plan_keeps_kernel(plan, name))
                verify_kernel(plan, targets, v, name);
        }
    }
}

static bool is_unlistable(const verify_plan *plan, const load_unit *unit) {
    return unit->module->image_count > 0 && !smallest_readable_image(unit->module) &&
           !unit_has_ptx(unit) && plan->filter->kernels.count + plan->filter->targets.count == 0;
}

void verify_unit(verify_plan *plan, const load_unit *unit, verdicts *out) {
    *out = (verdicts){.module = unit->module};
    if (plan->writes_spec) {
        out->launches = json_array();
        out->failed = !out->launches;
    }
    target_programs targets = open_targets(plan, unit, out);
    bool lost_ptx = out->damage.count > 0 || out->runs.count > 0;
    kernel_list cubin_only = {0};
    verify_images(plan, unit, &targets, out, &cubin_only);
    if (plan->depth != VERIFY_IMAGES)
        verify_kernels(plan, &targets, out);
    for (size_t i = 0; i < cubin_only.count && plan->depth != VERIFY_IMAGES && !lost_ptx; i++) {
        if (plan_keeps_kernel(plan, cubin_only.items[i].name))
            add_unrunnable(plan, unit, out, cubin_only.items[i]);
    }
    if (plan->depth != VERIFY_IMAGES && is_unlistable(plan, unit)) {
        out->is_unjudged = true;
        verdicts_add_problem(out, SEVERITY_NOTE, "no-ptx", NULL,
                             "some modules hold only LTO-IR or obfuscated code, whose kernels "
                             "cannot be listed or run");
    }
    array_free(&cubin_only);
    close_targets(&targets);
}
