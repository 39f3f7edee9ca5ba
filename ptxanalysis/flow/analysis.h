/* All that the flow analyses say about one function, as plain figures and lists. */
#ifndef PTXA_FLOW_ANALYSIS_H
#define PTXA_FLOW_ANALYSIS_H

#include "flow/divergence.h"
#include "flow/liveness.h"

/* The classes of sass_class, and two more. */
enum { FLOW_CLASS_PADDING = SASS_CLASS_CONTROL + 1, FLOW_CLASS_UNKNOWN, FLOW_CLASS_COUNT };

/* Returns a name such as "integer", "tensor" or "padding". */
const char *flow_class_name(unsigned op_class);

/* Bytes for each thread, counted once for each instruction, however often it runs. */
typedef struct {
    uint64_t stores, loads;
} flow_traffic;

typedef struct {
    uint32_t first_insn; /* of its header */
    uint32_t last_insn;  /* the last in the code */
    uint32_t depth;
    /* With those of the loops inside it: */
    uint32_t insns, peak_needed;
    flow_traffic spills, local;
} flow_loop_figures;

typedef struct {
    flow_graph graph;
    flow_live_count *live;   /* by instruction, as nvdisasm counts */
    flow_live_count *needed; /* by instruction, in the exact view */
    bool *diverges;          /* by instruction; see flow_divergence() */
    flow_shape shape;

    uint32_t peak_live;          /* the most general registers anywhere, as nvdisasm counts */
    flow_live_count peak_needed; /* in each file, apart from calls and helpers */

    /* The first instruction that needs the most registers, apart from calls and helpers, or
     * FLOW_NONE. */
    uint32_t own_peak_insn;

    flow_traffic spills, helper_spills;
    flow_traffic local; /* the rest of local memory: arrays, and the arguments of calls */

    uint32_t mix[FLOW_CLASS_COUNT]; /* adds up to the number of instructions */
    uint32_t narrow_loads;          /* from global memory, of 4 bytes or fewer */
    uint32_t wide_loads;            /* from global memory, of more than 4 bytes */
    uint32_t widened_floats;
    /* These count the reachable instructions of the function's own code. */
    uint32_t branches, divergent_branches;
    /* Other instructions that only some threads of a warp may carry out. */
    uint32_t divergent_guards;

    flow_loop_figures *loops; /* indexed like the graph's loops */
} flow_analysis;

/* Borrows the program. `block` is the block's shape, or zeros. On failure there is nothing to
 * free. */
MUST_USE fatbin_error *flow_analyze(const flow_program *program, const uint32_t block[3],
                                    flow_analysis *out);
void flow_analysis_free(flow_analysis *a);

/* Returns whether the instruction is a reachable conditional branch in the function's own code, not
 * a helper's. */
bool flow_is_own_branch(const flow_analysis *a, size_t insn);

#define FLOW_MAX_PEAK_LINES 8

/* Finds the distinct source lines at which the function's own code needs the most registers.
 * Returns how many there are. */
size_t flow_peak_lines(const flow_analysis *a,
                       const source_location *out[static FLOW_MAX_PEAK_LINES]);

#endif
