/* Liveness, one register at a time: from each block that reads it, backwards as far as the blocks
 * that write it. The work is the size of the answer, where bit sets would take blocks times
 * registers, and PTX has tens of thousands of both. */
#include "flow/liveness.h"

/* What a block does with a register. Those of one register are a list, latest block first. */
typedef struct {
    uint32_t block, next;
    bool reads_first, overwrites;
} use;

typedef struct {
    uint32_t block, reg;
} live_pair;

typedef struct {
    const flow_graph *graph;
    ARRAY(use) uses;
    ARRAY(live_pair) pairs;
    uint32_t *last_use;    /* by register */
    uint32_t *live;        /* by block: one more than the last register found live at its start */
    uint32_t *overwritten; /* by block, likewise */
} solver;

/* A write under a guard may not happen, so the old value lives on through it. */
static bool ends_life(const flow_step *step, const flow_access *access) {
    return (access->role & SASS_WRITE) && step->guard == FLOW_NONE;
}

static use *use_in(solver *s, uint32_t block, uint32_t reg) {
    uint32_t last = s->last_use[reg];
    if (last == FLOW_NONE || s->uses.items[last].block != block) {
        if (!array_push(&s->uses, (use){.block = block, .next = last}))
            return NULL;
        last = s->last_use[reg] = (uint32_t)s->uses.count - 1;
    }
    return &s->uses.items[last];
}

static bool note_step(solver *s, uint32_t block, const flow_step *step, flow_view view) {
    const flow_access *accesses = flow_accesses(s->graph->program, step);
    for (sass_role role = SASS_READ; role <= SASS_WRITE; role++) {
        for (uint32_t i = 0; i < step->access_count; i++) {
            if (!(accesses[i].views & view) || !(accesses[i].role & role))
                continue;
            use *u = use_in(s, block, accesses[i].reg);
            if (!u)
                return false;
            if (role == SASS_READ)
                u->reads_first |= !u->overwrites;
            else
                u->overwrites |= ends_life(step, &accesses[i]);
        }
    }
    return true;
}

static bool mark_live(solver *s, uint32_t block, uint32_t reg) {
    s->live[block] = reg + 1;
    return array_push(&s->pairs, (live_pair){block, reg});
}

static bool follow_register(solver *s, uint32_t reg) {
    size_t next = s->pairs.count;
    for (uint32_t i = s->last_use[reg]; i != FLOW_NONE; i = s->uses.items[i].next) {
        const use *u = &s->uses.items[i];
        if (u->overwrites)
            s->overwritten[u->block] = reg + 1;
        if (u->reads_first && !mark_live(s, u->block, reg))
            return false;
    }
    for (; next < s->pairs.count; next++) {
        flow_list predecessors = s->graph->blocks[s->pairs.items[next].block].predecessors;
        for (uint32_t i = 0; i < predecessors.count; i++) {
            uint32_t b = predecessors.items[i];
            if (s->live[b] != reg + 1 && s->overwritten[b] != reg + 1 && !mark_live(s, b, reg))
                return false;
        }
    }
    return true;
}

static bool group_by_block(const solver *s, flow_liveness *out) {
    uint32_t blocks = s->graph->block_count;
    out->starts = calloc((size_t)blocks + 1, sizeof *out->starts);
    out->registers = calloc(s->pairs.count + 1, sizeof *out->registers);
    if (!out->starts || !out->registers)
        return false;
    for (size_t i = 0; i < s->pairs.count; i++)
        out->starts[s->pairs.items[i].block]++;
    for (uint32_t b = 0; b < blocks; b++)
        out->starts[b + 1] += out->starts[b];
    for (size_t i = s->pairs.count; i-- > 0;)
        out->registers[--out->starts[s->pairs.items[i].block]] = s->pairs.items[i].reg;
    return true;
}

static fatbin_error *solve(solver *s, flow_view view, flow_liveness *out) {
    const flow_program *p = s->graph->program;
    memset(s->last_use, 0xff, p->registers.count * sizeof *s->last_use);
    for (size_t i = 0; i < p->steps.count; i++)
        if (!note_step(s, s->graph->block_of[i], &p->steps.items[i], view))
            return error_no_memory();
    for (uint32_t reg = 0; reg < p->registers.count; reg++) {
        if (!follow_register(s, reg))
            return error_no_memory();
        if (s->pairs.count > FLOW_MAX_LIVE)
            return error_new(FATBIN_ERR_LIMIT,
                             "its blocks have more than the limit of %zu live registers in all",
                             FLOW_MAX_LIVE);
    }
    return group_by_block(s, out) ? NULL : error_no_memory();
}

fatbin_error *flow_liveness_find(const flow_graph *g, flow_view view, flow_liveness *out) {
    *out = (flow_liveness){0};
    uint32_t *scratch =
        calloc(2 * (size_t)g->block_count + g->program->registers.count, sizeof *scratch);
    if (!scratch)
        return error_no_memory();
    solver s = {.graph = g, .live = scratch, .overwritten = scratch + g->block_count};
    s.last_use = s.overwritten + g->block_count;
    fatbin_error *error = solve(&s, view, out);
    array_free(&s.uses);
    array_free(&s.pairs);
    free(scratch);
    if (error)
        flow_liveness_free(out);
    return error;
}

void flow_liveness_free(flow_liveness *liveness) {
    free(liveness->registers);
    free(liveness->starts);
    *liveness = (flow_liveness){0};
}

/* The live registers at one point of a block. */
typedef struct {
    const flow_program *program;
    uint32_t *live_in_block; /* by register: the block being walked, if it is live */
    uint32_t block;
    flow_live_count count;
} live_set;

static void set_live(live_set *set, uint32_t reg, bool live) {
    if ((set->live_in_block[reg] == set->block) == live)
        return;
    set->live_in_block[reg] = live ? set->block : FLOW_ROOT;
    flow_register r = set->program->registers.items[reg];
    if (live)
        set->count.in[r.file] += r.words;
    else
        set->count.in[r.file] -= r.words;
}

/* Moves the set from after the step to before it, and returns the step's count. `was_live` has
 * room for a flag for each register. */
static flow_live_count step_back(live_set *set, const flow_step *step, bool *was_live) {
    const flow_access *first = flow_accesses(set->program, step);
    for (uint32_t i = 0; i < step->access_count; i++)
        was_live[first[i].reg] = set->live_in_block[first[i].reg] == set->block;
    for (uint32_t i = 0; i < step->access_count; i++)
        if (first[i].views & FLOW_BY_CONVENTION)
            set_live(set, first[i].reg, true);
    flow_live_count during = set->count;
    for (uint32_t i = 0; i < step->access_count; i++)
        if ((first[i].views & FLOW_BY_CONVENTION) && (first[i].role & SASS_WRITE))
            set_live(set, first[i].reg, was_live[first[i].reg] && !ends_life(step, &first[i]));
    for (uint32_t i = 0; i < step->access_count; i++)
        if ((first[i].views & FLOW_BY_CONVENTION) && (first[i].role & SASS_READ))
            set_live(set, first[i].reg, true);
    return during;
}

static void start_at_end(live_set *set, const flow_graph *g, const flow_liveness *liveness,
                         uint32_t block) {
    set->block = block;
    set->count = (flow_live_count){0};
    flow_list successors = g->blocks[block].successors;
    for (uint32_t i = 0; i < successors.count; i++) {
        flow_list live = flow_live_at_start(liveness, successors.items[i]);
        for (uint32_t j = 0; j < live.count; j++)
            set_live(set, live.items[j], true);
    }
}

fatbin_error *flow_pressure(const flow_graph *g, flow_live_count **out) {
    const flow_program *p = g->program;
    *out = NULL;
    flow_liveness liveness;
    fatbin_error *error = flow_liveness_find(g, FLOW_BY_CONVENTION, &liveness);
    if (error)
        return error;
    live_set set = {p, calloc(p->registers.count + 1, sizeof *set.live_in_block)};
    bool *was_live = calloc(p->registers.count + 1, sizeof *was_live);
    if (set.live_in_block && was_live)
        *out = calloc(p->steps.count + 1, sizeof **out);
    for (uint32_t b = FLOW_ROOT + 1; *out && b < g->block_count; b++) {
        start_at_end(&set, g, &liveness, b);
        for (uint32_t i = g->blocks[b].end; i-- > g->blocks[b].first;)
            (*out)[i] = step_back(&set, &p->steps.items[i], was_live);
    }
    free(set.live_in_block);
    free(was_live);
    flow_liveness_free(&liveness);
    return *out ? NULL : error_no_memory();
}
