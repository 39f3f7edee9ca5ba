/* The functions that the driver provides to kernels, and sleeping. */
#include "emulator/ptx/lowering.h"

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
    const emu_system_call *system = emu_find_system_call(name);
    if (!system)
        return false;
    const emu_type *types = system->arguments;
    emu_reg arguments[EMU_MAX_SYSTEM_ARGUMENTS];
    uint32_t count = 0;
    for (; count < EMU_MAX_SYSTEM_ARGUMENTS && types[count]; count++) {
        if (count == call->arguments.count) {
            emu_reject(lowering->builder, "too few arguments for %s", name);
            return true;
        }
        arguments[count] = argument_value(lowering, &call->arguments.elements[count], types[count]);
    }
    emu_type type = system->result;
    emu_reg result = emu_temporary(lowering->builder, emu_width_of(type));
    emu_emit(lowering->builder, (emu_op){system->id}, &result, type ? 1 : 0, arguments, count);
    if (type && call->results.count)
        give_result(lowering, call->results.elements, type, result);

    return true;
}

static const ptx_form forms[] = {
    {"nanosleep.u32", "u32", {EMU_OP_SLEEP}},
};

PTX_FAMILY(system, "Time", forms, NULL);
