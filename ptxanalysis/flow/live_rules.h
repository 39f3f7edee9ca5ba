/* What liveness.c, across blocks, and pressure.c, within them, must agree on. */
#ifndef PTXA_FLOW_LIVE_RULES_H
#define PTXA_FLOW_LIVE_RULES_H

#include "flow/graph.h"

/* Returns whether the instruction's writes kill the old values. A guarded write may not happen, so
 * the old value stays live. nvdisasm ignores a uniform guard. */
static inline bool kills_old_values(const flow_program *p, const flow_insn *insn, flow_view view) {
    return insn->guard == FLOW_NONE ||
           (view == FLOW_VIEW_NVDISASM &&
            p->registers.items[insn->guard].file == FLOW_UNIFORM_PREDICATE);
}

/* Returns whether the view includes an edge. To nvdisasm, a branch that is spelt CALL leads only to
 * the next instruction. */
static inline bool edge_counts(const flow_graph *g, uint32_t from, uint32_t to, flow_view view) {
    return view == FLOW_VIEW_EXACT || from == FLOW_ROOT || to == from + 1 ||
           !g->program->insns.items[g->blocks[from].end - 1].jumps_by_call;
}

#endif
