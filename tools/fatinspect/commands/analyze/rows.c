/* The tables of `analyze`. */
#include "commands/analyze/function_analysis.h"

/* clang-format off */
#define FUNCTION_COLUMNS PLACE_COLUMNS, {"module"}, {"target", "target"}, {"name"}
#define INSN_COLUMNS {"offset"}, {"ptx_line"}, {"source"}, {"line"}
/* clang-format on */
#define FUNCTION_CELLS(s)                                                                \
    PLACE_CELLS((s)->binary, (s)->image->module), cell_count((s)->image->module->index), \
        cell_text((s)->image->target_name.text), cell_text((s)->name)
#define INSN_CELLS(where) (where).offset, (where).ptx_line, (where).source, (where).line

static const column analysis_columns[] = {
    FUNCTION_COLUMNS,
    {"demangled"},
    {"instructions", "instructions"},
    {"unknown_instructions"},
    {"registers", "regs", STYLE_PLAIN, true},
    {"peak_live", "peak live"},
    {"peak_needed"},
    {"peak_predicates"},
    {"peak_uniform"},
    {"spill_stores", "spill stores", STYLE_PLAIN, true},
    {"spill_loads", "spill loads", STYLE_PLAIN, true},
    {"local_stores"},
    {"local_loads"},
    {"narrow_loads"},
    {"wide_loads"},
    {"float_to_double"},
    {"loops", "loops"},
    {"branches", "branches"},
    {"divergent_branches", "can diverge"},
    {"divergent_predicated"},
    {"block_shape"},
    {"estimated"},
    {NULL, "note", STYLE_PLAIN, true},
    {NULL, "kernel", STYLE_CODE},
};

static const column mix_columns[] = {FUNCTION_COLUMNS, {"class"}, {"instructions"}};

static const column loop_columns[] = {
    FUNCTION_COLUMNS, INSN_COLUMNS,    {"depth"},        {"instructions"}, {"peak_needed"},
    {"spill_stores"}, {"spill_loads"}, {"local_stores"}, {"local_loads"},
};

static const column branch_columns[] = {FUNCTION_COLUMNS, INSN_COLUMNS, {"divergent"}};

static const column peak_columns[] = {FUNCTION_COLUMNS, {"source"}, {"line"}};

static const column pressure_columns[] = {
    FUNCTION_COLUMNS, INSN_COLUMNS,           {"live"},   {"predicates"},
    {"uniform"},      {"uniform_predicates"}, {"needed"}, {"spill"},
};

static table *side_table(invocation *in, const char *name, const column *columns, size_t count,
                         bool by_default) {
    const char *asked = in->output.table;
    bool is_seen = asked ? strcmp(asked, name) == 0 : false;
    is_seen |= by_default && in->output.format == OUTPUT_JSON;
    table *t = NULL;
    if (is_seen || by_default || asked) /* an unknown --table lists the others */
        t = document_table(&in->document, name, columns, count, FOR_PROGRAMS);
    return is_seen ? t : NULL;
}

analysis_tables analysis_tables_make(invocation *in) {
    analysis_tables t;
    t.analysis = document_table(&in->document, "analysis", analysis_columns,
                                COUNT_OF(analysis_columns), FOR_ALL);
    t.mix = side_table(in, "mix", mix_columns, COUNT_OF(mix_columns), true);
    t.loops = side_table(in, "loops", loop_columns, COUNT_OF(loop_columns), true);
    t.branches = side_table(in, "branches", branch_columns, COUNT_OF(branch_columns), true);
    t.peak_lines = side_table(in, "peak_lines", peak_columns, COUNT_OF(peak_columns), true);
    t.pressure = side_table(in, "pressure", pressure_columns, COUNT_OF(pressure_columns),
                            option_given(in, "live"));
    return t;
}

typedef struct {
    cell offset, ptx_line, source, line;
} insn_cells;

static insn_cells cells_of_insn(const function_analysis *s, size_t index) {
    const flow_insn *insn = insn_at(s, index);
    const source_location *place = source_user_location(insn->location);
    return (insn_cells){
        s->ptx ? cell_null() : cell_count(insn->position),
        s->ptx ? cell_count(insn->position) : cell_null(),
        cell_text(place ? place->file->path : NULL),
        place ? cell_count(place->line) : cell_null(),
    };
}

static cell spill_cell(const function_analysis *s, uint64_t bytes) {
    return s->program.records_spills ? cell_count(bytes) : cell_null();
}

/* Where spills are not recorded, they cannot be told from the rest of local memory. */
static cell local_cell(const function_analysis *s, uint64_t bytes) {
    return s->program.records_spills || s->ptx ? cell_count(bytes) : cell_null();
}

static const char *remark_on(const function_analysis *s) {
    if (s->ptx || s->analysis.mix[FLOW_CLASS_UNKNOWN])
        return "estimated";
    return s->program.records_spills ? NULL : "spills not recorded";
}

static void add_summary(table *t, const function_analysis *s) {
    static const char *const shapes[] = {
        [FLOW_SHAPE_GIVEN] = "given", [FLOW_SHAPE_1D] = "1d", [FLOW_SHAPE_UNKNOWN] = "unknown"};
    const flow_analysis *a = &s->analysis;
    spill_bytes spills = function_spills(s);
    const uint32_t *needed = a->peak_needed.in;
    int64_t registers = s->ptx ? 0 : s->function->info.registers;
    table_add(
        t, FUNCTION_CELLS(s), cell_text(s->demangled), cell_count(s->program.insns.count),
        cell_count(a->mix[FLOW_CLASS_UNKNOWN]),
        registers > 0 ? cell_integer(registers) : cell_null(), cell_count(a->peak_live),
        cell_count(needed[FLOW_GENERAL]), cell_count(needed[FLOW_PREDICATE]),
        cell_count(needed[FLOW_UNIFORM]), cell_figure(spills.stores), cell_figure(spills.loads),
        local_cell(s, a->local.stores), local_cell(s, a->local.loads), cell_count(a->narrow_loads),
        cell_count(a->wide_loads), cell_count(a->widened_floats), cell_count(a->graph.loop_count),
        cell_count(a->branches), cell_count(a->divergent_branches), cell_count(a->divergent_guards),
        cell_text(shapes[a->shape]), cell_bool(s->ptx || a->mix[FLOW_CLASS_UNKNOWN]),
        cell_toned(remark_on(s), TONE_WARNING), cell_text(s->demangled));
}

static void add_loop(table *t, const function_analysis *s, const flow_loop_figures *loop) {
    insn_cells where = cells_of_insn(s, loop->first_insn);
    table_add(t, FUNCTION_CELLS(s), INSN_CELLS(where), cell_count(loop->depth),
              cell_count(loop->insns), cell_count(loop->peak_needed),
              spill_cell(s, loop->spills.stores), spill_cell(s, loop->spills.loads),
              local_cell(s, loop->local.stores), local_cell(s, loop->local.loads));
}

static void add_insn(const analysis_tables *t, const function_analysis *s, size_t insn) {
    bool is_branch = t->branches && flow_is_own_branch(&s->analysis, insn);
    if (!is_branch && !t->pressure)
        return;
    insn_cells where = cells_of_insn(s, insn);
    if (is_branch)
        table_add(t->branches, FUNCTION_CELLS(s), INSN_CELLS(where),
                  cell_bool(s->analysis.diverges[insn]));
    const uint32_t *live = s->analysis.live[insn].in;
    if (t->pressure)
        table_add(t->pressure, FUNCTION_CELLS(s), INSN_CELLS(where), cell_count(live[FLOW_GENERAL]),
                  cell_count(live[FLOW_PREDICATE]), cell_count(live[FLOW_UNIFORM]),
                  cell_count(live[FLOW_UNIFORM_PREDICATE]),
                  cell_count(s->analysis.needed[insn].in[FLOW_GENERAL]),
                  s->program.records_spills ? cell_bool(insn_at(s, insn)->is_spill) : cell_null());
}

void analysis_add_rows(const analysis_tables *t, const function_analysis *s) {
    const flow_analysis *a = &s->analysis;
    add_summary(t->analysis, s);
    for (unsigned i = 0; t->mix && i < FLOW_CLASS_COUNT; i++)
        if (a->mix[i])
            table_add(t->mix, FUNCTION_CELLS(s), cell_text(flow_class_name(i)),
                      cell_count(a->mix[i]));
    for (size_t i = 0; t->loops && i < a->graph.loop_count; i++)
        add_loop(t->loops, s, &a->loops[i]);
    for (size_t i = 0; i < s->program.insns.count; i++)
        add_insn(t, s, i);
    const source_location *lines[FLOW_MAX_PEAK_LINES];
    size_t count = t->peak_lines ? flow_peak_lines(a, lines) : 0;
    for (size_t i = 0; i < count; i++)
        table_add(t->peak_lines, FUNCTION_CELLS(s), cell_text(lines[i]->file->path),
                  cell_count(lines[i]->line));
}
