/* All that the flow analyses say about one function, as plain figures and lists. */
#ifndef PTXA_FLOW_ANALYSIS_H
#define PTXA_FLOW_ANALYSIS_H

#include "flow/divergence.h"
#include "flow/liveness.h"

/* The classes of sass_class, and two more. */
enum { FLOW_CLASS_PADDING = SASS_CLASS_CONTROL + 1, FLOW_CLASS_UNKNOWN, FLOW_CLASS_COUNT };

/* "integer", "tensor", "padding". */
const char *flow_class_name(unsigned op_class);

/* Bytes for each thread, counted once for each instruction, however often it runs. */
typedef struct {
    uint64_t stores, loads;
} flow_traffic;

typedef struct {
    uint32_t first_step; /* of its header */
    uint32_t last_step;  /* the last in the code */
    uint32_t depth;
    /* With those of the loops inside it: */
    uint32_t steps, peak_needed;
    flow_traffic spills, local;
} flow_loop_figures;

typedef struct {
    flow_graph graph;
    flow_live_count *live;   /* by step, and by convention */
    flow_live_count *needed; /* by step, and in fact */
    bool *diverges;          /* by step; see flow_divergence() */
    flow_shape shape;

    uint32_t peak_live;          /* general registers, by convention, wherever that is */
    flow_live_count peak_needed; /* in each file, apart from calls and helpers */

    /* The first that needs the most, apart from calls and helpers; FLOW_NONE if there is none. */
    uint32_t own_peak_step;

    flow_traffic spills, helper_spills;
    flow_traffic local; /* the rest of local memory: arrays, and the arguments of calls */

    uint32_t mix[FLOW_CLASS_COUNT]; /* adds up to the number of steps */
    uint32_t narrow_loads;          /* from global memory, of 4 bytes or fewer */
    uint32_t wide_loads;            /* likewise, of more */
    uint32_t widened_floats;
    /* In the function's own code, as far as it can be reached: */
    uint32_t decisions, divergent_decisions;
    uint32_t divergent_guards; /* other steps that only some threads of a warp may carry out */

    flow_loop_figures *loops; /* beside the graph's */
} flow_analysis;

/* Borrows the program. `block` is the block's shape, or zeros. On failure there is nothing to
 * free. */
MUST_USE fatbin_error *flow_analyze(const flow_program *program, const uint32_t block[3],
                                    flow_analysis *out);
void flow_analysis_free(flow_analysis *a);

/* Whether the step is one of the function's own decisions, and can be reached. */
bool flow_is_own_decision(const flow_analysis *a, size_t step);

#define FLOW_MAX_PEAK_LINES 8

/* The distinct source lines at which the function's own code is at its peak. Returns how many. */
size_t flow_peak_lines(const flow_analysis *a,
                       const source_location *out[static FLOW_MAX_PEAK_LINES]);

#endif
