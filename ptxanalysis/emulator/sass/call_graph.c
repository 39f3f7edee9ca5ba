/* Finds the functions that a kernel may call, and the registers that each of them uses.
 *
 * ptxas's own helpers follow no calling convention. So a call hands over every register that its
 * callee uses, and takes back every one that the callee writes. */
#include "emulator/sass/lowering.h"

/* The driver's functions take their arguments in R4 to R15 and on the stack, and give their results
 * in R4 to R8. */
enum {
    STACK_POINTER = FIRST_R + 1,
    FIRST_ARGUMENT = FIRST_R + 4,
    ARGUMENT_WORDS = 12,
    RESULT_WORDS = 5
};

bool sass_decode_at(const sass_lowering *lowering, const sass_function *function, uint64_t offset,
                    sass_instruction *out) {
    return sass_decode(lowering->module->code.isa, sass_word_at(function->code.data + offset),
                       offset, out);
}

void sass_visit_registers(const sass_instruction *instruction, sass_register_visitor *visit,
                          void *context) {
    if (!instruction->row)
        return;
    uint32_t guard = sass_register_number(instruction->guard.registers[0], 0);
    if (guard != FLOW_NONE)
        visit(context, guard, SASS_READ);
    for (size_t i = 0; i < instruction->operand_count; i++) {
        const sass_operand *operand = &instruction->operands[i];
        bool is_masked = operand->kind == SASS_OPERAND_PREDICATES;
        sass_role role =
            is_masked || operand->kind == SASS_OPERAND_REGISTER ? operand->role : SASS_READ;
        for (size_t k = 0; k < SASS_OPERAND_REGISTERS; k++)
            for (unsigned n = 0; n < operand->registers[k].count; n++) {
                uint32_t reg = sass_register_number(operand->registers[k], n);
                if (reg != FLOW_NONE && (!is_masked || ((uint64_t)operand->value >> n & 1)))
                    visit(context, reg, role);
            }
    }
}

/* Calls */

static uint64_t section_address(const sass_function *function) {
    return function->address - function->start;
}

/* Finds the code from an address up to the next symbol. `is_named` says whether a function that may
 * be called has its symbol at that address. */
static bool find_function(const sass_module *module, uint64_t address, sass_function *out,
                          bool *is_named) {
    const cubin_function *section = sass_function_at(module, address);
    uint64_t start = section ? address - module->sections[section->section].address : 0;
    if (!section || start % SASS_WORD_BYTES)
        return false;
    size_t count, next = 0;
    const code_helper *helpers = machine_code_helpers(&module->code, section, &count);
    while (next < count && helpers[next].offset <= start)
        next++;
    bool is_helper = start && next && helpers[next - 1].offset == start;
    uint64_t end = min_u64(next < count ? helpers[next].offset : UINT64_MAX, section->code.size);
    *is_named = is_helper || (!start && !section->is_kernel);
    out->section = section;
    out->name = is_helper ? helpers[next - 1].name : section->info.name;
    out->address = address;
    out->start = start;
    out->end = end / SASS_WORD_BYTES * SASS_WORD_BYTES;
    return true;
}

static bool is_callable(const sass_lowering *lowering, uint64_t address) {
    sass_function found;
    bool is_named = false;
    return find_function(lowering->module, address, &found, &is_named) && is_named;
}

/* Some helpers have no symbol. A call of one differs from a jump by having been given a return
 * address. */
static bool sets_return_address(const sass_lowering *lowering, const sass_function *function,
                                const sass_instruction *call) {
    for (uint64_t offset = call->pc; offset > function->start;) {
        sass_instruction before;
        offset -= SASS_WORD_BYTES;
        if (!sass_decode_at(lowering, function, offset, &before) || before.flow != SASS_FLOW_NEXT)
            return false;
        if (strcmp(before.operation, "move") == 0 &&
            before.operands[1].kind == SASS_OPERAND_IMMEDIATE &&
            (uint64_t)before.operands[1].value == call->pc + SASS_WORD_BYTES)
            return true;
    }
    return false;
}

bool sass_is_call(const sass_lowering *lowering, const sass_function *function,
                  const sass_instruction *instruction) {
    if (instruction->flow != SASS_FLOW_CALL)
        return instruction->flow == SASS_FLOW_CALL_EXTERNAL;
    if (instruction->target >= function->code.size || instruction->target % SASS_WORD_BYTES)
        return false;
    return is_callable(lowering, section_address(function) + instruction->target) ||
           (instruction->target && sets_return_address(lowering, function, instruction));
}

uint64_t sass_call_target(const sass_lowering *lowering, const sass_function *function,
                          const sass_instruction *call, size_t index) {
    const sass_module *module = lowering->module;
    const sass_operand *callee = &call->operands[1];
    if (callee->kind == SASS_OPERAND_TARGET)
        return index == 0 ? section_address(function) + call->target : 0;
    if (callee->kind == SASS_OPERAND_IMMEDIATE)
        return index == 0 && is_callable(lowering, (uint64_t)callee->value)
                   ? (uint64_t)callee->value
                   : 0;
    if (sass_has_modifier(call, "ABS"))
        return index < module->pointed_to.count
                   ? module->sections[module->pointed_to.items[index]->section].address
                   : 0;
    size_t count;
    const code_helper *helpers = machine_code_helpers(&module->code, function->section, &count);
    uint64_t address = index < count ? section_address(function) + helpers[index].offset : 0;
    return is_callable(lowering, address) ? address : 0;
}

uint32_t sass_function_number(const sass_lowering *lowering, uint64_t address) {
    return (uint32_t)map_find(&lowering->function_numbers, &address, sizeof address)->number;
}

static sass_function *function_at(const sass_lowering *lowering, uint32_t number) {
    return (sass_function *)lowering->builder->functions.items[number].code;
}

/* Returns whether the set has grown. */
static bool add_set(sass_register_set *to, const sass_register_set *from) {
    bool has_grown = false;
    for (size_t reg = 0; reg < MACHINE_REGISTERS; reg++) {
        has_grown |= from->has[reg] && !to->has[reg];
        to->has[reg] |= from->has[reg];
    }
    return has_grown;
}

static void add_system_call_effects(const sass_instruction *call, sass_register_set *used,
                                    sass_register_set *written) {
    for (unsigned i = 0; i < ARGUMENT_WORDS && sass_has_modifier(call, "ABS"); i++) {
        used->has[STACK_POINTER] = used->has[FIRST_ARGUMENT + i] = true;
        written->has[FIRST_ARGUMENT + i] |= i < RESULT_WORDS;
    }
}

void sass_add_call_effects(const sass_lowering *lowering, const sass_function *function,
                           const sass_instruction *call, sass_register_set *used,
                           sass_register_set *written) {
    add_system_call_effects(call, used, written);
    uint64_t address;
    for (size_t i = 0; (address = sass_call_target(lowering, function, call, i)); i++) {
        const sass_function *callee =
            function_at(lowering, sass_function_number(lowering, address));
        add_set(used, &callee->used);
        add_set(written, &callee->written);
    }
}

/* The graph */

static fatbin_error *add_function(sass_lowering *lowering, uint64_t address) {
    if (map_find(&lowering->function_numbers, &address, sizeof address))
        return NULL;
    sass_function *function = emu_scratch_alloc(lowering->builder, 1, sizeof *function);
    if (!function)
        return error_no_memory();
    bool is_named;
    if (!find_function(lowering->module, address, function, &is_named))
        return error_new(FATBIN_ERR_DAMAGED, "a function has no code");
    map_entry *entry =
        map_insert(&lowering->function_numbers, &function->address, sizeof address, NULL);
    if (!entry || !emu_add_function(lowering->builder, function))
        return error_no_memory();
    entry->number = lowering->builder->functions.count - 1;
    return sass_section_contents(lowering->module, function->section->section, &function->code);
}

static void note_register(void *context, uint32_t reg, sass_role role) {
    sass_function *function = context;
    function->used.has[reg] = true;
    function->written.has[reg] |= (role & SASS_WRITE) != 0;
}

/* A fixed frame moves the stack pointer only by immediates. Anything else is an alloca. */
static bool moves_stack_by_register(const sass_instruction *instruction) {
    const sass_operand *operands = instruction->operands;
    bool has_other_source = false;
    for (size_t i = 1; i < instruction->operand_count; i++) {
        uint32_t reg = sass_register_number(operands[i].registers[0], 0);
        has_other_source |= reg < FIRST_P && reg != STACK_POINTER;
    }
    return has_other_source && operands->kind == SASS_OPERAND_REGISTER &&
           operands->role == SASS_WRITE &&
           sass_register_number(operands->registers[0], 0) == STACK_POINTER;
}

static fatbin_error *scan_function(sass_lowering *lowering, uint32_t number) {
    sass_function *function = function_at(lowering, number);
    for (uint64_t offset = function->start; offset < function->end; offset += SASS_WORD_BYTES) {
        sass_instruction instruction;
        sass_decode_at(lowering, function, offset, &instruction);
        sass_visit_registers(&instruction, note_register, function);

        lowering->builder->program->stack_grows_down |= moves_stack_by_register(&instruction);
        if (!sass_is_call(lowering, function, &instruction))
            continue;
        add_system_call_effects(&instruction, &function->used, &function->written);
        uint64_t address;
        for (size_t i = 0; (address = sass_call_target(lowering, function, &instruction, i)); i++) {
            fatbin_error *error = add_function(lowering, address);
            if (error)
                return error;
            if (!emu_add_callee(lowering->builder, number, sass_function_number(lowering, address)))
                return error_no_memory();
        }
    }
    return NULL;
}

static void add_callees_registers(const sass_lowering *lowering) {
    const emu_builder *builder = lowering->builder;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < builder->functions.count; i++) {
            const emu_function *node = &builder->functions.items[builder->function_order[i]];
            sass_function *caller = function_at(lowering, builder->function_order[i]);
            builder->program->stack_grows_down |= node->cycle != 0;
            for (uint32_t k = node->first_callee; k < node->end_callee; k++) {
                const sass_function *callee = function_at(lowering, builder->callees.items[k]);
                has_grown |= add_set(&caller->used, &callee->used);
                has_grown |= add_set(&caller->written, &callee->written);
            }
        }
    }
}

fatbin_error *sass_find_functions(sass_lowering *lowering) {
    const cubin_function *kernel = lowering->kernel->code;
    lowering->builder->program->stack_grows_down = kernel->info.stack == FATBIN_UNKNOWN;
    fatbin_error *error =
        add_function(lowering, lowering->module->sections[kernel->section].address);
    for (uint32_t i = 0; !error && i < lowering->builder->functions.count; i++)
        error = scan_function(lowering, i);
    if (!error && !emu_order_functions(lowering->builder))
        error = error_no_memory();
    if (!error)
        add_callees_registers(lowering);
    return error;
}
