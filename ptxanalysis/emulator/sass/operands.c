/* From the operands of a SASS instruction to values. */
#include "emulator/sass/lowering.h"

emu_reg sass_read_register(sass_lowering *lowering, sass_register run, unsigned index) {
    uint32_t reg = sass_register_number(run, index);
    if (reg != FLOW_NONE)
        return emu_original(lowering->builder, sass_value_of(lowering, reg, SASS_READ));
    return sass_is_predicate(run) ? emu_constant(lowering->builder, EMU_PREDICATE, true)
                                  : emu_constant(lowering->builder, EMU_NARROW, 0);
}

static uint64_t immediate_bits(const sass_operand *operand) {
    return operand->type == SASS_TYPE_F64 ? (uint64_t)operand->value << 32
                                          : (uint64_t)operand->value;
}

static emu_reg read_constant(sass_lowering *lowering, const sass_operand *operand, unsigned index,
                             emu_type type) {
    emu_reg offset = {0};
    if (operand->registers[0].count)
        offset = sass_read_register(lowering, operand->registers[0], 0);
    return sass_read_constant(lowering, operand->bank, offset,
                              operand->value + (int64_t)index * EMU_NARROW, type);
}

emu_reg sass_source_word(sass_lowering *lowering, unsigned operand, unsigned index) {
    const sass_operand *source = sass_operand_at(lowering, operand);
    switch (source->kind) {
    case SASS_OPERAND_IMMEDIATE:
        return emu_constant(lowering->builder, EMU_NARROW,
                            index ? immediate_bits(source) >> 32 : immediate_bits(source));
    case SASS_OPERAND_CONSTANT: return read_constant(lowering, source, index, EMU_TYPE_B32);
    default: return sass_read_register(lowering, source->registers[0], index);
    }
}

emu_reg sass_source(sass_lowering *lowering, unsigned operand) {
    emu_reg value = sass_source_word(lowering, operand, 0);
    uint64_t bits;
    if (value.width != EMU_PREDICATE || !sass_takes_flag(lowering, operand, SASS_INVERT))
        return value;
    if (emu_is_constant(lowering->builder, value, &bits))
        return emu_constant(lowering->builder, EMU_PREDICATE, !bits);
    return emu_prepare(lowering->builder, (emu_op){EMU_OP_NOT_PREDICATE}, &value, 1);
}

emu_reg sass_wide_source(sass_lowering *lowering, unsigned operand, unsigned index) {
    const sass_operand *source = sass_operand_at(lowering, operand);
    if (source->kind == SASS_OPERAND_CONSTANT)
        return read_constant(lowering, source, index, EMU_TYPE_B64);
    emu_reg low = sass_source_word(lowering, operand, index);
    return emu_join(lowering->builder, low, sass_source_word(lowering, operand, index + 1));
}

bool sass_equals(const sass_lowering *lowering, emu_reg value, uint64_t bits) {
    uint64_t known;
    return emu_is_constant(lowering->builder, value, &known) && known == bits;
}

bool sass_is_kept(const sass_lowering *lowering, unsigned operand) {
    return sass_operand_at(lowering, operand)->registers[0].count != 0;
}

emu_reg sass_result_word(sass_lowering *lowering, unsigned operand, unsigned index) {
    sass_register run = sass_operand_at(lowering, operand)->registers[0];
    uint32_t reg = sass_register_number(run, index);
    if (reg == FLOW_NONE)
        return emu_temporary(lowering->builder,
                             sass_is_predicate(run) ? EMU_PREDICATE : EMU_NARROW);
    return sass_value_of(lowering, reg, SASS_WRITE);
}

emu_reg sass_result(sass_lowering *lowering, unsigned operand) {
    return sass_result_word(lowering, operand, 0);
}

emu_reg sass_new_wide(sass_lowering *lowering) {
    emu_builder *builder = lowering->builder;
    return builder->guard_flags ? emu_temporary(builder, EMU_WIDE)
                                : emu_new_value_written_once(builder, EMU_WIDE);
}

void sass_set_wide(sass_lowering *lowering, unsigned operand, unsigned index, emu_reg wide) {
    emu_reg low = sass_result_word(lowering, operand, index);
    emu_split(lowering->builder, low, sass_result_word(lowering, operand, index + 1), wide);
}

void sass_emit(sass_lowering *lowering, unsigned operand, emu_op op, const emu_reg *sources,
               size_t count) {
    char letter = emu_op_table[op.id].results[0];
    bool is_wide = letter == 'w' || (letter == '.' && emu_width_of(op.type[0]) == EMU_WIDE);
    emu_reg result = is_wide ? sass_new_wide(lowering) : sass_result(lowering, operand);
    emu_emit(lowering->builder, op, &result, 1, sources, count);
    if (is_wide)
        sass_set_wide(lowering, operand, 0, result);
}
