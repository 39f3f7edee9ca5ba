/* Counts the live registers at each instruction, walking each block backwards from what its
 * successors need. */
#include "flow/live_rules.h"
#include "flow/liveness.h"

typedef struct {
    uint32_t live_in_block; /* the set's `block`, if it is live */
    /* If only the threads on one side of a guard need it, an instruction with that guard; else
     * FLOW_NONE. */
    uint32_t needed_under;
    bool needed_if_negated;
    uint32_t next_write; /* an instruction */
    bool outlives_insn;
} register_state;

/* The live registers at one point of a block. */
typedef struct {
    const flow_program *program;
    flow_view view;
    register_state *registers;
    uint32_t block;
    flow_live_count count;
} live_set;

static bool is_live(const live_set *set, uint32_t reg) {
    return set->registers[reg].live_in_block == set->block;
}

static void set_live(live_set *set, uint32_t reg, bool live) {
    if (is_live(set, reg) == live)
        return;
    set->registers[reg].live_in_block = live ? set->block : FLOW_ROOT;
    flow_register r = set->program->registers.items[reg];
    if (live)
        set->count.in[r.file] += r.words;
    else
        set->count.in[r.file] -= r.words;
}

/* Returns whether only the threads that execute the instruction need the register. It is always
 * false in nvdisasm's view. */
static bool is_needed_only_there(const live_set *set, uint32_t index, uint32_t reg) {
    const flow_insn *insn = &set->program->insns.items[index];
    const register_state *state = &set->registers[reg];
    return set->view == FLOW_VIEW_EXACT && insn->guard != FLOW_NONE &&
           state->needed_under != FLOW_NONE &&
           set->program->insns.items[state->needed_under].guard == insn->guard &&
           state->needed_if_negated == insn->guard_negated &&
           set->registers[insn->guard].next_write >= state->needed_under;
}

static void undo_write(live_set *set, uint32_t index, uint32_t reg) {
    const flow_insn *insn = &set->program->insns.items[index];
    register_state *state = &set->registers[reg];
    if (kills_old_values(set->program, insn, set->view) || is_needed_only_there(set, index, reg)) {
        set_live(set, reg, false);
    } else if (state->needed_under == FLOW_NONE) {
        state->needed_under = index;
        state->needed_if_negated = !insn->guard_negated;
    }
}

static void undo_read(live_set *set, uint32_t index, uint32_t reg) {
    const flow_insn *insn = &set->program->insns.items[index];
    register_state *state = &set->registers[reg];
    if (!is_live(set, reg) && insn->guard != FLOW_NONE) {
        state->needed_under = index;
        state->needed_if_negated = insn->guard_negated;
    } else if (!is_needed_only_there(set, index, reg)) {
        state->needed_under = FLOW_NONE;
    }
    set_live(set, reg, true);
}

/* Moves the set from after the instruction to before it, and returns the instruction's count. */
static flow_live_count step_back(live_set *set, uint32_t index) {
    const flow_insn *insn = &set->program->insns.items[index];
    const flow_access *accesses = flow_accesses(set->program, insn);
    uint32_t count = insn->access_count;
    for (uint32_t i = 0; i < count; i++) {
        register_state *state = &set->registers[accesses[i].reg];
        state->outlives_insn = is_live(set, accesses[i].reg);
        if (accesses[i].role & SASS_WRITE)
            state->next_write = index;
    }
    for (uint32_t i = 0; i < count; i++)
        if (accesses[i].views & set->view)
            set_live(set, accesses[i].reg, true);
    flow_live_count during = set->count;
    for (uint32_t i = 0; i < count; i++)
        set_live(set, accesses[i].reg, set->registers[accesses[i].reg].outlives_insn);
    for (uint32_t i = 0; i < count; i++)
        if ((accesses[i].views & set->view) && (accesses[i].role & SASS_WRITE))
            undo_write(set, index, accesses[i].reg);
    for (uint32_t i = 0; i < count; i++)
        if ((accesses[i].views & set->view) && (accesses[i].role & SASS_READ))
            undo_read(set, index, accesses[i].reg);
    return during;
}

static void start_at_end(live_set *set, const flow_graph *g, const flow_liveness *liveness,
                         uint32_t block) {
    /* In nvdisasm's view, what is live at the start of the next block of an extended block stays
     * live. */
    bool continues = set->view == FLOW_VIEW_NVDISASM && block + 1 < g->block_count &&
                     g->blocks[block + 1].extended_block == g->blocks[block].extended_block;
    if (!continues) {
        set->block = block;
        set->count = (flow_live_count){0};
    }
    flow_list successors = g->blocks[block].successors;
    for (uint32_t i = 0; i < successors.count; i++) {
        if (!edge_counts(g, block, successors.items[i], set->view))
            continue;
        flow_list live = flow_live_at_start(liveness, successors.items[i]);
        for (uint32_t j = 0; j < live.count; j++) {
            set_live(set, live.items[j], true);
            set->registers[live.items[j]].needed_under = FLOW_NONE;
        }
    }
}

fatbin_error *flow_pressure_as(const flow_graph *g, flow_view view, flow_live_count **out) {
    const flow_program *p = g->program;
    *out = NULL;
    flow_liveness liveness;
    fatbin_error *error = flow_liveness_find(g, view, &liveness);
    if (error)
        return error;
    live_set set = {p, view, calloc(p->registers.count + 1, sizeof *set.registers)};
    if (set.registers)
        *out = calloc(p->insns.count + 1, sizeof **out);
    for (size_t reg = 0; *out && reg < p->registers.count; reg++)
        set.registers[reg] = (register_state){.needed_under = FLOW_NONE, .next_write = FLOW_NONE};
    for (uint32_t b = g->block_count - 1; *out && b > FLOW_ROOT; b--) {
        start_at_end(&set, g, &liveness, b);
        for (uint32_t i = g->blocks[b].end; i-- > g->blocks[b].first;)
            (*out)[i] = step_back(&set, i);
    }
    free(set.registers);
    flow_liveness_free(&liveness);
    return *out ? NULL : error_no_memory();
}
