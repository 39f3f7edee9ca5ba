/* What `analyze` tells people about one function. */
#include "commands/analyze/function_analysis.h"
#include "output/plot.h"
#include "output/shorten.h"

#include <inttypes.h>

#define PLOT_WIDTH 64
#define MAX_LISTED 8 /* loops, and branches */

typedef struct {
    document *document;
    const function_analysis *function;
    const flow_analysis *analysis;
    text line;
} writer;

static void end_line(writer *w) {
    if (w->line.size)
        document_detail(w->document, "%s", text_string(&w->line));
    w->document->failed |= w->line.failed;
    text_clear(&w->line);
}

static uint32_t live_at(const writer *w, size_t insn) {
    return w->analysis->needed[insn].in[FLOW_GENERAL];
}

static void describe_pressure(writer *w) {
    const function_analysis *s = w->function;
    const flow_analysis *a = w->analysis;
    uint32_t peak = live_at(w, a->own_peak_insn);
    text_printf(&w->line, "registers: %s%u live at the peak", s->ptx ? "about " : "", peak);
    if (s->function && s->function->info.registers > 0)
        text_printf(&w->line, ", of %" PRId64, s->function->info.registers);
    text_add(&w->line, ", first at ");
    describe_position(s, a->own_peak_insn, &w->line);
    if (a->peak_live != peak)
        text_printf(&w->line, "; %u as nvdisasm counts", a->peak_live);
    end_line(w);

    const source_location *lines[FLOW_MAX_PEAK_LINES];
    size_t count = flow_peak_lines(a, lines);
    for (size_t i = 0; i < count; i++) {
        text_add(&w->line, i ? ", " : "source at the peak: ");
        if (!i || lines[i]->file != lines[i - 1]->file)
            text_printf(&w->line, "%s:", lines[i]->file->path);
        text_printf(&w->line, "%u", lines[i]->line);
    }
    end_line(w);
}

static bool has_any(flow_traffic traffic) {
    return traffic.stores || traffic.loads;
}

static void add_traffic(text *out, const char *label, flow_traffic traffic) {
    text_printf(out, "%s%" PRIu64 " bytes stored and %" PRIu64 " loaded", label, traffic.stores,
                traffic.loads);
}

static void describe_local_memory(writer *w) {
    const function_analysis *s = w->function;
    const flow_analysis *a = w->analysis;
    if (s->ptx)
        text_add(&w->line, "spills: PTX has none until ptxas allocates its registers");
    else if (!s->program.records_spills)
        text_add(&w->line, "spills: cannot tell, as cubins record them only from CUDA 12.6");
    else if (function_spills(s).stores < 0)
        text_add(&w->line, "spills: cannot tell how many bytes, as some cannot be decoded");
    else if (has_any(a->spills))
        add_traffic(&w->line, "spills: ", a->spills);
    else
        text_add(&w->line, "spills: none");
    if (has_any(a->helper_spills))
        add_traffic(&w->line, "; in its helpers, ", a->helper_spills);
    end_line(w);
    if (has_any(a->local))
        add_traffic(&w->line,
                    s->ptx || s->program.records_spills
                        ? "local arrays and arguments, which are no spills: "
                        : "local memory, be it spills or arrays: ",
                    a->local);
    end_line(w);
}

static void describe_loop(writer *w, const flow_loop_figures *loop) {
    text_add(&w->line, "loop at ");
    describe_position(w->function, loop->first_insn, &w->line);
    if (loop->depth > 1)
        text_printf(&w->line, ", %u deep", loop->depth);
    text_printf(&w->line, ": %u instruction%s, %u live", loop->insns, plural(loop->insns),
                loop->peak_needed);
    if (has_any(loop->spills))
        add_traffic(&w->line, "; spills ", loop->spills);
    if (has_any(loop->local))
        add_traffic(&w->line, "; local memory ", loop->local);
    end_line(w);
}

/* Describes the loops, starting with those that spill. */
static void describe_loops(writer *w) {
    const flow_analysis *a = w->analysis;
    uint32_t shown = 0;
    for (int spilling = 1; spilling >= 0; spilling--) {
        for (uint32_t i = 0; i < a->graph.loop_count && shown < MAX_LISTED; i++) {
            if (has_any(a->loops[i].spills) != spilling)
                continue;
            describe_loop(w, &a->loops[i]);
            shown++;
        }
    }
    uint32_t more = a->graph.loop_count - shown;
    if (more)
        document_detail(w->document, "and %u more loop%s", more, plural(more));
}

static void describe_mix(writer *w) {
    uint32_t left[FLOW_CLASS_COUNT];
    memcpy(left, w->analysis->mix, sizeof left);
    left[FLOW_CLASS_PADDING] = 0;
    for (;;) {
        unsigned most = 0;
        for (unsigned i = 0; i < FLOW_CLASS_COUNT; i++)
            most = left[i] > left[most] ? i : most;
        if (!left[most])
            break;
        text_printf(&w->line, "%s%u %s", w->line.size ? ", " : "mix: ", left[most],
                    flow_class_name(most));
        left[most] = 0;
    }
    end_line(w);
}

static void describe_doubles(writer *w) {
    const flow_analysis *a = w->analysis;
    const flow_program *p = &w->function->program;
    if (!a->mix[SASS_CLASS_DOUBLE] || !a->widened_floats)
        return; /* a float that is widened only for printf costs nothing to speak of */
    size_t insn = 0;
    while (insn + 1 < p->insns.count && !p->insns.items[insn].widens_float)
        insn++;
    text_printf(&w->line, "doubles in float code: %u conversion%s, first at ", a->widened_floats,
                plural(a->widened_floats));
    describe_position(w->function, insn, &w->line);
    text_add(&w->line, "; look for a literal such as 0.5 that should be 0.5f");
    end_line(w);
}

static void describe_tuning(writer *w) {
    const flow_analysis *a = w->analysis;
    uint32_t tensor = a->mix[SASS_CLASS_TENSOR];
    if (tensor)
        document_detail(w->document, "tensor cores: %u instruction%s", tensor, plural(tensor));
    describe_doubles(w);
    if (a->narrow_loads || a->wide_loads)
        document_detail(w->document, "global loads: %u narrow (up to 4 bytes), %u wide",
                        a->narrow_loads, a->wide_loads);
    uint32_t unknown = a->mix[FLOW_CLASS_UNKNOWN];
    if (unknown)
        document_detail(w->document,
                        "%u instruction%s could not be decoded, so these figures are estimates",
                        unknown, plural(unknown));
}

static void describe_divergence(writer *w) {
    static const char *const assumptions[] = {
        [FLOW_SHAPE_GIVEN] = "",
        [FLOW_SHAPE_1D] = ", for a 1D block of whole warps",
        [FLOW_SHAPE_UNKNOWN] = ", for a block of any shape (--block narrows it)",
    };
    const flow_analysis *a = w->analysis;
    if (!a->branches && !a->divergent_guards)
        return;
    text_printf(&w->line, "branches: %u of %u can diverge", a->divergent_branches, a->branches);
    if (a->divergent_guards)
        text_printf(&w->line, ", and %u predicated instruction%s", a->divergent_guards,
                    plural(a->divergent_guards));
    text_add(&w->line, assumptions[a->shape]);
    end_line(w);
    uint32_t shown = 0;
    for (size_t i = 0; i < w->function->program.insns.count && shown < MAX_LISTED; i++) {
        if (!a->diverges[i] || !flow_is_own_branch(a, i))
            continue;
        text_add(&w->line, "can diverge at ");
        describe_position(w->function, i, &w->line);
        text_add(&w->line, ": ");
        describe_instruction(w->function, i, &w->line);
        end_line(w);
        shown++;
    }
    if (shown < a->divergent_branches)
        document_detail(w->document, "and %u more, which --json lists",
                        a->divergent_branches - shown);
}

/* Plots the live registers. Each bar is the maximum over a range of instructions. */
static void draw_pressure(writer *w) {
    const flow_analysis *a = w->analysis;
    const flow_program *program = &w->function->program;
    size_t insns = min_u64(program->own_insns, program->insns.count - a->mix[FLOW_CLASS_PADDING]);
    if (a->own_peak_insn >= insns)
        return;
    size_t bars = min_u64(insns, PLOT_WIDTH);
    double values[PLOT_WIDTH] = {0};
    for (size_t i = 0; i < insns; i++)
        if (program->insns.items[i].control != FLOW_CALLS &&
            live_at(w, i) > values[i * bars / insns])
            values[i * bars / insns] = live_at(w, i);
    text right = {0};
    text_printf(&right, "live registers, over %zu instruction%s", insns, plural(insns));
    plot p = {.values = values,
              .count = bars,
              .bar_width = PLOT_WIDTH / bars,
              .top = (double)align_up(max_u64(live_at(w, a->own_peak_insn), 1), 8),
              .unit = "",
              .left = "",
              .right = text_string(&right),
              .marked = a->own_peak_insn * bars / insns,
              .mark = "peak"};
    plot_draw(&p, &w->line);
    document_verbatim(w->document, text_string(&w->line));
    w->document->failed |= w->line.failed || right.failed;
    text_free(&right);
}

void analysis_add_details(document *d, const function_analysis *s) {
    if (s->analysis.own_peak_insn == FLOW_NONE)
        return;
    writer w = {d, s, &s->analysis};
    document_headline(d, TONE_STRONG, "%s (%s)%s", shorten(&d->arena, s->demangled),
                      s->image->target_name.text,
                      s->ptx ? ": estimates, as the registers of PTX are virtual" : "");
    describe_pressure(&w);
    describe_local_memory(&w);
    describe_loops(&w);
    describe_mix(&w);
    describe_tuning(&w);
    describe_divergence(&w);
    draw_pressure(&w);
    text_free(&w.line);
}
