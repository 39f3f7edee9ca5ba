/* Looks among made-up launches for one that suits a kernel. */
#include "commands/verify/guess.h"
#include "commands/verify/trial.h"
#include "emulator/ptx/front_end.h"
#include "spec/spec.h"

/* Warp instructions, unless --max-steps says otherwise. A wrong guess can mean an endless loop. */
enum { STEPS_FOR_A_GUESS = 1000000 };

/* From the best to the worst. */
typedef enum { FIT_CLEAN, FIT_FINDINGS, FIT_FAULT, FIT_TOO_LONG, FIT_REFUSED } fit;

typedef struct {
    guess_subject subject;
    program *program;
    ptxa_kernel *kernel;
    arena arena;

    fit best_fit;
    size_t best_count; /* of findings */
    spec_launch best;
    bool is_hopeless; /* it reached something that we lack */
} search;

static fit fit_of(const outcome *o) {
    const verify_finding *unjudged = outcome_first(o, VERIFY_UNJUDGED);
    if (o->finished)
        return o->findings ? FIT_FINDINGS : FIT_CLEAN;
    return unjudged && strcmp(unjudged->kind, "max-steps") == 0 ? FIT_TOO_LONG : FIT_FAULT;
}

static fit try_launch(search *s, const spec_launch *launch) {
    arena results = {0};
    outcome o;
    fatbin_error *error = program_run(s->program, s->kernel, launch, &results, &o);
    fit result = error ? FIT_REFUSED : fit_of(&o);
    size_t count = 0;
    for (const found *f = error ? NULL : o.findings; f; f = f->next, count++)
        s->is_hopeless |= strcmp(f->finding.kind, "unsupported") == 0;
    if (!s->best.entry || s->is_hopeless || result < s->best_fit ||
        (result == s->best_fit && count < s->best_count)) {
        s->best = *launch;
        s->best_fit = result;
        s->best_count = count;
    }
    fatbin_error_free(error);
    arena_free(&results);
    return result;
}

/* With `tries` false it takes the first guess as it is. */
static fatbin_error *find_best(search *s, bool tries) {
    for (size_t style = 0; style < GUESS_STYLES; style++) {
        spec_launch launch = {0};
        fatbin_error *error = guess_values(&s->arena, &s->subject, style, &launch);
        if (error)
            return error;
        for (size_t shape = 0; shape < GUESS_SHAPES; shape++) {
            if (!guess_shape(&s->subject, shape, &launch.shape))
                continue;
            if (!tries) {
                s->best = launch;
                return NULL;
            }
            fit result = try_launch(s, &launch);
            if (result == FIT_CLEAN || s->is_hopeless)
                return NULL;
            if (result == FIT_TOO_LONG)
                break;
        }
    }
    return s->best.entry ? NULL : error_new(FATBIN_ERR_LIMIT, "its launch bounds allow no block");
}

static fatbin_error *start_search(search *s, const target_programs *targets, const char *name) {
    size_t newest = 0;
    s->kernel = trial_find(targets, name, &newest);
    s->program = targets->items[newest].program;
    s->subject.kernel = ptx_kernel_syntax(s->kernel);
    const emu_kernel_resources *facts;
    fatbin_error *error = emu_kernel_lower(s->kernel, &facts);
    if (error)
        return error;
    s->subject.static_shared = facts->static_shared;
    return signature_read(&s->arena, s->subject.kernel, &s->subject.types);
}

/* A spec's buffers do not grow, so a run shows how large they must be, and which are written. */
static fatbin_error *learn_sizes(search *s) {
    outcome o;
    fatbin_error *error = program_run(s->program, s->kernel, &s->best, &s->arena, &o);
    for (size_t i = 0; i < s->best.value_count && !error; i++) {
        s->best.values[i].is_written = outcome_changed(&o, &s->best, i);
        s->best.values[i].contents = o.results[i].size > s->best.values[i].contents.size
                                         ? o.results[i]
                                         : s->best.values[i].contents;
    }
    return error;
}

static fatbin_error *suggest(verdicts *v, const search *s) {
    json_t *launch;
    fatbin_error *error = spec_launch_write(&s->best, NULL, &launch);
    if (!error && json_array_append_new(v->launches, launch) != 0)
        error = error_no_memory();
    return error;
}

/* Sets the limit on steps in every target, and returns what it was. */
static uint64_t limit_steps(const target_programs *targets, uint64_t steps) {
    uint64_t before = program_options(targets->items[0].program)->max_steps;
    for (size_t i = 0; i < targets->count; i++)
        program_options(targets->items[i].program)->max_steps = steps;
    return before;
}

static void end_search(verdicts *v, search *s, const target_programs *targets, const char *name,
                       fatbin_error *error) {
    if (error)
        verdicts_add_run(v,
                         (run_verdict){targets->items[0].target, name, -1, false, RUN_UNSUPPORTED},
                         "%s", fatbin_error_message(error));
    fatbin_error_free(error);
    arena_free(&s->arena);
    ptxa_kernel *kernel;
    for (size_t t = 0; (kernel = trial_find(targets, name, &t)); t++)
        emu_kernel_forget(kernel);
}

void trial_guess(verdicts *v, const target_programs *targets, const char *name) {
    search s = {0};
    uint64_t given = limit_steps(targets, STEPS_FOR_A_GUESS);
    if (given)
        limit_steps(targets, given);
    fatbin_error *error = start_search(&s, targets, name);
    if (!error)
        error = find_best(&s, true);
    if (!error)
        error = trial_launch(v, targets, &s.best, -1);
    if (!error && v->launches && s.best_fit != FIT_REFUSED)
        error = learn_sizes(&s);
    if (!error && v->launches)
        error = suggest(v, &s);
    limit_steps(targets, given);
    end_search(v, &s, targets, name, error);
}

void trial_suggest(verdicts *v, const target_programs *targets, const char *name) {
    search s = {0};
    fatbin_error *error = start_search(&s, targets, name);
    if (!error)
        error = find_best(&s, false);
    if (!error)
        error = suggest(v, &s);
    end_search(v, &s, targets, name, error);
}
