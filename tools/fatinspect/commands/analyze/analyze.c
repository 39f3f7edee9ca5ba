/* fatinspect analyze: where the registers go, and what spills or diverges. */
#include "base/demangle.h"
#include "cli/progress.h"
#include "cli/selection.h"
#include "commands/analyze/function_analysis.h"
#include "commands/commands.h"
#include "flow/from_sass.h"
#include "gpus/gpu.h"
#include "output/cells.h"

#define MAX_DETAILED 8 /* functions, without --details */

typedef struct {
    invocation *in;
    uint32_t block[3];
    bool dot, all_details, with_functions;
    analysis_tables tables;
    size_t count, undecodable;
    text graph;

    /* The current binary. */
    binary *binary;
    size_t images_done, image_count;
    size_t undecodable_here;
    target undecodable_target;

    /* The current image. */
    ARRAY(function_analysis) functions;
    const cubin_lines *lines;
    arena names;
} analyzer;

static void *analyze_one(void *context, size_t index, unsigned worker) {
    (void)worker;
    const analyzer *job = context;
    function_analysis *s = &job->functions.items[index];
    fatbin_error *error = s->ptx ? flow_from_ptx(s->ptx, &s->program)
                                 : flow_from_sass(s->code, s->function, job->lines, &s->program);
    return error ? error : flow_analyze(&s->program, job->block, &s->analysis);
}

static void show(analyzer *job, const function_analysis *s) {
    invocation *in = job->in;
    job->count++;
    if (job->dot) {
        analysis_add_dot(&job->graph, s);
        flush_text(&job->graph, in->output.stream);
        return;
    }
    analysis_add_rows(&job->tables, s);
    bool for_people = in->output.format == OUTPUT_TEXT || in->output.format == OUTPUT_MARKDOWN;
    if (for_people && (job->all_details || job->count <= MAX_DETAILED))
        analysis_add_details(&in->document, s);
}

static bool show_one(void *context, size_t index, void *result) {
    analyzer *job = context;
    function_analysis *s = &job->functions.items[index];
    if (result)
        binary_fail(job->in, s->binary, image_error(s->image, error_wrap(result, "%s", s->name)));
    else
        show(job, s);
    flow_analysis_free(&s->analysis);
    flow_program_free(&s->program);
    return true;
}

/* Keeps the function if the options ask for it. Returns false if memory ran out. */
static bool queue_function(analyzer *job, function_analysis s, bool is_kernel) {
    if (!is_kernel && !job->with_functions)
        return true;
    s.binary = job->binary;
    s.demangled = demangle(&job->names, s.name);
    return s.demangled && (!filter_keeps_kernel(&job->in->filter, s.name, s.demangled) ||
                           array_push(&job->functions, s));
}

static void analyze_functions(analyzer *job) {
    pool_run(&(pool_job){.count = job->functions.count,
                         .threads = job->in->threads,
                         .ahead = 2,
                         .context = job,
                         .produce = analyze_one,
                         .consume = show_one});
}

static fatbin_error *analyze_code(analyzer *job, const fatbin_image *image,
                                  const machine_code *code) {
    const cubin *c = code->cubin;
    for (size_t i = 0; i < c->function_count; i++) {
        const cubin_function *f = &c->functions[i];
        function_analysis s = {.image = image, .name = f->info.name, .code = code, .function = f};
        if (!queue_function(job, s, f->is_kernel))
            return error_no_memory();
    }
    if (!job->functions.count)
        return NULL;
    if (!code->decodable) {
        job->undecodable_here += job->functions.count;
        job->undecodable_target = image->target;
        return NULL;
    }
    /* Damage to the line table is reported, and costs only the lines. */
    cubin_lines lines;
    fatbin_error *error = cubin_lines_read(c, &lines);
    job->lines = error ? NULL : &lines;
    analyze_functions(job);
    job->lines = NULL;
    cubin_lines_free(&lines);
    return error;
}

static fatbin_error *analyze_cubin(analyzer *job, const fatbin_image *image, span bytes) {
    cubin c;
    fatbin_error *error = cubin_open(bytes, &c);
    if (error)
        return error;
    machine_code code;
    error = machine_code_open(&c, &code);
    if (!error)
        error = analyze_code(job, image, &code);
    machine_code_close(&code);
    cubin_close(&c);
    return error;
}

static fatbin_error *analyze_ptx(analyzer *job, const fatbin_image *image, span bytes) {
    ptx_module *module;
    fatbin_error *error = ptx_parse(bytes.data, bytes.size, PTX_PARSE_ALL, &module);
    if (error)
        return error;
    for (size_t i = 0; !error && i < module->function_count; i++) {
        const ptx_function *f = module->functions[i];
        if (f->body != BODY_NONE &&
            !queue_function(job, (function_analysis){.image = image, .name = f->name, .ptx = f},
                            f->is_kernel))
            error = error_no_memory();
    }
    if (!error)
        analyze_functions(job);
    ptx_module_free(module);
    return error;
}

static bool analyze_image(void *context, const fatbin_image *image, span bytes,
                          fatbin_error *error) {
    analyzer *job = context;
    if (!error) {
        error = image->target.kind == FATBIN_CUBIN ? analyze_cubin(job, image, bytes)
                                                   : analyze_ptx(job, image, bytes);
        error = error ? image_error(image, error) : NULL;
    }
    if (error)
        binary_fail(job->in, job->binary, error);
    job->functions.count = 0;
    arena_free(&job->names);
    if (!job->dot)
        progress_show(job->binary->path, job->binary->member,
                      (double)++job->images_done / (double)job->image_count);
    return !ferror(job->in->output.stream);
}

static void analyze_binary(invocation *in, binary *b, void *context) {
    analyzer *job = context;
    image_list images = select_images(in, b, SELECT_KERNELS);
    size_t before = job->count;
    job->binary = b;
    job->images_done = job->undecodable_here = 0;
    job->image_count = images.count;
    images_load_each(&images, in->threads, analyze_image, job);
    array_free(&images);
    job->undecodable += job->undecodable_here;
    if (job->undecodable_here)
        note("%s: %zu kernel%s for %s or the like left out: the decoder reads sm_%d to sm_%d. If "
             "there is PTX, --target compute_NN analyzes that",
             b->label, job->undecodable_here, plural(job->undecodable_here),
             target_name(job->undecodable_target).text, SASS_OLDEST_SM, SASS_NEWEST_SM);
    else if (job->count == before && !b->damaged && !in->filter.kernels.count &&
             !in->filter.targets.count)
        note("%s: no kernels", b->label);
}

static bool parse_options(invocation *in, analyzer *job) {
    if (!option_dimensions(in, "block", job->block))
        return false;
    uint64_t plane = (uint64_t)job->block[0] * job->block[1];
    if (plane > GPU_THREADS_PER_BLOCK || plane * job->block[2] > GPU_THREADS_PER_BLOCK)
        return fail_usage(in, "--block: a block has at most %d threads", GPU_THREADS_PER_BLOCK);
    if (job->dot && (in->output.format != OUTPUT_TEXT || in->output.table))
        return fail_usage(in, "--dot is a format of its own, so it takes no other");
    return true;
}

static void run_analyze(invocation *in) {
    analyzer job = {.in = in,
                    .dot = option_given(in, "dot"),
                    .all_details = option_given(in, "details"),
                    .with_functions = option_given(in, "functions")};
    if (!parse_options(in, &job))
        return;
    if (!job.dot)
        job.tables = analysis_tables_make(in);
    inputs_visit_operands(in, analyze_binary, &job);
    if (job.undecodable && !job.count)
        raise_status(in, STATUS_UNJUDGED);
    if (!job.dot && !job.all_details && job.count > MAX_DETAILED)
        document_headline(&in->document, TONE_FAINT,
                          "Those are the first %d of %zu. Pick others with --kernel and --target, "
                          "or see all with --details.",
                          MAX_DETAILED, job.count);
    in->document.failed |= job.graph.failed;
    text_free(&job.graph);
    array_free(&job.functions);
}

static const option options[] = {
    {"block", "X,Y,Z", "the block's shape, which decides what can diverge (default: 1D)"},
    {"details", NULL, "tell about every kernel, and not only the first 8"},
    {"functions", NULL, "analyze device functions too"},
    {"live", NULL, "add the table `pressure`, with a row for each instruction, to JSON"},
    {"dot", NULL, "print each kernel's control-flow graph for Graphviz"},
    {0},
};

const command analyze_command = {
    .name = "analyze",
    .question = "Where do the registers go, and what spills or diverges?",
    .usage = "[OPTION]... FILE...",
    .help = "Follows the control flow of each kernel's machine code. It gives the live registers "
            "along the code and the source lines at their peak; spills in bytes, apart from local "
            "arrays, with the loops that they lie in; the mix of instructions; and the branches "
            "that can diverge within a warp. Source lines need a build with -lineinfo.\n\n"
            "PTX is analyzed where a module has no cubin, or where --target names it. Its figures "
            "are estimates, since its registers are virtual.",
    .examples = "fatinspect analyze app --kernel smooth\n"
                "fatinspect analyze libops.so --target sm_90 --format csv --table loops\n"
                "fatinspect analyze app --kernel block_sum --dot | dot -Tsvg -o block_sum.svg",
    .options = options,
    .traits = TAKES_USUAL,
    .run = run_analyze,
};
