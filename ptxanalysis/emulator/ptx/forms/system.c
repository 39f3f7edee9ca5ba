/* The functions that the driver provides to kernels, and sleeping. */
#include "emulator/ptx/lowering.h"

enum { MAX_ARGUMENTS = 5 };

#define POINTER EMU_TYPE_U64

static const struct {
    const char *name;
    emu_op_id id;
    emu_type result;
    emu_type arguments[MAX_ARGUMENTS];
} system_calls[] = {
    {"vprintf", EMU_OP_PRINTF, EMU_TYPE_S32, {POINTER, POINTER}},
    {"__assertfail",
     EMU_OP_FAIL_ASSERTION,
     EMU_TYPE_NONE,
     {POINTER, POINTER, EMU_TYPE_U32, POINTER, EMU_TYPE_U64}},
    {"malloc", EMU_OP_MALLOC, POINTER, {EMU_TYPE_U64}},
    {"__cuda_syscall_aligned_malloc", EMU_OP_MALLOC, POINTER, {EMU_TYPE_U64, EMU_TYPE_U64}},
    {"free", EMU_OP_FREE, EMU_TYPE_NONE, {POINTER}},
};

static emu_reg argument_value(ptx_lowering *lowering, const ptx_operand *operand, emu_type type) {
    if (operand->kind != PTX_OPERAND_VARIABLE || operand->variable->space != PTX_SPACE_PARAM)
        return ptx_source(lowering, operand, type);
    emu_reg value = emu_temporary(lowering->builder, emu_width_of(type));
    ptx_load_parameter(lowering, operand->variable, 0, type, value);
    return value;
}

static void give_result(ptx_lowering *lowering, const ptx_operand *operand, emu_type type,
                        emu_reg value) {
    if (operand->kind == PTX_OPERAND_VARIABLE && operand->variable->space == PTX_SPACE_PARAM)
        ptx_store_parameter(lowering, operand->variable, 0, type, value);
    else
        emu_emit_move(lowering->builder, ptx_destination(lowering, operand, type), value);
}

bool ptx_lower_system_call(ptx_lowering *lowering, const char *name, const ptx_call *call) {
    size_t row = 0;
    while (row < COUNT_OF(system_calls) && strcmp(name, system_calls[row].name) != 0)
        row++;
    if (row == COUNT_OF(system_calls))
        return false;
    const emu_type *types = system_calls[row].arguments;
    emu_reg arguments[MAX_ARGUMENTS];
    uint32_t count = 0;
    for (; count < MAX_ARGUMENTS && types[count]; count++) {
        if (count == call->arguments.count) {
            emu_reject(lowering->builder, "too few arguments for %s", name);
            return true;
        }
        arguments[count] = argument_value(lowering, &call->arguments.elements[count], types[count]);
    }
    emu_type type = system_calls[row].result;
    emu_reg result = emu_temporary(lowering->builder, emu_width_of(type));
    emu_emit(lowering->builder, (emu_op){system_calls[row].id}, &result, type ? 1 : 0, arguments,
             count);
    if (type && call->results.count)
        give_result(lowering, call->results.elements, type, result);

    return true;
}

static const ptx_form forms[] = {
    {"nanosleep.u32", "u32", {EMU_OP_SLEEP}},
};

PTX_FAMILY(system, "Time", forms, NULL);
