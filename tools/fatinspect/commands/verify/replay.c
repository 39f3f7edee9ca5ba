/* Finds each launch's kernel in a binary, and tries the launch on every copy of it. */
#include "commands/verify/replay.h"

#include "cli/progress.h"
#include "commands/run/catalogue.h"
#include "compat/target_set.h"
#include "emulator/ptx/front_end.h"
#include "spec/signature.h"

typedef struct {
    bool is_open;
    target_programs targets;
} loaded_unit;

typedef struct {
    replay *replay;
    verify_plan *plan;
    tally *tally;
    binary *binary;
    catalogue catalogue;
    loaded_unit *loaded; /* by unit */
} binary_replay;

fatbin_error *replay_open(const char *path, replay *out) {
    *out = (replay){0};
    fatbin_error *error = spec_open(path, &out->spec);
    if (error)
        return error;
    out->is_found = calloc(spec_launch_count(&out->spec) + 1, sizeof *out->is_found);
    return out->is_found ? NULL : error_no_memory();
}

void replay_close(replay *r) {
    spec_close(&r->spec);
    free(r->is_found);
}

static const target_programs *targets_of(binary_replay *r, const load_unit *unit) {
    loaded_unit *loaded = &r->loaded[unit - r->catalogue.units.items];
    if (!loaded->is_open) {
        verdicts repeated = {0}; /* the check of the images has told all this */
        loaded->targets = open_targets(r->plan, unit, &repeated);
        loaded->is_open = true;
        verdicts_free(&repeated);
    }
    return &loaded->targets;
}

static fatbin_error *with_parameters(fatbin_error *error, const ptxa_kernel *kernel, arena *a) {
    signature types;
    fatbin_error *unread = signature_read(a, ptx_kernel_syntax(kernel), &types);
    text list = {0};
    for (uint32_t i = 0; !unread && i < ptx_kernel_syntax(kernel)->parameter_count; i++)
        text_printf(&list, "%s%s", i ? ", " : "", types.spellings[i]);
    error = error_wrap(error, "the kernel takes (%s)", text_string(&list));
    fatbin_error_free(unread);
    text_free(&list);
    return error;
}

static fatbin_error *replay_copy(binary_replay *r, const catalogue_entry *copy, spec_launch *launch,
                                 size_t index, arena *a) {
    const target_programs *targets = targets_of(r, copy->unit);
    verdicts v = {.module = copy->unit->module};
    fatbin_error *error = NULL;
    size_t newest = 0;
    const ptxa_kernel *kernel = trial_find(targets, copy->name, &newest);
    launch->entry = copy->name;
    if (!kernel) {
        target_set built = unit_targets(copy->unit);
        add_unrunnable(r->plan, copy->unit, &v,
                       (run_verdict){built.items[built.count - 1], copy->name, (int64_t)index});
    } else if (r->plan->depth == VERIFY_LOWER) {
        trial_lower(&v, targets, copy->name);
    } else {
        error = trial_launch(&v, targets, launch, (int64_t)index);
    }
    if (error && fatbin_error_code(error) == FATBIN_ERR_ARGUMENT)
        error = with_parameters(error, kernel, a);
    tally_add(r->tally, r->binary, &v);
    verdicts_free(&v);
    return error;
}

static fatbin_error *replay_launch(binary_replay *r, size_t index, arena *a) {
    const spec *s = &r->replay->spec;
    const char *ptx = spec_launch_ptx(s, index, a);
    if (r->replay->only_ptx && (!ptx || strcmp(ptx, r->replay->only_ptx) != 0))
        return NULL;
    catalogue_entries copies;
    fatbin_error *error = catalogue_find(&r->catalogue, spec_launch_entry(s, index),
                                         spec_launch_module(s, index), &copies);
    r->replay->is_found[index] |= copies.count > 0;
    if (!error && copies.count > 0 && plan_keeps_kernel(r->plan, copies.items[0].name)) {
        spec_launch launch;
        error = spec_launch_read(s, index, a, &launch);
        for (size_t i = 0; i < copies.count && !error; i++)
            error = replay_copy(r, &copies.items[i], &launch, index, a);
    }
    array_free(&copies);
    return error;
}

static void report(invocation *in, const spec *s, size_t index, fatbin_error *error) {
    error = error_wrap(error, "%s: launch %zu (%s)", s->path, index, spec_launch_entry(s, index));
    document_case(&in->document, s->path, spec_launch_entry(s, index), CASE_ERROR,
                  fatbin_error_message(error));
    fail_with(in, STATUS_ERROR, error);
}

void replay_binary(replay *from, verify_plan *plan, tally *t, binary *b) {
    binary_replay r = {from, plan, t, b};
    fatbin_error *error = catalogue_read(t->in, b, &r.catalogue);
    r.loaded = calloc(r.catalogue.units.count + 1, sizeof *r.loaded);
    if (error || !r.loaded)
        fail_with(t->in, STATUS_ERROR, error ? error : error_no_memory());
    size_t count = error || !r.loaded ? 0 : spec_launch_count(&from->spec);
    for (size_t i = 0; i < count; i++) {
        arena a = {0};
        progress_show(b->path, b->member, (double)i / (double)count);
        error = replay_launch(&r, i, &a);
        if (error)
            report(t->in, &from->spec, i, error);
        arena_free(&a);
    }
    for (size_t i = 0; r.loaded && i < r.catalogue.units.count; i++)
        close_targets(&r.loaded[i].targets);
    free(r.loaded);
    catalogue_free(&r.catalogue);
}

void replay_report_missing(const replay *r, invocation *in) {
    for (size_t i = 0; i < spec_launch_count(&r->spec); i++) {
        if (!r->is_found[i])
            report(in, &r->spec, i,
                   error_new(FATBIN_ERR_NOT_FOUND,
                             "there is no such kernel; `fatinspect kernels FILE` lists them"));
    }
}
