/* Lowering one function: its basic blocks are found and ordered, and each instruction is lowered.
 */
#include "emulator/ptx/lowering.h"

#include "emulator/build/graph.h"

typedef struct {
    emu_source_block *blocks;
    uint32_t count;
    uint32_t *first_edge;
    ARRAY(uint32_t) edges;
    emu_graph_order order;
    uint32_t *position; /* by source block: its number among the kernel's basic blocks */
} control_flow;

/* Reads and writes */

static void count_use(emu_register_use *uses, const ptx_operand *operand, bool is_written) {
    if (operand->kind == PTX_OPERAND_REGISTER) {
        uses[operand->reg].write_count += is_written;
        uses[operand->reg].read_count += !is_written;
    } else if (operand->kind >= PTX_OPERAND_ADDRESS) {
        bool is_address = operand->kind == PTX_OPERAND_ADDRESS;
        for (uint32_t i = 0; i < operand->count; i++)
            count_use(uses, &operand->elements[i], is_written && !is_address);
    }
}

/* Destinations always come first. A first operand that is only read is counted as written, which
 * just loses an optimisation. */
static void count_uses(const emu_function_state *function) {
    for (uint32_t i = 0; i < function->syntax->instruction_count; i++) {
        const ptx_instruction *instruction = &function->syntax->instructions[i];
        for (uint32_t k = 0; k < instruction->operand_count; k++)
            count_use(function->registers, &instruction->operands[k], k == 0);
    }
}

/* Control flow */

static bool ends_block(const ptx_instruction *instruction) {
    return emu_is_named(instruction, "bra") || emu_is_named(instruction, "brx") ||
           emu_is_named(instruction, "ret") || emu_is_named(instruction, "exit") ||
           emu_is_named(instruction, "trap");
}

/* The labels that an instruction may jump to. */
static uint32_t targets_of(const ptx_instruction *instruction, const ptx_operand **targets) {
    if (!instruction->operand_count || !ends_block(instruction))
        return 0;
    *targets = &instruction->operands[instruction->operand_count - 1];
    if ((*targets)->kind != PTX_OPERAND_LABEL)
        return 0;
    const ptx_label *label = (*targets)->label;
    if (label->kind != PTX_LABEL_BRANCH_TARGETS)
        return label->kind == PTX_LABEL_CODE;
    *targets = label->targets;
    return label->target_count;
}

/* Numbers the blocks in `block_at`. A label that nothing jumps to starts none. */
static uint32_t find_starts(const emu_function_state *function) {
    const ptx_function *syntax = function->syntax;
    uint32_t *block_at = function->block_at;
    block_at[0] = block_at[syntax->instruction_count] = 1;
    for (uint32_t i = 0; i < syntax->instruction_count; i++) {
        const ptx_operand *targets;
        if (!ends_block(&syntax->instructions[i]))
            continue;
        block_at[i + 1] = 1;
        for (uint32_t k = targets_of(&syntax->instructions[i], &targets); k-- > 0;)
            block_at[targets[k].label->instruction] = 1;
    }
    uint32_t count = 1;
    for (uint32_t i = 0; i <= syntax->instruction_count; i++)
        if (block_at[i])
            block_at[i] = count++;
    return count;
}

static bool add_edges(const emu_function_state *function, control_flow *flow, uint32_t number) {
    emu_source_block *block = &flow->blocks[number];
    const ptx_instruction *last =
        block->end > block->first ? &function->syntax->instructions[block->end - 1] : NULL;
    block->falls_through = last ? last->guard || !ends_block(last) : number == 0;
    if (block->falls_through && !array_push(&flow->edges, number + 1))
        return false;
    const ptx_operand *targets = NULL;
    uint32_t count = last ? targets_of(last, &targets) : 0;
    for (uint32_t i = 0; i < count; i++)
        if (!array_push(&flow->edges, function->block_at[targets[i].label->instruction]))
            return false;
    flow->first_edge[number + 1] = (uint32_t)flow->edges.count;
    return true;
}

static bool find_control_flow(emu_lowering *lowering, control_flow *flow) {
    const emu_function_state *function = &lowering->function;
    uint32_t instruction_count = function->syntax->instruction_count;
    flow->count = find_starts(function);
    flow->blocks = emu_scratch_alloc(lowering, flow->count, sizeof *flow->blocks);
    flow->first_edge = emu_scratch_alloc(lowering, flow->count + 1, sizeof *flow->first_edge);
    flow->position = emu_scratch_alloc(lowering, flow->count, sizeof *flow->position);
    if (lowering->is_out_of_memory)
        return false;
    for (uint32_t i = 0; i <= instruction_count; i++) {
        uint32_t number = function->block_at[i];
        if (number)
            flow->blocks[number - 1].end = flow->blocks[number].first = flow->blocks[number].end =
                i;
    }
    for (uint32_t number = 0; number < flow->count; number++)
        if (!add_edges(function, flow, number))
            return false;
    emu_graph graph = {flow->count, flow->first_edge, flow->edges.items};
    if (!emu_order_graph(&graph, &lowering->scratch, &flow->order))
        return false;
    for (uint32_t number = 0; number < flow->count; number++)
        flow->blocks[number].is_in_loop = flow->order.cycle[number] != 0;
    for (uint32_t i = 0; i < flow->order.count; i++)
        flow->position[flow->order.nodes[i]] = (uint32_t)lowering->blocks.count + i;
    for (uint32_t i = 0; i <= instruction_count; i++)
        function->block_at[i] = flow->position[function->block_at[i]];
    return true;
}

/* Instructions */

static bool raise_unsupported(const emu_op *op, const emu_warp *warp) {
    return emu_raise(op, warp, emu_first_lane(warp->mask), EMU_FAULT_UNSUPPORTED,
                     "cannot emulate %s", (const char *)op->data);
}

static void emit_refusal(emu_lowering *lowering, const char *spelling) {
    arena *memory = &lowering->program->memory;
    const char *reason = lowering->rejection;
    const char *what = !reason ? arena_printf(memory, "instruction %s", spelling)
                       : starts_with(reason, "undefined")
                           ? arena_strdup(memory, reason)
                           : arena_printf(memory, "instruction %s with %s", spelling, reason);
    bool is_new = false;
    bool ok = what && map_insert(&lowering->unsupported_names, what, strlen(what), &is_new);
    if (ok && is_new)
        ok = array_push(&lowering->unsupported,
                        (emu_unsupported){what, lowering->location->ptx_line});
    emu_check_memory(lowering, ok);
    lowering->extensions.count = 0;
    emu_emit_core(lowering, (emu_op){.warp = raise_unsupported, .data = what}, NULL, 0, NULL, 0);
}

/* Sets up for an instruction, or with none for code that the function needs of itself. */
static bool begin(emu_lowering *lowering, const ptx_instruction *instruction) {
    const ptx_function *syntax = lowering->function.syntax;
    emu_code_location *location = emu_lowering_alloc(lowering, sizeof *location);
    if (!location)
        return false;
    *location =
        (emu_code_location){.function = syntax->name, .instruction = "", .ptx_line = syntax->line};
    if (instruction) {
        const source_location *user = source_user_location(instruction->location);
        location->instruction = instruction->opcode->text;
        location->ptx_line = instruction->line;
        location->source = user ? user->file->path : NULL;
        location->source_line = user ? user->line : 0;
        /* The compiler's own functions, such as those of atomics, have no lines at all. */
        location->is_in_toolkit = !syntax->is_kernel &&
                                  lowering->function.function->function->unit->syntax->file_count &&
                                  (!user || user->file->is_toolkit_header);
        lowering->program->calls_toolkit |= location->is_in_toolkit;
    }
    lowering->location = location;
    lowering->instruction = instruction;
    lowering->guard = (emu_reg){0};
    lowering->guard_flags = 0;
    lowering->rejection = NULL;
    return true;
}

static bool names_register(const ptx_operand *operand, uint32_t reg) {
    if (operand->kind == PTX_OPERAND_PAIR || operand->kind == PTX_OPERAND_LIST)
        for (uint32_t i = 0; i < operand->count; i++)
            if (names_register(&operand->elements[i], reg))
                return true;
    return operand->kind == PTX_OPERAND_REGISTER && operand->reg == reg;
}

static void set_guard(emu_lowering *lowering, const ptx_instruction *instruction) {
    ptx_operand plain = *instruction->guard;
    plain.is_negated = false;
    emu_reg guard = emu_source(lowering, &plain, EMU_TYPE_PRED);
    /* If the instruction writes its own guard, its later operations still need the old one. */
    if (instruction->operand_count && names_register(instruction->operands, plain.reg))
        guard = emu_emit_step(lowering, (emu_step){EMU_MOVE_PREDICATE, .a = guard});
    if (lowering->rejection)
        return;
    lowering->guard = guard;
    lowering->guard_flags = EMU_GUARDED | (instruction->guard->is_negated ? EMU_GUARD_NEGATED : 0);
}

static void note_sum(emu_lowering *lowering, const ptx_operand *destination, emu_address_sum sum,
                     emu_width width, uint32_t clock_before) {
    uint32_t first;
    if (destination->kind != PTX_OPERAND_REGISTER ||
        emu_register_values(lowering, destination->reg, &first) != 1)
        return;
    emu_value *value = &lowering->values.items[first];
    if (value->written > clock_before && value->fact == EMU_FACT_NONE && value->width == width) {
        value->fact = EMU_FACT_SUM;
        value->sum = sum;
    }
}

static void settle(emu_lowering *lowering, size_t first_op) {
    for (size_t i = first_op; i < lowering->ops.count; i++)
        emu_settle_meaning(&lowering->ops.items[i]);
}

static void lower_instruction(emu_lowering *lowering, uint32_t number) {
    const ptx_instruction *instruction = &lowering->function.syntax->instructions[number];
    if (!begin(lowering, instruction))
        return;
    size_t start = lowering->ops.count;
    if (instruction->guard)
        set_guard(lowering, instruction);
    size_t first_op = lowering->ops.count;
    uint32_t clock_before = lowering->clock;
    emu_address_sum sum;
    emu_width width;
    lowering->match = emu_match_of(lowering, instruction->opcode->text);
    if (lowering->match && !emu_lower_fused(lowering, number)) {
        bool is_sum = !instruction->guard && emu_predict_sum(lowering, instruction, &sum, &width);
        emu_lower_as(lowering, lowering->match, instruction);
        if (is_sum)
            note_sum(lowering, instruction->operands, sum, width, clock_before);
    }
    if (!lowering->match || lowering->rejection) {
        lowering->ops.count = first_op;
        emit_refusal(lowering, instruction->opcode->text);
    }
    settle(lowering, start);
    emu_hoist(lowering, start);
}

static void lower_own_code(emu_lowering *lowering, void (*emit)(emu_lowering *)) {
    size_t first_op = lowering->ops.count;
    if (!begin(lowering, NULL))
        return;
    emit(lowering);
    if (lowering->rejection) {
        lowering->ops.count = first_op;
        emit_refusal(lowering, ".func");
    }
    settle(lowering, first_op);
}

/* Blocks */

/* Ends a block so that as few branches run as may be, now that it is known which comes next. */
static void join_blocks(emu_lowering *lowering, bool falls_through, uint32_t successor) {
    uint32_t next = (uint32_t)lowering->blocks.count;
    bool has_ops = lowering->ops.count > lowering->blocks.items[next - 1].first_op;
    emu_op *last = has_ops ? &lowering->ops.items[lowering->ops.count - 1] : NULL;
    bool jumps_to_next = last && last->role == EMU_ROLE_BRANCH && last->target == next;
    if (!falls_through || successor == next) {
        lowering->ops.count -= jumps_to_next;
    } else if (jumps_to_next) {
        last->target = successor;
        last->flags ^= EMU_GUARD_NEGATED;
    } else {
        lowering->guard_flags = 0;
        lowering->guard = (emu_reg){0};
        emu_op branch = {.role = EMU_ROLE_BRANCH, .flags = EMU_EFFECT, .target = successor};
        emu_emit_core(lowering, branch, NULL, 0, NULL, 0);
    }
}

static void lower_block(emu_lowering *lowering, const control_flow *flow, uint32_t number) {
    const emu_source_block *source = &flow->blocks[number];
    emu_basic_block block = {.first_op = (uint32_t)lowering->ops.count,
                             .first_edge = (uint32_t)lowering->edges.count,
                             .is_in_loop = source->is_in_loop};
    for (uint32_t i = flow->first_edge[number]; i < flow->first_edge[number + 1]; i++)
        emu_check_memory(lowering,
                         array_push(&lowering->edges, flow->position[flow->edges.items[i]]));
    block.end_edge = (uint32_t)lowering->edges.count;
    if (!emu_check_memory(lowering, array_push(&lowering->blocks, block)))
        return;
    lowering->block_clock = lowering->clock;

    if (number == 0)
        lower_own_code(lowering, emu_enter_function);
    else if (number == flow->count - 1)
        lower_own_code(lowering, emu_emit_return);

    for (uint32_t i = source->first; i < source->end && !lowering->is_out_of_memory; i++)
        lower_instruction(lowering, i);
    join_blocks(lowering, source->falls_through,
                source->falls_through ? flow->position[number + 1] : 0);
    lowering->blocks.items[lowering->blocks.count - 1].end_op = (uint32_t)lowering->ops.count;
}

void emu_lower_routine(emu_lowering *lowering, emu_function *function) {
    const ptx_function *syntax = function->function->syntax;
    lowering->function = (emu_function_state){
        .function = function,
        .syntax = syntax,
        .registers = emu_scratch_alloc(lowering, syntax->register_count, sizeof(emu_register_use)),
        .block_at = emu_scratch_alloc(lowering, syntax->instruction_count + 1, sizeof(uint32_t))};
    function->first_block = (uint32_t)lowering->blocks.count;
    function->first_value = (uint32_t)lowering->values.count;
    control_flow flow = {0};
    if (!lowering->is_out_of_memory &&
        emu_check_memory(lowering, find_control_flow(lowering, &flow))) {
        count_uses(&lowering->function);
        emu_plan_fusion(lowering, flow.blocks, flow.order.nodes, flow.order.count);
        for (uint32_t i = 0; i < flow.order.count && !lowering->is_out_of_memory; i++)
            lower_block(lowering, &flow, flow.order.nodes[i]);
    }
    function->end_block = (uint32_t)lowering->blocks.count;
    function->end_value = (uint32_t)lowering->values.count;
    array_free(&flow.edges);
}
