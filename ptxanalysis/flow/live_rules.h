/* What liveness.c, across blocks, and pressure.c, within them, must agree on. */
#ifndef PTXA_FLOW_LIVE_RULES_H
#define PTXA_FLOW_LIVE_RULES_H

#include "flow/graph.h"

/* A write under a guard may not happen, so the old value lives on through it. By convention a
 * uniform guard does not count. */
static inline bool ends_life(const flow_program *p, const flow_step *step, flow_view view) {
    return step->guard == FLOW_NONE ||
           (view == FLOW_BY_CONVENTION &&
            p->registers.items[step->guard].file == FLOW_UNIFORM_PREDICATE);
}

/* By convention a call leads only to the step after it. */
static inline bool edge_counts(const flow_graph *g, uint32_t from, uint32_t to, flow_view view) {
    return view == FLOW_IN_FACT || from == FLOW_ROOT || to == from + 1 ||
           !g->program->steps.items[g->blocks[from].end - 1].jumps_by_call;
}

#endif
