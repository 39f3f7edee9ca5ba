/* A program's control-flow graph, with its dominators and loops. */
#ifndef PTXA_FLOW_GRAPH_H
#define PTXA_FLOW_GRAPH_H

#include "base/arena.h"
#include "flow/program.h"

/* Block 0 has no instructions, and leads to the start of the function and of each helper. The
 * others are in the order of the code. */
#define FLOW_ROOT 0

typedef struct {
    uint32_t *items;
    uint32_t count;
} flow_list;

typedef struct {
    uint32_t first, end; /* instructions */
    flow_list successors, predecessors;
    /* The first block of the run of blocks up to this one that are entered only by fall-through. */
    uint32_t extended_block;
    uint32_t rank;      /* in the graph's `order`; FLOW_NONE if the block cannot be reached */
    uint32_t dominator; /* the immediate one; FLOW_NONE for the root and unreachable blocks */
    /* Its subtree of the dominator tree is the blocks whose `tree_first` is in this range. */
    uint32_t tree_first, tree_end;
    uint32_t loop; /* the innermost, or FLOW_NONE */
} flow_block;

/* A natural loop: a cycle that can be entered only at its header. */
typedef struct {
    uint32_t header;
    uint32_t parent; /* or FLOW_NONE */
    uint32_t depth;  /* 1 for an outermost loop */
    /* Its blocks, with those of inner loops, are this range of the graph's `loop_blocks`. */
    uint32_t first, end;
} flow_loop;

typedef struct {
    const flow_program *program;
    flow_block *blocks;
    uint32_t block_count;
    uint32_t *block_of; /* by instruction */
    flow_list order;    /* the reachable blocks, in reverse postorder */
    flow_loop *loops;   /* each comes after the loops around it */
    uint32_t loop_count;
    uint32_t *loop_blocks;
    arena arena;
} flow_graph;

/* Borrows the program. On failure there is nothing to free. */
MUST_USE fatbin_error *flow_graph_build(const flow_program *program, flow_graph *out);
void flow_graph_free(flow_graph *g);

/* Returns whether every path to block `b` passes `a`. Returns false if either cannot be reached. */
bool flow_dominates(const flow_graph *g, uint32_t a, uint32_t b);
bool flow_loop_holds(const flow_graph *g, uint32_t loop, uint32_t block);

/* These two are stages of flow_graph_build(), in dominators.c and loops.c. They return false if
 * memory ran out. */
MUST_USE bool flow_find_dominators(flow_graph *g);
MUST_USE bool flow_find_loops(flow_graph *g);

#endif
