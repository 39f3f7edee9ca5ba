/* The calling convention. A caller moves its arguments into transfer values, which all functions
 * share, and the callee moves them out again. Results and the return address travel the same way.
 */
#include "emulator/build/passes.h"

static emu_reg new_transfer(emu_builder *builder, emu_width width) {
    emu_reg reg = emu_new_value(builder, width);
    emu_value_of(builder, reg)->is_transfer = true;
    return reg;
}

emu_reg emu_transfer_value(emu_builder *builder, emu_width width, size_t number) {
    __typeof__(*builder->transfers) *list = &builder->transfers[width / EMU_NARROW];
    while (list->count <= number)
        if (!emu_check_memory(builder, array_push(list, EMU_NO_VALUE)))
            return emu_temporary(builder, width);
    if (list->items[number] == EMU_NO_VALUE)
        list->items[number] = new_transfer(builder, width).offset;
    return emu_reg_of(builder, list->items[number]);
}

static emu_reg return_transfer(emu_builder *builder) {
    if (builder->return_transfer.offset == EMU_NO_VALUE)
        builder->return_transfer = new_transfer(builder, EMU_NARROW);
    return builder->return_transfer;
}

/* The list is filled in when registers are assigned. */
static void emit_with_list(emu_builder *builder, emu_op_id id, emu_reg_list **list) {
    if (!*list)
        *list = emu_program_alloc(builder, sizeof **list);
    emu_emit(builder, (emu_op){id, .data = *list}, NULL, 0, NULL, 0);
}

static bool is_in_kernel(const emu_builder *builder) {
    return builder->function == builder->functions.items;
}

void emu_emit_entry(emu_builder *builder, uint32_t frame_bytes, uint32_t alignment,
                    bool grows_stack) {
    builder->function->stack_bytes = frame_bytes;
    emit_with_list(builder, EMU_OP_CLEAR_REGISTERS, &builder->function->cleared);
    if (is_in_kernel(builder)) {
        builder->program->kernel_frame = frame_bytes;
        return;
    }
    if (frame_bytes || grows_stack) {
        builder->frame = emu_new_value_written_once(builder, EMU_NARROW);
        builder->caller_top = emu_new_value_written_once(builder, EMU_NARROW);
        emu_reg size = emu_constant(builder, EMU_NARROW, frame_bytes);
        emu_emit(builder, (emu_op){EMU_OP_PUSH_FRAME, .constant = max_u64(alignment, 1)},
                 EMU_OPERANDS(builder->frame, builder->caller_top), &size, 1);
        builder->function->stack_bytes += alignment;
    }
    builder->return_address = emu_new_value_written_once(builder, EMU_NARROW);
    emu_emit_move(builder, builder->return_address, return_transfer(builder));
}

void emu_emit_return(emu_builder *builder) {
    if (is_in_kernel(builder)) {
        emu_emit(builder, (emu_op){EMU_OP_EXIT}, NULL, 0, NULL, 0);
        return;
    }
    if (builder->frame.offset != EMU_NO_VALUE)
        emu_emit(builder, (emu_op){EMU_OP_POP_FRAME}, NULL, 0, &builder->caller_top, 1);
    emu_emit(builder, (emu_op){EMU_OP_RETURN}, NULL, 0, &builder->return_address, 1);
}

emu_jump_table *emu_new_jump_table(emu_builder *builder, size_t capacity) {
    emu_jump_table *table = emu_program_alloc(builder, sizeof *table);
    emu_jump *jumps = emu_program_alloc(builder, capacity * sizeof *jumps);
    if (!table || !jumps)
        return NULL;
    table->jumps = jumps;
    return table;
}

/* A call that may come back to the function that makes it saves that function's registers. */
static void emit_call(emu_builder *builder, emu_op op, const emu_reg *pointer, bool may_recurse) {
    emu_reg return_address = return_transfer(builder);
    if (may_recurse)
        emit_with_list(builder, EMU_OP_SAVE_REGISTERS, &builder->function->spilled);
    op.flags = may_recurse ? EMU_GUARDS_NEXT : 0;
    emu_emit(builder, op, &return_address, 1, pointer, pointer ? 1 : 0);
    if (!may_recurse)
        return;
    /* The callee may have overwritten the guard, so the restore cannot depend on it. */
    uint32_t guard_flags = builder->guard_flags;
    builder->guard_flags = 0;
    emit_with_list(builder, EMU_OP_RESTORE_REGISTERS, &builder->function->spilled);
    builder->guard_flags = guard_flags;
}

void emu_emit_call(emu_builder *builder, uint32_t function) {
    uint32_t cycle = builder->function->cycle;
    emit_call(builder, (emu_op){EMU_OP_CALL, .target = function}, NULL,
              cycle && builder->functions.items[function].cycle == cycle);
}

void emu_emit_indirect_call(emu_builder *builder, emu_reg pointer, emu_jump_table *table) {
    qsort(table->jumps, table->count, sizeof *table->jumps, emu_compare_jumps);
    emit_call(builder, (emu_op){EMU_OP_CALL_INDIRECT, .data = table}, &pointer,
              builder->function->cycle != 0);
}
