/* The output of `verify`. Formats for programs get every row. So does the text for a small binary,
 * but for a large one it shows only the rows that need attention. */
#include "commands/verify/tally.h"

#include "base/demangle.h"
#include "output/shorten.h"
#include "spec/spec.h"

enum { MOST_ROWS_SHOWN = 60, MOST_FINDINGS_SHOWN = 40 };

static const struct {
    const char *name;
    tone tone;
    case_outcome outcome;
    exit_status exit;
} statuses[RUN_STATUS_COUNT] = {
    [RUN_PASSED] = {"passed", TONE_GOOD, CASE_PASSED, STATUS_OK},
    [RUN_CONSISTENT] = {"consistent", TONE_GOOD, CASE_PASSED, STATUS_OK},
    [RUN_RAN] = {"ran", TONE_PLAIN, CASE_PASSED, STATUS_OK},
    [RUN_RUNNABLE] = {"runnable", TONE_PLAIN, CASE_PASSED, STATUS_OK},
    [RUN_FAILED] = {"failed", TONE_BAD, CASE_FAILED, STATUS_FINDING},
    [RUN_UNSUPPORTED] = {"unsupported", TONE_WARNING, CASE_SKIPPED, STATUS_UNJUDGED},
};

static const struct {
    const char *label;
    severity severity;
} levels[] = {
    [LEVEL_NOTE] = {"note", SEVERITY_NOTE},
    [LEVEL_WARNING] = {"warning", SEVERITY_WARNING},
    [LEVEL_ERROR] = {"error", SEVERITY_ERROR},
};

static const column run_columns[] = {
    PLACE_COLUMNS, {"module"}, {"target"}, {"name"},     {"launch"},
    {"executed"},  {"status"}, {"reason"}, {"coverage"},
};

static const column difference_columns[] = {
    PLACE_COLUMNS,  {"module"},  {"target"},    {"name"},        {"launch"},
    {"ptx_target"}, {"element"}, {"ptx_value"}, {"cubin_value"}, {"instruction"},
    {"offset"},     {"source"},  {"line"},      {"spec"},
};

static const column shown_columns[] = {
    {NULL, "launch", STYLE_PLAIN, true},
    {NULL, "status"},
    {NULL, "target"},
    {NULL, "kernel", STYLE_CODE},
    {NULL, "reached", STYLE_PLAIN, true},
    {NULL, "note", STYLE_PLAIN, true},
};

static const column unsupported_columns[] = {{NULL, "kernels"}, {NULL, "need"}};

void tally_start(tally *t, invocation *in) {
    *t = (tally){.in = in};
    t->rows =
        document_table(&in->document, "runs", run_columns, COUNT_OF(run_columns), FOR_PROGRAMS);
    t->differences = document_table(&in->document, "differences", difference_columns,
                                    COUNT_OF(difference_columns), FOR_PROGRAMS);
}

static void check_memory(tally *t, bool succeeded) {
    t->in->document.failed |= !succeeded;
}

static const char *keep(tally *t, const char *string) {
    const char *copy = string ? arena_strdup(&t->arena, string) : NULL;
    check_memory(t, copy || !string);
    return copy;
}

static bool needs_attention(run_status status) {
    return status == RUN_FAILED || status == RUN_UNSUPPORTED;
}

static const char *short_name(tally *t, const char *mangled) {
    const char *demangled = mangled ? demangle(&t->arena, mangled) : NULL;
    span name = demangled_without_signature(demangled ? demangled : "(all)");
    const char *copy = arena_strndup(&t->arena, (const char *)name.data, name.size);
    return copy ? shorten(&t->arena, copy) : "";
}

static void add_case(tally *t, const run_verdict *run) {
    text name = {0};
    text_printf(&name, "%s on %s", run->name ? run->name : "all kernels",
                target_name(run->target).text);
    if (run->launch != NO_SPEC_INDEX)
        text_printf(&name, ", launch %jd", (intmax_t)run->launch);
    /* A kernel that was tried, and that no guess suited, has shown nothing. */
    bool is_untested = run->status == RUN_RUNNABLE && run->reason[0];
    document_case(&t->in->document, t->binary->label, text_string(&name),
                  is_untested ? CASE_SKIPPED : statuses[run->status].outcome,
                  run->reason[0] ? run->reason : NULL);
    text_free(&name);
}

static void add_run(tally *t, const fatbin_module *module, run_verdict run) {
    run.coverage = run.executed ? run.coverage : NO_COVERAGE;
    table_add(t->rows, PLACE_CELLS(t->binary, module), cell_count(module->index),
              cell_text(target_name(run.target).text), cell_text(run.name), cell_figure(run.launch),
              cell_text(run.executed ? kind_name(run.target.kind) : NULL),
              cell_text(statuses[run.status].name), cell_text(run.reason[0] ? run.reason : NULL),
              cell_figure(run.coverage));
    if (t->in->output.format == OUTPUT_JUNIT)
        add_case(t, &run);
    raise_status(t->in, statuses[run.status].exit);
    t->executed |= run.executed;
    t->compared += run.comparison == COMPARED;
    t->not_compared += run.comparison == NOT_COMPARED;
    t->total_runs++;
    t->total_runnable += run.status == RUN_RUNNABLE;
    size_t earlier = t->runs[run.status]++;
    if (needs_attention(run.status) ? earlier < MOST_ROWS_SHOWN
                                    : t->shown.count <= MOST_ROWS_SHOWN) {
        run.name = keep(t, run.name);
        run.reason = keep(t, run.reason[0] ? run.reason : NULL);
        check_memory(t, array_push(&t->shown, run));
    }
}

/* Returns a spec of one launch, as text for free(), or NULL if memory ran out. */
static char *spell_spec(const spec_launch *launch) {
    json_t *object;
    fatbin_error_free(spec_launch_write(launch, NULL, &object));
    json_t *whole = json_pack("{sis[o]}", "schema", SPEC_SCHEMA, "launches", object);
    char *spelt = json_dumps(whole, 0);
    json_decref(whole);
    return spelt;
}

static void add_difference(tally *t, const fatbin_module *module, const difference *d) {
    char *replay = d->launch.entry ? spell_spec(&d->launch) : NULL;
    check_memory(t, replay || !d->launch.entry);
    table_add(t->differences, PLACE_CELLS(t->binary, module), cell_count(module->index),
              cell_text(target_name(d->target).text), cell_text(d->name),
              cell_figure(d->launch_index), cell_text(target_name(d->ptx_target).text),
              cell_text(d->element), cell_text(d->ptx_value), cell_text(d->cubin_value),
              cell_text(d->instruction), d->instruction ? cell_count(d->offset) : cell_null(),
              cell_text(d->source), d->source ? cell_count(d->line) : cell_null(),
              cell_text(replay));
    free(replay);
}

/* The same line may go wrong in each target and each launch, but it is reported only once. */
static bool is_new_finding(tally *t, const verify_finding *finding) {
    const char *key =
        arena_printf(&t->arena, "%s %s %s:%u %s", finding->kind,
                     finding->kernel ? finding->kernel : "", finding->source ? finding->source : "",
                     finding->line, finding->line ? "" : finding->message);
    bool is_new = true;
    check_memory(t, key && map_insert(&t->findings_seen, key, strlen(key), &is_new));
    return is_new;
}

static void add_module_finding(tally *t, const fatbin_module *module, const module_finding *kept) {
    const verify_finding *finding = &kept->finding;
    if (!is_new_finding(t, finding))
        return;
    add_finding(t->in, &(finding_row){levels[kept->level].severity, finding->kind, finding->message,
                                      t->binary->path, binary_member(t->binary, module),
                                      finding->kernel, finding->source, finding->line});
    text lines = {0};
    text_printf(&lines, "%s: ", levels[kept->level].label);
    if (finding->kernel && !finding->line)
        text_printf(&lines, "%s: ", short_name(t, finding->kernel));
    verify_finding_describe(&lines, finding);
    bool has_no_row = strcmp(finding->kind, "image-mismatch") == 0;
    if (kept->level == LEVEL_ERROR ? has_no_row : kept->level == LEVEL_WARNING && t->in->strict)
        document_case(&t->in->document, t->binary->label, finding->kind, CASE_FAILED,
                      text_string(&lines));
    /* Notes must not crowd out the findings that fail. */
    if (t->descriptions.count < MOST_FINDINGS_SHOWN / (kept->level == LEVEL_NOTE ? 2 : 1))
        check_memory(t, array_push(&t->descriptions, keep(t, text_string(&lines))));
    else
        t->hidden_findings++;
    text_free(&lines);
}

static void count_unsupported(tally *t, const char *what) {
    map_entry *entry = map_find(&t->kernels_by_feature, what, strlen(what));
    if (!entry) {
        what = keep(t, what);
        entry = what && array_push(&t->unsupported, what)
                    ? map_insert(&t->kernels_by_feature, what, strlen(what), NULL)
                    : NULL;
    }
    check_memory(t, entry != NULL);
    if (entry)
        entry->number++;
}

void tally_add(tally *t, binary *b, verdicts *v) {
    t->binary = b;
    for (size_t i = 0; i < v->damage.count; i++)
        binary_fail(t->in, b, v->damage.items[i]);
    v->damage.count = 0;
    check_memory(t, !v->failed);
    if (v->failed)
        return;
    if (v->is_unjudged)
        raise_status(t->in, STATUS_UNJUDGED);
    t->images_read += v->images_read;
    for (size_t i = 0; i < v->runs.count; i++)
        add_run(t, v->module, v->runs.items[i]);
    t->not_compared += v->cubins_not_run;
    for (size_t i = 0; i < v->differences.count; i++)
        add_difference(t, v->module, &v->differences.items[i]);
    for (size_t i = 0; i < v->findings.count; i++)
        add_module_finding(t, v->module, &v->findings.items[i]);
    for (size_t i = 0; i < v->unsupported.count; i++)
        count_unsupported(t, v->unsupported.items[i]);
}

static size_t write_headline(tally *t, const binary *b) {
    text counts = {0};
    size_t total = 0;
    for (size_t s = 0; s < RUN_STATUS_COUNT; s++) {
        if (t->runs[s])
            text_printf(&counts, "%s%zu %s", total ? ", " : "", t->runs[s], statuses[s].name);
        total += t->runs[s];
    }
    document_headline(&t->in->document, t->runs[RUN_FAILED] ? TONE_BAD : TONE_STRONG,
                      "%s: %s; %zu image%s read", b->label,
                      total ? text_string(&counts) : "no kernel was tried", t->images_read,
                      plural(t->images_read));
    text_free(&counts);
    return total;
}

static void write_rows(tally *t, size_t total) {
    document *d = &t->in->document;
    table *shown = document_table(d, "shown", shown_columns, COUNT_OF(shown_columns), FOR_PEOPLE);
    for (size_t i = 0; i < t->shown.count; i++) {
        const run_verdict *run = &t->shown.items[i];
        const char *reached =
            run->coverage == NO_COVERAGE ? NULL : arena_printf(&t->arena, "%d%%", run->coverage);
        if (total <= MOST_ROWS_SHOWN || needs_attention(run->status))
            table_add(shown, cell_figure(run->launch),
                      cell_toned(statuses[run->status].name, statuses[run->status].tone),
                      cell_text(target_name(run->target).text), cell_text(short_name(t, run->name)),
                      cell_text(reached), cell_text(run->reason));
    }
    if (shown->rows.count < total)
        document_line(d, "%zu rows are left out; --json gives them all.",
                      total - shown->rows.count);
}

static void write_unsupported(tally *t, const binary *b) {
    document *d = &t->in->document;
    table *needs =
        document_table(d, "lacks", unsupported_columns, COUNT_OF(unsupported_columns), FOR_PEOPLE);
    for (size_t i = 0; i < t->unsupported.count; i++) {
        const char *what = t->unsupported.items[i];
        const map_entry *entry = map_find(&t->kernels_by_feature, what, strlen(what));
        size_t kernels = entry ? entry->number : 0;
        table_add(needs, cell_count(kernels), cell_text(what));
        const char *message = arena_printf(&t->arena, "%zu kernel%s %s %s", kernels,
                                           plural(kernels), kernels == 1 ? "needs" : "need", what);
        add_finding(t->in, &(finding_row){SEVERITY_NOTE, "unsupported", message ? message : what,
                                          b->path, b->member});
    }
}

void tally_finish_binary(tally *t, binary *b, bool made_up_arguments) {
    document *d = &t->in->document;
    write_rows(t, write_headline(t, b));
    write_unsupported(t, b);
    for (size_t i = 0; i < t->descriptions.count && !d->failed; i++)
        document_verbatim(d, t->descriptions.items[i]);
    if (t->hidden_findings)
        document_line(d, "%zu more findings are left out; --json gives them all.",
                      t->hidden_findings);
    if (t->compared || t->not_compared)
        document_line(d,
                      "Of %zu run%s of cubins that have PTX beside them, %zu %s compared with it.",
                      t->compared + t->not_compared, plural(t->compared + t->not_compared),
                      t->compared, t->compared == 1 ? "was" : "were");
    if (t->executed && made_up_arguments)
        document_line(d, "The arguments were made up, so no result is known to be right: "
                         "--write-spec starts a spec that can say.");
    array_free(&t->shown);
    array_free(&t->descriptions);
    array_free(&t->unsupported);
    map_free(&t->findings_seen);
    map_free(&t->kernels_by_feature);
    arena_free(&t->arena);
    *t = (tally){.in = t->in,
                 .rows = t->rows,
                 .differences = t->differences,
                 .total_runs = t->total_runs,
                 .total_runnable = t->total_runnable};
}
