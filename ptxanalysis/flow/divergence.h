/* Finds the branches that can diverge. The answer is conservative: a branch called uniform is so
 * for every input, given the block's shape, but one that can diverge may never do so. */
#ifndef PTXA_FLOW_DIVERGENCE_H
#define PTXA_FLOW_DIVERGENCE_H

#include "flow/graph.h"

typedef enum {
    FLOW_SHAPE_GIVEN,   /* by the caller, or required by the kernel */
    FLOW_SHAPE_1D,      /* assumed: one dimension, of whole warps */
    FLOW_SHAPE_UNKNOWN, /* the kernel reads threadIdx.y or z, so it is not 1D */
} flow_shape;

/* Returns whether the instruction chooses where to go: a conditional branch or exit, or a jump
 * through a table. */
bool flow_is_conditional_branch(const flow_insn *insn);

/* Gives a flag for each instruction, in an array that the caller frees. It is set if the threads
 * may disagree on the instruction's guard or, for a conditional branch, on where to go. `block` is
 * the block's shape, or zeros. */
MUST_USE fatbin_error *flow_divergence(const flow_graph *g, const uint32_t block[3],
                                       flow_shape *shape, bool **out);

#endif
