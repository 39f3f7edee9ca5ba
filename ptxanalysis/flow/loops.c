/* Finds natural loops, innermost first. A finished loop shrinks to its header, so that the loops
 * around it skip it, and no block is walked twice. */
#include "flow/graph.h"

typedef struct {
    flow_graph *graph;
    uint32_t
        *representative; /* by block: leads to the header of the outermost loop found around it */
    uint32_t *pending;
    uint32_t pending_count;
} loop_finder;

static bool is_header(const flow_graph *g, uint32_t b) {
    flow_list predecessors = g->blocks[b].predecessors;
    for (uint32_t i = 0; i < predecessors.count; i++)
        if (flow_dominates(g, b, predecessors.items[i]))
            return true;
    return false;
}

static uint32_t outermost(loop_finder *f, uint32_t b) {
    while (f->representative[b] != b) {
        f->representative[b] = f->representative[f->representative[b]];
        b = f->representative[b];
    }
    return b;
}

/* Takes those of the block's predecessors into the loop that are not yet in it. */
static void take_predecessors(loop_finder *f, uint32_t loop, uint32_t b) {
    flow_graph *g = f->graph;
    uint32_t header = g->loops[loop].header;
    flow_list predecessors = g->blocks[b].predecessors;
    for (uint32_t i = 0; i < predecessors.count; i++) {
        uint32_t taken = outermost(f, predecessors.items[i]);
        if (taken == header || !flow_dominates(g, header, taken))
            continue;
        f->representative[taken] = header;
        f->pending[f->pending_count++] = taken;
        if (g->blocks[taken].loop == FLOW_NONE)
            g->blocks[taken].loop = loop;
        else
            g->loops[g->blocks[taken].loop].parent = loop;
    }
}

static void fill_loop(loop_finder *f, uint32_t loop) {
    uint32_t header = f->graph->loops[loop].header;
    f->graph->blocks[header].loop = loop;
    take_predecessors(f, loop, header);
    while (f->pending_count)
        take_predecessors(f, loop, f->pending[--f->pending_count]);
}

/* Gives each loop a range that starts with its own blocks, and goes on with its inner loops'.
 * `own` and `all` are zeroed counts, by loop. */
static void lay_out(flow_graph *g, uint32_t *own, uint32_t *all) {
    for (uint32_t b = 0; b < g->block_count; b++)
        if (g->blocks[b].loop != FLOW_NONE)
            own[g->blocks[b].loop]++;
    for (uint32_t l = g->loop_count; l-- > 0;) {
        all[l] += own[l];
        if (g->loops[l].parent != FLOW_NONE)
            all[g->loops[l].parent] += all[l];
    }
    flow_loop whole = {0};
    for (uint32_t l = 0; l < g->loop_count; l++) {
        flow_loop *loop = &g->loops[l];
        flow_loop *around = loop->parent == FLOW_NONE ? &whole : &g->loops[loop->parent];
        loop->depth = around->depth + 1;
        loop->first = around->end;
        loop->end = loop->first + own[l]; /* advances as its inner loops are laid out */
        around->end += all[l];
    }
    for (uint32_t b = g->block_count; b-- > 0;) {
        uint32_t l = g->blocks[b].loop;
        if (l != FLOW_NONE)
            g->loop_blocks[g->loops[l].first + --own[l]] = b;
    }
}

bool flow_find_loops(flow_graph *g) {
    for (uint32_t rank = 0; rank < g->order.count; rank++)
        g->loop_count += is_header(g, g->order.items[rank]);
    if (!g->loop_count)
        return true;
    g->loops = arena_alloc(&g->arena, g->loop_count, sizeof *g->loops);
    g->loop_blocks = arena_alloc(&g->arena, g->block_count, sizeof *g->loop_blocks);
    uint32_t *scratch = calloc(2 * ((size_t)g->block_count + g->loop_count), sizeof *scratch);
    if (!g->loops || !g->loop_blocks || !scratch) {
        free(scratch);
        return false;
    }
    loop_finder f = {g, scratch, scratch + g->block_count, 0};
    for (uint32_t b = 0; b < g->block_count; b++)
        f.representative[b] = b;
    uint32_t loop = g->loop_count;
    for (uint32_t rank = g->order.count; rank-- > 0;) {
        if (!is_header(g, g->order.items[rank]))
            continue;
        g->loops[--loop] = (flow_loop){.header = g->order.items[rank], .parent = FLOW_NONE};
        fill_loop(&f, loop);
    }
    uint32_t *counts = f.pending + g->block_count;
    lay_out(g, counts, counts + g->loop_count);
    free(scratch);
    return true;
}

bool flow_loop_holds(const flow_graph *g, uint32_t loop, uint32_t block) {
    uint32_t inner = g->blocks[block].loop;
    return inner != FLOW_NONE && g->loops[loop].first <= g->loops[inner].first &&
           g->loops[inner].first < g->loops[loop].end;
}
