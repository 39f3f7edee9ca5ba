/* One function with its analysis, and the three ways in which `analyze` shows it. */
#ifndef FATINSPECT_COMMANDS_ANALYZE_FUNCTION_ANALYSIS_H
#define FATINSPECT_COMMANDS_ANALYZE_FUNCTION_ANALYSIS_H

#include "cli/inputs.h"
#include "cubin/machine_code.h"
#include "flow/analysis.h"

typedef struct {
    binary *binary;
    const fatbin_image *image;
    const char *name, *demangled;
    /* Either `code` and `function` are set, or `ptx` is. */
    const machine_code *code;
    const cubin_function *function;
    const ptx_function *ptx;

    flow_program program;
    flow_analysis analysis;
} function_analysis;

static inline const flow_insn *insn_at(const function_analysis *s, size_t insn) {
    return &s->program.insns.items[insn];
}

/* Returns the function's spills. They are unknown for PTX, and for a cubin that does not record
 * them. */
static inline spill_bytes function_spills(const function_analysis *s) {
    return s->code ? machine_code_spills(s->code, s->function)
                   : (spill_bytes){FATBIN_UNKNOWN, FATBIN_UNKNOWN};
}

/* Adds the instruction, as the `sass` command or the PTX has it. */
void describe_instruction(const function_analysis *s, size_t insn, text *out);
/* Adds "0x01a0" or "line 12", and the source line if it is known: "0x01a0 (app.cu:7)". */
void describe_position(const function_analysis *s, size_t insn, text *out);

/* The tables of `analyze`. All but the first are NULL if the output would not show them. */
typedef struct {
    table *analysis, *mix, *loops, *branches, *peak_lines, *pressure;
} analysis_tables;

analysis_tables analysis_tables_make(invocation *in);
void analysis_add_rows(const analysis_tables *tables, const function_analysis *s);
/* Adds prose and a plot, for people. */
void analysis_add_details(document *d, const function_analysis *s);
/* Adds the control-flow graph, for Graphviz. */
void analysis_add_dot(text *out, const function_analysis *s);

#endif
