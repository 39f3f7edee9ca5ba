/* Liveness, one register at a time: from each block that reads it, backwards as far as the blocks
 * that write it. The work is the size of the answer, where bit sets would take blocks times
 * registers, and PTX has tens of thousands of both. */
#include "flow/liveness.h"

#include "flow/live_rules.h"

/* What a block does with a register. Those of one register are a list, latest block first. */
typedef struct {
    uint32_t block, next;
    uint32_t last_write; /* an instruction, or FLOW_NONE */
    bool reads_first, overwrites;
} use;

typedef struct {
    uint32_t block, reg;
} live_pair;

typedef struct {
    const flow_graph *graph;
    flow_view view;
    ARRAY(use) uses;
    ARRAY(live_pair) pairs;
    uint32_t *last_use;       /* by register */
    uint32_t *written_before; /* by register: the instruction after its last write so far */
    uint32_t *live;        /* by block: one more than the last register found live at its start */
    uint32_t *overwritten; /* by block: one more than the last register found killed in it */
} solver;

static use *use_in(solver *s, uint32_t block, uint32_t reg) {
    uint32_t last = s->last_use[reg];
    if (last >= s->uses.count || s->uses.items[last].block != block) {
        if (!array_push(&s->uses, (use){.block = block, .next = last, .last_write = FLOW_NONE}))
            return NULL;
        last = s->last_use[reg] = (uint32_t)s->uses.count - 1;
    }
    return &s->uses.items[last];
}

/* Returns whether the instruction's guard is that of the last write to the register, or its
 * `opposite`. So `@P0 LDG R4; @P0 STS R4` reads no old value, and `@P0 MOV R4; @!P0 MOV R4` leaves
 * none. nvdisasm's view sees neither. */
static bool repeats_guard(const solver *s, const use *u, const flow_insn *insn, bool opposite) {
    if (s->view != FLOW_VIEW_EXACT || u->last_write == FLOW_NONE || insn->guard == FLOW_NONE)
        return false;
    const flow_insn *write = &s->graph->program->insns.items[u->last_write];
    return write->guard == insn->guard &&
           (write->guard_negated != insn->guard_negated) == opposite &&
           s->written_before[insn->guard] <= u->last_write;
}

static bool note_insn(solver *s, uint32_t index) {
    const flow_program *p = s->graph->program;
    const flow_insn *insn = &p->insns.items[index];
    const flow_access *accesses = flow_accesses(p, insn);
    bool overwrites = kills_old_values(p, insn, s->view);
    for (sass_role role = SASS_READ; role <= SASS_WRITE; role++) {
        for (uint32_t i = 0; i < insn->access_count; i++) {
            if (!(accesses[i].views & s->view) || !(accesses[i].role & role))
                continue;
            use *u = use_in(s, s->graph->block_of[index], accesses[i].reg);
            if (!u)
                return false;
            if (role == SASS_READ) {
                u->reads_first |= !u->overwrites && !repeats_guard(s, u, insn, false);
                continue;
            }
            u->overwrites |= overwrites || repeats_guard(s, u, insn, true);
            u->last_write = index;
            s->written_before[accesses[i].reg] = index + 1;
        }
    }
    return true;
}

static bool mark_live(solver *s, uint32_t block, uint32_t reg) {
    s->live[block] = reg + 1;
    return array_push(&s->pairs, (live_pair){block, reg});
}

/* Marks the blocks that use or kill the register. nvdisasm treats the code from one label to the
 * next, an extended block, as a whole. Seen from outside it, any write kills the register, guarded
 * or not, unless the extended block goes on to read it. */
static bool start_from_uses(solver *s, uint32_t reg) {
    uint32_t read_later_in = FLOW_NONE; /* an extended block */
    for (uint32_t i = s->last_use[reg]; i < s->uses.count; i = s->uses.items[i].next) {
        const use *u = &s->uses.items[i];
        uint32_t extended_block = s->graph->blocks[u->block].extended_block;
        if (u->overwrites || (s->view == FLOW_VIEW_NVDISASM && u->last_write != FLOW_NONE &&
                              read_later_in != extended_block))
            s->overwritten[u->block] = reg + 1;
        if (u->reads_first || u->overwrites)
            read_later_in = u->reads_first ? extended_block : FLOW_NONE;
        if (u->reads_first && !mark_live(s, u->block, reg))
            return false;
    }
    return true;
}

static bool follow_register(solver *s, uint32_t reg) {
    size_t next = s->pairs.count;
    if (!start_from_uses(s, reg))
        return false;
    for (; next < s->pairs.count; next++) {
        uint32_t block = s->pairs.items[next].block;
        flow_list predecessors = s->graph->blocks[block].predecessors;
        for (uint32_t i = 0; i < predecessors.count; i++) {
            uint32_t b = predecessors.items[i];
            if (s->live[b] != reg + 1 && s->overwritten[b] != reg + 1 &&
                edge_counts(s->graph, b, block, s->view) && !mark_live(s, b, reg))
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

static fatbin_error *solve(solver *s, flow_liveness *out) {
    const flow_program *p = s->graph->program;
    memset(s->last_use, 0xff, p->registers.count * sizeof *s->last_use);
    for (uint32_t i = 0; i < p->insns.count; i++)
        if (!note_insn(s, i))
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
    uint32_t *scratch = calloc(2 * (g->block_count + g->program->registers.count), sizeof *scratch);
    if (!scratch)
        return error_no_memory();
    solver s = {.graph = g, .view = view, .live = scratch, .overwritten = scratch + g->block_count};
    s.last_use = s.overwritten + g->block_count;
    s.written_before = s.last_use + g->program->registers.count;
    fatbin_error *error = solve(&s, out);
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
