/* Cuts a program into basic blocks, and joins them. */
#include "flow/graph.h"

static bool ends_block(const flow_insn *insn) {
    return insn->control == FLOW_BRANCHES || insn->control == FLOW_LEAVES;
}

static bool make_blocks(flow_graph *g) {
    const flow_program *p = g->program;
    size_t count = p->insns.count;
    /* First a mark on each instruction that starts a block, then the block of each instruction. */
    uint32_t *marks = g->block_of = arena_alloc(&g->arena, count + 1, sizeof *marks);
    if (!marks)
        return false;
    for (size_t i = 0; i < p->targets.count; i++)
        marks[min_u64(p->targets.items[i], count)] = 1;
    g->block_count = 1;
    for (size_t i = 0; i < count; i++) {
        marks[i + 1] |= ends_block(&p->insns.items[i]);
        g->block_count +=
            marks[i] || p->insns.items[i].starts_function || p->insns.items[i].starts_block;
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
static void link_to_insn(flow_graph *g, uint32_t from, uint32_t insn, uint32_t *linked_from) {
    if (insn >= g->program->insns.count || linked_from[g->block_of[insn]] == from + 1)
        return;
    uint32_t to = g->block_of[insn];
    linked_from[to] = from + 1;
    flow_list *successors = &g->blocks[from].successors;
    successors->items[successors->count++] = to;
    g->blocks[to].predecessors.count++;
}

static void link_block(flow_graph *g, uint32_t b, uint32_t *linked_from) {
    const flow_program *p = g->program;
    if (b == FLOW_ROOT) {
        for (uint32_t i = 0; i < p->insns.count; i++)
            if (p->insns.items[i].starts_function)
                link_to_insn(g, b, i, linked_from);
        return;
    }
    uint32_t next = g->blocks[b].end;
    const flow_insn *last = &p->insns.items[next - 1];
    if (flow_falls_through(last) && next < p->insns.count && !p->insns.items[next].starts_function)
        link_to_insn(g, b, next, linked_from);
    for (uint32_t i = 0; i < last->target_count; i++)
        link_to_insn(g, b, p->targets.items[last->first_target + i], linked_from);
}

static bool make_edges(flow_graph *g) {
    /* Each block has at most one edge from the root or by fall-through. Every other edge is a
     * branch target. */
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

static void find_extended_blocks(flow_graph *g) {
    for (uint32_t b = FLOW_ROOT + 1; b < g->block_count; b++) {
        flow_block *block = &g->blocks[b];
        bool continues = b > FLOW_ROOT + 1 && block->predecessors.count == 1 &&
                         block->predecessors.items[0] == b - 1 &&
                         !g->program->insns.items[block->first].starts_block;
        block->extended_block = continues ? g->blocks[b - 1].extended_block : b;
    }
}

fatbin_error *flow_graph_build(const flow_program *program, flow_graph *out) {
    *out = (flow_graph){.program = program};
    if (make_blocks(out) && make_edges(out) && flow_find_dominators(out) && flow_find_loops(out)) {
        find_extended_blocks(out);
        return NULL;
    }
    flow_graph_free(out);
    return error_no_memory();
}

void flow_graph_free(flow_graph *g) {
    arena_free(&g->arena);
    *g = (flow_graph){0};
}
