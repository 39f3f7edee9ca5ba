/* Turns a PTX function into a program. */
#include "flow/ptx_formula.h"

#define MAX_NESTING 8 /* of operands; PTX itself has three levels */

static void add_operand(flow_program *p, const ptx_operand *operand, sass_role role, int depth) {
    if (operand->kind == PTX_OPERAND_REGISTER)
        flow_add_access(p, operand->reg, role, FLOW_VIEW_BOTH);
    if (operand->kind < PTX_OPERAND_ADDRESS || depth == MAX_NESTING)
        return;
    bool is_address = operand->kind == PTX_OPERAND_ADDRESS || operand->kind == PTX_OPERAND_INDEXED;
    for (uint32_t i = 0; i < operand->count; i++)
        add_operand(p, &operand->elements[i], is_address ? SASS_READ : role, depth + 1);
}

static void add_targets(flow_program *p, const ptx_instruction *instruction) {
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        if (instruction->operands[i].kind != PTX_OPERAND_LABEL)
            continue;
        const ptx_label *label = instruction->operands[i].label;
        if (label->kind == PTX_LABEL_CODE)
            flow_add_target(p, label->instruction);
        for (uint32_t j = 0; label->kind == PTX_LABEL_BRANCH_TARGETS && j < label->target_count;
             j++)
            flow_add_target(p, label->targets[j].label->instruction);
    }
}

static void add_control(flow_program *p, const ptx_function *function, flow_insn *insn,
                        const ptx_instruction *instruction) {
    const char *name = instruction->opcode->name;
    insn->conditional = instruction->guard != NULL;
    if (strcmp(name, "call") == 0) {
        insn->control = FLOW_CALLS;
    } else if (flow_lists_word(" bra brx ", name)) {
        insn->control = FLOW_BRANCHES;
        add_targets(p, instruction);
    } else {
        insn->control = FLOW_LEAVES;
    }
    /* Results that are declared .reg live until the return. They are among the first registers. */
    size_t declared = strcmp(name, "ret") == 0 ? function->result_count : 0;
    for (uint32_t reg = 0; declared && reg < function->register_count; reg++) {
        if (function->registers[reg].variable->scope == PTX_SCOPE_RESULT)
            flow_add_access(p, reg, SASS_READ, FLOW_VIEW_BOTH);
        else if (function->registers[reg].variable->scope == PTX_SCOPE_BODY)
            break;
    }
}

static flow_register register_of(const ptx_variable *variable) {
    if (variable->type == PTX_TYPE_PRED)
        return (flow_register){FLOW_PREDICATE, 1};
    uint64_t bytes = (uint64_t)ptx_type_size(variable->type) * variable->vector_length;
    return (flow_register){FLOW_GENERAL, (uint16_t)(align_up(bytes, 4) / 4)};
}

fatbin_error *flow_from_ptx(const ptx_function *function, flow_program *out) {
    *out = (flow_program){
        .own_insns = function->instruction_count,
        .is_kernel = function->is_kernel,
        .is_virtual = true,
    };
    memcpy(out->block, function->directives.required_threads, sizeof out->block);
    fatbin_error *error = flow_reserve_insns(out, function->instruction_count);
    if (error)
        return error;
    for (uint32_t i = 0; i < function->register_count; i++)
        out->failed |= !array_push(&out->registers, register_of(function->registers[i].variable));
    for (uint32_t i = 0; i < function->instruction_count; i++) {
        const ptx_instruction *instruction = &function->instructions[i];
        flow_insn *insn = flow_add_insn(out, instruction->line);
        if (!insn)
            break;
        insn->location = instruction->location;
        sass_role first_role = ptx_describe(function, instruction, insn);
        if (instruction->guard) {
            insn->guard = instruction->guard->reg;
            insn->guard_negated = instruction->guard->is_negated;
            add_operand(out, instruction->guard, SASS_READ, 0);
        }
        for (uint32_t j = 0; j < instruction->operand_count; j++)
            add_operand(out, &instruction->operands[j], j ? SASS_READ : first_role, 0);
        if (insn->op_class == SASS_CLASS_CONTROL)
            add_control(out, function, insn, instruction);
    }
    return flow_program_finish(out);
}
