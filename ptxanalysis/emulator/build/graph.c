/* A weak topological order: Tarjan's search sorts the strongly connected components, and is then
 * run again inside each one, without the edges to the node by which it was entered. */
#include "emulator/build/graph.h"

#define MAX_DEPTH 64 /* deeper cycles keep the order of the search, which is only slower to run */

typedef struct {
    uint32_t start, end, depth; /* a part of the order, whose first node is its entry */
} region;

typedef struct {
    uint32_t region;  /* the number of the region that it waits to be sorted in */
    uint32_t visit;   /* from 1 */
    uint32_t lowest;  /* the earliest visit that it can reach */
    uint32_t pending; /* its edges still to follow end here */
} node_state;

typedef struct {
    const emu_graph *graph;
    emu_graph_order *order;
    node_state *states;
    uint32_t *path, *open; /* the search's stack, and the nodes with no component yet */
    uint32_t path_count, open_count, visit_count;
    region *regions;
    uint32_t region_count;
    uint32_t placed; /* the order is filled downwards */
} search;

#define PLACED UINT32_MAX

static void visit(search *s, uint32_t node) {
    node_state *state = &s->states[node];
    state->visit = state->lowest = ++s->visit_count;
    state->pending = s->graph->first_edge[node + 1];
    s->path[s->path_count++] = node;
    s->open[s->open_count++] = node;
}

static bool leads_to_itself(const emu_graph *graph, uint32_t node) {
    for (uint32_t i = graph->first_edge[node]; i < graph->first_edge[node + 1]; i++)
        if (graph->edges[i] == node)
            return true;
    return false;
}

static void place_component(search *s, uint32_t root, uint32_t depth) {
    uint32_t end = s->placed, node;
    do {
        node = s->open[--s->open_count];
        s->states[node].region = PLACED;
        s->order->nodes[--s->placed] = node;
    } while (node != root);
    bool has_several = end - s->placed > 1;
    if (depth == 0 && (has_several || leads_to_itself(s->graph, root)))
        for (uint32_t i = s->placed; i < end; i++)
            s->order->cycle[s->order->nodes[i]] = root;
    if (has_several && depth < MAX_DEPTH)
        s->regions[s->region_count++] = (region){s->placed, end, depth + 1};
}

static void sort_region(search *s, uint32_t entry, uint32_t number, uint32_t depth) {
    visit(s, entry);
    while (s->path_count) {
        uint32_t node = s->path[s->path_count - 1];
        node_state *state = &s->states[node];
        if (state->pending > s->graph->first_edge[node]) {
            uint32_t next = s->graph->edges[--state->pending];
            if (next == entry || s->states[next].region != number)
                continue;
            if (s->states[next].visit)
                state->lowest = (uint32_t)min_u64(state->lowest, s->states[next].visit);
            else
                visit(s, next);
            continue;
        }
        s->path_count--;
        if (state->lowest == state->visit) {
            place_component(s, node, depth);
        } else {
            node_state *parent = &s->states[s->path[s->path_count - 1]];
            parent->lowest = (uint32_t)min_u64(parent->lowest, state->lowest);
        }
    }
}

bool emu_order_graph(const emu_graph *graph, arena *memory, emu_graph_order *out) {
    uint32_t count = graph->count;
    *out = (emu_graph_order){.nodes = arena_alloc(memory, count, sizeof(uint32_t)),
                             .cycle = arena_alloc(memory, count, sizeof(uint32_t))};
    search s = {.graph = graph,
                .order = out,
                .states = arena_alloc(memory, count, sizeof(node_state)),
                .path = arena_alloc(memory, count, sizeof(uint32_t)),
                .open = arena_alloc(memory, count, sizeof(uint32_t)),
                .regions = arena_alloc(memory, count, sizeof(region)),
                .placed = count};
    if (!out->nodes || !out->cycle || !s.states || !s.path || !s.open || !s.regions)
        return false;
    sort_region(&s, 0, 0, 0);
    uint32_t unreached = s.placed;
    for (uint32_t number = 1; s.region_count; number++) {
        region next = s.regions[--s.region_count];
        for (uint32_t i = next.start; i < next.end; i++)
            s.states[out->nodes[i]] = (node_state){.region = number};
        s.placed = next.end;
        sort_region(&s, out->nodes[next.start], number, next.depth);
    }
    out->nodes += unreached;
    out->count = count - unreached;
    return true;
}
