/* The functions that a kernel may call. */
#include "emulator/ptx/lowering.h"

#include "base/error.h"
#include "emulator/build/graph.h"

#include <assert.h>

bool emu_parse_call(const ptx_instruction *instruction, emu_call *out) {
    const ptx_operand *next = instruction->operands, *end = next + instruction->operand_count;
    *out = (emu_call){0};
    if (next < end && next->kind == PTX_OPERAND_LIST)
        out->results = *next++;
    if (next == end)
        return false;
    out->target = next++;
    if (next < end && next->kind == PTX_OPERAND_LIST)
        out->arguments = *next;
    return true;
}

uint64_t emu_argument_size(const ptx_function *caller, const ptx_operand *argument) {
    if (argument->kind == PTX_OPERAND_REGISTER)
        return caller->registers[argument->reg].variable->size;
    return argument->kind == PTX_OPERAND_VARIABLE ? argument->variable->size : 0;
}

bool emu_may_call(const ptx_function *caller, const emu_call *call, const ptx_function *callee) {
    if (call->arguments.count != callee->parameter_count)
        return false;
    for (uint32_t i = 0; i < callee->parameter_count; i++) {
        uint64_t size = emu_argument_size(caller, &call->arguments.elements[i]);
        if (size && align_up(size, EMU_NARROW) != align_up(callee->parameters[i]->size, EMU_NARROW))
            return false;
    }
    return true;
}

uint32_t emu_routine_number(const emu_lowering *lowering, const linked_function *function) {
    const map_entry *entry =
        map_find(&lowering->function_numbers, &function->address, sizeof function->address);
    return (uint32_t)entry->number;
}

/* `last_caller` keeps a callee from being listed twice for one caller. */
typedef ARRAY(size_t) caller_marks;

static bool add_routine(emu_lowering *lowering, caller_marks *last_caller,
                        const linked_function *function, uint32_t *number) {
    bool is_new;
    map_entry *entry = map_insert(&lowering->function_numbers, &function->address,
                                  sizeof function->address, &is_new);
    if (!entry)
        return false;
    if (is_new)
        entry->number = lowering->functions.count;
    *number = (uint32_t)entry->number;
    return !is_new || (array_push(&lowering->functions, (emu_function){.function = function}) &&
                       array_push(last_caller, SIZE_MAX));
}

static bool add_callee(emu_lowering *lowering, caller_marks *last_caller, size_t caller,
                       const linked_function *callee) {
    uint32_t number;
    if (!callee || callee->syntax->is_kernel)
        return true;
    if (!add_routine(lowering, last_caller, callee, &number))
        return false;
    assert(last_caller->items);
    if (last_caller->items[number] == caller)
        return true;
    last_caller->items[number] = caller;
    return array_push(&lowering->callees, number);
}

static bool add_targets(emu_lowering *lowering, caller_marks *last_caller, size_t caller,
                        const emu_call *call) {
    const linked_function *function = lowering->functions.items[caller].function;
    if (call->target->kind == PTX_OPERAND_FUNCTION)
        return add_callee(lowering, last_caller, caller,
                          emu_resolve_function(function->unit, call->target->function));
    if (!emu_find_pointed_to(lowering->module))
        return false;
    for (size_t i = 0; i < lowering->module->pointed_to.count; i++) {
        const linked_function *callee = lowering->module->pointed_to.items[i];
        if (emu_may_call(function->syntax, call, callee->syntax) &&
            !add_callee(lowering, last_caller, caller, callee))
            return false;
    }
    return true;
}

static bool follow_calls(emu_lowering *lowering, const linked_function *kernel) {
    caller_marks last_caller = {0};
    uint32_t number;
    bool ok = add_routine(lowering, &last_caller, kernel, &number);
    for (size_t caller = 0; ok && caller < lowering->functions.count; caller++) {
        const ptx_function *syntax = lowering->functions.items[caller].function->syntax;
        lowering->functions.items[caller].first_callee = (uint32_t)lowering->callees.count;
        for (uint32_t i = 0; ok && i < syntax->instruction_count; i++) {
            emu_call call;
            if (strcmp(syntax->instructions[i].opcode->name, "call") == 0 &&
                emu_parse_call(&syntax->instructions[i], &call))
                ok = add_targets(lowering, &last_caller, caller, &call);
        }
        lowering->functions.items[caller].end_callee = (uint32_t)lowering->callees.count;
    }
    array_free(&last_caller);
    return ok;
}

static bool order_routines(emu_lowering *lowering) {
    uint32_t count = (uint32_t)lowering->functions.count;
    uint32_t *first_edge = emu_scratch_alloc(lowering, count + 1, sizeof *first_edge);
    lowering->function_order = emu_scratch_alloc(lowering, count, sizeof(uint32_t));
    if (!first_edge || !lowering->function_order)
        return false;
    for (uint32_t i = 0; i < count; i++)
        first_edge[i + 1] = lowering->functions.items[i].end_callee;
    emu_graph graph = {count, first_edge, lowering->callees.items};
    emu_graph_order order;
    if (!emu_order_graph(&graph, &lowering->scratch, &order))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        lowering->function_order[i] = order.nodes[count - 1 - i];
        lowering->functions.items[i].cycle = order.cycle[i];
    }
    return true;
}

fatbin_error *emu_find_routines(emu_lowering *lowering, const linked_function *kernel) {
    return follow_calls(lowering, kernel) && order_routines(lowering) ? NULL : error_no_memory();
}
