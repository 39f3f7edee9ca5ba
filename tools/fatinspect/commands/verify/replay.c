/* Finds each launch's kernel in a binary, and tries the launch on every copy of it. */
#include "commands/verify/replay.h"

#include "cli/catalogue.h"
#include "cli/progress.h"

typedef struct {
    replay *replay;
    const verify_options *options;
    tally *tally;
    binary *binary;
    catalogue catalogue;
    loaded_unit *loaded; /* one for each unit; zeros until a launch needs it */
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

static const loaded_unit *load_once(binary_replay *r, const load_unit *unit) {
    loaded_unit *loaded = &r->loaded[unit - r->catalogue.units.items];
    if (!loaded->unit) {
        verdicts repeated = {0}; /* verify_unit() has reported these already. */
        *loaded = verify_open(r->options, unit, &repeated);
        verdicts_free(&repeated);
    }
    return loaded;
}

static fatbin_error *replay_copy(binary_replay *r, const catalogue_entry *copy, spec_launch *launch,
                                 size_t index) {
    verdicts v = {.module = copy->unit->module};
    launch->entry = copy->name;
    fatbin_error *error = verify_launch(load_once(r, copy->unit), launch, index, &v);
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
    if (!error && copies.count > 0 &&
        filter_keeps_kernel(&r->tally->in->filter, copies.items[0].name,
                            copies.items[0].demangled)) {
        spec_launch launch;
        error = spec_launch_read(s, index, a, &launch);
        for (size_t i = 0; i < copies.count && !error; i++)
            error = replay_copy(r, &copies.items[i], &launch, index);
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

void replay_binary(replay *from, const verify_options *options, tally *t, binary *b) {
    binary_replay r = {from, options, t, b};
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
        verify_close(&r.loaded[i]);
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
