/* Turns a cubin's function into a program. */
#include "flow/from_sass.h"
#include "flow/sass_formula.h"

#define ATTRIBUTE_BRANCH_TARGETS 0x34
#define STACK_POINTER (FIRST_R + 1)

typedef struct {
    bool has[MACHINE_REGISTERS];
} register_set;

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
    register_set scratch;      /* what the convention lets a callee overwrite */
    register_set preserved;    /* and what it does not */
    ARRAY(jump_table) tables;  /* by offset */
    arena arena;
} translator;

/* The calling convention, as nvdisasm's life ranges show it. */
static bool is_preserved(uint32_t reg) {
    if (reg < FIRST_UR)
        return reg == 1 || reg == 2 || (reg >= 16 && reg < 32) || (reg >= 32 && reg % 8 >= 4);
    return reg < FIRST_P && (reg < FIRST_UR + 4 || reg >= FIRST_UR + 36);
}

/* Calls and returns touch only the registers that the cubin's code has. */
static void find_convention(translator *t, const register_set *used) {
    uint32_t highest[FLOW_FILE_COUNT] = {0};
    for (uint32_t reg = 0; reg < MACHINE_REGISTERS; reg++)
        if (used->has[reg])
            highest[t->program->registers.items[reg].file] = reg + 1;
    if (t->function->info.registers > 0)
        highest[FLOW_GENERAL] =
            (uint32_t)min_u64((uint64_t)t->function->info.registers, FIRST_UR - 1);
    for (uint32_t reg = 0; reg < MACHINE_REGISTERS; reg++) {
        flow_file file = t->program->registers.items[reg].file;
        if (reg >= highest[file])
            continue;
        t->scratch.has[reg] = !is_preserved(reg);
        t->preserved.has[reg] = is_preserved(reg) && file == FLOW_GENERAL;
    }
}

static sass_role role_of(const sass_operand *operand) {
    bool is_register =
        operand->kind == SASS_OPERAND_REGISTER || operand->kind == SASS_OPERAND_PREDICATES;
    return is_register ? operand->role : SASS_READ;
}

#define MAX_ACCESSES ((SASS_MAX_OPERANDS + 1) * SASS_OPERAND_REGISTERS * (UINT8_MAX + 1))

static size_t list_operand(const sass_operand *operand, flow_access *out) {
    size_t count = 0;
    for (size_t i = 0; i < SASS_OPERAND_REGISTERS; i++) {
        sass_register run = operand->registers[i];
        for (unsigned j = 0; j < run.count; j++) {
            uint32_t reg = sass_register_number(run, j);
            bool masked = operand->kind == SASS_OPERAND_PREDICATES &&
                          !((uint64_t)operand->value >> (j % 8) & 1);
            if (reg != FLOW_NONE && !masked)
                out[count++] = (flow_access){reg, (uint8_t)role_of(operand), FLOW_EITHER_WAY};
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

/* The helper that starts at an offset, or the number of helpers. */
static size_t helper_at(const translator *t, uint64_t offset) {
    size_t low = 0;
    for (size_t high = t->helper_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (t->helpers[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low && t->helpers[low - 1].offset == offset ? low - 1 : t->helper_count;
}

static void add_set(flow_program *p, const register_set *set, sass_role role, flow_view view) {
    for (uint32_t reg = 0; reg < MACHINE_REGISTERS; reg++)
        if (set->has[reg])
            flow_add_access(p, reg, role, view);
}

static void add_call(translator *t, flow_step *step, size_t helper) {
    step->control = FLOW_CALLS;
    flow_add_access(t->program, FIRST_R, SASS_READ, FLOW_BY_CONVENTION);
    if (helper == t->helper_count) {
        add_set(t->program, &t->scratch, SASS_WRITE, FLOW_EITHER_WAY);
        return;
    }
    add_set(t->program, &t->scratch, SASS_WRITE, FLOW_BY_CONVENTION);
    add_set(t->program, &t->overwritten[helper], SASS_WRITE, FLOW_IN_FACT);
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

static void add_jump_table(translator *t, flow_step *step) {
    jump_table wanted = {.offset = (uint32_t)step->position};
    const jump_table *table = t->tables.count ? bsearch(&wanted, t->tables.items, t->tables.count,
                                                        sizeof wanted, compare_tables)
                                              : NULL;
    for (cursor c = cursor_at(table ? table->targets : (span){0}, 0); cursor_left(&c);)
        flow_add_target(t->program, cursor_u32(&c) / SASS_WORD_BYTES);
}

static void add_control(translator *t, flow_step *step, const sass_instruction *instruction) {
    step->conditional = sass_is_conditional(instruction);
    size_t helper = helper_at(t, instruction->target);
    sass_flow flow = instruction->flow;
    /* ptxas leaves some loops with a call that never returns, to a place that is no function. */
    if (flow == SASS_FLOW_CALL && instruction->target && helper == t->helper_count)
        flow = SASS_FLOW_BRANCH;
    switch (flow) {
    case SASS_FLOW_BRANCH:
        step->control = FLOW_BRANCHES;
        flow_add_target(t->program, instruction->target / SASS_WORD_BYTES);
        break;
    case SASS_FLOW_INDIRECT:
        step->control = FLOW_BRANCHES;
        add_jump_table(t, step);
        break;
    case SASS_FLOW_CALL: add_call(t, step, helper); break;
    case SASS_FLOW_CALL_EXTERNAL: add_call(t, step, t->helper_count); break;
    case SASS_FLOW_RETURN:
        step->control = FLOW_LEAVES;
        add_set(t->program, &t->preserved, SASS_READ, FLOW_BY_CONVENTION);
        break;
    case SASS_FLOW_EXIT: step->control = FLOW_LEAVES; break;
    default: break; /* a debugger may go on after a trap */
    }
}

static bool widens_float(const sass_instruction *instruction) {
    return instruction->op_class == SASS_CLASS_CONVERT && instruction->modifier_count >= 2 &&
           strcmp(instruction->mnemonic, "F2F") == 0 &&
           strcmp(instruction->modifiers[0], "F64") == 0 && sass_has_modifier(instruction, "F32");
}

static void translate(translator *t, flow_step *step, const sass_instruction *instruction,
                      flow_access *accesses) {
    step->op_class = instruction->op_class;
    step->space = instruction->space;
    step->access_bytes = instruction->access_bytes;
    step->widens_float = widens_float(instruction);
    step->guard = sass_register_number(instruction->guard.registers[0], 0);
    sass_formula(instruction, t->code->cubin->target.number, &step->formula);
    size_t count = list_accesses(instruction, accesses);
    for (size_t i = 0; i < count; i++)
        flow_add_access(t->program, accesses[i].reg, accesses[i].role, FLOW_EITHER_WAY);
    if (instruction->flow != SASS_FLOW_NEXT)
        add_control(t, step, instruction);
}

/* Notes the registers that a range of the code uses and writes. Code that calls, or that we cannot
 * decode, may write any. */
static void survey(const translator *t, uint64_t offset, uint64_t end, flow_access *accesses,
                   register_set *used, register_set *written) {
    for (; offset < end; offset += SASS_WORD_BYTES) {
        sass_instruction instruction;
        bool known = machine_code_decode(t->code, t->function, offset, &instruction);
        if (!known || instruction.flow == SASS_FLOW_CALL ||
            instruction.flow == SASS_FLOW_CALL_EXTERNAL)
            memset(written->has, true, sizeof written->has);
        size_t count = known ? list_accesses(&instruction, accesses) : 0;
        for (size_t i = 0; i < count; i++) {
            used->has[accesses[i].reg] = true;
            written->has[accesses[i].reg] |= (accesses[i].role & SASS_WRITE) != 0;
        }
    }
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
    for (size_t i = p->steps.count; i-- > 0;) {
        sass_instruction instruction;
        if (!machine_code_decode(t->code, t->function, p->steps.items[i].position, &instruction))
            return;
        bool spins = instruction.flow == SASS_FLOW_BRANCH && instruction.target == instruction.pc;
        if (!spins && strcmp(instruction.mnemonic, "NOP") != 0)
            return;
        p->steps.items[i].is_padding = true;
        if (spins)
            return;
    }
}

static void mark_helpers_and_spills(const translator *t) {
    flow_program *p = t->program;
    p->own_steps = p->steps.count;
    for (size_t i = t->helper_count; i-- > 0;) {
        uint64_t first = t->helpers[i].offset / SASS_WORD_BYTES;
        if (first < p->steps.count) {
            p->steps.items[first].starts_function = true;
            p->own_steps = first;
        }
    }
    p->records_spills = t->function->info.spill_instructions >= 0;
    for (int64_t i = 0; i < t->function->info.spill_instructions; i++) {
        size_t step = t->function->spill_offsets[i] / SASS_WORD_BYTES;
        if (step < p->steps.count)
            p->steps.items[step].is_spill = true;
    }
}

static bool translate_function(translator *t, const cubin_lines *lines) {
    size_t size = t->function->code.size / SASS_WORD_BYTES * SASS_WORD_BYTES;
    flow_access *accesses = arena_alloc(&t->arena, (size_t)MAX_ACCESSES, sizeof *accesses);
    t->overwritten = arena_alloc(&t->arena, t->helper_count + 1, sizeof *t->overwritten);
    if (!accesses || !t->overwritten || !make_registers(t->program) || !read_jump_tables(t))
        return false;

    register_set used = {0};
    uint64_t own_size = t->helper_count ? min_u64(t->helpers[0].offset, size) : size;
    survey(t, 0, own_size, accesses, &used, &t->overwritten[t->helper_count]);
    for (size_t i = 0; i < t->helper_count; i++)
        survey(t, t->helpers[i].offset, helper_end(t, i), accesses, &used, &t->overwritten[i]);
    find_convention(t, &used);

    for (uint64_t offset = 0; offset < size; offset += SASS_WORD_BYTES) {
        flow_step *step = flow_add_step(t->program, offset);
        if (!step)
            return false;
        step->location = lines ? cubin_line_at(lines, t->function, offset) : NULL;
        flow_add_access(t->program, STACK_POINTER, SASS_READ, FLOW_BY_CONVENTION);
        sass_instruction instruction;
        step->is_unknown = !machine_code_decode(t->code, t->function, offset, &instruction);
        if (!step->is_unknown)
            translate(t, step, &instruction, accesses);
    }
    mark_padding(t);
    mark_helpers_and_spills(t);
    return true;
}

fatbin_error *flow_from_sass(const machine_code *code, const cubin_function *function,
                             const cubin_lines *lines, flow_program *out) {
    *out = (flow_program){.is_kernel = function->is_kernel};
    if (!code->decodable)
        return sass_unsupported(code->cubin->target.number);
    fatbin_error *error = flow_reserve_steps(out, function->code.size / SASS_WORD_BYTES);
    if (error)
        return error;
    memcpy(out->block, function->info.required_block, sizeof out->block);
    translator t = {.code = code, .function = function, .program = out};
    t.helpers = machine_code_helpers(code, function, &t.helper_count);
    if (!translate_function(&t, lines))
        out->failed = true;
    array_free(&t.tables);
    arena_free(&t.arena);
    return flow_program_finish(out);
}

fatbin_error *flow_sass_pressure(const machine_code *code, const cubin_function *function,
                                 flow_live_count **out, size_t *unknown) {
    *out = NULL;
    *unknown = 0;
    flow_program program;
    fatbin_error *error = flow_from_sass(code, function, NULL, &program);
    if (error)
        return error;
    for (size_t i = 0; i < program.steps.count; i++)
        *unknown += program.steps.items[i].is_unknown;
    flow_graph graph;
    error = flow_graph_build(&program, &graph);
    if (!error)
        error = flow_pressure(&graph, out);
    flow_graph_free(&graph);
    flow_program_free(&program);
    return error;
}
