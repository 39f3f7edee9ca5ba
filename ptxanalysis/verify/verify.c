/* Loads a unit's PTX targets, and takes its kernels through the steps of verification. */
#include "compat/target_set.h"
#include "runner/signature.h"
#include "verify/steps.h"

bool keeps_target(const loaded_unit *u, target t) {
    const verify_filter *filter = &u->options->filter;
    return !filter->keeps_target || filter->keeps_target(filter->context, t);
}

bool keeps_kernel(const loaded_unit *u, const char *name) {
    const verify_filter *filter = &u->options->filter;
    return !filter->keeps_kernel || filter->keeps_kernel(filter->context, name);
}

ptxa_kernel *find_kernel_from(const loaded_unit *u, const char *name, size_t *index) {
    for (; *index < u->targets.count; ++*index) {
        ptxa_kernel *kernel = emu_find_kernel(runner_module(u->targets.items[*index].module), name);
        if (kernel)
            return kernel;
    }
    return NULL;
}

static void open_target(loaded_unit *u, target ptx, verdicts *v) {
    const emulation_settings *settings = &u->options->settings;
    loaded_target opened = {ptx};
    load_plan plan;
    fatbin_error *error = loader_plan_target(u->unit, ptx, settings->gpu.gpu, &plan);
    if (!error)
        error = runner_open(&plan, settings, &opened.module);
    if (error && (fatbin_error_code(error) == FATBIN_ERR_UNSUPPORTED ||
                  fatbin_error_code(error) == FATBIN_ERR_LIMIT)) {
        verdicts_add_run(v, (run_verdict){ptx, NULL, NO_SPEC_INDEX, false, RUN_UNSUPPORTED}, "%s",
                         fatbin_error_message(error));
        fatbin_error_free(error);
    } else if (error) {
        verdicts_add_damage(v, error);
    } else if (array_push(&u->targets, opened)) {
        v->images_read += plan.ptx.count;
    } else {
        runner_close(opened.module);
        v->failed = true;
    }
    load_plan_free(&plan);
}

loaded_unit verify_open(const verify_options *options, const load_unit *unit, verdicts *v) {
    loaded_unit u = {options, unit};
    const gpu *named = options->settings.gpu.gpu;
    target_set targets = unit_targets(unit);
    for (size_t i = targets.count; i-- > 0;) {
        target t = targets.items[i];
        if (t.kind == FATBIN_PTX && keeps_target(&u, t) &&
            (!named || target_runs_on(t, named->number)))
            open_target(&u, t, v);
    }
    return u;
}

void verify_close(loaded_unit *u) {
    for (size_t i = 0; i < u->targets.count; i++)
        runner_close(u->targets.items[i].module);
    array_free(&u->targets);
}

/* Adds the verdict on a kernel that none of the loaded targets has. */
static void add_run_without_ptx(const loaded_unit *u, run_verdict run, verdicts *v) {
    run.status = RUN_UNSUPPORTED;
    target_spelling ptx = target_name((target){FATBIN_PTX, run.target.number, run.target.suffix});
    gpu_choice named = u->options->settings.gpu;
    if (!unit_has_ptx(u->unit))
        verdicts_add_run(v, run, "no PTX; build with -gencode arch=%s,code=%s too", ptx.text,
                         ptx.text);
    else if (named.gpu)
        verdicts_add_run(v, run, "it is in no PTX that runs on %s", gpu_label(named).text);
    else
        verdicts_add_run(v, run, "it is in no PTX that was loaded");
}

static void verify_kernel(const loaded_unit *u, const char *name, verdicts *v) {
    if (u->options->depth == VERIFY_RUN) {
        judge_best_guess(u, name, v);
        return;
    }
    check_support(u, name, v);
    if (u->options->suggestions.add)
        suggest_first_guess(u, name, v);
}

/* Visits each kernel once, in the order of the newest target that has it. */
static void verify_kernels(const loaded_unit *u, verdicts *v) {
    for (size_t t = 0; t < u->targets.count; t++) {
        ptxa_module *module = runner_module(u->targets.items[t].module);
        for (size_t k = 0; k < emu_kernel_count(module) && !v->failed; k++) {
            const char *name = emu_kernel_describe(emu_kernel_at(module, k))->name;
            size_t newest = 0;
            if (find_kernel_from(u, name, &newest) && newest == t && keeps_kernel(u, name))
                verify_kernel(u, name, v);
        }
    }
}

/* Notes a module whose kernels cannot even be listed, unless a filter asks for something else. */
static void note_unlistable(const loaded_unit *u, verdicts *v) {
    const fatbin_module *module = u->unit->module;
    const verify_filter *filter = &u->options->filter;
    if (module->image_count == 0 || smallest_readable_image(module) || unit_has_ptx(u->unit) ||
        filter->keeps_kernel || filter->keeps_target)
        return;
    v->is_unjudged = true;
    verdicts_add_problem(v, LEVEL_NOTE, "no-ptx", NULL,
                         "some modules hold only LTO-IR or obfuscated code, whose kernels "
                         "cannot be listed or run");
}

void verify_unit(const verify_options *options, const load_unit *unit, verdicts *out) {
    *out = (verdicts){.module = unit->module};
    loaded_unit u = verify_open(options, unit, out);
    bool all_ptx_loaded = out->damage.count == 0 && out->runs.count == 0;
    run_list without_ptx = {0};
    check_images(&u, out, &without_ptx);
    if (options->depth != VERIFY_IMAGES) {
        verify_kernels(&u, out);
        for (size_t i = 0; i < without_ptx.count && all_ptx_loaded; i++) {
            if (keeps_kernel(&u, without_ptx.items[i].name))
                add_run_without_ptx(&u, without_ptx.items[i], out);
        }
        note_unlistable(&u, out);
    }
    array_free(&without_ptx);
    verify_close(&u);
}

/* Puts the kernel's parameter types before the error's message. */
static fatbin_error *wrap_with_parameters(fatbin_error *error, const ptxa_kernel *kernel) {
    arena scratch = {0};
    signature types;
    fatbin_error *unread = signature_of_kernel(&scratch, kernel, &types);
    text list = {0};
    for (uint32_t i = 0; !unread && i < emu_kernel_describe(kernel)->parameter_count; i++)
        text_printf(&list, "%s%s", i ? ", " : "", types.spellings[i]);
    error = error_wrap(error, "the kernel takes (%s)", text_string(&list));
    fatbin_error_free(unread);
    text_free(&list);
    arena_free(&scratch);
    return error;
}

fatbin_error *verify_launch(const loaded_unit *u, const spec_launch *launch, size_t index,
                            verdicts *v) {
    const ptxa_kernel *kernel = find_kernel_from(u, launch->entry, &(size_t){0});
    fatbin_error *error = NULL;
    if (!kernel) {
        target_set built = unit_targets(u->unit);
        target newest = built.items[built.count - 1];
        add_run_without_ptx(u, (run_verdict){newest, launch->entry, (int64_t)index}, v);
    } else if (u->options->depth == VERIFY_SUPPORT) {
        check_support(u, launch->entry, v);
    } else {
        error = judge_launch(u, launch, (int64_t)index, v);
    }
    bool is_mismatch = error && fatbin_error_code(error) == FATBIN_ERR_ARGUMENT;
    return is_mismatch ? wrap_with_parameters(error, kernel) : error;
}
