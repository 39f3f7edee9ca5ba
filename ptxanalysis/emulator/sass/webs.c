/* Finds a function's control flow, and splits its machine registers into webs. */
#include "emulator/sass/lowering.h"

#include "flow/liveness.h"

/* The program. Instruction 0 is the entry, and the last one catches code that runs off the end. */

static uint64_t step_at(const sass_function *function, uint64_t offset) {
    bool is_inside =
        offset >= function->start && offset < function->end && offset % SASS_WORD_BYTES == 0;
    return ((is_inside ? offset : function->end) - function->start) / SASS_WORD_BYTES + 1;
}

uint32_t sass_block_at(sass_lowering *lowering, uint64_t offset) {
    return lowering->builder
        ->block_numbers[lowering->graph.block_of[step_at(lowering->function, offset)]];
}

typedef struct {
    flow_program *program;
    bool is_conditional;
} access_adder;

/* A write that may not happen leaves the old value, so it counts as a read too. */
static void add_access(void *context, uint32_t reg, sass_role role) {
    const access_adder *adder = context;
    flow_add_access(adder->program, reg, adder->is_conditional ? role | SASS_READ : role,
                    FLOW_VIEW_BOTH);
}

static void add_sets(access_adder *adder, const sass_register_set *read,
                     const sass_register_set *written) {
    for (uint32_t reg = 0; reg < MACHINE_REGISTERS; reg++) {
        if (read && read->has[reg])
            add_access(adder, reg, SASS_READ);
        if (written && written->has[reg])
            add_access(adder, reg, SASS_WRITE);
    }
}

/* Some loads take a predicate of their own, besides the guard. */
static bool may_skip_writes(const sass_instruction *instruction) {
    bool has_predicate = false;
    for (size_t i = 0; instruction->op_class == SASS_CLASS_LOAD && i < instruction->operand_count;
         i++)
        has_predicate |= sass_is_predicate(instruction->operands[i].registers[0]) &&
                         !(instruction->operands[i].flags & SASS_HIDDEN);
    return has_predicate || sass_is_conditional(instruction) ||
           sass_lanes_of_move(instruction) != EMU_ALL_LANES;
}

static void add_instruction(sass_lowering *lowering, flow_insn *step,
                            const sass_instruction *instruction) {
    const sass_function *function = lowering->function;
    flow_program *program = &lowering->program;
    access_adder adder = {program, may_skip_writes(instruction)};
    sass_visit_registers(instruction, add_access, &adder);
    uint32_t mask = FLOW_NONE;
    if (strcmp(instruction->operation, "shuffle") == 0 &&
        sass_find_warp_sync(lowering, instruction->pc, &mask) && mask != FLOW_NONE)
        add_access(&adder, mask, SASS_READ);
    step->conditional = sass_is_conditional(instruction);
    /* An access that stands for an mbarrier's operation is no plain load or store. */
    step->op_class = sass_operation_of(lowering, instruction) == instruction->operation
                         ? instruction->op_class
                         : SASS_CLASS_SYNC;
    step->space = instruction->space;
    if (sass_is_call(lowering, function, instruction)) {
        sass_register_set used = {0}, written = {0};
        sass_add_call_effects(lowering, function, instruction, &used, &written);
        add_sets(&adder, &used, &written);
    } else if (instruction->flow == SASS_FLOW_BRANCH || instruction->flow == SASS_FLOW_CALL) {
        step->control = FLOW_BRANCHES;
        flow_add_target(program, step_at(function, instruction->target));
    } else if (instruction->flow == SASS_FLOW_INDIRECT) {
        step->control = FLOW_BRANCHES;
        for (cursor c = cursor_at(cubin_branch_targets(function->section, instruction->pc), 0);
             cursor_left(&c);)
            flow_add_target(program, step_at(function, cursor_u32(&c)));
    } else if (instruction->flow != SASS_FLOW_NEXT) {
        step->control = FLOW_LEAVES;
        add_sets(&adder, instruction->flow == SASS_FLOW_RETURN ? &function->written : NULL, NULL);
    }
}

/* A compiler moves a load with a fixed address out of a loop that cannot change what it reads,
 * unless the load is volatile. So one that is still there is polling. */
static bool is_shared_poll(const flow_graph *graph, const flow_loop *loop) {
    sass_register_set written = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t k = loop->first; k < loop->end; k++) {
            const flow_block *block = &graph->blocks[graph->loop_blocks[k]];
            for (const flow_insn *step = &graph->program->insns.items[block->first];
                 step < &graph->program->insns.items[block->end]; step++) {
                bool is_shared_load =
                    step->op_class == SASS_CLASS_LOAD && step->space == SASS_SPACE_SHARED;
                if (step->op_class == SASS_CLASS_STORE || step->op_class == SASS_CLASS_COPY ||
                    step->op_class == SASS_CLASS_ATOMIC || &graph->loops[block->loop] != loop)
                    return false;
                bool is_fixed = true;
                const flow_access *accesses = flow_accesses(graph->program, step);
                for (uint32_t i = 0; i < step->access_count; i++) {
                    written.has[accesses[i].reg] |= (accesses[i].role & SASS_WRITE) != 0;
                    is_fixed &= accesses[i].role != SASS_READ || accesses[i].reg >= FIRST_P ||
                                !written.has[accesses[i].reg];
                }
                if (pass == 1 && is_shared_load && is_fixed)
                    return true;
            }
        }
    }
    return false;
}

fatbin_error *sass_find_flow(sass_lowering *lowering) {
    const sass_function *function = lowering->function;
    flow_program *program = &lowering->program;
    fatbin_error *error = flow_reserve_insns(program, step_at(function, function->end) + 1);
    if (error)
        return error;
    program->failed |= !array_reserve(&program->registers, MACHINE_REGISTERS);
    while (!program->failed && program->registers.count < MACHINE_REGISTERS)
        program->registers.items[program->registers.count++] = (flow_register){FLOW_GENERAL, 1};
    /* A kernel's registers start as zeros, which the builder gives to what is read unwritten. */
    if (flow_add_insn(program, function->start) &&
        lowering->builder->functions.items->code != function)
        add_sets(&(access_adder){program}, NULL, &function->used);
    flow_insn *step;
    for (uint64_t offset = function->start;
         (step = flow_add_insn(program, offset)) && offset < function->end;
         offset += SASS_WORD_BYTES) {
        sass_instruction instruction;
        sass_decode_at(lowering, function, offset, &instruction);
        step->starts_block = offset == function->start;
        add_instruction(lowering, step, &instruction);
    }
    if (step)
        step->control = FLOW_LEAVES;
    error = flow_program_finish(program);
    if (!error)
        error = flow_graph_build(program, &lowering->graph);
    lowering->polls_shared = false;
    for (uint32_t i = 0; !error && i < lowering->graph.loop_count; i++)
        lowering->polls_shared |= is_shared_poll(&lowering->graph, &lowering->graph.loops[i]);
    return error;
}

/* Webs are the sets of a union-find. Its first nodes are the program's accesses, and the others are
 * the registers that are live at the start of each block. */

typedef struct {
    const flow_graph *graph;
    flow_liveness liveness;
    uint32_t *parents;
    uint32_t first_live; /* node */
} web_finder;

static uint32_t root_of(const web_finder *f, uint32_t node) {
    while (f->parents[node] != node)
        node = f->parents[node] = f->parents[f->parents[node]];
    return node;
}

static void unite(const web_finder *f, uint32_t a, uint32_t b) {
    f->parents[root_of(f, a)] = root_of(f, b);
}

/* `current` is, for each live register, a node of the web that it holds. */
static void follow_block(const web_finder *f, uint32_t number, uint32_t *current) {
    const flow_program *program = f->graph->program;
    const flow_block *block = &f->graph->blocks[number];
    for (uint32_t i = f->liveness.starts[number]; i < f->liveness.starts[number + 1]; i++)
        current[f->liveness.registers[i]] = f->first_live + i;
    for (uint32_t i = block->first; i < block->end; i++) {
        uint32_t first = program->insns.items[i].first_access,
                 end = first + program->insns.items[i].access_count;
        for (uint32_t k = first; k < end; k++)
            if (program->accesses.items[k].role & SASS_READ)
                unite(f, k, current[program->accesses.items[k].reg]);
        for (uint32_t k = first; k < end; k++)
            if (program->accesses.items[k].role & SASS_WRITE)
                current[program->accesses.items[k].reg] = k;
    }
    for (uint32_t k = 0; k < block->successors.count; k++) {
        uint32_t next = block->successors.items[k];
        for (uint32_t i = f->liveness.starts[next]; i < f->liveness.starts[next + 1]; i++)
            unite(f, f->first_live + i, current[f->liveness.registers[i]]);
    }
}

static void make_values(sass_lowering *lowering, const web_finder *f, uint32_t *values,
                        uint32_t *write_counts) {
    const flow_program *program = &lowering->program;
    for (uint32_t i = 0; i < program->accesses.count; i++) {
        flow_access access = program->accesses.items[i];
        uint32_t root = root_of(f, i);
        if (!values[root])
            values[root] =
                emu_new_value(lowering->builder, access.reg >= FIRST_P ? EMU_PREDICATE : EMU_NARROW)
                    .offset;
        lowering->webs[i] = values[root];
        write_counts[root] += access.role == SASS_READ_WRITE ? 2 : access.role == SASS_WRITE;
        lowering->builder->values.items[values[root]].is_written_once = write_counts[root] == 1;
    }
}

fatbin_error *sass_find_webs(sass_lowering *lowering) {
    const flow_graph *graph = &lowering->graph;
    web_finder f = {graph, .first_live = (uint32_t)lowering->program.accesses.count};
    fatbin_error *error = flow_liveness_find(graph, FLOW_VIEW_EXACT, &f.liveness);
    if (error)
        return error;
    size_t count = (size_t)f.first_live + f.liveness.starts[graph->block_count];
    f.parents = calloc(3 * count + 1, sizeof *f.parents);
    lowering->webs = emu_scratch_alloc(lowering->builder, f.first_live, sizeof *lowering->webs);
    if (emu_check_memory(lowering->builder, f.parents && lowering->webs)) {
        uint32_t current[MACHINE_REGISTERS] = {0};
        for (uint32_t i = 0; i < count; i++)
            f.parents[i] = i;
        for (uint32_t i = 0; i < graph->order.count; i++)
            if (graph->order.items[i] != FLOW_ROOT)
                follow_block(&f, graph->order.items[i], current);
        make_values(lowering, &f, f.parents + count, f.parents + 2 * count);
    }
    free(f.parents);
    flow_liveness_free(&f.liveness);
    return lowering->builder->is_out_of_memory ? error_no_memory() : NULL;
}

emu_reg sass_value_of(sass_lowering *lowering, uint32_t reg, sass_role role) {
    const flow_access *accesses = flow_accesses(&lowering->program, lowering->step);
    for (uint32_t i = 0; i < lowering->step->access_count; i++)
        if (accesses[i].reg == reg && (accesses[i].role & role))
            return emu_reg_of(lowering->builder, lowering->webs[lowering->step->first_access + i]);
    emu_reject(lowering->builder, "a register that the decoder does not list");
    return emu_temporary(lowering->builder, reg >= FIRST_P ? EMU_PREDICATE : EMU_NARROW);
}
