/* Cuts a program into basic blocks, and joins them. */
#include "flow/graph.h"

static bool ends_block(const flow_step *step) {
    return step->control == FLOW_BRANCHES || step->control == FLOW_LEAVES;
}

static bool make_blocks(flow_graph *g) {
    const flow_program *p = g->program;
    size_t count = p->steps.count;
    /* First a mark on each step that starts a block, then the block of each step. */
    uint32_t *marks = g->block_of = arena_alloc(&g->arena, count + 1, sizeof *marks);
    if (!marks)
        return false;
    for (size_t i = 0; i < p->targets.count; i++)
        marks[min_u64(p->targets.items[i], count)] = 1;
    g->block_count = 1;
    for (size_t i = 0; i < count; i++) {
        marks[i + 1] |= ends_block(&p->steps.items[i]);
        g->block_count +=
            marks[i] || p->steps.items[i].starts_function || p->steps.items[i].starts_block;
        marks[i] = g->block_count - 1;
    }

    g->blocks = arena_alloc(&g->arena, g->block_count, sizeof *g->blocks);
    if (!g->blocks)
        return false;
    for (uint32_t b = 0; b < g->block_count; b++)
        g->blocks[b] = (flow_block){.rank = FLOW_NONE, .dominator = FLOW_NONE, .loop = FLOW_NONE};
    for (uint32_t i = 0; i < count; i++) {
        flow_block *block = &g->blocks[g->block_of[i]];
        if (!block->end)
            block->first = i;
        block->end = i + 1;
    }
    return true;
}

/* `linked_from` holds, for each block, one more than the last block that was linked to it. */
static void link_to_step(flow_graph *g, uint32_t from, uint32_t step, uint32_t *linked_from) {
    if (step >= g->program->steps.count || linked_from[g->block_of[step]] == from + 1)
        return;
    uint32_t to = g->block_of[step];
    linked_from[to] = from + 1;
    flow_list *successors = &g->blocks[from].successors;
    successors->items[successors->count++] = to;
    g->blocks[to].predecessors.count++;
}

static void link_block(flow_graph *g, uint32_t b, uint32_t *linked_from) {
    const flow_program *p = g->program;
    if (b == FLOW_ROOT) {
        for (uint32_t i = 0; i < p->steps.count; i++)
            if (p->steps.items[i].starts_function)
                link_to_step(g, b, i, linked_from);
        return;
    }
    uint32_t next = g->blocks[b].end;
    const flow_step *last = &p->steps.items[next - 1];
    if (flow_goes_on(last) && next < p->steps.count && !p->steps.items[next].starts_function)
        link_to_step(g, b, next, linked_from);
    for (uint32_t i = 0; i < last->target_count; i++)
        link_to_step(g, b, p->targets.items[last->first_target + i], linked_from);
}

static bool make_edges(flow_graph *g) {
    /* A block is gone on to, or entered from the root, once; any other edge is a target. */
    size_t most = g->block_count + g->program->targets.count;
    uint32_t *free_slot = arena_alloc(&g->arena, 2 * most, sizeof *free_slot);
    uint32_t *linked_from = arena_alloc(&g->arena, g->block_count, sizeof *linked_from);
    if (!free_slot || !linked_from)
        return false;
    for (uint32_t b = 0; b < g->block_count; b++) {
        g->blocks[b].successors.items = free_slot;
        link_block(g, b, linked_from);
        free_slot += g->blocks[b].successors.count;
    }
    for (uint32_t b = 0; b < g->block_count; b++) {
        flow_list *predecessors = &g->blocks[b].predecessors;
        predecessors->items = free_slot;
        free_slot += predecessors->count;
        predecessors->count = 0;
    }
    for (uint32_t b = 0; b < g->block_count; b++) {
        flow_list successors = g->blocks[b].successors;
        for (uint32_t i = 0; i < successors.count; i++) {
            flow_list *predecessors = &g->blocks[successors.items[i]].predecessors;
            predecessors->items[predecessors->count++] = b;
        }
    }
    return true;
}

static void find_stretches(flow_graph *g) {
    for (uint32_t b = FLOW_ROOT + 1; b < g->block_count; b++) {
        flow_block *block = &g->blocks[b];
        bool continues = b > FLOW_ROOT + 1 && block->predecessors.count == 1 &&
                         block->predecessors.items[0] == b - 1 &&
                         !g->program->steps.items[block->first].starts_block;
        block->stretch = continues ? g->blocks[b - 1].stretch : b;
    }
}

fatbin_error *flow_graph_build(const flow_program *program, flow_graph *out) {
    *out = (flow_graph){.program = program};
    if (make_blocks(out) && make_edges(out) && flow_find_dominators(out) && flow_find_loops(out)) {
        find_stretches(out);
        return NULL;
    }
    flow_graph_free(out);
    return error_no_memory();
}

void flow_graph_free(flow_graph *g) {
    arena_free(&g->arena);
    *g = (flow_graph){0};
}
