/* fatinspect report: all of it as one page that works offline. */
#include "commands/report/report.h"
#include "commands/commands.h"
#include "commands/size/accounts.h"

#define DEFAULT_MAX_CODE 100000
#define DATA_MARK "@DATA@"

static void add_binary(invocation *in, binary *b, void *context) {
    report *r = context;
    report_add_kernels(r, b);
    report_add_verdicts(r, b);
    report_add_code(r, b);
    /* The kernels have shown the damage in cubins, and this would show it again. */
    account_for_binary(in, b, &r->ledger, !b->damaged);
    r->binary_count++;
}

static void write_operands(const invocation *in, text *out) {
    text_add(out, "\"inputs\":[");
    for (size_t i = 0; i < in->operands.count; i++) {
        text_add(out, i ? "," : "");
        add_string(out, in->operands.items[i]);
    }
    text_add(out, "],\n");
}

/* What could not be read goes on the page too, for whoever sees only that. */
static void write_problems(const table *findings, text *out) {
    text_add(out, "\"problems\":[");
    for (size_t row = 0; findings && row < findings->rows.count; row++) {
        text_add(out, row ? ",\n{" : "{");
        for (size_t i = 0; i < findings->column_count; i++) {
            const cell *c = &findings->rows.items[row][i];
            text_printf(out, "%s\"%s\":", i ? "," : "", findings->columns[i].name);
            add_string(out, c->type == CELL_TEXT ? c->text : NULL);
        }
        text_add_char(out, '}');
    }
    text_add(out, "],\n");
}

static void write_page(report *r) {
    text fields = {0};
    write_operands(r->in, &fields);
    write_problems(r->in->findings, &fields);
    report_write_gpus(&fields);
    report_write_code(r, &fields);
    report_write_sizes(r, &fields);
    if (r->failed || fields.failed || r->binaries.failed || r->kernels.failed ||
        r->strings.failed) {
        fail_with(r->in, STATUS_ERROR, error_no_memory());
    } else {
        const char *page = (const char *)report_page;
        const char *mark = strstr(page, DATA_MARK);
        fprintf(r->in->output.stream,
                "%.*s{\"version\":\"%s\",\n%s\"binaries\":[%s],\n\"kernels\":[%s],\n\"strings\":[%"
                "s]}%s",
                (int)(mark - page), page, fatbin_version(), text_string(&fields),
                text_string(&r->binaries), text_string(&r->kernels), text_string(&r->strings),
                mark + strlen(DATA_MARK));
    }
    text_free(&fields);
}

static void report_free(report *r) {
    for (size_t i = 0; i < r->views.count; i++)
        code_view_free(&r->views.items[i]);
    array_free(&r->views);
    text_free(&r->binaries);
    text_free(&r->kernels);
    text_free(&r->strings);
    map_free(&r->string_numbers);
    ledger_free(&r->ledger);
    arena_free(&r->arena);
}

static void run_report(invocation *in) {
    report r = {.in = in, .max_code = DEFAULT_MAX_CODE};
    if (!option_number(in, "max-code", 0, UINT32_MAX, &r.max_code))
        return;
    if (in->output.width) {
        fail_usage(in, "the report is a web page: name a file for it, as in -o report.html");
        return;
    }
    if (inputs_visit_operands(in, add_binary, &r) || in->status != STATUS_ERROR)
        write_page(&r);
    else
        in->misused = true; /* no input at all: leave no page behind */
    report_free(&r);
}

const command report_command = {
    .name = "report",
    .question = "All of it as one page with plots.",
    .usage = "-o FILE.html [OPTION]... FILE...",
    .help =
        "Writes one HTML file that works offline: where the code runs, a table of kernels to sort "
        "and search, each kernel's occupancy curves, register pressure and annotated code, and a "
        "treemap of the size.\n\n"
        "In a large library only some kernels have their code on the page: those that spill most, "
        "then those with the most registers. Pick others with --kernel and --target.",
    .examples = "fatinspect report app -o app.html\n"
                "fatinspect report ops.whl --target sm_90 --kernel 'flash_*' -o flash.html",
    .options =
        (const option[]){
            {"max-code", "N",
             "list N instructions at most, and plot 20 times as many (default: 100000)"},
            {0}},
    .traits = TAKES_OUTPUT | TAKES_TARGET | TAKES_KERNEL | TAKES_THREADS,
    .run = run_report,
};
