/* Orders the blocks, and finds their dominators by the method of Lengauer and Tarjan. The simpler
 * iterative method is quadratic on a long run of early exits, which unrolled kernels have. */
#include "flow/graph.h"

/* A reachable block. Nodes are numbered in preorder, and name each other by those numbers. */
typedef struct {
    uint32_t block;
    uint32_t parent; /* in the depth-first tree */
    uint32_t edges_seen;
    uint32_t semidominator, dominator;
    uint32_t ancestor, lowest; /* in the forest; the node above it with the lowest semidominator */
    uint32_t bucket, next_in_bucket; /* the nodes whose semidominator it is */
} node;

typedef struct {
    flow_graph *graph;
    node *nodes;
    uint32_t *node_of; /* by block */
    uint32_t *path;
    uint32_t count;
} search;

static uint32_t add_node(search *s, uint32_t block, uint32_t parent) {
    uint32_t n = s->count++;
    s->node_of[block] = n;
    s->nodes[n] = (node){.block = block,
                         .parent = parent,
                         .semidominator = n,
                         .ancestor = FLOW_NONE,
                         .lowest = n,
                         .bucket = FLOW_NONE};
    return n;
}

/* Successors are taken last first, so that the order follows the code where it can. */
static void search_depth_first(search *s) {
    flow_graph *g = s->graph;
    uint32_t *slot = g->order.items + g->block_count;
    for (uint32_t n = add_node(s, FLOW_ROOT, FLOW_NONE); n != FLOW_NONE;) {
        node *here = &s->nodes[n];
        flow_list successors = g->blocks[here->block].successors;
        if (here->edges_seen == successors.count) {
            *--slot = here->block;
            n = here->parent;
            continue;
        }
        uint32_t next = successors.items[successors.count - ++here->edges_seen];
        if (s->node_of[next] == FLOW_NONE)
            n = add_node(s, next, n);
    }
    g->order = (flow_list){slot, s->count};
    for (uint32_t rank = 0; rank < s->count; rank++)
        g->blocks[slot[rank]].rank = rank;
}

/* Returns the node with the lowest semidominator on the forest's path up from `n`, which it
 * shortens. */
static uint32_t lowest_above(search *s, uint32_t n) {
    node *nodes = s->nodes;
    uint32_t length = 0;
    for (uint32_t at = n;
         nodes[at].ancestor != FLOW_NONE && nodes[nodes[at].ancestor].ancestor != FLOW_NONE;
         at = nodes[at].ancestor)
        s->path[length++] = at;
    while (length) {
        node *here = &nodes[s->path[--length]];
        const node *above = &nodes[here->ancestor];
        if (nodes[above->lowest].semidominator < nodes[here->lowest].semidominator)
            here->lowest = above->lowest;
        here->ancestor = above->ancestor;
    }
    return nodes[n].lowest;
}

static void find_semidominator(search *s, uint32_t n) {
    node *here = &s->nodes[n];
    flow_list predecessors = s->graph->blocks[here->block].predecessors;
    for (uint32_t i = 0; i < predecessors.count; i++) {
        uint32_t from = s->node_of[predecessors.items[i]];
        if (from == FLOW_NONE)
            continue;
        uint32_t candidate = s->nodes[lowest_above(s, from)].semidominator;
        if (candidate < here->semidominator)
            here->semidominator = candidate;
    }
    here->next_in_bucket = s->nodes[here->semidominator].bucket;
    s->nodes[here->semidominator].bucket = n;
}

static void find_immediate_dominators(search *s) {
    node *nodes = s->nodes;
    for (uint32_t n = s->count - 1; n > 0; n--) {
        find_semidominator(s, n);
        uint32_t parent = nodes[n].ancestor = nodes[n].parent;
        for (uint32_t m = nodes[parent].bucket; m != FLOW_NONE; m = nodes[m].next_in_bucket) {
            uint32_t lowest = lowest_above(s, m);
            bool is_lower = nodes[lowest].semidominator < nodes[m].semidominator;
            nodes[m].dominator = is_lower ? lowest : parent;
        }
        nodes[parent].bucket = FLOW_NONE;
    }
    for (uint32_t n = 1; n < s->count; n++) {
        if (nodes[n].dominator != nodes[n].semidominator)
            nodes[n].dominator = nodes[nodes[n].dominator].dominator;
        s->graph->blocks[nodes[n].block].dominator = nodes[nodes[n].dominator].block;
    }
}

/* `sizes` has room for a number for each block. */
static void number_tree(flow_graph *g, uint32_t *sizes) {
    memset(sizes, 0, g->block_count * sizeof *sizes);
    for (uint32_t rank = g->order.count - 1; rank > 0; rank--) {
        uint32_t b = g->order.items[rank];
        sizes[g->blocks[b].dominator] += ++sizes[b];
    }
    g->blocks[FLOW_ROOT].tree_end = 1;
    for (uint32_t rank = 1; rank < g->order.count; rank++) {
        uint32_t b = g->order.items[rank];
        flow_block *above = &g->blocks[g->blocks[b].dominator];
        g->blocks[b].tree_first = above->tree_end;
        g->blocks[b].tree_end = above->tree_end + 1; /* advances as its children are numbered */
        above->tree_end += sizes[b];
    }
}

bool flow_find_dominators(flow_graph *g) {
    arena scratch = {0};
    search s = {
        .graph = g,
        .nodes = arena_alloc(&scratch, g->block_count, sizeof *s.nodes),
        .node_of = arena_alloc(&scratch, g->block_count, sizeof *s.node_of),
        .path = arena_alloc(&scratch, g->block_count, sizeof *s.path),
    };
    g->order.items = arena_alloc(&g->arena, g->block_count, sizeof *g->order.items);
    bool have_memory = s.nodes && s.node_of && s.path && g->order.items;
    if (have_memory) {
        memset(s.node_of, 0xff, g->block_count * sizeof *s.node_of);
        search_depth_first(&s);
        find_immediate_dominators(&s);
        number_tree(g, s.path);
    }
    arena_free(&scratch);
    return have_memory;
}

bool flow_dominates(const flow_graph *g, uint32_t a, uint32_t b) {
    const flow_block *above = &g->blocks[a];
    const flow_block *below = &g->blocks[b];
    return below->rank != FLOW_NONE && above->tree_first <= below->tree_first &&
           below->tree_first < above->tree_end;
}
