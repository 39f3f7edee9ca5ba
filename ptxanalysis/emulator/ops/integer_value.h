/* One lane's integer, of any width up to 64 bits. */
#ifndef PTXA_EMULATOR_OPS_INTEGER_VALUE_H
#define PTXA_EMULATOR_OPS_INTEGER_VALUE_H

#include "emulator/core/op.h"

EMU_INLINE uint64_t low_bits_mask(uint64_t count) {
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

/* The low `bits` of a value, from 1 to 64 of them, extended to 64. */
EMU_INLINE int64_t extend_bits(uint64_t value, unsigned bits, bool is_signed) {
    uint64_t on_top = value << (64 - bits);
    return is_signed ? (int64_t)on_top >> (64 - bits) : (int64_t)(on_top >> (64 - bits));
}

EMU_INLINE int64_t extend_type(uint64_t value, emu_type type) {
    return extend_bits(value, emu_type_bits(type), emu_type_is_signed(type));
}

EMU_INLINE int64_t clamp_between(int64_t value, int64_t least, int64_t greatest) {
    return value < least ? least : value > greatest ? greatest : value;
}

/* Clamps a value to the range of an integer of up to 32 bits. */
EMU_INLINE int64_t clamp_to_bits(int64_t value, unsigned bits, bool is_signed) {
    int64_t greatest = (int64_t)low_bits_mask(bits - is_signed);
    return clamp_between(value, is_signed ? -greatest - 1 : 0, greatest);
}

#endif
