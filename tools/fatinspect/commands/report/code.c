/* Register pressure and annotated code. A page with all the code of a large library would take
 * gigabytes, so kernels compete for a fixed number of instructions: those that spill most come
 * first, then those with the most registers. */
#include "commands/report/report.h"
#include "flow/analysis.h"
#include "flow/from_sass.h"

#include <inttypes.h>

/* A plot is far smaller than a listing, so this many times the instructions may have one. */
#define PLOTTED_PER_LISTED 20
#define PLOT_POINTS 240
/* What a kernel counts as at least, so that tiny ones are bounded too. */
#define LEAST_INSTRUCTIONS 32

bool can_show_code(target t) {
    sass_isa isa;
    return t.kind == FATBIN_CUBIN && sass_isa_of(t.number, &isa);
}

void code_view_free(code_view *view) {
    free(view->plot);
    free(view->listing);
}

static int most_troubled_first(const void *a, const void *b) {
    const code_view *x = a, *y = b;
    if (x->spills != y->spills)
        return x->spills < y->spills ? 1 : -1;
    if (x->registers != y->registers)
        return x->registers < y->registers ? 1 : -1;
    return (x->row > y->row) - (x->row < y->row);
}

static int by_row(const void *a, const void *b) {
    const code_view *x = a, *y = b;
    return (x->row > y->row) - (x->row < y->row);
}

/* The binary that is open competes with what is kept of those before it. */
static void share_out_room(report *r) {
    array_sort(&r->views, most_troubled_first);
    uint64_t plot_room = r->max_code * PLOTTED_PER_LISTED, listing_room = r->max_code;
    size_t kept = 0;
    for (size_t i = 0; i < r->views.count; i++) {
        code_view view = r->views.items[i];
        uint64_t cost = max_u64(view.instructions, LEAST_INSTRUCTIONS);
        if (cost > plot_room) {
            code_view_free(&view);
            continue;
        }
        plot_room -= cost;
        view.wants_listing = cost <= listing_room && (view.image || view.listing);
        if (view.wants_listing) {
            listing_room -= cost;
        } else {
            free(view.listing);
            view.listing = NULL;
        }
        r->views.items[kept++] = view;
    }
    r->views.count = kept;
    array_sort(&r->views, by_row);
}

typedef struct {
    const machine_code *code;
    const cubin_function *function;
    flow_program program;
    flow_analysis analysis;
    size_t steps; /* without the padding at the end */
} traced_kernel;

static void add_source(text *out, const source_location *location) {
    const source_location *shown = source_user_location(location);
    text place = {0};
    if (shown)
        text_printf(&place, "%s:%" PRIu32, shown->file->path, shown->line);
    add_string(out, shown ? text_string(&place) : NULL);
    text_free(&place);
}

/* Each point is the most that is live in a run of instructions, so the peak is never lost. */
static char *spell_plot(const traced_kernel *k) {
    size_t stride = max_u64(1, (k->steps + PLOT_POINTS - 1) / PLOT_POINTS);
    size_t peak = k->analysis.own_peak_step < k->steps ? k->analysis.own_peak_step : 0;
    size_t unknown = k->analysis.mix[FLOW_CLASS_UNKNOWN];
    text live = {0}, spills = {0}, out = {0};
    for (size_t first = 0; first < k->steps; first += stride) {
        uint32_t most = 0;
        bool has_spill = false;
        for (size_t i = first; i < first + stride && i < k->steps; i++) {
            most = (uint32_t)max_u64(most, k->analysis.needed[i].in[FLOW_GENERAL]);
            has_spill |= k->program.steps.items[i].is_spill;
        }
        text_separate(&live, ",");
        text_printf(&live, "%" PRIu32, most);
        if (has_spill) {
            text_separate(&spills, ",");
            text_printf(&spills, "%zu", first / stride);
        }
    }
    text_printf(&out,
                "{\"instructions\":%zu,\"unknown\":%zu,\"stride\":%zu,\"peak\":%zu,\"live\":[%s],"
                "\"spills\":[%s],\"source\":",
                k->steps, unknown, stride, peak, text_string(&live), text_string(&spills));
    add_source(&out, k->program.steps.items[peak].location);
    text_printf(&out, ",\"atPeak\":%" PRIu32, k->analysis.needed[peak].in[FLOW_GENERAL]);
    text_add_char(&out, '}');
    out.failed |= live.failed || spills.failed;
    text_free(&live);
    text_free(&spills);
    return text_take(&out);
}

/* A row is [text, live registers, loop depth, is a spill, can diverge], then its source where that
 * changes. */
static char *spell_listing(const traced_kernel *k) {
    text out = {0};
    const flow_graph *graph = &k->analysis.graph;
    const source_location *before = NULL;
    for (size_t i = 0; i < k->steps; i++) {
        const flow_step *step = &k->program.steps.items[i];
        sass_instruction instruction = {0};
        char line[SASS_MAX_TEXT];
        machine_code_decode(k->code, k->function, step->position, &instruction); /* or UNKNOWN */
        sass_print(&instruction, line);
        uint32_t loop = graph->blocks[graph->block_of[i]].loop;
        text_add(&out, i ? ",\n[" : "[[");
        add_string(&out, line);
        text_printf(&out, ",%" PRIu32 ",%" PRIu32 ",%d,%d", k->analysis.needed[i].in[FLOW_GENERAL],
                    loop == FLOW_NONE ? 0 : graph->loops[loop].depth, step->is_spill,
                    k->analysis.diverges[i] && flow_is_own_decision(&k->analysis, i));
        const source_location *here = source_user_location(step->location);
        if (here != before &&
            (!here || !before || here->line != before->line || here->file != before->file)) {
            text_add_char(&out, ',');
            add_source(&out, step->location);
        }
        before = here;
        text_add_char(&out, ']');
    }
    text_add_char(&out, ']');
    return text_take(&out);
}

static fatbin_error *fill_view(code_view *view, const machine_code *code,
                               const cubin_function *function, const cubin_lines *lines) {
    traced_kernel k = {.code = code, .function = function};
    fatbin_error *error = flow_from_sass(code, function, lines, &k.program);
    if (error)
        return error;
    k.steps = k.program.steps.count;
    while (k.steps && k.program.steps.items[k.steps - 1].is_padding)
        k.steps--;
    if (k.steps && !(error = flow_analyze(&k.program, k.program.block, &k.analysis))) {
        view->plot = spell_plot(&k);
        view->listing = view->wants_listing ? spell_listing(&k) : NULL;
        if (!view->plot || (view->wants_listing && !view->listing))
            error = error_no_memory();
        flow_analysis_free(&k.analysis);
    }
    flow_program_free(&k.program);
    return error;
}

/* The views are all of this cubin, in its order. */
static fatbin_error *fill_views(code_view *views, size_t count, const cubin *c) {
    machine_code code;
    cubin_lines lines;
    fatbin_error *error = machine_code_open(c, &code);
    if (error)
        return error;
    if (!(error = cubin_lines_read(c, &lines))) {
        size_t ordinal = 0, filled = 0;
        for (size_t i = 0; i < c->function_count && filled < count && !error; i++)
            if (c->functions[i].is_kernel && ordinal++ == views[filled].ordinal)
                error = fill_view(&views[filled++], &code, &c->functions[i], &lines);
        cubin_lines_free(&lines);
    }
    machine_code_close(&code);
    return error;
}

typedef struct {
    code_view *views;
    size_t count;
} image_views;

typedef struct {
    report *report;
    binary *binary;
    ARRAY(image_views) images;
    image_reader readers[POOL_MAX_THREADS];
} code_job;

static void *trace_image(void *context, size_t index, unsigned worker) {
    code_job *job = context;
    image_views wanted = job->images.items[index];
    const fatbin_image *image = wanted.views->image;
    span bytes;
    cubin c;
    fatbin_error *error = image_load(&job->readers[worker], image, &bytes);
    if (error)
        return error;
    if (!(error = cubin_open(bytes, &c))) {
        error = fill_views(wanted.views, wanted.count, &c);
        cubin_close(&c);
    }
    image_release(image);
    return error ? image_error(image, error) : NULL;
}

static bool report_failure(void *context, size_t index, void *error) {
    (void)index;
    code_job *job = context;
    if (error)
        binary_fail(job->report->in, job->binary, error);
    return true;
}

void report_add_code(report *r, binary *b) {
    share_out_room(r);
    code_job job = {.report = r, .binary = b};
    for (size_t i = 0; i < r->views.count && !r->failed; i++) {
        code_view *view = &r->views.items[i];
        if (view->image && job.images.count && view->image == view[-1].image)
            job.images.items[job.images.count - 1].count++;
        else if (view->image)
            r->failed |= !array_push(&job.images, (image_views){view, 1});
    }
    pool_run(&(pool_job){.count = job.images.count,
                         .threads = r->in->threads,
                         .context = &job,
                         .produce = trace_image,
                         .consume = report_failure});
    for (size_t i = 0; i < r->views.count; i++)
        r->views.items[i].image = NULL;
    image_readers_free(job.readers);
    array_free(&job.images);
}

void report_write_code(const report *r, text *out) {
    const char *separator = "";
    text_add(out, "\"code\":{");
    for (size_t i = 0; i < r->views.count; i++) {
        const code_view *view = &r->views.items[i];
        if (!view->plot)
            continue;
        text_printf(out, "%s\"%zu\":{\"plot\":%s,\"listing\":%s}", separator, view->row, view->plot,
                    view->listing ? view->listing : "null");
        separator = ",\n";
    }
    text_add(out, "},\n");
}
