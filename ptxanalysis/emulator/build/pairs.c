/* Machine code keeps a 64-bit value in two registers of 32 bits, but a wide value's lanes cannot
 * overlay those of two narrow ones. So pairs are joined and split, and this remembers which make up
 * which. */
#include "emulator/build/passes.h"

static void note_pair(const emu_builder *builder, emu_reg low, emu_reg high, emu_reg wide) {
    emu_value *value = emu_value_of(builder, low);
    value->pair.wide = wide.offset;
    value->pair.high = high.offset;
    value->pair.high_written = emu_value_of(builder, high)->written;
}

static bool is_known_pair(const emu_builder *builder, emu_reg low, emu_reg high) {
    const emu_value *first = emu_value_of(builder, low), *second = emu_value_of(builder, high);
    if (first->pair.wide == EMU_NO_VALUE || first->pair.high != high.offset ||
        first->pair.high_written != second->written)
        return false;
    const emu_value *wide = &builder->values.items[first->pair.wide];
    if (wide->written >= first->written)
        return wide->level != EMU_VARYING ||
               wide->written > builder->block_clock; /* It is a join. */
    return emu_still_holds(builder, low.offset, first->pair.wide) &&
           emu_still_holds(builder, high.offset, first->pair.wide);
}

emu_reg emu_join(emu_builder *builder, emu_reg low, emu_reg high) {
    low = emu_original(builder, low);
    high = emu_original(builder, high);
    uint64_t low_bits, high_bits;
    if (emu_is_constant(builder, low, &low_bits) && emu_is_constant(builder, high, &high_bits))
        return emu_constant(builder, EMU_WIDE, low_bits | high_bits << 32);
    if (is_known_pair(builder, low, high))
        return emu_reg_of(builder, emu_value_of(builder, low)->pair.wide);
    emu_reg wide = emu_prepare(builder, (emu_op){EMU_OP_JOIN_HALVES}, EMU_OPERANDS(low, high));
    if (!builder->rejection)
        note_pair(builder, low, high, wide);
    return wide;
}

void emu_split(emu_builder *builder, emu_reg low, emu_reg high, emu_reg wide) {
    wide = emu_original(builder, wide);
    uint64_t bits;
    if (emu_is_constant(builder, wide, &bits)) {
        emu_emit_move(builder, low, emu_constant(builder, EMU_NARROW, bits));
        emu_emit_move(builder, high, emu_constant(builder, EMU_NARROW, bits >> 32));
        return;
    }
    emu_emit_step(builder, (emu_step){EMU_OP_LOW_HALF, low, wide});
    emu_emit_step(builder, (emu_step){EMU_OP_HIGH_HALF, high, wide});
    if (!builder->guard_flags && !builder->rejection && !emu_value_of(builder, wide)->is_scratch)
        note_pair(builder, low, high, wide);
}
