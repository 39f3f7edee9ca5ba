/* Lowering a kernel: runs the passes, and assembles what they leave into a program. */
#include "emulator/ptx/lowering.h"

#include "base/error.h"

typedef struct {
    const emu_lowering *lowering;
    emu_reg *next_reg;
    uint32_t *block_starts; /* among the program's operations */
} assembler;

static bool is_same_register(const emu_lowering *lowering, emu_reg a, emu_reg b) {
    a = emu_register_of(lowering, a);
    b = emu_register_of(lowering, b);
    return a.offset == b.offset && a.per_warp == b.per_warp;
}

static bool is_needed(const emu_lowering *lowering, const emu_op *op) {
    if (emu_is_dropped(op))
        return false;
    if (op->role == EMU_ROLE_MOVE)
        return !is_same_register(lowering, op->dst[0], op->src[0]);
    return op->role != EMU_ROLE_CLEAR || ((const emu_reg_list *)op->data)->count;
}

static emu_reg *assemble_regs(assembler *a, const emu_reg *values, size_t count) {
    emu_reg *regs = a->next_reg;
    for (size_t i = 0; i < count; i++)
        *a->next_reg++ = emu_register_of(a->lowering, values[i]);
    return regs;
}

static emu_op assemble_op(assembler *a, const emu_op *source) {
    const emu_lowering *lowering = a->lowering;
    emu_op op = *source;
    op.may_write_all = !(op.flags & (EMU_EFFECT | EMU_GUARDED));
    for (unsigned i = 0; i < op.dst_count; i++)
        op.may_write_all &= emu_is_transient(lowering, op.dst[i]);

    uint64_t members;
    if ((op.flags & EMU_MEMBERS) && emu_is_constant(lowering, op.src[op.src_count - 1], &members) &&
        members == EMU_ALL_LANES)
        op.flags |= EMU_ALIGNED;
    if (op.role == EMU_ROLE_MEMORY)
        op.cache_index = lowering->program->cache_count++;
    op.dst = assemble_regs(a, op.dst, op.dst_count);
    op.src = assemble_regs(a, op.src, op.src_count);
    op.guard = emu_register_of(lowering, op.guard);
    return op;
}

/* While lowering, a branch names a basic block and a call names a routine. */
static uint32_t resolve_target(const assembler *a, const emu_op *op, uint32_t target) {
    bool is_call = op->role == EMU_ROLE_CALL || op->role == EMU_ROLE_CALL_INDIRECT;
    return a->block_starts[is_call ? a->lowering->functions.items[target].first_block : target];
}

static void resolve_jumps(const assembler *a, emu_op *op) {
    if (op->role == EMU_ROLE_BRANCH || op->role == EMU_ROLE_CALL)
        op->target = resolve_target(a, op, op->target);
    if (op->role == EMU_ROLE_TABLE || op->role == EMU_ROLE_CALL_INDIRECT) {
        const emu_jump_table *table = op->data;
        for (size_t i = 0; i < table->count; i++)
            table->jumps[i].target = resolve_target(a, op, table->jumps[i].target);
    }
}

static void assemble_body(assembler *a, emu_program *program) {
    const emu_lowering *lowering = a->lowering;
    for (size_t number = 0; number < lowering->blocks.count; number++) {
        const emu_basic_block *block = &lowering->blocks.items[number];
        a->block_starts[number] = program->op_count;
        for (uint32_t i = block->first_op; i < block->end_op; i++)
            if (is_needed(lowering, &lowering->ops.items[i]))
                program->ops[program->op_count++] = assemble_op(a, &lowering->ops.items[i]);
    }
    for (uint32_t i = 0; i < program->op_count; i++)
        resolve_jumps(a, &program->ops[i]);
    program->entry = a->block_starts[lowering->functions.items[0].first_block];
}

static bool assemble_prologue(assembler *a, emu_prologue *prologue, bool is_per_block) {
    const emu_lowering *lowering = a->lowering;
    arena *memory = &lowering->program->memory;
    prologue->inputs = arena_alloc(memory, lowering->inputs.count, sizeof(emu_input));
    size_t live_count = 0;
    for (size_t i = 0; i < lowering->hoisted.count; i++)
        live_count += !emu_is_dropped(&lowering->hoisted.items[i]);
    prologue->ops = arena_alloc(memory, live_count, sizeof(emu_op));
    if (!prologue->inputs || !prologue->ops)
        return false;
    for (size_t i = 0; i < lowering->inputs.count; i++) {
        emu_input input = lowering->inputs.items[i];
        if (!emu_has_register(lowering, input.reg) ||
            (emu_value_of(lowering, input.reg)->level == EMU_BY_BLOCK) != is_per_block)
            continue;
        input.reg = emu_register_of(lowering, input.reg);
        prologue->inputs[prologue->input_count++] = input;
    }
    for (size_t i = 0; i < lowering->hoisted.count; i++) {
        const emu_op *op = &lowering->hoisted.items[i];
        if (!emu_is_dropped(op) &&
            (emu_value_of(lowering, op->dst[0])->level == EMU_BY_BLOCK) == is_per_block)
            prologue->ops[prologue->op_count++] = assemble_op(a, op);
    }
    return true;
}

static void resolve_list(const emu_lowering *lowering, emu_reg_list *list) {
    for (size_t i = 0; list && i < list->count; i++)
        list->regs[i] = emu_register_of(lowering, list->regs[i]);
}

static size_t count_operands(const emu_op *ops, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += emu_is_dropped(&ops[i]) ? 0 : (size_t)ops[i].dst_count + ops[i].src_count;
    return total;
}

static bool assemble(emu_lowering *lowering) {
    emu_program *program = lowering->program;
    size_t operand_count = count_operands(lowering->ops.items, lowering->ops.count) +
                           count_operands(lowering->hoisted.items, lowering->hoisted.count);
    assembler a = {
        lowering,
        arena_alloc(&program->memory, operand_count + EMU_OPERAND_PADDING, sizeof(emu_reg)),
        emu_scratch_alloc(lowering, lowering->blocks.count, sizeof(uint32_t))};
    program->ops = arena_alloc(&program->memory, lowering->ops.count, sizeof(emu_op));
    if (!a.next_reg || !a.block_starts || !program->ops)
        return false;
    assemble_body(&a, program);
    for (size_t i = 0; i < lowering->functions.count; i++) {
        resolve_list(lowering, lowering->functions.items[i].cleared);
        resolve_list(lowering, lowering->functions.items[i].spilled);
    }
    return assemble_prologue(&a, &program->per_launch, false) &&
           assemble_prologue(&a, &program->per_block, true);
}

/* Callees are lowered first, so their depths are known, bar those in the caller's own cycle. */
static void add_callees_stack(const emu_lowering *lowering, emu_function *function) {
    uint64_t deepest = 0;
    for (uint32_t i = function->first_callee; i < function->end_callee; i++)
        deepest =
            max_u64(deepest, lowering->functions.items[lowering->callees.items[i]].stack_bytes);
    function->stack_bytes = min_u64(function->stack_bytes + deepest, UINT32_MAX);
}

static fatbin_error *prepare(emu_lowering *lowering, const linked_function *kernel) {
    emu_new_value(lowering, EMU_NARROW); /* EMU_NO_VALUE */
    fatbin_error *error =
        lowering->is_out_of_memory ? error_no_memory() : emu_find_routines(lowering, kernel);
    return error ? error : emu_lay_out_shared(lowering);
}

static fatbin_error *run_passes(emu_lowering *lowering, const linked_function *kernel) {
    fatbin_error *error = prepare(lowering, kernel);
    if (error)
        return error;
    for (size_t i = 0; i < lowering->functions.count && !lowering->is_out_of_memory; i++) {
        emu_function *function = &lowering->functions.items[lowering->function_order[i]];
        emu_lower_routine(lowering, function);
        add_callees_stack(lowering, function);
    }
    if (lowering->is_out_of_memory)
        return error_no_memory();
    lowering->program->facts.local_bytes = (uint32_t)lowering->functions.items[0].stack_bytes;
    emu_drop_unused(lowering);
    emu_coalesce_moves(lowering);
    emu_find_waits(lowering);
    error = emu_assign_registers(lowering);
    if (!error && (lowering->is_out_of_memory || !assemble(lowering)))
        error = error_no_memory();
    return error;
}

static void free_lowering(emu_lowering *lowering) {
    array_free(&lowering->functions);
    array_free(&lowering->callees);
    array_free(&lowering->values);
    array_free(&lowering->inputs);
    for (size_t i = 0; i < COUNT_OF(lowering->transfers); i++)
        array_free(&lowering->transfers[i]);
    array_free(&lowering->ops);
    array_free(&lowering->hoisted);
    array_free(&lowering->blocks);
    array_free(&lowering->edges);
    array_free(&lowering->unsupported);
    array_free(&lowering->extensions);
    map_free(&lowering->function_numbers);
    map_free(&lowering->shared_addresses);
    map_free(&lowering->input_values);
    map_free(&lowering->unsupported_names);
    arena_free(&lowering->scratch);
}

static void empty_program(emu_program *program) {
    arena_free(&program->memory);
    array_free(&program->shared_arrays);
}

fatbin_error *emu_kernel_lower(ptxa_kernel *kernel, const emu_kernel_resources **out) {
    const ptxa_device *device = kernel->module->device;
    bool fuses = !(device->options.flags & PTXA_DEVICE_NO_FUSE);
    if (kernel->program && kernel->program->fuses != fuses && !kernel->program->launch_count)
        emu_kernel_forget(kernel);
    *out = NULL;
    if (!kernel->program) {
        kernel->program = calloc(1, sizeof *kernel->program);
        if (!kernel->program)
            return error_no_memory();
        kernel->program->fuses = fuses;
        emu_lowering lowering = {
            .module = kernel->module, .program = kernel->program, .simd = device->forms.simd};
        fatbin_error *error = run_passes(&lowering, kernel->function);
        free_lowering(&lowering);
        if (error) {
            emu_kernel_forget(kernel);
            return error_wrap(error, "kernel %s", kernel->function->syntax->name);
        }
    }
    *out = &kernel->program->facts;
    return NULL;
}

void emu_kernel_forget(ptxa_kernel *kernel) {
    if (!kernel->program)
        return;
    empty_program(kernel->program);
    free(kernel->program);
    kernel->program = NULL;
}

/* Lowers a function for its lacks, which the module keeps, and drops its operations. */
static bool learn_lacks(emu_lowering *lowering, emu_function *function) {
    arena *memory = &lowering->module->memory;
    lowering->unsupported.count = lowering->ops.count = 0;
    map_clear(&lowering->unsupported_names);
    emu_lower_routine(lowering, function);
    size_t count = lowering->unsupported.count;
    emu_unsupported *unsupported =
        arena_copy(memory, lowering->unsupported.items, count, sizeof *unsupported);
    bool ok = unsupported && !lowering->is_out_of_memory;
    for (size_t i = 0; ok && i < count; i++) {
        unsupported[i].what = arena_strdup(memory, unsupported[i].what);
        ok = unsupported[i].what != NULL;
    }
    linked_function *linked = (linked_function *)function->function;
    linked->unsupported = ok ? unsupported : NULL;
    linked->unsupported_count = count;
    return ok;
}

fatbin_error *emu_kernel_unsupported(ptxa_kernel *kernel, emu_unsupported **out, size_t *count) {
    emu_program program = {0};
    emu_lowering lowering = {
        .module = kernel->module, .program = &program, .simd = kernel->module->device->forms.simd};
    ARRAY(emu_unsupported) all = {0};
    map seen = {0};
    fatbin_error *error = prepare(&lowering, kernel->function);
    bool ok = !error;
    for (size_t i = 0; ok && i < lowering.functions.count; i++) {
        emu_function *function = &lowering.functions.items[lowering.function_order[i]];
        ok = function->function->unsupported || learn_lacks(&lowering, function);
        for (size_t k = 0; ok && k < function->function->unsupported_count; k++) {
            emu_unsupported lack = function->function->unsupported[k];
            bool is_new;
            ok = map_insert(&seen, lack.what, strlen(lack.what), &is_new) &&
                 (!is_new || array_push(&all, lack));
        }
    }
    map_free(&seen);
    free_lowering(&lowering);
    empty_program(&program);
    *out = all.items;
    *count = ok ? all.count : 0;
    if (error)
        return error_wrap(error, "kernel %s", kernel->function->syntax->name);
    return ok ? NULL : error_no_memory();
}
