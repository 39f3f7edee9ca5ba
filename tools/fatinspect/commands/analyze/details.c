/* What `analyze` tells people about one function. */
#include "commands/analyze/studied.h"
#include "output/plot.h"
#include "output/shorten.h"

#include <inttypes.h>

#define PLOT_WIDTH 64
#define MAX_LISTED 8 /* loops, and branches */

typedef struct {
    document *document;
    const studied *studied;
    const flow_analysis *analysis;
    text line;
} writer;

static void end_line(writer *w) {
    if (w->line.size)
        document_detail(w->document, "%s", text_string(&w->line));
    w->document->failed |= w->line.failed;
    text_clear(&w->line);
}

static uint32_t live_at(const writer *w, size_t step) {
    return w->analysis->needed[step].in[FLOW_GENERAL];
}

static void tell_pressure(writer *w) {
    const studied *s = w->studied;
    const flow_analysis *a = w->analysis;
    uint32_t peak = live_at(w, a->own_peak_step);
    text_printf(&w->line, "registers: %s%u live at the peak", s->ptx ? "about " : "", peak);
    if (s->function && s->function->info.registers > 0)
        text_printf(&w->line, ", of %" PRId64, s->function->info.registers);
    text_add(&w->line, ", first at ");
    studied_add_place(s, a->own_peak_step, &w->line);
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

static void tell_local_memory(writer *w) {
    const studied *s = w->studied;
    const flow_analysis *a = w->analysis;
    if (s->ptx)
        text_add(&w->line, "spills: PTX has none until ptxas allocates its registers");
    else if (!s->program.records_spills)
        text_add(&w->line, "spills: cannot tell, as cubins record them only from CUDA 12.6");
    else if (studied_spills(s).stores < 0)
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

static void tell_loop(writer *w, const flow_loop_figures *loop) {
    text_add(&w->line, "loop at ");
    studied_add_place(w->studied, loop->first_step, &w->line);
    if (loop->depth > 1)
        text_printf(&w->line, ", %u deep", loop->depth);
    text_printf(&w->line, ": %u instruction%s, %u live", loop->steps, plural(loop->steps),
                loop->peak_needed);
    if (has_any(loop->spills))
        add_traffic(&w->line, "; spills ", loop->spills);
    if (has_any(loop->local))
        add_traffic(&w->line, "; local memory ", loop->local);
    end_line(w);
}

/* Those that spill come first. */
static void tell_loops(writer *w) {
    const flow_analysis *a = w->analysis;
    uint32_t told = 0;
    for (int spilling = 1; spilling >= 0; spilling--) {
        for (uint32_t i = 0; i < a->graph.loop_count && told < MAX_LISTED; i++) {
            if (has_any(a->loops[i].spills) != spilling)
                continue;
            tell_loop(w, &a->loops[i]);
            told++;
        }
    }
    uint32_t more = a->graph.loop_count - told;
    if (more)
        document_detail(w->document, "and %u more loop%s", more, plural(more));
}

static void tell_mix(writer *w) {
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

static void tell_doubles(writer *w) {
    const flow_analysis *a = w->analysis;
    const flow_program *p = &w->studied->program;
    if (!a->mix[SASS_CLASS_DOUBLE] || !a->widened_floats)
        return; /* a float that is widened only for printf costs nothing to speak of */
    size_t step = 0;
    while (step + 1 < p->steps.count && !p->steps.items[step].widens_float)
        step++;
    text_printf(&w->line, "doubles in float code: %u conversion%s, first at ", a->widened_floats,
                plural(a->widened_floats));
    studied_add_place(w->studied, step, &w->line);
    text_add(&w->line, "; look for a literal such as 0.5 that should be 0.5f");
    end_line(w);
}

static void tell_tuning(writer *w) {
    const flow_analysis *a = w->analysis;
    uint32_t tensor = a->mix[SASS_CLASS_TENSOR];
    if (tensor)
        document_detail(w->document, "tensor cores: %u instruction%s", tensor, plural(tensor));
    tell_doubles(w);
    if (a->narrow_loads || a->wide_loads)
        document_detail(w->document, "global loads: %u narrow (up to 4 bytes), %u wide",
                        a->narrow_loads, a->wide_loads);
    uint32_t unknown = a->mix[FLOW_CLASS_UNKNOWN];
    if (unknown)
        document_detail(w->document,
                        "%u instruction%s could not be decoded, so these figures are estimates",
                        unknown, plural(unknown));
}

static void tell_divergence(writer *w) {
    static const char *const assumptions[] = {
        [FLOW_SHAPE_GIVEN] = "",
        [FLOW_SHAPE_1D] = ", for a 1D block of whole warps",
        [FLOW_SHAPE_UNKNOWN] = ", for a block of any shape (--block narrows it)",
    };
    const flow_analysis *a = w->analysis;
    if (!a->decisions && !a->divergent_guards)
        return;
    text_printf(&w->line, "branches: %u of %u can diverge", a->divergent_decisions, a->decisions);
    if (a->divergent_guards)
        text_printf(&w->line, ", and %u predicated instruction%s", a->divergent_guards,
                    plural(a->divergent_guards));
    text_add(&w->line, assumptions[a->shape]);
    end_line(w);
    uint32_t told = 0;
    for (size_t i = 0; i < w->studied->program.steps.count && told < MAX_LISTED; i++) {
        if (!a->diverges[i] || !flow_is_own_decision(a, i))
            continue;
        text_add(&w->line, "can diverge at ");
        studied_add_place(w->studied, i, &w->line);
        text_add(&w->line, ": ");
        studied_add_instruction(w->studied, i, &w->line);
        end_line(w);
        told++;
    }
    if (told < a->divergent_decisions)
        document_detail(w->document, "and %u more, which --json lists",
                        a->divergent_decisions - told);
}

/* Each bar is the most over its instructions. */
static void draw_pressure(writer *w) {
    const flow_analysis *a = w->analysis;
    const flow_program *program = &w->studied->program;
    size_t steps = min_u64(program->own_steps, program->steps.count - a->mix[FLOW_CLASS_PADDING]);
    if (a->own_peak_step >= steps)
        return;
    size_t bars = min_u64(steps, PLOT_WIDTH);
    double values[PLOT_WIDTH] = {0};
    for (size_t i = 0; i < steps; i++)
        if (program->steps.items[i].control != FLOW_CALLS &&
            live_at(w, i) > values[i * bars / steps])
            values[i * bars / steps] = live_at(w, i);
    text right = {0};
    text_printf(&right, "live registers, over %zu instruction%s", steps, plural(steps));
    plot p = {.values = values,
              .count = bars,
              .bar_width = PLOT_WIDTH / bars,
              .top = (double)align_up(max_u64(live_at(w, a->own_peak_step), 1), 8),
              .unit = "",
              .left = "",
              .right = text_string(&right),
              .marked = a->own_peak_step * bars / steps,
              .mark = "peak"};
    plot_draw(&p, &w->line);
    document_verbatim(w->document, text_string(&w->line));
    w->document->failed |= w->line.failed || right.failed;
    text_free(&right);
}

void analysis_add_details(document *d, const studied *s) {
    if (s->analysis.own_peak_step == FLOW_NONE)
        return;
    writer w = {d, s, &s->analysis};
    document_headline(d, TONE_STRONG, "%s (%s)%s", shorten(&d->arena, s->demangled),
                      s->image->target_name.text,
                      s->ptx ? ": estimates, as the registers of PTX are virtual" : "");
    tell_pressure(&w);
    tell_local_memory(&w);
    tell_loops(&w);
    tell_mix(&w);
    tell_tuning(&w);
    tell_divergence(&w);
    draw_pressure(&w);
    text_free(&w.line);
}
