/* Turns a cubin's function into a program. */
#include "flow/from_sass.h"
#include "base/search.h"
#include "flow/sass_convention.h"

#define STACK_POINTER (FIRST_R + 1)
#define MAX_FOLLOWED_FRAME (16 * KIB)

/* The targets of one BRX, as offsets of 32 bits. */
typedef struct {
    uint32_t offset;
    span targets;
} jump_table;

typedef struct {
    const machine_code *code;
    const cubin_function *function;
    flow_program *program;
    const code_helper *helpers;
    size_t helper_count;
    register_set *overwritten; /* by helper */
    convention convention;
    bool *is_label;           /* by instruction */
    ARRAY(jump_table) tables; /* by offset */
    arena arena;
} translator;

static sass_role role_of(const sass_operand *operand) {
    bool is_register =
        operand->kind == SASS_OPERAND_REGISTER || operand->kind == SASS_OPERAND_PREDICATES;
    return is_register ? operand->role : SASS_READ;
}

#define MAX_ACCESSES ((SASS_MAX_OPERANDS + 1) * SASS_OPERAND_REGISTERS * (UINT8_MAX + 1))

/* nvdisasm does not count the predicates that P2R reads and R2P writes, nor the uniform registers
 * that sm_100 added. */
static flow_view views_of(const sass_operand *operand, uint32_t reg) {
    bool is_hidden_from_nvdisasm = reg >= FIRST_UR + NVDISASM_UNIFORM_REGISTERS && reg < FIRST_P;
    return operand->kind == SASS_OPERAND_PREDICATES || is_hidden_from_nvdisasm ? FLOW_VIEW_EXACT
                                                                               : FLOW_VIEW_BOTH;
}

static size_t list_operand(const sass_operand *operand, flow_access *out) {
    size_t count = 0;
    for (size_t i = 0; i < SASS_OPERAND_REGISTERS; i++) {
        sass_register run = operand->registers[i];
        for (unsigned j = 0; j < run.count; j++) {
            uint32_t reg = sass_register_number(run, j);
            bool masked = operand->kind == SASS_OPERAND_PREDICATES &&
                          !((uint64_t)operand->value >> (j % 8) & 1);
            if (reg != FLOW_NONE && !masked)
                out[count++] =
                    (flow_access){reg, (uint8_t)role_of(operand), (uint8_t)views_of(operand, reg)};
        }
    }
    return count;
}

static size_t list_accesses(const sass_instruction *instruction, flow_access *out) {
    size_t count = list_operand(&instruction->guard, out);
    for (size_t i = 0; i < count; i++)
        out[i].role = SASS_READ;
    for (size_t i = 0; i < instruction->operand_count; i++)
        count += list_operand(&instruction->operands[i], out + count);
    return count;
}

static uint64_t helper_end(const translator *t, size_t helper) {
    uint64_t size = t->function->code.size;
    return helper + 1 < t->helper_count ? min_u64(t->helpers[helper + 1].offset, size) : size;
}

static bool starts_at_or_before(const void *helpers, size_t index, const void *offset) {
    return ((const code_helper *)helpers)[index].offset <= *(const uint64_t *)offset;
}

/* Returns the helper that starts at an offset, or the number of helpers. */
static size_t helper_at(const translator *t, uint64_t offset) {
    size_t after = lower_bound(t->helpers, t->helper_count, &offset, starts_at_or_before);
    return after && t->helpers[after - 1].offset == offset ? after - 1 : t->helper_count;
}

/* `helper` is the number of helpers for a call that leaves the section. */
static void add_call(translator *t, size_t helper) {
    bool is_inside = helper < t->helper_count;
    convention_add_call(&t->convention, is_inside ? FLOW_VIEW_NVDISASM : FLOW_VIEW_BOTH);
    for (uint32_t reg = 0; is_inside && reg < MACHINE_REGISTERS; reg++)
        if (t->overwritten[helper].has[reg] && reg != STACK_POINTER)
            flow_add_access(t->program, reg, SASS_WRITE, FLOW_VIEW_EXACT);
}

static int compare_tables(const void *left, const void *right) {
    const jump_table *a = left;
    const jump_table *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static bool read_jump_tables(translator *t) {
    attribute record;
    for (cursor c = cursor_at(t->function->attributes, 0); attribute_next(&c, &record);) {
        cursor data = cursor_at(record.id == ATTRIBUTE_BRANCH_TARGETS ? record.data : (span){0}, 0);
        while (cursor_left(&data)) {
            jump_table table = {.offset = cursor_u32(&data)};
            cursor_skip(&data, sizeof(uint32_t));
            table.targets = cursor_bytes(&data, sizeof(uint32_t) * (uint64_t)cursor_u32(&data));
            if (!array_push(&t->tables, table))
                return false;
        }
    }
    array_sort(&t->tables, compare_tables);
    return true;
}

static void add_jump_table(translator *t, flow_insn *insn) {
    jump_table wanted = {.offset = (uint32_t)insn->position};
    const jump_table *table = t->tables.count ? bsearch(&wanted, t->tables.items, t->tables.count,
                                                        sizeof wanted, compare_tables)
                                              : NULL;
    for (cursor c = cursor_at(table ? table->targets : (span){0}, 0); cursor_left(&c);)
        flow_add_target(t->program, cursor_u32(&c) / SASS_WORD_BYTES);
}

static void add_control(translator *t, flow_insn *insn, const sass_instruction *instruction) {
    insn->conditional = sass_is_conditional(instruction);
    size_t helper = helper_at(t, instruction->target);
    /* ptxas leaves some loops with a call that never returns, to a place that is no function. */
    insn->jumps_by_call =
        instruction->flow == SASS_FLOW_CALL && instruction->target && helper == t->helper_count;
    if (insn->jumps_by_call)
        convention_add_call(&t->convention, FLOW_VIEW_NVDISASM);
    switch (insn->jumps_by_call ? SASS_FLOW_BRANCH : instruction->flow) {
    case SASS_FLOW_BRANCH:
        insn->control = FLOW_BRANCHES;
        flow_add_target(t->program, instruction->target / SASS_WORD_BYTES);
        break;
    case SASS_FLOW_INDIRECT:
        insn->control = FLOW_BRANCHES;
        add_jump_table(t, insn);
        break;
    case SASS_FLOW_CALL:
    case SASS_FLOW_CALL_EXTERNAL:
        insn->control = FLOW_CALLS;
        add_call(t, instruction->flow == SASS_FLOW_CALL ? helper : t->helper_count);
        break;
    case SASS_FLOW_RETURN:
        insn->control = FLOW_LEAVES;
        insn->returns = true;
        break;
    case SASS_FLOW_EXIT: insn->control = FLOW_LEAVES; break;
    default: break; /* a debugger may go on after a trap */
    }
}

static bool widens_float(const sass_instruction *instruction) {
    return instruction->op_class == SASS_CLASS_CONVERT && instruction->modifier_count >= 2 &&
           strcmp(instruction->mnemonic, "F2F") == 0 &&
           strcmp(instruction->modifiers[0], "F64") == 0 && sass_has_modifier(instruction, "F32");
}

/* ptxas spreads moves over its pipelines: HFMA2 of two zeros only loads a constant. */
static bool loads_constant(const sass_instruction *instruction) {
    const sass_operand *operands = instruction->operands;
    return instruction->op_class == SASS_CLASS_HALF && instruction->operand_count > 3 &&
           operands[1].kind == SASS_OPERAND_REGISTER && !operands[1].registers[0].count &&
           operands[2].kind == SASS_OPERAND_REGISTER && !operands[2].registers[0].count;
}

/* Each word of the frame counts as a register of no size, so that a value is followed through a
 * spill, and a spilled loop counter stays uniform. Only refills read these: a pointer may reach any
 * other part of the frame. */
static void add_stack_slots(translator *t, flow_insn *insn, const sass_instruction *instruction) {
    bool stores = instruction->op_class == SASS_CLASS_STORE;
    if (instruction->operand_count < 2 || (!stores && !insn->is_spill))
        return;
    const sass_operand *address = &instruction->operands[stores ? 0 : 1];
    uint64_t offset = (uint64_t)address->value;
    if (address->kind != SASS_OPERAND_ADDRESS || offset >= MAX_FOLLOWED_FRAME ||
        sass_register_number(address->registers[0], 0) != STACK_POINTER ||
        address->registers[1].count)
        return;
    flow_program *p = t->program;
    uint32_t first = MACHINE_REGISTERS + (uint32_t)offset / 4;
    uint32_t end = first + (uint32_t)align_up(instruction->access_bytes, 4) / 4;
    while (!p->failed && p->registers.count < end)
        p->failed = !array_push(&p->registers, (flow_register){FLOW_GENERAL, 0});
    for (uint32_t slot = first; slot < end; slot++)
        flow_add_access(p, slot, stores ? SASS_WRITE : SASS_READ, FLOW_VIEW_EXACT);
    insn->formula.op = instruction->access_bytes >= 4 ? FLOW_OP_PURE : FLOW_OP_VARYING;
}

static void translate(translator *t, flow_insn *insn, const sass_instruction *instruction,
                      flow_access *accesses) {
    insn->op_class = loads_constant(instruction) ? SASS_CLASS_MOVE : instruction->op_class;
    insn->space = instruction->space;
    insn->access_bytes = instruction->access_bytes;
    insn->widens_float = widens_float(instruction);
    insn->guard = sass_register_number(instruction->guard.registers[0], 0);
    insn->guard_negated = instruction->guard.flags & SASS_INVERT;
    if (instruction->has_target && instruction->target < t->function->code.size)
        t->is_label[instruction->target / SASS_WORD_BYTES] = true;
    sass_formula(instruction, t->code->cubin->target.number, &insn->formula);
    size_t count = list_accesses(instruction, accesses);
    for (size_t i = 0; i < count; i++)
        flow_add_access(t->program, accesses[i].reg, accesses[i].role, accesses[i].views);
    if (instruction->space == SASS_SPACE_LOCAL)
        add_stack_slots(t, insn, instruction);
    if (instruction->flow != SASS_FLOW_NEXT)
        add_control(t, insn, instruction);
}

/* Records the registers that a helper writes. Returns false if it makes a call, or cannot be
 * decoded. */
static bool find_helper_writes(const translator *t, size_t helper, flow_access *accesses) {
    bool is_complete = true;
    for (uint64_t offset = t->helpers[helper].offset; offset < helper_end(t, helper);
         offset += SASS_WORD_BYTES) {
        sass_instruction instruction;
        bool known = machine_code_decode(t->code, t->function, offset, &instruction);
        is_complete &= known && instruction.flow != SASS_FLOW_CALL &&
                       instruction.flow != SASS_FLOW_CALL_EXTERNAL;
        size_t count = known ? list_accesses(&instruction, accesses) : 0;
        for (size_t i = 0; i < count; i++)
            t->overwritten[helper].has[accesses[i].reg] |= (accesses[i].role & SASS_WRITE) != 0;
    }
    return is_complete;
}

/* A helper that calls may overwrite what any helper does, and what a function elsewhere may. */
static bool find_all_helper_writes(translator *t, flow_access *accesses) {
    t->overwritten = arena_alloc(&t->arena, t->helper_count, sizeof *t->overwritten);
    bool *is_complete = arena_alloc(&t->arena, t->helper_count, sizeof *is_complete);
    if (!t->overwritten || !is_complete)
        return false;
    register_set any = {0};
    for (size_t i = 0; i < t->helper_count; i++) {
        is_complete[i] = find_helper_writes(t, i, accesses);
        for (uint32_t reg = 0; reg < MACHINE_REGISTERS; reg++)
            any.has[reg] |=
                t->overwritten[i].has[reg] || convention_is_scratch(&t->convention, reg);
    }
    for (size_t i = 0; i < t->helper_count; i++)
        if (!is_complete[i])
            t->overwritten[i] = any;
    return true;
}

static bool make_registers(flow_program *p) {
    if (!array_reserve(&p->registers, MACHINE_REGISTERS))
        return false;
    for (uint32_t reg = 0; reg < MACHINE_REGISTERS; reg++) {
        flow_file file = reg < FIRST_UR   ? FLOW_GENERAL
                         : reg < FIRST_P  ? FLOW_UNIFORM
                         : reg < FIRST_UP ? FLOW_PREDICATE
                                          : FLOW_UNIFORM_PREDICATE;
        p->registers.items[p->registers.count++] = (flow_register){(uint8_t)file, 1};
    }
    return true;
}

/* The code ends in a branch to itself and NOPs, which fill its last cache line. */
static void mark_padding(const translator *t) {
    flow_program *p = t->program;
    for (size_t i = p->insns.count; i-- > 0;) {
        sass_instruction instruction;
        if (!machine_code_decode(t->code, t->function, p->insns.items[i].position, &instruction))
            return;
        bool spins = instruction.flow == SASS_FLOW_BRANCH && instruction.target == instruction.pc;
        if (!spins && strcmp(instruction.mnemonic, "NOP") != 0)
            return;
        p->insns.items[i].is_padding = true;
        if (spins)
            return;
    }
}

static void mark_helpers(const translator *t) {
    flow_program *p = t->program;
    p->own_insns = p->insns.count;
    for (size_t i = t->helper_count; i-- > 0;) {
        uint64_t first = t->helpers[i].offset / SASS_WORD_BYTES;
        if (first < p->insns.count) {
            p->insns.items[first].starts_function = true;
            p->own_insns = first;
        }
    }
}

/* Returns a flag for each instruction that says whether it is a spill, or NULL if memory ran
 * out. */
static const bool *find_spills(translator *t) {
    size_t insns = t->function->code.size / SASS_WORD_BYTES;
    bool *is_spill = arena_alloc(&t->arena, insns + 1, sizeof *is_spill);
    for (int64_t i = 0; is_spill && i < t->function->info.spill_instructions; i++)
        is_spill[min_u64(t->function->spill_offsets[i] / SASS_WORD_BYTES, insns)] = true;
    return is_spill;
}

static bool translate_function(translator *t, const cubin_lines *lines) {
    size_t size = t->function->code.size / SASS_WORD_BYTES * SASS_WORD_BYTES;
    flow_access *accesses = arena_alloc(&t->arena, (size_t)MAX_ACCESSES, sizeof *accesses);
    const bool *is_spill = find_spills(t);
    t->is_label = arena_alloc(&t->arena, size / SASS_WORD_BYTES + 1, sizeof *t->is_label);
    if (!accesses || !is_spill || !t->is_label || !make_registers(t->program) ||
        !read_jump_tables(t) || !find_all_helper_writes(t, accesses))
        return false;
    for (uint64_t offset = 0; offset < size; offset += SASS_WORD_BYTES) {
        flow_insn *insn = flow_add_insn(t->program, offset);
        if (!insn)
            return false;
        insn->is_spill = is_spill[offset / SASS_WORD_BYTES];
        insn->location = lines ? cubin_line_at(lines, t->function, offset) : NULL;
        flow_add_access(t->program, STACK_POINTER, SASS_READ, FLOW_VIEW_BOTH);
        sass_instruction instruction;
        insn->is_unknown = !machine_code_decode(t->code, t->function, offset, &instruction);
        if (!insn->is_unknown)
            translate(t, insn, &instruction, accesses);
    }
    for (size_t i = 0; i < t->program->insns.count; i++)
        t->program->insns.items[i].starts_block = t->is_label[i];
    mark_padding(t);
    mark_helpers(t);
    return true;
}

fatbin_error *flow_from_sass(const machine_code *code, const cubin_function *function,
                             const cubin_lines *lines, flow_program *out) {
    *out = (flow_program){.is_kernel = function->is_kernel};
    if (!code->decodable)
        return sass_unsupported(code->cubin->target.number);
    fatbin_error *error = flow_reserve_insns(out, function->code.size / SASS_WORD_BYTES);
    if (error)
        return error;
    memcpy(out->block, function->info.required_block, sizeof out->block);
    out->records_spills = function->info.spill_instructions >= 0;
    translator t = {.code = code, .function = function, .program = out};
    t.convention = convention_of(code, function, out);
    t.helpers = machine_code_helpers(code, function, &t.helper_count);
    if (!translate_function(&t, lines))
        out->failed = true;
    error = out->failed ? NULL : convention_add_returns(&t.convention);
    array_free(&t.tables);
    arena_free(&t.arena);
    if (!error)
        return flow_program_finish(out);
    flow_program_free(out);
    return error;
}

fatbin_error *flow_sass_pressure(const machine_code *code, const cubin_function *function,
                                 flow_live_count **out, size_t *unknown) {
    *out = NULL;
    *unknown = 0;
    flow_program program;
    fatbin_error *error = flow_from_sass(code, function, NULL, &program);
    if (error)
        return error;
    for (size_t i = 0; i < program.insns.count; i++)
        *unknown += program.insns.items[i].is_unknown;
    flow_graph graph;
    error = flow_graph_build(&program, &graph);
    if (!error)
        error = flow_pressure(&graph, out);
    flow_graph_free(&graph);
    flow_program_free(&program);
    return error;
}
