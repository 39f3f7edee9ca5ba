/* Building an instruction out of simpler operations. */
#include "emulator/ptx/compose.h"

enum { MOST_SOURCES = 4 };

emu_reg emu_compute(emu_lowering *lowering, const char *spelling, emu_width width,
                    const emu_reg *sources, size_t count) {
    emu_reg operands[1 + MOST_SOURCES] = {emu_temporary(lowering, width)};
    for (size_t i = 0; i < count; i++)
        operands[1 + i] = sources[i];
    emu_emit_as(lowering, spelling, operands, 1 + count);
    return operands[0];
}

emu_op *emu_emit_handler(emu_lowering *lowering, emu_handler *run, emu_reg destination,
                         const emu_reg *sources, size_t count) {
    emu_op *op = emu_emit(lowering, &destination, 1, sources, count);
    op->run = run;
    return op;
}

emu_reg emu_extended_source(emu_lowering *lowering, const ptx_operand *operand, emu_type type) {
    emu_reg source = emu_source(lowering, operand, type);
    if (emu_type_bits(type) != 16)
        return source;
    bool is_signed = emu_type_is_signed(type);
    uint64_t bits;
    if (emu_is_constant(lowering, source, &bits))
        return emu_constant(lowering, EMU_NARROW,
                            is_signed ? (uint32_t)(int16_t)bits : (uint16_t)bits);
    return emu_compute(lowering, is_signed ? "cvt.s32.s16" : "cvt.u32.u16", EMU_NARROW,
                       EMU_REGISTERS(source));
}

/* The row's `constant` is the number of sources. Only the first two are factors or the like: a
 * third is an addend, whose upper half matters only if it is as wide as the result. */
void emu_lower_extended(emu_lowering *lowering, const ptx_instruction *instruction) {
    const emu_op *prototype = emu_prototype(lowering);
    uint32_t count = (uint32_t)prototype->constant;
    if (!emu_expect_operands(lowering, 1 + count, 1 + count))
        return;
    emu_type type = prototype->type[0];
    emu_type result = ptx_has_modifier(instruction->opcode, "wide") ? EMU_TYPE_B32 : type;
    emu_reg sources[MOST_SOURCES];
    for (uint32_t i = 0; i < count; i++)
        sources[i] =
            emu_extended_source(lowering, &instruction->operands[1 + i], i < 2 ? type : result);
    emu_reg destination = emu_destination(lowering, &instruction->operands[0], result);
    emu_emit(lowering, &destination, 1, sources, count);
}
