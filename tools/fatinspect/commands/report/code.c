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

static int most_spills_first(const void *a, const void *b) {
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

/* Decides which kernels get a plot or a listing. The current binary's kernels compete with those
 * kept from earlier binaries. */
static void choose_kernels(report *r) {
    array_sort(&r->views, most_spills_first);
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
    size_t insns; /* without the padding at the end */
} analyzed_kernel;

static void write_source(json_writer *w, const source_location *location) {
    const source_location *shown = source_user_location(location);
    text place = {0};
    if (shown)
        text_printf(&place, "%s:%" PRIu32, shown->file->path, shown->line);
    json_write_string(w, shown ? text_string(&place) : NULL);
    text_free(&place);
}

/* Each point is the most that is live in a run of instructions, so the peak is never lost. */
static char *spell_plot(const analyzed_kernel *k) {
    size_t stride = max_u64(1, (k->insns + PLOT_POINTS - 1) / PLOT_POINTS);
    size_t peak = k->analysis.own_peak_insn < k->insns ? k->analysis.own_peak_insn : 0;
    json_writer live = page_array(JSON_LAYOUT_TIGHT), spills = page_array(JSON_LAYOUT_TIGHT);
    for (size_t first = 0; first < k->insns; first += stride) {
        uint32_t most = 0;
        bool has_spill = false;
        for (size_t i = first; i < first + stride && i < k->insns; i++) {
            most = (uint32_t)max_u64(most, k->analysis.needed[i].in[FLOW_GENERAL]);
            has_spill |= k->program.insns.items[i].is_spill;
        }
        json_write_integer(&live, most);
        if (has_spill)
            json_write_integer(&spills, (int64_t)(first / stride));
    }
    json_writer w = {.is_in_html = true};
    json_begin_object(&w, JSON_LAYOUT_TIGHT);
    json_member_integer(&w, "instructions", (int64_t)k->insns);
    json_member_integer(&w, "unknown", k->analysis.mix[FLOW_CLASS_UNKNOWN]);
    json_member_integer(&w, "stride", (int64_t)stride);
    json_member_integer(&w, "peak", (int64_t)peak);
    json_write_key(&w, "live");
    json_write_part(&w, &live);
    json_write_key(&w, "spills");
    json_write_part(&w, &spills);
    json_write_key(&w, "source");
    write_source(&w, k->program.insns.items[peak].location);
    json_member_integer(&w, "atPeak", k->analysis.needed[peak].in[FLOW_GENERAL]);
    json_end(&w);
    return text_take(&w.out);
}

/* A row is [text, live registers, loop depth, is a spill, can diverge], then its source where that
 * changes. */
static char *spell_listing(const analyzed_kernel *k) {
    json_writer w = page_array(JSON_LAYOUT_LINES);
    const flow_graph *graph = &k->analysis.graph;
    const source_location *before = NULL;
    for (size_t i = 0; i < k->insns; i++) {
        const flow_insn *insn = &k->program.insns.items[i];
        sass_instruction instruction = {0};
        char line[SASS_MAX_TEXT];
        machine_code_decode(k->code, k->function, insn->position, &instruction); /* or UNKNOWN */
        sass_print(&instruction, line);
        uint32_t loop = graph->blocks[graph->block_of[i]].loop;
        json_begin_array(&w, JSON_LAYOUT_TIGHT);
        json_write_string(&w, line);
        json_write_integer(&w, k->analysis.needed[i].in[FLOW_GENERAL]);
        json_write_integer(&w, loop == FLOW_NONE ? 0 : graph->loops[loop].depth);
        json_write_integer(&w, insn->is_spill);
        json_write_integer(&w, k->analysis.diverges[i] && flow_is_own_branch(&k->analysis, i));
        const source_location *here = source_user_location(insn->location);
        if (here != before &&
            (!here || !before || here->line != before->line || here->file != before->file))
            write_source(&w, insn->location);
        before = here;
        json_end(&w);
    }
    json_end(&w);
    return text_take(&w.out);
}

static fatbin_error *fill_view(code_view *view, const machine_code *code,
                               const cubin_function *function, const cubin_lines *lines) {
    analyzed_kernel k = {.code = code, .function = function};
    fatbin_error *error = flow_from_sass(code, function, lines, &k.program);
    if (error)
        return error;
    k.insns = k.program.insns.count;
    while (k.insns && k.program.insns.items[k.insns - 1].is_padding)
        k.insns--;
    if (k.insns && !(error = flow_analyze(&k.program, k.program.block, &k.analysis))) {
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

static void *analyze_image(void *context, size_t index, unsigned worker) {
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
    choose_kernels(r);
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
                         .produce = analyze_image,
                         .consume = report_failure});
    for (size_t i = 0; i < r->views.count; i++)
        r->views.items[i].image = NULL;
    image_readers_free(job.readers);
    array_free(&job.images);
}

void report_write_code(const report *r, json_writer *w) {
    json_write_key(w, "code");
    json_begin_object(w, JSON_LAYOUT_LINES);
    for (size_t i = 0; i < r->views.count; i++) {
        const code_view *view = &r->views.items[i];
        if (!view->plot)
            continue;
        char row[24];
        snprintf(row, sizeof row, "%zu", view->row);
        json_write_key(w, row);
        json_begin_object(w, JSON_LAYOUT_TIGHT);
        json_write_key(w, "plot");
        text_add(json_begin_value(w), view->plot);
        json_write_key(w, "listing");
        text_add(json_begin_value(w), view->listing ? view->listing : "null");
        json_end(w);
    }
    json_end(w);
}
