/* The last pass copies the live operations into the program, with registers for values, indices for
 * branch targets, and a handler for each. */
#include "emulator/build/passes.h"

#include "emulator/ops/handler.h"

typedef struct {
    const emu_builder *builder;
    emu_reg *next_reg;
    uint32_t *block_starts; /* among the program's operations */
} assembler;

static bool is_same_register(const emu_builder *builder, emu_reg a, emu_reg b) {
    a = emu_register_of(builder, a);
    b = emu_register_of(builder, b);
    return a.offset == b.offset && a.per_warp == b.per_warp;
}

static bool is_needed(const emu_builder *builder, const emu_op *op) {
    if (emu_is_dropped(op))
        return false;
    if (emu_is_move(op))
        return !is_same_register(builder, op->dst[0], op->src[0]);
    return op->id != EMU_OP_CLEAR_REGISTERS || ((const emu_reg_list *)op->data)->count;
}

static emu_reg *assemble_regs(assembler *a, const emu_reg *values, size_t count) {
    emu_reg *regs = a->next_reg;
    for (size_t i = 0; i < count; i++)
        *a->next_reg++ = emu_register_of(a->builder, values[i]);
    return regs;
}

static emu_op assemble_op(assembler *a, const emu_op *source) {
    const emu_builder *builder = a->builder;
    emu_op op = *source;
    op.run = emu_handler_for(op.id, builder->simd);
    op.may_write_all = !(op.flags & (EMU_EFFECT | EMU_GUARDED));
    for (unsigned i = 0; i < op.dst_count; i++)
        op.may_write_all &= emu_is_transient(builder, op.dst[i]);

    uint64_t members;
    if ((op.flags & EMU_MEMBERS) && emu_is_constant(builder, op.src[op.src_count - 1], &members) &&
        members == EMU_ALL_LANES)
        op.flags |= EMU_ALIGNED;
    if (op.flags & EMU_ACCESS)
        op.cache_index = builder->program->cache_count++;
    op.dst = assemble_regs(a, op.dst, op.dst_count);
    op.src = assemble_regs(a, op.src, op.src_count);
    op.guard = emu_register_of(builder, op.guard);
    return op;
}

/* Until now, a branch names a basic block and a call names a function. */
static uint32_t resolve_target(const assembler *a, const emu_op *op, uint32_t target) {
    bool is_call = emu_is_call(op);
    return a->block_starts[is_call ? a->builder->functions.items[target].first_block : target];
}

static void resolve_jumps(const assembler *a, emu_op *op) {
    if (op->id == EMU_OP_BRANCH || op->id == EMU_OP_CALL)
        op->target = resolve_target(a, op, op->target);
    if (op->id == EMU_OP_BRANCH_TABLE || op->id == EMU_OP_CALL_INDIRECT) {
        const emu_jump_table *table = op->data;
        for (size_t i = 0; i < table->count; i++)
            table->jumps[i].target = resolve_target(a, op, table->jumps[i].target);
    }
}

static void assemble_body(assembler *a, emu_program *program) {
    const emu_builder *builder = a->builder;
    for (size_t number = 0; number < builder->blocks.count; number++) {
        const emu_basic_block *block = &builder->blocks.items[number];
        a->block_starts[number] = program->op_count;
        for (uint32_t i = block->first_op; i < block->end_op; i++)
            if (is_needed(builder, &builder->ops.items[i]))
                program->ops[program->op_count++] = assemble_op(a, &builder->ops.items[i]);
    }
    for (uint32_t i = 0; i < program->op_count; i++)
        resolve_jumps(a, &program->ops[i]);
    program->entry = a->block_starts[builder->functions.items[0].first_block];
}

static bool assemble_prologue(assembler *a, emu_prologue *prologue, bool is_per_block) {
    const emu_builder *builder = a->builder;
    arena *memory = &builder->program->memory;
    prologue->inputs = arena_alloc(memory, builder->inputs.count, sizeof(emu_input));
    size_t live_count = 0;
    for (size_t i = 0; i < builder->hoisted.count; i++)
        live_count += !emu_is_dropped(&builder->hoisted.items[i]);
    prologue->ops = arena_alloc(memory, live_count, sizeof(emu_op));
    if (!prologue->inputs || !prologue->ops)
        return false;
    for (size_t i = 0; i < builder->inputs.count; i++) {
        emu_input input = builder->inputs.items[i];
        if (!emu_has_register(builder, input.reg) ||
            (emu_value_of(builder, input.reg)->level == EMU_BY_BLOCK) != is_per_block)
            continue;
        input.reg = emu_register_of(builder, input.reg);
        prologue->inputs[prologue->input_count++] = input;
    }
    for (size_t i = 0; i < builder->hoisted.count; i++) {
        const emu_op *op = &builder->hoisted.items[i];
        if (!emu_is_dropped(op) &&
            (emu_value_of(builder, op->dst[0])->level == EMU_BY_BLOCK) == is_per_block)
            prologue->ops[prologue->op_count++] = assemble_op(a, op);
    }
    return true;
}

static void resolve_list(const emu_builder *builder, emu_reg_list *list) {
    for (size_t i = 0; list && i < list->count; i++)
        list->regs[i] = emu_register_of(builder, list->regs[i]);
}

static size_t count_operands(const emu_op *ops, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += emu_is_dropped(&ops[i]) ? 0 : (size_t)ops[i].dst_count + ops[i].src_count;
    return total;
}

bool emu_assemble(emu_builder *builder) {
    emu_program *program = builder->program;
    size_t operand_count = count_operands(builder->ops.items, builder->ops.count) +
                           count_operands(builder->hoisted.items, builder->hoisted.count);
    assembler a = {
        builder,
        arena_alloc(&program->memory, operand_count + EMU_OPERAND_PADDING, sizeof(emu_reg)),
        emu_scratch_alloc(builder, builder->blocks.count, sizeof(uint32_t))};
    program->ops = arena_alloc(&program->memory, builder->ops.count, sizeof(emu_op));
    if (!a.next_reg || !a.block_starts || !program->ops)
        return false;
    assemble_body(&a, program);
    for (size_t i = 0; i < builder->functions.count; i++) {
        resolve_list(builder, builder->functions.items[i].cleared);
        resolve_list(builder, builder->functions.items[i].spilled);
    }
    return assemble_prologue(&a, &program->per_launch, false) &&
           assemble_prologue(&a, &program->per_block, true);
}
