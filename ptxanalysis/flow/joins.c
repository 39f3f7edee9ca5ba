/* Each successor of the branch gets a label, and labels propagate through the graph in reverse
 * postorder. A block that two labels reach is a join, and passes on a label of its own. The search
 * ends when only one label is left, so it seldom looks further than the `if` that it started at. */
#include "flow/joins.h"

#define BUDGET_PER_INSN 256
#define LEAST_BUDGET 1000000

typedef struct join_block {
    uint32_t label; /* 0: the threads have not come here */
    uint32_t walked;
    bool is_join;
} join_block;

bool join_finder_start(join_finder *f, const flow_graph *g, arena *memory, join_visitor *visit,
                       void *context) {
    const flow_program *p = g->program;
    *f = (join_finder){
        .graph = g,
        .visit = visit,
        .context = context,
        .blocks = arena_alloc(memory, g->block_count, sizeof *f->blocks),
        .loop_splits = arena_alloc(memory, g->loop_count, sizeof *f->loop_splits),
        .split_loops = {arena_alloc(memory, g->loop_count, sizeof(uint32_t))},
        .pending = {arena_alloc(memory, g->block_count, sizeof(uint32_t))},
        .touched = {arena_alloc(memory, g->block_count, sizeof(uint32_t))},
        .written = arena_alloc(memory, p->registers.count, sizeof *f->written),
        .budget = LEAST_BUDGET + (uint64_t)BUDGET_PER_INSN * p->insns.count,
    };
    return f->blocks && f->loop_splits && f->split_loops.items && f->pending.items &&
           f->touched.items && f->written;
}

static void use_budget(join_finder *f, uint64_t work) {
    f->budget -= min_u64(work, f->budget);
}

static void note_writes(join_finder *f, uint32_t block) {
    const flow_program *p = f->graph->program;
    const flow_block *b = &f->graph->blocks[block];
    use_budget(f, 1 + b->end - b->first);
    for (uint32_t i = b->first; i < b->end; i++) {
        const flow_access *accesses = flow_accesses(p, &p->insns.items[i]);
        for (uint32_t j = 0; j < p->insns.items[i].access_count; j++)
            if ((accesses[j].role & SASS_WRITE) && (accesses[j].views & FLOW_VIEW_EXACT))
                f->written[accesses[j].reg] = f->stamp;
    }
}

static void push_predecessors(join_finder *f, uint32_t block, uint32_t stop) {
    flow_list predecessors = f->graph->blocks[block].predecessors;
    for (uint32_t i = 0; i < predecessors.count; i++) {
        uint32_t b = predecessors.items[i];
        if (b != stop && f->blocks[b].walked != f->stamp && f->graph->blocks[b].rank != FLOW_NONE) {
            f->blocks[b].walked = f->stamp;
            f->pending.items[f->pending.count++] = b;
        }
    }
}

/* All threads pass the join's dominator, so only what is written after that can differ. */
static void visit_join(join_finder *f, uint32_t join) {
    if (f->blocks[join].is_join || !f->budget)
        return;
    f->blocks[join].is_join = true;
    f->stamp++;
    uint32_t dominator = f->graph->blocks[join].dominator;
    push_predecessors(f, join, dominator);
    while (f->pending.count) {
        uint32_t b = f->pending.items[--f->pending.count];
        note_writes(f, b);
        push_predecessors(f, b, dominator);
    }
    f->visit(f->context, join, f->written, f->stamp);
}

/* Returns whether the block leaves the function unconditionally, so that its threads never
 * reconverge. */
static bool is_dead_end(const flow_graph *g, uint32_t block) {
    const flow_block *b = &g->blocks[block];
    return !b->successors.count && !g->program->insns.items[b->end - 1].conditional;
}

static void arrive(join_finder *f, uint32_t block, uint32_t label) {
    join_block *here = &f->blocks[block];
    if (!here->label) {
        here->label = label;
        f->touched.items[f->touched.count++] = block;
        f->open++;
    } else if (here->label != label) {
        here->label = block;
        visit_join(f, block);
    }
}

/* Propagates a label along an edge, for threads that diverged at `origin`. The header of a loop
 * that contains `origin` is a possible join. The back edges of later loops are ignored. */
static void follow(join_finder *f, uint32_t origin, uint32_t from, uint32_t to, uint32_t label) {
    const flow_graph *g = f->graph;
    use_budget(f, 1);
    if (is_dead_end(g, to))
        return;
    for (uint32_t loop = g->blocks[from].loop; loop != FLOW_NONE && !flow_loop_holds(g, loop, to);
         loop = g->loops[loop].parent) {
        use_budget(f, 1);
        if (!f->loop_splits[loop] && flow_loop_holds(g, loop, origin)) {
            f->loop_splits[loop] = true;
            f->split_loops.items[f->split_loops.count++] = loop;
        }
    }
    if (g->blocks[to].rank <= g->blocks[from].rank) {
        if (!flow_dominates(g, to, from))
            f->budget = 0;
        else if (flow_loop_holds(g, g->blocks[to].loop, origin))
            arrive(f, to, label);
        return;
    }
    f->first_rank = (uint32_t)min_u64(f->first_rank, g->blocks[to].rank);
    arrive(f, to, label);
}

static void spread(join_finder *f, uint32_t origin) {
    const flow_graph *g = f->graph;
    uint32_t passed = 0;
    for (uint32_t rank = f->first_rank;
         rank < g->order.count && f->open > 1 && passed < f->touched.count && f->budget; rank++) {
        uint32_t b = g->order.items[rank];
        use_budget(f, 1);
        if (!f->blocks[b].label)
            continue;
        f->open--;
        passed++;
        flow_list successors = g->blocks[b].successors;
        for (uint32_t i = 0; i < successors.count; i++)
            follow(f, origin, b, successors.items[i], f->blocks[b].label);
    }
    while (f->touched.count)
        f->blocks[f->touched.items[--f->touched.count]].label = 0;
}

static void start_search(join_finder *f) {
    f->open = 0;
    f->first_rank = FLOW_NONE;
}

/* Handles a loop with a divergent exit. Threads leave it in different iterations, so they disagree
 * on all that it writes. They also leave by different exits, which are treated like the successors
 * of one branch. */
static void split_loop(join_finder *f, uint32_t loop) {
    const flow_graph *g = f->graph;
    const flow_loop *l = &g->loops[loop];
    uint32_t stamp = ++f->stamp;
    for (uint32_t i = l->first; i < l->end; i++)
        note_writes(f, g->loop_blocks[i]);
    start_search(f);
    /* Two rounds over the exits, because a join that the second finds overwrites `written`. */
    for (int round = 0; round < 2; round++) {
        for (uint32_t i = l->first; i < l->end; i++) {
            flow_list successors = g->blocks[g->loop_blocks[i]].successors;
            for (uint32_t j = 0; j < successors.count; j++) {
                if (flow_loop_holds(g, loop, successors.items[j]))
                    continue;
                if (round == 0)
                    f->visit(f->context, successors.items[j], f->written, stamp);
                else
                    follow(f, l->header, g->loop_blocks[i], successors.items[j],
                           successors.items[j]);
            }
        }
    }
    spread(f, l->header);
}

bool join_finder_split(join_finder *f, uint32_t block) {
    flow_list successors = f->graph->blocks[block].successors;
    uint32_t ways = 0;
    for (uint32_t i = 0; i < successors.count; i++)
        ways += !is_dead_end(f->graph, successors.items[i]);
    if (ways < 2)
        return true;
    start_search(f);
    for (uint32_t i = 0; i < successors.count; i++)
        follow(f, block, block, successors.items[i], f->graph->block_count + i);
    spread(f, block);
    while (f->split_loops.count && f->budget)
        split_loop(f, f->split_loops.items[--f->split_loops.count]);
    return f->budget > 0;
}
