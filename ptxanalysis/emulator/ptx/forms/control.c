/* Lowering branches, calls, and the stack's instructions. The scheduler carries out the jumps. */
#include "emulator/ptx/lowering.h"

static const ptx_label *label_of(emu_lowering *lowering, const ptx_operand *operand,
                                 ptx_label_kind kind) {
    if (operand->kind == PTX_OPERAND_LABEL && operand->label->kind == kind)
        return operand->label;
    emu_reject(lowering, "a target that is not a label of the right kind");
    return NULL;
}

static void lower_branch(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 1, 1))
        return;
    const ptx_label *label = label_of(lowering, instruction->operands, PTX_LABEL_CODE);
    if (!label)
        return;
    emu_op branch = {.role = EMU_ROLE_BRANCH,
                     .target = lowering->function.block_at[label->instruction]};
    emu_emit_core(lowering, branch, NULL, 0, NULL, 0);
}

static emu_jump_table *new_table(emu_lowering *lowering, size_t capacity) {
    emu_jump_table *table = emu_lowering_alloc(lowering, sizeof *table);
    emu_jump *jumps = emu_lowering_alloc(lowering, capacity * sizeof *jumps);
    if (!table || !jumps)
        return NULL;
    table->jumps = jumps;
    return table;
}

static void lower_indexed_branch(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 2, 2))
        return;
    const ptx_label *list = label_of(lowering, &instruction->operands[1], PTX_LABEL_BRANCH_TARGETS);
    emu_jump_table *table = list ? new_table(lowering, list->target_count) : NULL;
    if (!table)
        return;
    for (; table->count < list->target_count; table->count++) {
        uint32_t target = list->targets[table->count].label->instruction;
        table->jumps[table->count] = (emu_jump){table->count, lowering->function.block_at[target]};
    }
    emu_reg index = emu_source(lowering, instruction->operands, EMU_TYPE_U32);
    emu_emit_core(lowering, (emu_op){.role = EMU_ROLE_TABLE, .data = table}, NULL, 0, &index, 1);
}

/* Calls */

static void emit_call(emu_lowering *lowering, const emu_call *call, emu_op op,
                      const emu_reg *pointer, bool may_recurse) {
    emu_reg return_address = emu_return_transfer(lowering);
    emu_send(lowering, &call->arguments);
    if (may_recurse)
        emu_emit_spill(lowering, false);
    op.flags = may_recurse ? EMU_GUARDS_NEXT : 0;
    emu_emit_core(lowering, op, &return_address, 1, pointer, pointer ? 1 : 0);
    if (may_recurse) {
        /* The callee may have overwritten the guard, until this puts it back. */
        uint32_t guard_flags = lowering->guard_flags;
        lowering->guard_flags = 0;
        emu_emit_spill(lowering, true);
        lowering->guard_flags = guard_flags;
    }
    emu_receive(lowering, &call->results);
}

static void lower_direct_call(emu_lowering *lowering, const emu_call *call) {
    const emu_function *caller = lowering->function.function;
    const ptx_function *declared = call->target->function;
    const linked_function *callee = emu_resolve_function(caller->function->unit, declared);
    if (!callee) {
        if (!emu_lower_system_call(lowering, declared->name, call))
            emu_reject(lowering, "undefined function %s", declared->name);
    } else if (callee->syntax->is_kernel) {
        emu_reject(lowering, "the kernel %s as its target", declared->name);
    } else {
        uint32_t number = emu_routine_number(lowering, callee);
        emit_call(lowering, call, (emu_op){.role = EMU_ROLE_CALL, .target = number}, NULL,
                  caller->cycle && lowering->functions.items[number].cycle == caller->cycle);
    }
}

static int by_address(const void *a, const void *b) {
    uint64_t first = ((const emu_jump *)a)->address, second = ((const emu_jump *)b)->address;
    return (first > second) - (first < second);
}

static void lower_indirect_call(emu_lowering *lowering, const emu_call *call) {
    const ptxa_module *module = lowering->module;
    emu_jump_table *table = new_table(lowering, module->pointed_to.count);
    if (!table)
        return;
    for (size_t i = 0; i < module->pointed_to.count; i++) {
        const linked_function *callee = module->pointed_to.items[i];
        if (emu_may_call(lowering->function.syntax, call, callee->syntax))
            table->jumps[table->count++] =
                (emu_jump){callee->address, emu_routine_number(lowering, callee)};
    }
    qsort(table->jumps, table->count, sizeof *table->jumps, by_address);
    emu_reg pointer = emu_source(lowering, call->target, EMU_TYPE_U64);
    emit_call(lowering, call, (emu_op){.role = EMU_ROLE_CALL_INDIRECT, .data = table}, &pointer,
              lowering->function.function->cycle != 0);
}

static void lower_call(emu_lowering *lowering, const ptx_instruction *instruction) {
    emu_call call;
    if (!emu_parse_call(instruction, &call))
        emu_reject(lowering, "no target");
    else if (call.target->kind == PTX_OPERAND_FUNCTION)
        lower_direct_call(lowering, &call);
    else
        lower_indirect_call(lowering, &call);
}

static void lower_return(emu_lowering *lowering, const ptx_instruction *instruction) {
    (void)instruction;
    emu_emit_return(lowering);
}

static void lower_exit(emu_lowering *lowering, const ptx_instruction *instruction) {
    (void)instruction;
    emu_emit_core(lowering, (emu_op){.role = EMU_ROLE_EXIT}, NULL, 0, NULL, 0);
}

static bool trap(const emu_op *op, const emu_warp *warp) {
    return emu_raise(op, warp, emu_first_lane(warp->mask), EMU_FAULT_TRAP, "the thread ran %s",
                     op->location->instruction);
}

/* The stack */

#define DEFAULT_ALLOCA_ALIGNMENT 8

static void lower_alloca(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 2, 3))
        return;
    emu_type type = emu_prototype(lowering)->type[0];
    uint64_t alignment = DEFAULT_ALLOCA_ALIGNMENT;
    if (instruction->operand_count == 3 &&
        (!emu_is_constant(lowering, emu_source(lowering, &instruction->operands[2], EMU_TYPE_U32),
                          &alignment) ||
         !alignment || alignment & (alignment - 1)))
        emu_reject(lowering, "an alignment that is not a constant power of two");
    emu_reg size = emu_source(lowering, &instruction->operands[1], type);
    emu_reg results[] = {emu_destination(lowering, &instruction->operands[0], type),
                         emu_temporary(lowering, EMU_NARROW)};
    emu_op push = {.warp = emu_on_stack(lowering, EMU_PUSH_FRAME),
                   .constant = max_u64(alignment, DEFAULT_ALLOCA_ALIGNMENT)};
    emu_emit_core(lowering, push, results, COUNT_OF(results), &size, 1);
}

static void lower_on_stack(emu_lowering *lowering, const ptx_instruction *instruction) {
    (void)instruction;
    emu_op *op = emu_emit_form(lowering);
    op->warp = emu_on_stack(lowering, op->constant);
}

static const emu_form forms[] = {
    {"bra[.uni]", .lower = lower_branch},
    {"brx.idx[.uni]", .lower = lower_indexed_branch},
    {"call[.uni]", .lower = lower_call},
    {"ret[.uni]", .lower = lower_return},
    {"exit", .lower = lower_exit},
    {"trap", "", .warp = trap},
    {"brkpt", "", .warp = trap},
    {"alloca(.u32|.u64)", .lower = lower_alloca},
    {"stacksave(.u32|.u64)", "T =", .lower = lower_on_stack, .constant = EMU_READ_STACK_TOP},
    {"stackrestore(.u32|.u64)", "T", .lower = lower_on_stack, .constant = EMU_POP_FRAME},
    /* Hints and counters, and waits for earlier kernels, which have always ended. */
    {"pmevent[.mask]", .lower = emu_lower_nothing},
    {"setmaxnreg(.inc|.dec).sync.aligned.u32", .lower = emu_lower_nothing},
    {"griddepcontrol(.launch_dependents|.wait)", .lower = emu_lower_nothing},
};

EMU_FAMILY(control, "Control flow", forms);
