/* Runs the analyses, and adds up what they find. */
#include "flow/analysis.h"

#define NARROW_BYTES 4

const char *flow_class_name(unsigned op_class) {
    static const char *const names[FLOW_CLASS_COUNT] = {
        [SASS_CLASS_OTHER] = "other",     [SASS_CLASS_INTEGER] = "integer",
        [SASS_CLASS_HALF] = "half",       [SASS_CLASS_FLOAT] = "float",
        [SASS_CLASS_DOUBLE] = "double",   [SASS_CLASS_SPECIAL] = "special",
        [SASS_CLASS_TENSOR] = "tensor",   [SASS_CLASS_CONVERT] = "convert",
        [SASS_CLASS_MOVE] = "move",       [SASS_CLASS_PREDICATE] = "predicate",
        [SASS_CLASS_LOAD] = "load",       [SASS_CLASS_STORE] = "store",
        [SASS_CLASS_ATOMIC] = "atomic",   [SASS_CLASS_COPY] = "copy",
        [SASS_CLASS_TEXTURE] = "texture", [SASS_CLASS_WARP] = "warp",
        [SASS_CLASS_SYNC] = "sync",       [SASS_CLASS_CONTROL] = "control",
        [FLOW_CLASS_PADDING] = "padding", [FLOW_CLASS_UNKNOWN] = "unknown",
    };
    return names[op_class];
}

bool flow_is_own_branch(const flow_analysis *a, size_t insn) {
    const flow_graph *g = &a->graph;
    return insn < g->program->own_insns &&
           flow_is_conditional_branch(&g->program->insns.items[insn]) &&
           g->blocks[g->block_of[insn]].rank != FLOW_NONE;
}

static void add_traffic(const flow_insn *insn, flow_traffic *spills, flow_traffic *local) {
    if (!insn->is_spill && insn->space != SASS_SPACE_LOCAL)
        return;
    flow_traffic *traffic = insn->is_spill ? spills : local;
    if (insn->op_class == SASS_CLASS_STORE)
        traffic->stores += insn->access_bytes;
    else if (insn->op_class == SASS_CLASS_LOAD)
        traffic->loads += insn->access_bytes;
}

static void raise_peak(flow_analysis *a, uint32_t insn) {
    uint32_t *peak = a->peak_needed.in;
    if (a->own_peak_insn == FLOW_NONE || a->needed[insn].in[FLOW_GENERAL] > peak[FLOW_GENERAL])
        a->own_peak_insn = insn;
    for (size_t file = 0; file < FLOW_FILE_COUNT; file++)
        peak[file] = (uint32_t)max_u64(peak[file], a->needed[insn].in[file]);
}

static void count_insn(flow_analysis *a, uint32_t i) {
    const flow_insn *insn = &a->graph.program->insns.items[i];
    bool is_own = i < a->graph.program->own_insns;
    a->peak_live = (uint32_t)max_u64(a->peak_live, a->live[i].in[FLOW_GENERAL]);

    if (is_own && (insn->control != FLOW_CALLS || a->graph.program->is_virtual))
        raise_peak(a, i);

    add_traffic(insn, is_own ? &a->spills : &a->helper_spills, &a->local);
    a->mix[insn->is_unknown   ? FLOW_CLASS_UNKNOWN
           : insn->is_padding ? FLOW_CLASS_PADDING
                              : insn->op_class]++;
    if (insn->op_class == SASS_CLASS_LOAD && insn->space == SASS_SPACE_GLOBAL &&
        insn->access_bytes) {
        a->narrow_loads += insn->access_bytes <= NARROW_BYTES;
        a->wide_loads += insn->access_bytes > NARROW_BYTES;
    }
    a->widened_floats += insn->widens_float;

    if (flow_is_own_branch(a, i)) {
        a->branches++;
        a->divergent_branches += a->diverges[i];
    } else if (is_own) {
        a->divergent_guards += a->diverges[i];
    }
}

static void add_to_loop(flow_loop_figures *loop, const flow_loop_figures *part) {
    loop->last_insn = (uint32_t)max_u64(loop->last_insn, part->last_insn);
    loop->insns += part->insns;
    loop->peak_needed = (uint32_t)max_u64(loop->peak_needed, part->peak_needed);
    loop->spills.stores += part->spills.stores;
    loop->spills.loads += part->spills.loads;
    loop->local.stores += part->local.stores;
    loop->local.loads += part->local.loads;
}

static void count_loops(flow_analysis *a) {
    const flow_graph *g = &a->graph;
    for (uint32_t i = 0; i < g->program->insns.count; i++) {
        uint32_t loop = g->blocks[g->block_of[i]].loop;
        if (loop == FLOW_NONE)
            continue;
        flow_loop_figures one = {
            .last_insn = i, .insns = 1, .peak_needed = a->needed[i].in[FLOW_GENERAL]};
        add_traffic(&g->program->insns.items[i], &one.spills, &one.local);
        add_to_loop(&a->loops[loop], &one);
    }
    for (uint32_t loop = g->loop_count; loop-- > 0;) {
        a->loops[loop].first_insn = g->blocks[g->loops[loop].header].first;
        a->loops[loop].depth = g->loops[loop].depth;
        if (g->loops[loop].parent != FLOW_NONE)
            add_to_loop(&a->loops[g->loops[loop].parent], &a->loops[loop]);
    }
}

fatbin_error *flow_analyze(const flow_program *program, const uint32_t block[3],
                           flow_analysis *out) {
    *out = (flow_analysis){.own_peak_insn = FLOW_NONE};
    fatbin_error *error = flow_graph_build(program, &out->graph);
    if (!error)
        error = flow_pressure(&out->graph, &out->live);
    if (!error)
        error = flow_pressure_as(&out->graph, FLOW_VIEW_EXACT, &out->needed);
    if (!error)
        error = flow_divergence(&out->graph, block, &out->shape, &out->diverges);
    if (!error && !(out->loops = calloc((size_t)out->graph.loop_count + 1, sizeof *out->loops)))
        error = error_no_memory();
    if (error) {
        flow_analysis_free(out);
        return error;
    }
    for (uint32_t i = 0; i < program->insns.count; i++)
        count_insn(out, i);
    count_loops(out);
    return NULL;
}

size_t flow_peak_lines(const flow_analysis *a,
                       const source_location *out[static FLOW_MAX_PEAK_LINES]) {
    const flow_program *program = a->graph.program;
    size_t count = 0;
    for (size_t i = a->own_peak_insn; i < program->own_insns && count < FLOW_MAX_PEAK_LINES; i++) {
        if (a->needed[i].in[FLOW_GENERAL] != a->needed[a->own_peak_insn].in[FLOW_GENERAL])
            continue;
        const source_location *place = source_user_location(program->insns.items[i].location);
        for (size_t j = 0; place && j < count; j++)
            if (out[j]->file == place->file && out[j]->line == place->line)
                place = NULL;
        if (place)
            out[count++] = place;
    }
    return count;
}

void flow_analysis_free(flow_analysis *a) {
    flow_graph_free(&a->graph);
    free(a->live);
    free(a->needed);
    free(a->diverges);
    free(a->loops);
    *a = (flow_analysis){0};
}
