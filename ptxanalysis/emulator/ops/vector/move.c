/* The small operations from which moves, packing and addresses are built. */
#include "emulator/core/address_space.h"
#include "emulator/ops/vector/integer_lanes.h"

EMU_SLICE_HANDLER(MOVE_PREDICATE, EMU_LANES) {
    put_bits(at, 0, get_bits(at, 0));
}

EMU_NARROW_HANDLER(MOVE_32) {
    put_u32(at, 0, get_u32(at, 0));
}

EMU_WIDE_HANDLER(MOVE_64) {
    put_u64(at, 0, get_u64(at, 0));
}

EMU_WIDE_HANDLER(LOW_HALF) {
    put_half(at, 0, low_words(get_u64(at, 0)));
}

EMU_WIDE_HANDLER(HIGH_HALF) {
    put_half(at, 0, low_words(get_u64(at, 0) >> 32));
}

EMU_WIDE_HANDLER(JOIN_HALVES) {
    put_u64(at, 0, widen_unsigned(get_half(at, 0)) | widen_unsigned(get_half(at, 1)) << 32);
}

EMU_WIDE_HANDLER(WIDEN_UNSIGNED) {
    put_u64(at, 0, widen_unsigned(get_half(at, 0)));
}

EMU_WIDE_HANDLER(WIDEN_SIGNED) {
    put_u64(at, 0, widen_signed(get_half(at, 0)));
}

EMU_INLINE unsigned field_position(const emu_slice *at) {
    return at->op->constant & 0xff;
}

EMU_INLINE unsigned field_bits(const emu_slice *at) {
    return at->op->constant >> 8 & 0xff;
}

EMU_NARROW_HANDLER(FIELD_UNSIGNED) {
    put_u32(at, 0, extend_32(get_u32(at, 0) >> field_position(at), field_bits(at), false));
}

EMU_NARROW_HANDLER(FIELD_SIGNED) {
    put_u32(at, 0, extend_32(get_u32(at, 0) >> field_position(at), field_bits(at), true));
}

EMU_NARROW_HANDLER(SET_FIELD) {
    uint32_t field = ((1u << field_bits(at)) - 1) << field_position(at);
    put_u32(at, 0, (get_u32(at, 0) & ~field) | (get_u32(at, 1) << field_position(at) & field));
}

EMU_NARROW_HANDLER(REPEAT_HALF) {
    vu32 half = get_u32(at, 0) >> (int)at->op->constant & 0xffff;
    put_u32(at, 0, half | half << 16);
}

/* Global memory is all that is in no window but that of the parameters. */
EMU_WIDE_HANDLER(IS_IN_WINDOW) {
    vu64 window = get_u64(at, 0) & ~(EMU_WINDOW_SIZE - 1);
    vs64 is_global = (window != EMU_SHARED_WINDOW) & (window != EMU_LOCAL_WINDOW) &
                     (window != EMU_CONSTANT_WINDOW);
    put_bits(at, 0, bits_64(at->op->constant ? (vs64)(window == at->op->constant) : is_global));
}
