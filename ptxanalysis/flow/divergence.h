/* Which branches can split a warp. The answer errs on one side only: a branch called uniform is so
 * for every input, given the block's shape, and one that can diverge may never do so. */
#ifndef PTXA_FLOW_DIVERGENCE_H
#define PTXA_FLOW_DIVERGENCE_H

#include "flow/graph.h"

typedef enum {
    FLOW_SHAPE_GIVEN,   /* by the caller, or required by the kernel */
    FLOW_SHAPE_1D,      /* assumed: one dimension, of whole warps */
    FLOW_SHAPE_UNKNOWN, /* the kernel reads threadIdx.y or z, so it is not 1D */
} flow_shape;

/* Whether the step chooses where to go: a conditional branch or exit, or a jump through a table. */
bool flow_is_decision(const flow_step *step);

/* Gives a flag for each step, for free(): its threads may disagree on its guard or, for a decision,
 * on where to go. `block` is the block's shape, or zeros. */
MUST_USE fatbin_error *flow_divergence(const flow_graph *g, const uint32_t block[3],
                                       flow_shape *shape, bool **out);

#endif
