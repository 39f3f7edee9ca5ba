/* A binary's row of the GPU matrix: what `check` says of it. */
#include "commands/report/report.h"
#include "compat/warnings.h"
#include "gpus/gpu.h"

#include <inttypes.h>

static int64_t words_number(report *r, void (*spell)(text *, const verdict *), const verdict *v) {
    text words = {0};
    spell(&words, v);
    int64_t number = string_number(r, words.size ? text_string(&words) : NULL);
    r->failed |= words.failed;
    text_free(&words);
    return number;
}

static void add_verdict(report *r, text *cells, const verdict *v) {
    int64_t numbers[] = {
        string_number(r, status_name(v->status)),
        words_number(r, verdict_reason, v),
        words_number(r, verdict_fix, v),
        string_number(r, v->min_driver.branch ? driver_name(v->min_driver).text : NULL),
    };
    add_numbers(cells, numbers, COUNT_OF(numbers));
}

static bool keeps_image(void *f, const fatbin_image *image) {
    return filter_keeps_target(f, image->target);
}

void report_add_verdicts(report *r, binary *b) {
    survey s;
    verdict *verdicts = NULL;
    warning_list warnings = {0};
    survey_opts opts = {
        .threads = r->in->threads, .keeps_image = keeps_image, .context = &r->in->filter};
    fatbin_error *error = survey_open(b->file, &opts, &s);
    if (!error)
        error = verdict_matrix(&s, (platform){0}, &verdicts);
    if (!error)
        error = warnings_find(verdicts, gpu_count(), false, &warnings);
    if (error)
        binary_fail(r->in, b, error);

    text cells = {0};
    for (size_t i = 0; verdicts && i < gpu_count(); i++)
        add_verdict(r, &cells, &verdicts[i]);
    text *out = &r->binaries;
    text_separate(out, ",\n");
    text_printf(out, "{\"path\":%" PRId64 ",", string_number(r, b->path));
    text_printf(out, "\"member\":%" PRId64 ",", string_number(r, b->member));
    text_printf(out, "\"modules\":%zu,\"verdicts\":[%s],\"warnings\":", b->file->modules.count,
                text_string(&cells));
    add_string(out, text_string(&warnings.lines));
    text_add_char(out, '}');
    r->failed |= cells.failed;
    text_free(&cells);
    warnings_free(&warnings);
    free(verdicts);
    survey_free(&s);
}
