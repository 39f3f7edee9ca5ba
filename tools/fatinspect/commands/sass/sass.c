/* fatinspect sass: the machine code of each function, with labels and source lines. */
#include "base/demangle.h"
#include "cli/selection.h"
#include "commands/commands.h"
#include "commands/sass/text.h"
#include "output/cells.h"
#include "output/escape.h"

static const option options[] = {
    {"hex", NULL, "show each instruction's 128 bits"},
    {"control", NULL, "show the scheduling bits: waits, scoreboards, yield and stall"},
    {"live", NULL, "show the live registers: general, predicate and uniform"},
    {0},
};

static const column columns[] = {
    PLACE_COLUMNS, {"module"},          {"target"},       {"name"}, {"offset"}, {"label"},
    {"text"},      {"symbol"},          {"source"},       {"line"}, {"hex"},    {"control"},
    {"live"},      {"live_predicates"}, {"live_uniform"},
};

typedef struct {
    invocation *in;
    binary *binary;
    table *table;
    listing_style style;
    size_t shown, unknown;
    bool has_code;
    ARRAY(uint32_t) refused; /* targets of this binary that were said to be beyond the decoder */
    text out;
} dump_state;

static cell live_cell(const listing *l, size_t index, flow_file file) {
    return l->live ? cell_count(l->live[index].in[file]) : cell_null();
}

static void add_rows(dump_state *s, const fatbin_image *image, const listing *l) {
    for (size_t i = 0; i < l->count; i++) {
        listing_line line;
        listing_line_at(l, i, &line);
        const source_location *at = line.location;
        table_add(s->table, PLACE_CELLS(s->binary, image->module), cell_count(image->module->index),
                  cell_text(image->target_name.text), cell_text(l->function->info.name),
                  cell_count(line.instruction.pc), cell_text(l->notes[i].label),
                  cell_text(line.text), cell_text(l->notes[i].symbol),
                  cell_text(at ? at->file->path : NULL), at ? cell_count(at->line) : cell_null(),
                  cell_text(line.hex), cell_text(line.control), live_cell(l, i, FLOW_GENERAL),
                  live_cell(l, i, FLOW_PREDICATE), live_cell(l, i, FLOW_UNIFORM));
    }
}

static void describe(text *out, const dump_state *s, const fatbin_image *image, const listing *l) {
    const char *member = image->module->member;
    text_printf(out, "%s%s%s: module %zu, %s, %s, %zu instruction%s", s->binary->label,
                member ? ", " : "", member ? member : "", image->module->index,
                image->target_name.text, l->function->is_kernel ? "kernel" : "device function",
                l->count, plural(l->count));
    if (l->function->info.registers > 0)
        text_printf(out, ", %lld registers", (long long)l->function->info.registers);
}

static void print_title(dump_state *s, const char *name, const char *demangled,
                        const char *details) {
    text_printf(&s->out, "%s%s", s->shown ? "\n" : "", s->style.colour ? "\033[1m" : "");
    escape_line(&s->out, demangled);
    text_add(&s->out, s->style.colour ? "\033[0m\n  // " : "\n  // ");
    if (strcmp(name, demangled) != 0) {
        escape_line(&s->out, name);
        text_add(&s->out, "\n  // ");
    }
    escape_line(&s->out, details);
    text_add_char(&s->out, '\n');
}

static bool show_listing(dump_state *s, const fatbin_image *image, const listing *l,
                         const char *demangled) {
    text details = {0};
    describe(&details, s, image, l);
    if (s->in->output.format == OUTPUT_TEXT) {
        print_title(s, l->function->info.name, demangled, text_string(&details));
        listing_print(l, &s->style, &s->out, s->in->output.stream);
        flush_text(&s->out, s->in->output.stream);
    } else if (s->in->output.format == OUTPUT_MARKDOWN) {
        document_headline(&s->in->document, TONE_PLAIN, "%s", demangled);
        document_detail(&s->in->document, "%s", text_string(&details));
        listing_print(l, &s->style, &s->out, NULL);
        document_verbatim(&s->in->document, text_string(&s->out));
        text_clear(&s->out);
    } else {
        add_rows(s, image, l);
    }
    s->shown++;
    s->unknown += l->unknown;
    bool failed = details.failed || s->out.failed;
    text_free(&details);
    return !failed;
}

/* Says once for each target of a binary that it cannot be decoded. */
static fatbin_error *refuse(dump_state *s, uint32_t sm) {
    for (size_t i = 0; i < s->refused.count; i++)
        if (s->refused.items[i] == sm)
            return NULL;
    fail_with(s->in, STATUS_UNJUDGED, error_wrap(sass_unsupported(sm), "%s", s->binary->label));
    return array_push(&s->refused, sm) ? NULL : error_no_memory();
}

static fatbin_error *show_function(dump_state *s, const fatbin_image *image, listed_cubin *c,
                                   const cubin_function *function) {
    s->has_code = true;
    const char *demangled = demangle(&c->cubin.arena, function->info.name);
    if (!demangled)
        return error_no_memory();
    if (!filter_keeps_kernel(&s->in->filter, function->info.name, demangled))
        return NULL;
    if (!c->code.decodable)
        return refuse(s, c->cubin.target.number);
    listing l;
    fatbin_error *error = listing_make(c, function, option_given(s->in, "live"), &l);
    if (error)
        return error;
    error = show_listing(s, image, &l, demangled) ? NULL : error_no_memory();
    listing_free(&l);
    return error;
}

static fatbin_error *show_cubin(dump_state *s, const fatbin_image *image, span bytes) {
    listed_cubin c;
    fatbin_error *lines_error, *error = listed_cubin_open(bytes, &c, &lines_error);
    if (error)
        return error;
    if (lines_error)
        binary_fail(s->in, s->binary, image_error(image, lines_error));
    for (size_t i = 0; i < c.cubin.function_count && !error && !ferror(s->in->output.stream); i++)
        error = show_function(s, image, &c, &c.cubin.functions[i]);
    listed_cubin_close(&c);
    return error;
}

static bool show_image(void *context, const fatbin_image *image, span bytes, fatbin_error *error) {
    dump_state *s = context;
    if (!error && (error = show_cubin(s, image, bytes)))
        error = image_error(image, error);
    if (error)
        binary_fail(s->in, s->binary, error);
    return !ferror(s->in->output.stream);
}

static void show_binary(invocation *in, binary *b, void *context) {
    dump_state *s = context;
    s->binary = b;
    s->refused.count = 0;
    image_list images = select_images(in, b, SELECT_CUBINS);
    images_load_each(&images, in->threads, show_image, s);
    array_free(&images);
}

static void run_sass(invocation *in) {
    dump_state s = {.in = in};
    s.style = (listing_style){.hex = option_given(in, "hex"),
                              .control = option_given(in, "control"),
                              .colour = in->output.colour && in->output.format == OUTPUT_TEXT};
    s.table =
        document_table(&in->document, "instructions", columns, COUNT_OF(columns), FOR_PROGRAMS);
    size_t binaries = inputs_visit_operands(in, show_binary, &s);
    if (!s.has_code)
        raise_status(in, STATUS_UNJUDGED);
    if (!s.has_code && binaries && in->status != STATUS_ERROR)
        note("there is no machine code%s. `fatinspect list` shows what there is, and `fatinspect "
             "ptx` prints PTX; nvcc makes machine code with -arch=sm_NN",
             in->filter.targets.count ? " for that target" : "");
    if (s.unknown)
        fail(
            in, STATUS_UNJUDGED,
            "%zu instruction%s could not be decoded: see UNKNOWN. A newer fatinspect, or nvdisasm, "
            "may know them",
            s.unknown, plural(s.unknown));
    array_free(&s.refused);
    text_free(&s.out);
}

const command sass_command = {
    .name = "sass",
    .question = "Show me the machine code.",
    .usage = "[OPTION]... FILE...",
    .help =
        "Prints the SASS of each kernel and device function, for sm_75 to sm_121. Branches have "
        "labels, and code that was built with -lineinfo or -G has its source lines.\n\n"
        "It exits 3 if there is no machine code, or if some could not be decoded.",
    .examples = "fatinspect sass app --kernel saxpy\n"
                "fatinspect sass libops.so --target sm_90a --kernel 'flash*' --live --control",
    .options = options,
    .traits = TAKES_USUAL,
    .run = run_sass,
};
