/* Judges one launch on each target. A launch from a spec is the user's word, so what goes wrong in
 * it is the kernel's fault. A made-up one proves nothing of that kind. */
#include "commands/verify/trial.h"

#include "commands/verify/compare.h"
#include "emulator/ptx/front_end.h"
#include "spec/signature.h"

enum { MOST_LACKS_NAMED = 3 };

typedef struct {
    verdicts *verdicts;
    const spec_launch *launch;
    bool is_guess;
    bool is_repeatable; /* nothing has been seen to make its results vary */
    bool has_warned;    /* a guess gets one warning at most */
    arena arena;
    text detail;

    /* The first clean run, with which the others are compared. */
    outcome reference;
    target reference_target;
    ptxa_kernel *reference_kernel;
} comparison;

ptxa_kernel *trial_find(const target_programs *targets, const char *name, size_t *index) {
    for (; *index < targets->count; ++*index) {
        ptxa_kernel *kernel = emu_find_kernel(program_module(targets->items[*index].program), name);
        if (kernel)
            return kernel;
    }
    return NULL;
}

/* Lists what the kernel needs and we lack, in the verdicts and, briefly, in `out`. */
static fatbin_error *list_lacks(verdicts *v, ptxa_kernel *kernel, text *out) {
    emu_unsupported *lacks;
    size_t count;
    fatbin_error *error = emu_kernel_unsupported(kernel, &lacks, &count);
    for (size_t i = 0; i < count; i++) {
        const emu_unsupported *lack = &lacks[i];
        const char *what = arena_strdup(&v->arena, lack->what);
        v->failed |= !what || !array_push(&v->lacks, what);
        if (i < MOST_LACKS_NAMED)
            text_printf(out, "%s%s (PTX line %u)", i ? ", " : "needs ", lack->what, lack->location.position);
        else if (i == MOST_LACKS_NAMED)
            text_printf(out, " and %zu more", count - i);
    }
    free(lacks);
    return error;
}

void trial_lower(verdicts *v, const target_programs *targets, const char *name) {
    ptxa_kernel *kernel;
    for (size_t t = 0; (kernel = trial_find(targets, name, &t)); t++) {
        text lacks = {0};
        fatbin_error *error = list_lacks(v, kernel, &lacks);
        run_verdict run = {targets->items[t].target, name, -1};
        run.status = error || lacks.size ? RUN_UNSUPPORTED : RUN_RUNNABLE;
        verdicts_add_run(v, run, "%s", error ? fatbin_error_message(error) : text_string(&lacks));
        fatbin_error_free(error);
        text_free(&lacks);
    }
}

/* These seldom depend on the data, so they are worth a warning even under a guess. */
static bool is_suspicious(const char *kind) {
    return strcmp(kind, "shared-race") == 0 || strcmp(kind, "divergent-barrier") == 0 ||
           strcmp(kind, "warp-mask") == 0;
}

static void add_guess_finding(comparison *c, verify_finding finding) {
    const ptxa_launch_opts *shape = &c->launch->shape;
    finding.message =
        arena_printf(&c->arena,
                     "%s\nthis may come of the made-up launch (--grid %u,%u,%u --block "
                     "%u,%u,%u); a --spec would settle it",
                     finding.message, shape->grid[0], shape->grid[1], shape->grid[2],
                     shape->block[0], shape->block[1], shape->block[2]);
    c->has_warned = true;
    c->verdicts->failed |= !finding.message;
    if (finding.message)
        verdicts_add_finding(c->verdicts, SEVERITY_WARNING, &finding);
}

/* A run with findings. */
static void judge_unclean(comparison *c, run_verdict run, const outcome *o) {
    const verify_finding *fault = outcome_first(o, VERIFY_FAULT);
    const verify_finding *unjudged = outcome_first(o, VERIFY_UNJUDGED);
    bool is_lacking = unjudged && strcmp(unjudged->kind, "unsupported") == 0;
    for (const found *f = o->findings; f; f = f->next) {
        bool is_fault = f->finding.verdict == VERIFY_FAULT;
        if (!c->is_guess)
            verdicts_add_finding(c->verdicts, is_fault ? SEVERITY_ERROR : SEVERITY_NOTE,
                                 &f->finding);
        else if (is_suspicious(f->finding.kind) && !c->has_warned)
            add_guess_finding(c, f->finding);
    }
    bool blames_guess = c->is_guess && !is_lacking;
    if (blames_guess)
        run.status = o->finished ? RUN_RAN : RUN_RUNNABLE;
    else
        run.status = fault && !c->is_guess ? RUN_FAILED : RUN_UNSUPPORTED;
    text_clear(&c->detail);
    summarise_finding(&c->detail, fault && run.status != RUN_UNSUPPORTED ? fault : unjudged);
    verdicts_add_run(c->verdicts, run, "%s%s", blames_guess ? "no made-up launch suited it: " : "",
                     text_string(&c->detail));
}

static fatbin_error *run_shuffled(comparison *c, program *p, ptxa_kernel *kernel, outcome *out) {
    ptxa_device_opts *options = program_options(p);
    ptxa_device_opts usual = *options;
    options->flags |= PTXA_DEVICE_SHUFFLE;
    options->seed++;
    fatbin_error *error = program_run(p, kernel, c->launch, &c->arena, out);
    *options = usual;
    return error;
}

static void fail_run(comparison *c, run_verdict run, const char *kind, const char *context) {
    run.status = RUN_FAILED;
    verdicts_add_run(c->verdicts, run, "%s%s", context, text_string(&c->detail));
    verdicts_add_problem(c->verdicts, SEVERITY_ERROR, kind, run.name, "on %s, %s%s",
                         target_name(run.target).text, context, text_string(&c->detail));
}

/* With no race, results vary only by the order of atomics, which is often as it was meant. */
static void judge_varying(comparison *c, run_verdict run, bool has_expectation) {
    c->is_repeatable = false;
    run.status = has_expectation ? RUN_PASSED : RUN_RAN;
    verdicts_add_run(c->verdicts, run, "its results depend on the schedule");
    if (!c->is_guess)
        verdicts_add_problem(c->verdicts, has_expectation ? SEVERITY_WARNING : SEVERITY_NOTE,
                             "schedule-dependent", run.name,
                             "with blocks and warps in another order, %s", text_string(&c->detail));
}

static uint32_t static_shared_of(ptxa_kernel *kernel) {
    const emu_kernel_resources *facts;
    fatbin_error_free(emu_kernel_lower(kernel, &facts)); /* it has just run */
    return facts ? facts->static_shared : 0;
}

/* Code that is tuned for each target, as CUB's is, needs a launch to match. */
static bool is_tuned_alike(ptxa_kernel *a, ptxa_kernel *b) {
    return ptx_max_threads(ptx_kernel_syntax(a)) == ptx_max_threads(ptx_kernel_syntax(b)) &&
           static_shared_of(a) == static_shared_of(b);
}

static void judge_agreeing(comparison *c, ptxa_kernel *kernel, run_verdict run, const outcome *o) {
    bool is_compared = c->reference_kernel && c->is_repeatable &&
                       (!c->is_guess || is_tuned_alike(kernel, c->reference_kernel));
    if (is_compared && !outcomes_agree(c->launch, o, &c->reference, &c->detail)) {
        const char *context =
            arena_printf(&c->arena, "it differs from %s: ", target_name(c->reference_target).text);
        fail_run(c, run, "target-mismatch", context ? context : "");
        return;
    }
    bool has_effect = outcome_has_effect(c->launch, o);
    run.status = has_effect ? RUN_CONSISTENT : RUN_RAN;
    if (!has_effect)
        verdicts_add_run(c->verdicts, run, "it changed no buffer, so there is nothing to compare");
    else if (is_compared)
        verdicts_add_run(c->verdicts, run, "agrees with %s", target_name(c->reference_target).text);
    else
        verdicts_add_run(c->verdicts, run, "two schedules agree");
    if (!c->reference_kernel) {
        c->reference_kernel = kernel;
        c->reference = *o;
        c->reference_target = run.target;
    }
}

static fatbin_error *judge_target(comparison *c, program *p, ptxa_kernel *kernel, run_verdict run) {
    outcome usual;
    outcome shuffled;
    fatbin_error *error = program_run(p, kernel, c->launch, &c->arena, &usual);
    if (error)
        return error;
    text_clear(&c->detail);
    bool has_expectation = launch_has_expectation(c->launch);
    if (usual.findings) {
        judge_unclean(c, run, &usual);
        return NULL;
    }
    if (!meets_expectation(c->launch, &usual, &c->detail)) {
        fail_run(c, run, "wrong-result", "");
        return NULL;
    }
    error = run_shuffled(c, p, kernel, &shuffled);
    if (error)
        return error;
    if (shuffled.findings) {
        judge_unclean(c, run, &shuffled);
    } else if (has_expectation ? !meets_expectation(c->launch, &shuffled, &c->detail)
                               : !outcomes_agree(c->launch, &shuffled, &usual, &c->detail)) {
        judge_varying(c, run, has_expectation);
    } else if (has_expectation) {
        run.status = RUN_PASSED;
        verdicts_add_run(c->verdicts, run, "as expected, on two schedules");
    } else {
        judge_agreeing(c, kernel, run, &usual);
    }
    return NULL;
}

fatbin_error *trial_launch(verdicts *v, const target_programs *targets, const spec_launch *launch,
                           int64_t index) {
    comparison c = {v, launch, .is_guess = index < 0, .is_repeatable = true};
    fatbin_error *error = NULL;
    ptxa_kernel *kernel;
    for (size_t t = 0; !error && (kernel = trial_find(targets, launch->entry, &t)); t++) {
        signature types;
        error = signature_read(&c.arena, ptx_kernel_syntax(kernel), &types);
        c.is_repeatable &= !error && !types.reads_clock;
        run_verdict run = {targets->items[t].target, launch->entry, index, .executed = true};
        if (!error)
            error = judge_target(&c, targets->items[t].program, kernel, run);
        if (error && c.is_guess) { /* this target's parameters or bounds are others */
            run.executed = false;
            run.status = RUN_RUNNABLE;
            verdicts_add_run(v, run, "no made-up launch suited it: %s",
                             fatbin_error_message(error));
            v->failed |= fatbin_error_code(error) == FATBIN_ERR_NO_MEMORY;
            fatbin_error_free(error);
            error = NULL;
        } else if (!error && !v->failed &&
                   v->runs.items[v->runs.count - 1].status == RUN_UNSUPPORTED) {
            text_clear(&c.detail);
            error = list_lacks(v, kernel, &c.detail);
        }
    }
    v->failed |= c.detail.failed;
    text_free(&c.detail);
    arena_free(&c.arena);
    return error;
}
