/* Integer arithmetic, on 32 and 64 bits. */
#include "emulator/ops/vector/float_lanes.h"

/* Sums */

EMU_NARROW_HANDLER(ADD_32) {
    put_u32(at, 0, get_u32(at, 0) + get_u32(at, 1));
}

EMU_WIDE_HANDLER(ADD_64) {
    put_u64(at, 0, get_u64(at, 0) + get_u64(at, 1));
}

EMU_NARROW_HANDLER(SUBTRACT_32) {
    put_u32(at, 0, get_u32(at, 0) - get_u32(at, 1));
}

EMU_WIDE_HANDLER(SUBTRACT_64) {
    put_u64(at, 0, get_u64(at, 0) - get_u64(at, 1));
}

EMU_NARROW_HANDLER(NEGATE_32) {
    put_u32(at, 0, -get_u32(at, 0));
}

EMU_WIDE_HANDLER(NEGATE_64) {
    put_u64(at, 0, -get_u64(at, 0));
}

EMU_NARROW_HANDLER(ABSOLUTE_32) {
    vu32 sign = (vu32)(get_s32(at, 0) >> 31);
    put_u32(at, 0, (get_u32(at, 0) ^ sign) - sign);
}

EMU_WIDE_HANDLER(ABSOLUTE_64) {
    vu64 sign = -(get_u64(at, 0) >> 63);
    put_u64(at, 0, (get_u64(at, 0) ^ sign) - sign);
}

/* Integers of several words use one adder with a carry in and out. To subtract is to add the
 * complement and one, so the carry is then the inverse of the borrow. */

EMU_NARROW_HANDLER(ADD_WITH_CARRY_32) {
    vu32 a = get_u32(at, 0), b = get_u32(at, 1) ^ (at->op->add.subtracts ? UINT32_MAX : 0);
    vu32 sum = a + b - (vu32)condition_32(get_bits(at, 2), at->lane);
    put_u32(at, 0, sum);
    put_bits(at, 1, bits_32((vs32)((a & b) | ((a | b) & ~sum)) >> 31));
}

EMU_WIDE_HANDLER(ADD_WITH_CARRY_64) {
    vu64 a = get_u64(at, 0), b = get_u64(at, 1) ^ (at->op->add.subtracts ? UINT64_MAX : 0);
    vu64 sum = a + b - (vu64)condition_64(get_bits(at, 2), at->lane);
    put_u64(at, 0, sum);
    put_bits(at, 1, bits_64((vs64) - (((a & b) | ((a | b) & ~sum)) >> 63)));
}

/* Products */

EMU_NARROW_HANDLER(MULTIPLY_32) {
    put_u32(at, 0, get_u32(at, 0) * get_u32(at, 1));
}

EMU_NARROW_HANDLER(MULTIPLY_ADD_32) {
    put_u32(at, 0, get_u32(at, 0) * get_u32(at, 1) + get_u32(at, 2));
}

EMU_WIDE_HANDLER(MULTIPLY_64) {
    put_u64(at, 0, get_u64(at, 0) * get_u64(at, 1));
}

EMU_WIDE_HANDLER(MULTIPLY_ADD_64) {
    put_u64(at, 0, get_u64(at, 0) * get_u64(at, 1) + get_u64(at, 2));
}

EMU_INLINE vu64 wide_product(const emu_slice *at, bool is_signed) {
    vu64 a = widen_unsigned(get_half(at, 0)), b = widen_unsigned(get_half(at, 1));
    return is_signed ? product_signed(a, b) : product_unsigned(a, b);
}

EMU_WIDE_HANDLER(MULTIPLY_WIDE_S32) {
    put_u64(at, 0, wide_product(at, true));
}

EMU_WIDE_HANDLER(MULTIPLY_WIDE_U32) {
    put_u64(at, 0, wide_product(at, false));
}

EMU_WIDE_HANDLER(MULTIPLY_ADD_WIDE_S32) {
    put_u64(at, 0, wide_product(at, true) + get_u64(at, 2));
}

EMU_WIDE_HANDLER(MULTIPLY_ADD_WIDE_U32) {
    put_u64(at, 0, wide_product(at, false) + get_u64(at, 2));
}

/* Stores a product, plus the third source if there is one. */
EMU_INLINE void put_with_addend(emu_slice *at, vu32 product) {
    if (at->op->src_count > 2)
        product += get_u32(at, 2);
    put_u32(at, 0, product);
}

EMU_NARROW_HANDLER(MULTIPLY_HIGH_16) {
    put_with_addend(at, get_u32(at, 0) * get_u32(at, 1) >> 16);
}

EMU_NARROW_HANDLER(MULTIPLY_HIGH_32) {
    vu64 a = (vu64)get_u32(at, 0), b = (vu64)get_u32(at, 1);
    bool is_signed = at->op->type[0] == EMU_TYPE_S32;
    vu64 even = is_signed ? product_signed(a, b) : product_unsigned(a, b);
    vu64 odd = is_signed ? product_signed(a >> 32, b >> 32) : product_unsigned(a >> 32, b >> 32);
    put_with_addend(at, (vu32)(even >> 32 | (odd & ~(uint64_t)UINT32_MAX)));
}

EMU_OUTLINE vu64 high_product_64(vu64 a, vu64 b, bool is_signed) {
    vu64 middle = product_unsigned(a >> 32, b) + (product_unsigned(a, b) >> 32);
    vu64 other_middle = product_unsigned(a, b >> 32) + (middle & UINT32_MAX);
    vu64 high = product_unsigned(a >> 32, b >> 32) + (middle >> 32) + (other_middle >> 32);
    if (is_signed)
        high -= (-(a >> 63) & b) + (-(b >> 63) & a);
    return high;
}

EMU_WIDE_HANDLER(MULTIPLY_HIGH_64) {
    vu64 high = high_product_64(get_u64(at, 0), get_u64(at, 1), at->op->type[0] == EMU_TYPE_S64);
    if (at->op->src_count > 2)
        high += get_u64(at, 2);
    put_u64(at, 0, high);
}

EMU_NARROW_HANDLER(MULTIPLY_24) {
    bool is_signed = at->op->type[0] == EMU_TYPE_S32;
    put_with_addend(at, extend_32(get_u32(at, 0), 24, is_signed) *
                            extend_32(get_u32(at, 1), 24, is_signed));
}

/* The elements of b are bytes. Where those of a have 16 bits, only one half of b is used. */
EMU_OUTLINE vu32 dot_product_of(const emu_op *op, vu32 a, vu32 b) {
    unsigned bits = op->dot.element_bits;
    if (op->dot.takes_high_half)
        b >>= 16;
    vu32 sum = {0};
    for (unsigned i = 0; i < 32 / bits; i++)
        sum += extend_32(a >> bits * i, bits, op->type[0] == EMU_TYPE_S32) *
               extend_32(b >> 8 * i, 8, op->type[1] == EMU_TYPE_S32);
    return sum;
}

EMU_NARROW_HANDLER(DOT_PRODUCT) {
    put_u32(at, 0, dot_product_of(at->op, get_u32(at, 0), get_u32(at, 1)) + get_u32(at, 2));
}

/* Quotients and remainders. Dividing by zero gives all ones for both. */

EMU_INLINE hu32 quotient_32(hu32 a, hu32 b, bool is_signed) {
    hu32 a_sign = is_signed ? (hu32)((hs32)a >> 31) : (hu32){0};
    hu32 b_sign = is_signed ? (hu32)((hs32)b >> 31) : (hu32){0};
    hu32 dividend = (a ^ a_sign) - a_sign, divisor = (b ^ b_sign) - b_sign;
    /* A double's quotient is never rounded up to a whole number, and from 2 on it fits an s32. */
    hu32 is_trivial = (hu32)(divisor >> 1 == 0);
    hu32 quotient = s32_of_f64(f64_of_u32(dividend) / f64_of_u32(divisor | (is_trivial & 2)));
    quotient = (is_trivial & dividend) | (~is_trivial & quotient);
    return (quotient ^ a_sign ^ b_sign) - (a_sign ^ b_sign);
}

EMU_WIDE_HANDLER(DIVIDE_32) {
    hu32 a = get_half(at, 0), b = get_half(at, 1);
    put_half(at, 0, quotient_32(a, b, emu_type_is_signed(at->op->type[0])) | (hu32)(b == 0));
}

EMU_WIDE_HANDLER(REMAINDER_32) {
    hu32 a = get_half(at, 0), b = get_half(at, 1);
    hu32 quotient = quotient_32(a, b, emu_type_is_signed(at->op->type[0]));
    put_half(at, 0, (a - quotient * b) | (hu32)(b == 0));
}

EMU_OUTLINE vu64 quotient_64(vu64 a, vu64 b, bool is_signed) {
    if (!bits_64(((a | b) >> 32) != 0))
        return widen_unsigned(quotient_32(low_words(a), low_words(b), false));
    vu64 a_sign = is_signed ? -(a >> 63) : (vu64){0}, b_sign = is_signed ? -(b >> 63) : (vu64){0};
    vu64 quotient = ((a ^ a_sign) - a_sign) / (((b ^ b_sign) - b_sign) | (vu64)(b == 0));
    return (quotient ^ a_sign ^ b_sign) - (a_sign ^ b_sign);
}

EMU_WIDE_HANDLER(DIVIDE_64) {
    vu64 a = get_u64(at, 0), b = get_u64(at, 1);
    put_u64(at, 0, quotient_64(a, b, at->op->type[0] == EMU_TYPE_S64) | (vu64)(b == 0));
}

EMU_WIDE_HANDLER(REMAINDER_64) {
    vu64 a = get_u64(at, 0), b = get_u64(at, 1);
    put_u64(at, 0, (a - quotient_64(a, b, at->op->type[0] == EMU_TYPE_S64) * b) | (vu64)(b == 0));
}

/* Minimum and maximum */

EMU_NARROW_HANDLER(MIN_S32) {
    put_u32(at, 0, (vu32)least_s32(get_s32(at, 0), get_s32(at, 1)));
}

EMU_NARROW_HANDLER(MAX_S32) {
    put_u32(at, 0, (vu32)greatest_s32(get_s32(at, 0), get_s32(at, 1)));
}

EMU_NARROW_HANDLER(MIN_U32) {
    put_u32(at, 0, least_u32(get_u32(at, 0), get_u32(at, 1)));
}

EMU_NARROW_HANDLER(MAX_U32) {
    put_u32(at, 0, greatest_u32(get_u32(at, 0), get_u32(at, 1)));
}

EMU_INLINE vu32 least_flipped(const emu_slice *at, vu32 a, vu32 b) {
    uint32_t flips = (uint32_t)at->op->constant;
    return (vu32)least_s32((vs32)(a ^ flips), (vs32)(b ^ flips)) ^ flips;
}

EMU_NARROW_HANDLER(MIN_MAX_3) {
    vu32 first = least_flipped(at, get_u32(at, 0), get_u32(at, 1));
    put_u32(at, 0, least_flipped(at, first, get_u32(at, 2)));
}

EMU_NARROW_HANDLER(ADD_MIN_MAX) {
    put_u32(at, 0, least_flipped(at, get_u32(at, 0) + get_u32(at, 1), get_u32(at, 2)));
}

EMU_INLINE vs64 is_less_64(const emu_slice *at) {
    uint64_t bias = at->op->type[0] == EMU_TYPE_S64 ? 0 : SIGN_64;
    return (vs64)(get_u64(at, 0) ^ bias) < (vs64)(get_u64(at, 1) ^ bias);
}

EMU_WIDE_HANDLER(MIN_64) {
    put_u64(at, 0, select_64(is_less_64(at), get_u64(at, 0), get_u64(at, 1)));
}

EMU_WIDE_HANDLER(MAX_64) {
    put_u64(at, 0, select_64(is_less_64(at), get_u64(at, 1), get_u64(at, 0)));
}
