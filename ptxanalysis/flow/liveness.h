/* Which registers hold a value that may yet be read, and how many that makes at each
 * instruction. */
#ifndef PTXA_FLOW_LIVENESS_H
#define PTXA_FLOW_LIVENESS_H

#include "flow/graph.h"

/* Over all blocks, the most registers that may be live at their starts. */
#define FLOW_MAX_LIVE ((size_t)1 << 25)

typedef struct {
    uint32_t *registers; /* block by block, in rising order */
    uint32_t *starts;    /* by block, and one more: where its live registers start */
} flow_liveness;

/* On failure there is nothing to free. */
MUST_USE fatbin_error *flow_liveness_find(const flow_graph *g, flow_view view, flow_liveness *out);
void flow_liveness_free(flow_liveness *liveness);

static inline flow_list flow_live_at_start(const flow_liveness *liveness, uint32_t index) {
    uint32_t start = liveness->starts[index];
    return (flow_list){liveness->registers + start, liveness->starts[index + 1] - start};
}

/* The registers that an instruction reads or writes, or that stay live across it, by flow_file. */
typedef struct {
    uint32_t in[FLOW_FILE_COUNT];
} flow_live_count;

/* Gives the live registers at each instruction, in an array that the caller frees. */
MUST_USE fatbin_error *flow_pressure_as(const flow_graph *g, flow_view view, flow_live_count **out);

/* Gives the counts that `nvdisasm -plr` prints. PTX has no calling convention yet, so it gets the
 * exact view. */
MUST_USE static inline fatbin_error *flow_pressure(const flow_graph *g, flow_live_count **out) {
    return flow_pressure_as(g, g->program->is_virtual ? FLOW_VIEW_EXACT : FLOW_VIEW_NVDISASM, out);
}

#endif
