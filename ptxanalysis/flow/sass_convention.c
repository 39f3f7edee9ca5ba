#include "flow/sass_convention.h"

#include "flow/liveness.h"

#define FIRST_ARGUMENT (FIRST_R + 4)
#define FIRST_PRESERVED_UR (FIRST_UR + 36)

convention convention_of(const machine_code *code, const cubin_function *function,
                         flow_program *program) {
    uint64_t count = function->info.registers > 0 ? (uint64_t)function->info.registers
                                                  : machine_code_extent(code, SASS_FILE_R);
    return (convention){code, program, (uint32_t)min_u64(count, FIRST_UR - 1)};
}

static bool is_preserved(uint32_t reg) {
    if (reg < FIRST_UR)
        return reg == 1 || reg == 2 || (reg >= 16 && reg < 32) || (reg >= 32 && reg % 8 >= 4);
    return reg < FIRST_P && (reg < FIRST_UR + 4 || reg >= FIRST_PRESERVED_UR);
}

bool convention_is_scratch(const convention *c, uint32_t reg) {
    return !is_preserved(reg) && (reg < c->register_count || reg >= FIRST_UR);
}

void convention_add_call(const convention *c, flow_view views) {
    const machine_code *code = c->code;
    /* nvdisasm's table of life ranges has columns only for the registers that the cubin and its
     * returns use. */
    uint32_t returned = c->register_count;
    while (returned && !is_preserved(returned - 1))
        returned--;
    uint32_t general = (uint32_t)min_u64(c->register_count,
                                         max_u64(machine_code_extent(code, SASS_FILE_R), returned));
    const sass_register runs[] = {
        {SASS_FILE_R, 0, (uint8_t)general},
        {SASS_FILE_UR, 0,
         (uint8_t)min_u64(machine_code_extent(code, SASS_FILE_UR), NVDISASM_UNIFORM_REGISTERS)},
        {SASS_FILE_P, 0, (uint8_t)machine_code_extent(code, SASS_FILE_P)},
        {SASS_FILE_UP, 0, (uint8_t)machine_code_extent(code, SASS_FILE_UP)},
    };
    flow_add_access(c->program, FIRST_R, SASS_READ, FLOW_VIEW_NVDISASM);
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        uint32_t reg;
        for (unsigned j = 0; (reg = sass_register_number(runs[i], j)) != FLOW_NONE; j++)
            if (!is_preserved(reg))
                flow_add_access(c->program, reg, SASS_WRITE, views);
    }
}

/* Makes the instruction read the preserved general registers, and `others`. */
static void add_return(const convention *c, flow_insn *insn, const register_set *others) {
    for (uint32_t reg = FIRST_R; reg < FIRST_P; reg++)
        if (others->has[reg] || (reg < c->register_count && is_preserved(reg)))
            flow_add_late_access(c->program, insn,
                                 (flow_access){reg, SASS_READ, FLOW_VIEW_NVDISASM});
}

static void note_preserved_uniform_writes(const flow_program *p, const flow_insn *insn,
                                          register_set *out) {
    const flow_access *accesses = flow_accesses(p, insn);
    for (uint32_t i = 0; i < insn->access_count; i++) {
        uint32_t reg = accesses[i].reg;
        if (reg >= FIRST_PRESERVED_UR && reg < FIRST_UR + NVDISASM_UNIFORM_REGISTERS)
            out->has[reg] |=
                accesses[i].role & SASS_WRITE && accesses[i].views & FLOW_VIEW_NVDISASM;
    }
}

/* Makes a function's returns read the preserved uniform registers that it writes. Returns the index
 * of the next function's first instruction. */
static size_t add_returns_of_function(const convention *c, size_t first) {
    flow_program *p = c->program;
    register_set written = {0};
    size_t end = first;
    do
        note_preserved_uniform_writes(p, &p->insns.items[end++], &written);
    while (end < p->insns.count && !p->insns.items[end].starts_function);
    for (size_t i = first; i < end; i++)
        if (p->insns.items[i].returns)
            add_return(c, &p->insns.items[i], &written);
    return end;
}

static bool runs_into_helper(const flow_program *p, size_t insn) {
    return insn + 1 < p->insns.count && p->insns.items[insn + 1].starts_function &&
           flow_falls_through(&p->insns.items[insn]);
}

static void add_tail_call(const convention *c, flow_insn *insn, flow_list live_in_helper) {
    register_set arguments = {.has[FIRST_R] = true};
    for (uint32_t i = 0; i < live_in_helper.count; i++)
        if (live_in_helper.items[i] >= FIRST_ARGUMENT && live_in_helper.items[i] < FIRST_UR)
            arguments.has[live_in_helper.items[i]] = true;
    add_return(c, insn, &arguments);
}

/* Code that ends in a trap seems to run on into the helper after it. That counts as a tail call: it
 * reads the helper's arguments, and all that a call and a return do. */
static fatbin_error *add_tail_calls(const convention *c) {
    flow_program *p = c->program;
    size_t insn = 0;
    while (insn < p->insns.count && !runs_into_helper(p, insn))
        insn++;
    if (insn == p->insns.count)
        return NULL;
    flow_graph graph;
    flow_liveness liveness = {0};
    fatbin_error *error = flow_graph_build(p, &graph);
    if (!error)
        error = flow_liveness_find(&graph, FLOW_VIEW_NVDISASM, &liveness);
    for (; !error && insn < p->insns.count; insn++)
        if (runs_into_helper(p, insn))
            add_tail_call(c, &p->insns.items[insn],
                          flow_live_at_start(&liveness, graph.block_of[insn + 1]));
    flow_liveness_free(&liveness);
    flow_graph_free(&graph);
    return error;
}

fatbin_error *convention_add_returns(const convention *c) {
    for (size_t first = 0; first < c->program->insns.count;)
        first = add_returns_of_function(c, first);
    return c->program->failed ? error_no_memory() : add_tail_calls(c);
}
