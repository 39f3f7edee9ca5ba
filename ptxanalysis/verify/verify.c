/* Loads a unit's targets, and takes its kernels through the steps of verification. */
#include "compat/target_set.h"
#include "runner/signature.h"
#include "verify/steps.h"

/* A made-up index must fault, and not land in another variable that a cubin has elsewhere. So the
 * gap is wide, and far from any power of two. */
enum { VARIABLE_GAP = 0x2b400 };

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

/* A reason may end with advice to build PTX, which is left out. */
void note_cubin_not_run(verdicts *v, target cubin, const char *name, const char *reason) {
    v->cubins_not_run++;
    verdicts_add_problem(v, LEVEL_NOTE, "cubin-not-run", name,
                         "the %s cubin cannot be run, so only the PTX is judged: %.*s",
                         target_name(cubin).text, (int)strcspn(reason, ";"), reason);
}

/* The cross-check needs the race and init checks, whichever the user asked for. */
static fatbin_error *open_module(loaded_unit *u, load_plan *plan, loaded_target opened) {
    emulation_settings settings = u->options->settings;
    settings.variable_gap = VARIABLE_GAP;
    if (opened.target.kind == FATBIN_PTX && settings.code == CODE_AUTO)
        settings.checks |= CHECK_RACE | CHECK_INIT;
    fatbin_error *error = runner_open(plan, &settings, &opened.module);
    if (error || array_push(&u->targets, opened))
        return error;
    runner_close(opened.module);
    return error_no_memory();
}

static void open_ptx(loaded_unit *u, target ptx, bool is_reference, verdicts *v) {
    load_plan plan;
    fatbin_error *error = loader_plan_target(u->unit, ptx, u->options->settings.gpu.gpu, &plan);
    if (!error)
        error = open_module(u, &plan, (loaded_target){ptx, .is_reference = is_reference});
    if (is_reference) {
        fatbin_error_free(error); /* Its cubins are then verified alone. */
    } else if (error && (fatbin_error_code(error) == FATBIN_ERR_UNSUPPORTED ||
                         fatbin_error_code(error) == FATBIN_ERR_LIMIT)) {
        verdicts_add_run(v, unjudged_run(ptx, NULL, NO_SPEC_INDEX), "%s",
                         fatbin_error_message(error));
        fatbin_error_free(error);
    } else if (error) {
        verdicts_add_damage(v, error);
    } else {
        v->images_read += plan.ptx.count;
    }
    load_plan_free(&plan);
}

/* check_images() reports a cubin that cannot be read, and the kernels of one that cannot be loaded.
 */
static void open_cubin(loaded_unit *u, target cubin, verdicts *v) {
    load_plan plan;
    fatbin_error *error = loader_plan_target(u->unit, cubin, u->options->settings.gpu.gpu, &plan);
    if (!error && plan.compiled && plan.compiled->count) {
        loaded_target opened = {cubin, .virtual_number = plan.compiled->virtual_number};
        error = open_module(u, &plan, opened);
        opened.lack = error ? arena_strdup(&u->arena, fatbin_error_message(error)) : NULL;
        v->failed |= error && (!opened.lack || !array_push(&u->unloaded_cubins, opened));
    }
    fatbin_error_free(error);
    load_plan_free(&plan);
}

static bool is_needed_by_cubin(const loaded_unit *u, target ptx) {
    for (size_t i = 0; i < u->targets.count && u->options->depth == VERIFY_RUN; i++) {
        if (u->targets.items[i].target.kind == FATBIN_CUBIN &&
            is_built_from(u, &u->targets.items[i], ptx))
            return true;
    }
    return false;
}

static int compare_descending(const void *a, const void *b) {
    return target_compare(((const loaded_target *)b)->target, ((const loaded_target *)a)->target);
}

/* The set of targets has the cubins first, so they are known when their PTX comes. */
loaded_unit verify_open(const verify_options *options, const load_unit *unit, verdicts *v) {
    loaded_unit u = {options, unit};
    const gpu *named = options->settings.gpu.gpu;
    code_choice code = options->settings.code;
    bool runs_cubins = code != CODE_PTX && options->depth != VERIFY_IMAGES;
    target_set targets = unit_targets(unit);
    for (const target *t = targets.items; t < targets.items + targets.count; t++) {
        if (named && !target_runs_on(*t, named->number))
            continue;
        if (t->kind == FATBIN_CUBIN && runs_cubins && keeps_target(&u, *t))
            open_cubin(&u, *t, v);
        if (t->kind == FATBIN_PTX && code != CODE_CUBIN &&
            (keeps_target(&u, *t) || is_needed_by_cubin(&u, *t)))
            open_ptx(&u, *t, !keeps_target(&u, *t), v);
    }
    array_sort(&u.targets, compare_descending);
    return u;
}

void verify_close(loaded_unit *u) {
    for (size_t i = 0; i < u->targets.count; i++)
        runner_close(u->targets.items[i].module);
    array_free(&u->targets);
    array_free(&u->unloaded_cubins);
    arena_free(&u->arena);
}

/* Adds the verdict on a kernel that cannot be run. Its reason is worked out, unless it has one. */
static void add_unloaded_run(const loaded_unit *u, run_verdict run, verdicts *v) {
    static const char *const kinds[] = {
        [CODE_AUTO] = "image", [CODE_PTX] = "PTX", [CODE_CUBIN] = "cubin"};
    run.status = RUN_UNSUPPORTED;
    const emulation_settings *settings = &u->options->settings;
    target_spelling ptx = target_name((target){FATBIN_PTX, run.target.number, run.target.suffix});
    target_spelling cubin =
        target_name((target){FATBIN_CUBIN, run.target.number, run.target.suffix});
    target_set built = unit_targets(u->unit);
    bool lacks_cubin = settings->code == CODE_CUBIN && !target_set_first(&built, FATBIN_CUBIN);
    if (run.reason)
        verdicts_add_run(v, run, "%s", run.reason);
    else if (lacks_cubin || (settings->code == CODE_PTX && !unit_has_ptx(u->unit)))
        verdicts_add_run(v, run, "no %s; build with -gencode arch=%s,code=%s too",
                         kinds[settings->code], ptx.text, lacks_cubin ? cubin.text : ptx.text);
    else if (settings->gpu.gpu)
        verdicts_add_run(v, run, "it is in no %s that runs on %s", kinds[settings->code],
                         gpu_label(settings->gpu).text);
    else
        verdicts_add_run(v, run, "it is in no %s that was loaded", kinds[settings->code]);
}

static void verify_kernel(const loaded_unit *u, const char *name, verdicts *v) {
    kernel_copies all;
    v->failed |= !copies_open(u, name, &all);
    if (all.count && u->options->depth != VERIFY_RUN)
        check_support(&all, v);
    if (all.count && (u->options->depth == VERIFY_RUN || u->options->suggestions.add))
        search_kernel(u->options, &all, v);
    copies_close(&all);
}

/* Visits each kernel once, in the order of the first target that has it. */
static void verify_kernels(const loaded_unit *u, verdicts *v) {
    for (size_t t = 0; t < u->targets.count; t++) {
        ptxa_module *module = runner_module(u->targets.items[t].module);
        for (size_t k = 0; k < emu_kernel_count(module) && !v->failed; k++) {
            const char *name = emu_kernel_describe(emu_kernel_at(module, k))->name;
            size_t first = 0;
            if (find_kernel_from(u, name, &first) && first == t && keeps_kernel(u, name))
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
    run_list unloaded = {0};
    check_images(&u, out, &unloaded);
    if (options->depth != VERIFY_IMAGES) {
        verify_kernels(&u, out);
        for (size_t i = 0; i < unloaded.count && all_ptx_loaded; i++) {
            if (keeps_kernel(&u, unloaded.items[i].name))
                add_unloaded_run(&u, unloaded.items[i], out);
        }
        note_unlistable(&u, out);
    }
    array_free(&unloaded);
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
    kernel_copies all;
    fatbin_error *error = copies_open(u, launch->entry, &all) ? NULL : error_no_memory();
    if (!error && !all.count) {
        target_set built = unit_targets(u->unit);
        run_verdict run = unjudged_run(built.items[built.count - 1], launch->entry, (int64_t)index);
        run.reason = u->unloaded_cubins.count ? u->unloaded_cubins.items->lack : NULL;
        add_unloaded_run(u, run, v);
    } else if (!error && u->options->depth == VERIFY_SUPPORT) {
        check_support(&all, v);
    } else if (!error) {
        error = judge_launch(u->options, &all, launch, (int64_t)index, 0, v);
    }
    if (error && fatbin_error_code(error) == FATBIN_ERR_ARGUMENT)
        error = wrap_with_parameters(error, all.copies->kernel);
    copies_close(&all);
    return error;
}
