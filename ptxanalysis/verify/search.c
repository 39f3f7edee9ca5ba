/* Searches the made-up launches of a kernel for the one that suits it best. */
#include "verify/guess.h"
#include "verify/steps.h"

/* A wrong guess can mean an endless loop, so by default it may run this many warp instructions. */
enum { STEPS_FOR_A_GUESS = 1000000 };

/* How well a launch suits the kernel, from the best to the worst. */
typedef enum { FIT_CLEAN, FIT_FINDINGS, FIT_FAULT, FIT_TOO_LONG, FIT_REFUSED } launch_fit;

typedef struct {
    guess_subject subject;
    loaded_module *module;
    ptxa_kernel *kernel;
    arena arena;

    launch_fit best_fit;
    size_t best_finding_count;
    spec_launch best;
    bool reached_unsupported; /* No other launch would do better, so the search ends. */
} search;

static launch_fit fit_of(const launch_result *result) {
    const verify_finding *unjudged = result_first_finding(result, VERIFY_UNJUDGED);
    if (result->finished)
        return result->findings.count ? FIT_FINDINGS : FIT_CLEAN;
    return unjudged && strcmp(unjudged->kind, "max-steps") == 0 ? FIT_TOO_LONG : FIT_FAULT;
}

static launch_fit try_launch(search *s, const spec_launch *launch) {
    arena results = {0};
    launch_result result;
    fatbin_error *error = runner_launch(s->module, s->kernel, launch, &results, &result);
    launch_fit quality = error ? FIT_REFUSED : fit_of(&result);
    size_t count = error ? 0 : result.findings.count;
    for (size_t i = 0; i < count; i++)
        s->reached_unsupported |= strcmp(result.findings.items[i].kind, "unsupported") == 0;
    if (!s->best.entry || s->reached_unsupported || quality < s->best_fit ||
        (quality == s->best_fit && count < s->best_finding_count)) {
        s->best = *launch;
        s->best_fit = quality;
        s->best_finding_count = count;
    }
    fatbin_error_free(error);
    arena_free(&results);
    return quality;
}

/* Sets `s->best`. Unless `runs` is set, it takes the first guess without trying it. */
static fatbin_error *find_best(search *s, bool runs) {
    for (size_t style = 0; style < GUESS_STYLES; style++) {
        spec_launch launch = {0};
        fatbin_error *error = guess_values(&s->arena, &s->subject, style, &launch);
        if (error)
            return error;
        for (size_t shape = 0; shape < GUESS_SHAPES; shape++) {
            if (!guess_shape(&s->subject, shape, &launch.shape))
                continue;
            if (!runs) {
                s->best = launch;
                return NULL;
            }
            launch_fit quality = try_launch(s, &launch);
            if (quality == FIT_CLEAN || s->reached_unsupported)
                return NULL;
            if (quality == FIT_TOO_LONG)
                break;
        }
    }
    return s->best.entry ? NULL : error_new(FATBIN_ERR_LIMIT, "its launch bounds allow no block");
}

static fatbin_error *start_search(search *s, const loaded_unit *u, const char *name) {
    size_t newest = 0;
    s->kernel = find_kernel_from(u, name, &newest);
    s->module = u->targets.items[newest].module;
    s->subject.kernel = emu_kernel_describe(s->kernel);
    const emu_kernel_resources *resources;
    fatbin_error *error = emu_kernel_lower(s->kernel, &resources);
    if (error)
        return error;
    s->subject.static_shared = resources->static_shared;
    return signature_of_kernel(&s->arena, s->kernel, &s->subject.types);
}

/* Runs the best launch to learn which buffers it writes, and how large they must be, since the
 * buffers of a spec do not grow. */
static fatbin_error *learn_sizes(search *s) {
    launch_result result;
    fatbin_error *error = runner_launch(s->module, s->kernel, &s->best, &s->arena, &result);
    for (size_t i = 0; i < s->best.value_count && !error; i++) {
        s->best.values[i].is_written = result_changed(&result, &s->best, i);
        s->best.values[i].contents = result.values[i].size > s->best.values[i].contents.size
                                         ? result.values[i]
                                         : s->best.values[i].contents;
    }
    return error;
}

/* Sets the limit on steps in every target. */
static void limit_steps(const loaded_unit *u, uint64_t steps) {
    for (size_t i = 0; i < u->targets.count; i++)
        runner_options(u->targets.items[i].module)->max_steps = steps;
}

/* Consumes `error`, and frees the search and the kernel's lowered code. */
static void end_search(search *s, const loaded_unit *u, const char *name, fatbin_error *error,
                       verdicts *v) {
    run_verdict run = {u->targets.items[0].target, name, NO_SPEC_INDEX, false, RUN_UNSUPPORTED};
    if (error)
        verdicts_add_run(v, run, "%s", fatbin_error_message(error));
    fatbin_error_free(error);
    arena_free(&s->arena);
    ptxa_kernel *kernel;
    for (size_t t = 0; (kernel = find_kernel_from(u, name, &t)); t++)
        emu_kernel_forget(kernel);
}

void judge_best_guess(const loaded_unit *u, const char *name, verdicts *v) {
    const launch_sink *sink = &u->options->suggestions;
    uint64_t max_steps = u->options->settings.device.max_steps;
    limit_steps(u, max_steps ? max_steps : STEPS_FOR_A_GUESS);
    search s = {0};
    fatbin_error *error = start_search(&s, u, name);
    if (!error)
        error = find_best(&s, true);
    if (!error)
        error = judge_launch(u, &s.best, NO_SPEC_INDEX, v);
    if (!error && sink->add && s.best_fit != FIT_REFUSED)
        error = learn_sizes(&s);
    if (!error && sink->add)
        error = sink->add(sink->context, &s.best);
    limit_steps(u, max_steps);
    end_search(&s, u, name, error, v);
}

void suggest_first_guess(const loaded_unit *u, const char *name, verdicts *v) {
    const launch_sink *sink = &u->options->suggestions;
    search s = {0};
    fatbin_error *error = start_search(&s, u, name);
    if (!error)
        error = find_best(&s, false);
    if (!error)
        error = sink->add(sink->context, &s.best);
    end_search(&s, u, name, error, v);
}
