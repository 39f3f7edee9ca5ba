/* One function that `analyze` has studied, and the three ways to show it. */
#ifndef FATINSPECT_COMMANDS_ANALYZE_STUDIED_H
#define FATINSPECT_COMMANDS_ANALYZE_STUDIED_H

#include "cli/inputs.h"
#include "cubin/machine_code.h"
#include "flow/analysis.h"

typedef struct {
    binary *binary;
    const fatbin_image *image;
    const char *name, *demangled;
    /* It is machine code, or else PTX. */
    const machine_code *code;
    const cubin_function *function;
    const ptx_function *ptx;

    flow_program program;
    flow_analysis analysis;
} studied;

static inline const flow_step *studied_step(const studied *s, size_t step) {
    return &s->program.steps.items[step];
}

/* Unknown for PTX, and for a cubin that does not record its spills. */
static inline spill_bytes studied_spills(const studied *s) {
    return s->code ? machine_code_spills(s->code, s->function)
                   : (spill_bytes){FATBIN_UNKNOWN, FATBIN_UNKNOWN};
}

/* Adds the instruction, as the `sass` command or the PTX has it. */
void studied_add_instruction(const studied *s, size_t step, text *out);
/* Adds "0x01a0" or "line 12", and the source line if it is known: "0x01a0 (app.cu:7)". */
void studied_add_place(const studied *s, size_t step, text *out);

/* Those but the first are NULL where nobody would see them. */
typedef struct {
    table *analysis, *mix, *loops, *branches, *peak_lines, *pressure;
} analysis_tables;

analysis_tables analysis_tables_make(invocation *in);
void analysis_add_rows(const analysis_tables *tables, const studied *s);
/* Prose and a plot, for people. */
void analysis_add_details(document *d, const studied *s);
/* The control-flow graph, for Graphviz. */
void analysis_add_dot(text *out, const studied *s);

#endif
