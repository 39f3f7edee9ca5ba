/* Values, and what is known about them. */
#include "emulator/build/passes.h"

emu_width emu_width_of(emu_type type) {
    if (type == EMU_TYPE_PRED)
        return EMU_PREDICATE;
    return emu_type_bits(type) > 32 ? EMU_WIDE : EMU_NARROW;
}

emu_reg emu_reg_of(const emu_builder *builder, uint32_t value) {
    return (emu_reg){.offset = value, .width = builder->values.items[value].width};
}

emu_reg emu_new_value(emu_builder *builder, emu_width width) {
    bool ok = array_push(&builder->values, (emu_value){.width = width, .level = EMU_VARYING});
    if (!emu_check_memory(builder, ok))
        return (emu_reg){.width = width};
    return emu_reg_of(builder, (uint32_t)builder->values.count - 1);
}

emu_reg emu_temporary(emu_builder *builder, emu_width width) {
    emu_reg reg = emu_new_value(builder, width);
    emu_value_of(builder, reg)->is_scratch = true;
    return reg;
}

emu_reg emu_new_value_written_once(emu_builder *builder, emu_width width) {
    emu_reg reg = emu_new_value(builder, width);
    emu_value_of(builder, reg)->is_written_once = true;
    return reg;
}

static emu_reg input_value(emu_builder *builder, emu_input input, uint8_t level) {
    uint64_t key[] = {input.value, input.kind | input.type << 8 | (uint32_t)input.reg.width << 16};
    const map_entry *known = map_find(&builder->input_values, key, sizeof key);
    if (known)
        return emu_reg_of(builder, (uint32_t)known->number);
    input.reg = emu_new_value(builder, input.reg.width);
    const void *kept = arena_copy(&builder->scratch, key, 1, sizeof key);
    map_entry *entry = kept ? map_insert(&builder->input_values, kept, sizeof key, NULL) : NULL;
    if (!entry || !input.reg.offset || !array_push(&builder->inputs, input)) {
        builder->is_out_of_memory = true;
        return input.reg;
    }
    entry->number = input.reg.offset;
    emu_value *value = emu_value_of(builder, input.reg);
    value->level = level;
    value->is_constant = input.kind == EMU_INPUT_CONSTANT;
    value->is_uniform = input.kind != EMU_INPUT_SPECIAL;
    value->bits = input.value;
    return input.reg;
}

emu_reg emu_constant(emu_builder *builder, emu_width width, uint64_t bits) {
    if (width == EMU_PREDICATE)
        bits = bits != 0;
    else if (width == EMU_NARROW)
        bits = (uint32_t)bits;
    emu_input input = {.reg.width = width, .kind = EMU_INPUT_CONSTANT, .value = bits};
    return input_value(builder, input, EMU_BY_LAUNCH);
}

emu_reg emu_parameter_value(emu_builder *builder, emu_width width, emu_type type, uint64_t offset) {
    return input_value(builder, (emu_input){{.width = width}, EMU_INPUT_PARAMETER, type, offset},
                       EMU_BY_LAUNCH);
}

emu_reg emu_special_value(emu_builder *builder, emu_width width, emu_special id, uint32_t axis) {
    emu_input input = {
        .reg.width = width, .kind = EMU_INPUT_SPECIAL, .value = emu_special_number(id, axis)};
    uint8_t level = emu_special_level(id);
    emu_reg reg = input_value(builder, input, level);
    emu_value_of(builder, reg)->is_uniform = level != EMU_BY_THREAD && !emu_special_is_by_lane(id);
    if (id == EMU_SPECIAL_RESERVED_1)
        builder->program->reserved_address = EMU_RESERVED_START;
    return reg;
}

bool emu_is_constant(const emu_builder *builder, emu_reg reg, uint64_t *bits) {
    const emu_value *value = emu_value_of(builder, reg);
    if (value->is_constant)
        *bits = value->bits;
    return value->is_constant;
}

bool emu_still_holds(const emu_builder *builder, uint32_t holder, uint32_t value) {
    const emu_value *result = &builder->values.items[holder];
    const emu_value *source = &builder->values.items[value];
    bool is_in_this_block = result->written > builder->block_clock;
    if (!is_in_this_block && !result->is_written_once)
        return false;
    if (value == EMU_NO_VALUE || source->level != EMU_VARYING)
        return true;
    if (source->written >= result->written)
        return false;
    /* Further away, the source must be one that cannot be written again without the result. */
    return is_in_this_block || (source->is_written_once && source->written &&
                                (!source->is_in_loop || source->block == result->block));
}

bool emu_is_zero_extended(const emu_builder *builder, emu_reg reg) {
    return emu_value_of(builder, reg)->is_zero_extended &&
           emu_still_holds(builder, reg.offset, EMU_NO_VALUE);
}

emu_reg emu_original(const emu_builder *builder, emu_reg reg) {
    const emu_value *value = emu_value_of(builder, reg);
    if (value->fact == EMU_FACT_COPY && emu_still_holds(builder, reg.offset, value->original))
        return emu_reg_of(builder, value->original);
    return reg;
}
