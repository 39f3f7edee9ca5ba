/* The small operations from which the core builds moves, packing and addresses. */
#include "emulator/ops/primitives.h"
#include "emulator/core/address_space.h"
#include "emulator/ops/vector/integer_lanes.h"

EMU_SLICE_HANDLER(move_predicate, EMU_LANES) {
    put_bits(at, 0, get_bits(at, 0));
}

EMU_SLICE_HANDLER(not_predicate, EMU_LANES) {
    put_bits(at, 0, ~get_bits(at, 0));
}

EMU_NARROW_HANDLER(move_narrow) {
    put_u32(at, 0, get_u32(at, 0));
}

EMU_WIDE_HANDLER(move_wide) {
    put_u64(at, 0, get_u64(at, 0));
}

EMU_NARROW_HANDLER(add_narrow) {
    put_u32(at, 0, get_u32(at, 0) + get_u32(at, 1));
}

EMU_WIDE_HANDLER(add_wide) {
    put_u64(at, 0, get_u64(at, 0) + get_u64(at, 1));
}

EMU_WIDE_HANDLER(low_half) {
    put_half(at, 0, low_words(get_u64(at, 0)));
}

EMU_WIDE_HANDLER(high_half) {
    put_half(at, 0, low_words(get_u64(at, 0) >> 32));
}

EMU_WIDE_HANDLER(join_halves) {
    put_u64(at, 0, widen_unsigned(get_half(at, 0)) | widen_unsigned(get_half(at, 1)) << 32);
}

EMU_WIDE_HANDLER(widen_with_zeros) {
    put_u64(at, 0, widen_unsigned(get_half(at, 0)));
}

EMU_WIDE_HANDLER(widen_with_sign) {
    put_u64(at, 0, widen_signed(get_half(at, 0)));
}

EMU_INLINE unsigned field_position(const emu_slice *at) {
    return at->op->constant & 0xff;
}

EMU_INLINE unsigned field_bits(const emu_slice *at) {
    return at->op->constant >> 8 & 0xff;
}

EMU_NARROW_HANDLER(field_unsigned) {
    put_u32(at, 0, extend_32(get_u32(at, 0) >> field_position(at), field_bits(at), false));
}

EMU_NARROW_HANDLER(field_signed) {
    put_u32(at, 0, extend_32(get_u32(at, 0) >> field_position(at), field_bits(at), true));
}

EMU_NARROW_HANDLER(insert_field) {
    uint32_t field = ((1u << field_bits(at)) - 1) << field_position(at);
    put_u32(at, 0, (get_u32(at, 0) & ~field) | (get_u32(at, 1) << field_position(at) & field));
}

/* Global memory is all that is in no window but that of the parameters. */
EMU_WIDE_HANDLER(is_in_window) {
    vu64 window = get_u64(at, 0) & ~(EMU_WINDOW_SIZE - 1);
    vs64 is_global = (window != EMU_SHARED_WINDOW) & (window != EMU_LOCAL_WINDOW) &
                     (window != EMU_CONSTANT_WINDOW);
    put_bits(at, 0, bits_64(at->op->constant ? (vs64)(window == at->op->constant) : is_global));
}

emu_handler_table EMU_VARIANT(emu_primitives) = {
    [EMU_MOVE_PREDICATE] = move_predicate,
    [EMU_MOVE_NARROW] = move_narrow,
    [EMU_MOVE_WIDE] = move_wide,
    [EMU_NOT_PREDICATE] = not_predicate,
    [EMU_ADD_NARROW] = add_narrow,
    [EMU_ADD_WIDE] = add_wide,
    [EMU_LOW_HALF] = low_half,
    [EMU_HIGH_HALF] = high_half,
    [EMU_JOIN_HALVES] = join_halves,
    [EMU_WIDEN_UNSIGNED] = widen_with_zeros,
    [EMU_WIDEN_SIGNED] = widen_with_sign,
    [EMU_FIELD_UNSIGNED] = field_unsigned,
    [EMU_FIELD_SIGNED] = field_signed,
    [EMU_INSERT_FIELD] = insert_field,
    [EMU_IS_IN_WINDOW] = is_in_window,
};
