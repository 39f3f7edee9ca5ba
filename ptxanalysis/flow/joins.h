/* Where the threads that a branch splits meet again. A register that they set on the way holds
 * different values there, even if each path by itself is uniform. */
#ifndef PTXA_FLOW_JOINS_H
#define PTXA_FLOW_JOINS_H

#include "flow/graph.h"

/* Threads meet at `block`, and may disagree on each register whose `written` equals `stamp`. */
typedef void join_visitor(void *context, uint32_t block, const uint32_t *written, uint32_t stamp);

typedef struct {
    const flow_graph *graph;
    join_visitor *visit;
    void *context;
    struct join_block *blocks;
    bool *loop_splits; /* by loop: threads may leave it in different iterations */
    flow_list split_loops, pending, touched;
    uint32_t *written; /* by register */
    uint32_t stamp;
    uint32_t open;       /* blocks that threads have reached, and not left */
    uint32_t first_rank; /* the lowest rank among the open blocks */
    uint64_t budget;     /* units of work that are left */
} join_finder;

/* Prepares a finder, with all its memory from the arena. Returns false if that ran out. */
MUST_USE bool join_finder_start(join_finder *f, const flow_graph *g, arena *memory,
                                join_visitor *visit, void *context);
/* Visits the joins, not visited before, of the branch that ends `block`. Returns false if they
 * cannot be found, because a cycle has two entries or the work is out of proportion to the graph:
 * then threads may meet anywhere. */
bool join_finder_split(join_finder *f, uint32_t block);

#endif
