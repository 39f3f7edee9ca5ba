/* Ordering a directed graph: a function's basic blocks, or the functions that a kernel calls. */
#ifndef PTXA_EMULATOR_BUILD_GRAPH_H
#define PTXA_EMULATOR_BUILD_GRAPH_H

#include "base/arena.h"

/* Node n leads to edges[first_edge[n]] up to edges[first_edge[n + 1]]. Node 0 is the entry, and
 * nothing leads to it. */
typedef struct {
    uint32_t count;
    const uint32_t *first_edge;
    const uint32_t *edges;
} emu_graph;

typedef struct {
    uint32_t count;  /* of the nodes that the entry reaches */
    uint32_t *nodes; /* those, in order */
    uint32_t *cycle; /* by node: a number, not 0, for the outermost cycle that it is in; else 0 */
} emu_graph_order;

/* Orders nodes so that each cycle, at every depth, is contiguous, and only an edge that closes a
 * cycle goes back. Where there is a choice, a node's first edge is laid out first. False if memory
 * ran out. */
bool emu_order_graph(const emu_graph *graph, arena *memory, emu_graph_order *out);

#endif
