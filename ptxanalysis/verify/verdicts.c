/* Collects the verdicts on one module. */
#include "verify/verdicts.h"

const char *verdicts_keep(verdicts *v, const char *string) {
    const char *copy = string ? arena_strdup(&v->arena, string) : NULL;
    v->failed |= string && !copy;
    return copy;
}

static PRINTF_LIKE(2, 0) const char *keep_formatted(verdicts *v, const char *format, va_list args) {
    text formatted = {0};
    text_vprintf(&formatted, format, args);
    v->failed |= formatted.failed;
    const char *copy = verdicts_keep(v, text_string(&formatted));
    text_free(&formatted);
    return copy;
}

void verdicts_add_run(verdicts *v, run_verdict run, const char *format, ...) {
    va_list args;
    va_start(args, format);
    run.reason = keep_formatted(v, format, args);
    va_end(args);
    run.name = verdicts_keep(v, run.name);
    v->failed |= !array_push(&v->runs, run);
}

void verdicts_add_finding(verdicts *v, finding_level level, const verify_finding *finding) {
    module_finding kept = {level, *finding};
    kept.finding.message = verdicts_keep(v, finding->message);
    kept.finding.kernel = verdicts_keep(v, finding->kernel);
    kept.finding.source = verdicts_keep(v, finding->source);
    kept.finding.other_source = NULL;
    v->failed |= !array_push(&v->findings, kept);
}

void verdicts_add_problem(verdicts *v, finding_level level, const char *kind, const char *kernel,
                          const char *format, ...) {
    va_list args;
    va_start(args, format);
    verify_finding finding = {.kind = kind, .message = keep_formatted(v, format, args)};
    va_end(args);
    finding.kernel = verdicts_keep(v, kernel);
    v->failed |= !array_push(&v->findings, (module_finding){level, finding});
}

void verdicts_add_damage(verdicts *v, fatbin_error *error) {
    if (array_push(&v->damage, error))
        return;
    fatbin_error_free(error);
    v->failed = true;
}

void verdicts_free(verdicts *v) {
    for (size_t i = 0; i < v->damage.count; i++)
        fatbin_error_free(v->damage.items[i]);
    array_free(&v->damage);
    array_free(&v->runs);
    array_free(&v->findings);
    array_free(&v->differences);
    array_free(&v->unsupported);
    arena_free(&v->arena);
    *v = (verdicts){0};
}
