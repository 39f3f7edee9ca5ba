/* Emitting operations, and shorthands for the common ones. */
#include "emulator/build/passes.h"

#define FLAGS_WITH_EFFECTS \
    (EMU_MEMBERS | EMU_ALIGNED | EMU_MAY_POLL | EMU_SERIAL | EMU_ONE_THREAD | EMU_CONTROL)

static emu_width width_of_letter(char letter) {
    return letter == 'w' ? EMU_WIDE : letter == 'n' ? EMU_NARROW : EMU_PREDICATE;
}

/* Checks operands against their letters in ops.def, since handlers trust their widths. */
static bool have_widths(const char *letters, const emu_reg *operands, size_t count) {
    for (size_t i = 0; i < count && letters[i] != '*'; i++)
        if (!letters[i] || (letters[i] != '.' && operands[i].width != width_of_letter(letters[i])))
            return false;
    return count <= EMU_MAX_OPERANDS;
}

static void note_write(emu_builder *builder, emu_reg reg) {
    emu_value *value = emu_value_of(builder, reg);
    value->written = ++builder->clock;
    value->block = (uint32_t)builder->blocks.count - 1;
    value->is_in_loop = builder->blocks.items[value->block].is_in_loop;
    value->fact = EMU_FACT_NONE;
    value->is_zero_extended = false;
}

emu_op *emu_emit(emu_builder *builder, emu_op op, const emu_reg *results, size_t result_count,
                 const emu_reg *sources, size_t source_count) {
    const emu_op_info *info = &emu_op_table[op.id];
    if (!have_widths(info->results, results, result_count) ||
        !have_widths(info->sources, sources, source_count))
        emu_reject(builder, "operands that do not fit the operation %s", info->name);
    op.dst = emu_scratch_alloc(builder, result_count + source_count, sizeof(emu_reg));
    if (!op.dst || builder->rejection)
        return &builder->spare_op;
    op.src = op.dst + result_count;
    op.dst_count = (uint8_t)result_count;
    op.src_count = (uint8_t)source_count;
    for (size_t i = 0; i < source_count; i++)
        op.src[i] = emu_original(builder, sources[i]);
    for (size_t i = 0; i < result_count; i++) {
        op.dst[i] = results[i];
        note_write(builder, results[i]);
    }
    op.flags |= info->flags | builder->guard_flags;
    if (op.flags & FLAGS_WITH_EFFECTS)
        op.flags |= EMU_EFFECT;
    builder->program->needs_one_thread |= (op.flags & EMU_ONE_THREAD) != 0;
    op.guard = builder->guard;
    op.location = builder->location;
    emu_specialise(builder, &op);
    if (!emu_check_memory(builder, array_push(&builder->ops, op)))
        return &builder->spare_op;
    return &builder->ops.items[builder->ops.count - 1];
}

static emu_reg temporary_result(emu_builder *builder, emu_op_id id) {
    return emu_temporary(builder, width_of_letter(emu_op_table[id].results[0]));
}

emu_reg emu_compute(emu_builder *builder, emu_op op, const emu_reg *sources, size_t count) {
    emu_reg result = temporary_result(builder, op.id);
    emu_emit(builder, op, &result, 1, sources, count);
    return result;
}

emu_reg emu_emit_step(emu_builder *builder, emu_step step) {
    if (step.to.offset == EMU_NO_VALUE)
        step.to = temporary_result(builder, step.id);
    emu_reg sources[] = {step.a, step.b, step.c};
    size_t count = step.c.offset ? 3 : step.b.offset ? 2 : 1;
    emu_emit(builder, (emu_op){step.id, .constant = step.constant}, &step.to, 1, sources, count);
    return step.to;
}

void emu_emit_move(emu_builder *builder, emu_reg to, emu_reg from) {
    from = emu_original(builder, from);
    if (to.width != from.width)
        emu_reject(builder, "operands of different sizes");
    emu_op_id move = to.width == EMU_WIDE     ? EMU_OP_MOVE_64
                     : to.width == EMU_NARROW ? EMU_OP_MOVE_32
                                              : EMU_OP_MOVE_PREDICATE;
    emu_emit_step(builder, (emu_step){move, to, from});
    emu_value *value = emu_value_of(builder, to);
    bool is_certain = !builder->guard_flags && !builder->rejection && !value->is_transfer;
    /* Calls write transfer values unseen, and scratch values end with their instruction. */
    const emu_value *source = emu_value_of(builder, from);
    if (is_certain && !source->is_scratch && !source->is_transfer) {
        value->fact = EMU_FACT_COPY;
        value->original = from.offset;
    }
}

emu_reg emu_emit_add(emu_builder *builder, emu_reg a, emu_reg b) {
    emu_op_id add = a.width == EMU_WIDE ? EMU_OP_ADD_64 : EMU_OP_ADD_32;
    return emu_emit_step(builder, (emu_step){add, .a = a, .b = b});
}

emu_reg emu_pack_word(emu_builder *builder, const emu_reg *parts, size_t count, unsigned bits) {
    emu_reg word = parts[0];
    for (unsigned i = 1; i < count; i++)
        word = emu_emit_step(builder, (emu_step){EMU_OP_SET_FIELD, .a = word, .b = parts[i],
                                                 .constant = emu_field(i * bits, bits)});
    return word;
}

emu_reg emu_unpack_field(emu_builder *builder, emu_reg to, emu_reg word, unsigned position,
                         emu_type type) {
    emu_op_id field = emu_type_is_signed(type) ? EMU_OP_FIELD_SIGNED : EMU_OP_FIELD_UNSIGNED;
    return emu_emit_step(
        builder, (emu_step){field, to, word, .constant = emu_field(position, emu_type_bits(type))});
}

emu_reg emu_emit_extension(emu_builder *builder, emu_reg to, emu_reg from, emu_type type) {
    if (emu_type_bits(type) != 16 || emu_type_is_signed(type) ||
        !emu_is_zero_extended(builder, from))
        return emu_unpack_field(builder, to, from, 0, type);
    emu_emit_move(builder, to, from);
    return to;
}
