/* Integer arithmetic. The low bits of a sum or a product do not depend on the high ones, so most
 * 16-bit forms share the 32-bit meaning as they are, and the others after extending their operands.
 */
#include "emulator/ops/vector/float_lanes.h"
#include "emulator/ptx/compose.h"

/* Sums */

EMU_NARROW_HANDLER(add_32) {
    put_u32(at, 0, get_u32(at, 0) + get_u32(at, 1));
}

EMU_WIDE_HANDLER(add_64) {
    put_u64(at, 0, get_u64(at, 0) + get_u64(at, 1));
}

EMU_NARROW_HANDLER(subtract_32) {
    put_u32(at, 0, get_u32(at, 0) - get_u32(at, 1));
}

EMU_WIDE_HANDLER(subtract_64) {
    put_u64(at, 0, get_u64(at, 0) - get_u64(at, 1));
}

EMU_NARROW_HANDLER(negate_32) {
    put_u32(at, 0, -get_u32(at, 0));
}

EMU_WIDE_HANDLER(negate_64) {
    put_u64(at, 0, -get_u64(at, 0));
}

EMU_NARROW_HANDLER(absolute_32) {
    vu32 sign = (vu32)(get_s32(at, 0) >> 31);
    put_u32(at, 0, (get_u32(at, 0) ^ sign) - sign);
}

EMU_WIDE_HANDLER(absolute_64) {
    vu64 sign = -(get_u64(at, 0) >> 63);
    put_u64(at, 0, (get_u64(at, 0) ^ sign) - sign);
}

/* Products */

EMU_NARROW_HANDLER(multiply_32) {
    put_u32(at, 0, get_u32(at, 0) * get_u32(at, 1));
}

EMU_NARROW_HANDLER(multiply_add_32) {
    put_u32(at, 0, get_u32(at, 0) * get_u32(at, 1) + get_u32(at, 2));
}

EMU_WIDE_HANDLER(multiply_64) {
    put_u64(at, 0, get_u64(at, 0) * get_u64(at, 1));
}

EMU_WIDE_HANDLER(multiply_add_64) {
    put_u64(at, 0, get_u64(at, 0) * get_u64(at, 1) + get_u64(at, 2));
}

EMU_INLINE vu64 wide_product(const emu_slice *at, bool is_signed) {
    vu64 a = widen_unsigned(get_half(at, 0)), b = widen_unsigned(get_half(at, 1));
    return is_signed ? product_signed(a, b) : product_unsigned(a, b);
}

EMU_WIDE_HANDLER(multiply_wide_s32) {
    put_u64(at, 0, wide_product(at, true));
}

EMU_WIDE_HANDLER(multiply_wide_u32) {
    put_u64(at, 0, wide_product(at, false));
}

EMU_WIDE_HANDLER(multiply_add_wide_s32) {
    put_u64(at, 0, wide_product(at, true) + get_u64(at, 2));
}

EMU_WIDE_HANDLER(multiply_add_wide_u32) {
    put_u64(at, 0, wide_product(at, false) + get_u64(at, 2));
}

/* For a meaning that mul and mad share: only the second has a third source. */
EMU_INLINE void put_with_addend(emu_slice *at, vu32 product) {
    if (at->op->src_count > 2)
        product += get_u32(at, 2);
    put_u32(at, 0, product);
}

EMU_NARROW_HANDLER(multiply_high_16) {
    put_with_addend(at, get_u32(at, 0) * get_u32(at, 1) >> 16);
}

EMU_NARROW_HANDLER(multiply_high_32) {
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

EMU_WIDE_HANDLER(multiply_high_64) {
    vu64 high = high_product_64(get_u64(at, 0), get_u64(at, 1), at->op->type[0] == EMU_TYPE_S64);
    if (at->op->src_count > 2)
        high += get_u64(at, 2);
    put_u64(at, 0, high);
}

EMU_NARROW_HANDLER(multiply_24) {
    bool is_signed = at->op->type[0] == EMU_TYPE_S32;
    put_with_addend(at, extend_32(get_u32(at, 0), 24, is_signed) *
                            extend_32(get_u32(at, 1), 24, is_signed));
}

/* dp4a has the constant 8, the bits of an element of a. dp2a has 16, and takes a half of b. */
EMU_OUTLINE vu32 dot_product_of(const emu_op *op, vu32 a, vu32 b) {
    unsigned bits = (unsigned)op->constant;
    if (bits == 16 && op->choice[0] == 2)
        b >>= 16;
    vu32 sum = {0};
    for (unsigned i = 0; i < 32 / bits; i++)
        sum += extend_32(a >> bits * i, bits, op->type[0] == EMU_TYPE_S32) *
               extend_32(b >> 8 * i, 8, op->type[1] == EMU_TYPE_S32);
    return sum;
}

EMU_NARROW_HANDLER(dot_product) {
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

EMU_WIDE_HANDLER(divide_32) {
    hu32 a = get_half(at, 0), b = get_half(at, 1);
    put_half(at, 0, quotient_32(a, b, emu_type_is_signed(at->op->type[0])) | (hu32)(b == 0));
}

EMU_WIDE_HANDLER(remainder_32) {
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

EMU_WIDE_HANDLER(divide_64) {
    vu64 a = get_u64(at, 0), b = get_u64(at, 1);
    put_u64(at, 0, quotient_64(a, b, at->op->type[0] == EMU_TYPE_S64) | (vu64)(b == 0));
}

EMU_WIDE_HANDLER(remainder_64) {
    vu64 a = get_u64(at, 0), b = get_u64(at, 1);
    put_u64(at, 0, (a - quotient_64(a, b, at->op->type[0] == EMU_TYPE_S64) * b) | (vu64)(b == 0));
}

/* Order */

EMU_NARROW_HANDLER(min_s32) {
    put_u32(at, 0, (vu32)least_s32(get_s32(at, 0), get_s32(at, 1)));
}

EMU_NARROW_HANDLER(max_s32) {
    put_u32(at, 0, (vu32)greatest_s32(get_s32(at, 0), get_s32(at, 1)));
}

EMU_NARROW_HANDLER(min_u32) {
    put_u32(at, 0, least_u32(get_u32(at, 0), get_u32(at, 1)));
}

EMU_NARROW_HANDLER(max_u32) {
    put_u32(at, 0, greatest_u32(get_u32(at, 0), get_u32(at, 1)));
}

EMU_INLINE vs64 is_less_64(const emu_slice *at) {
    uint64_t bias = at->op->type[0] == EMU_TYPE_S64 ? 0 : SIGN_64;
    return (vs64)(get_u64(at, 0) ^ bias) < (vs64)(get_u64(at, 1) ^ bias);
}

EMU_WIDE_HANDLER(min_64) {
    put_u64(at, 0, select_64(is_less_64(at), get_u64(at, 0), get_u64(at, 1)));
}

EMU_WIDE_HANDLER(max_64) {
    put_u64(at, 0, select_64(is_less_64(at), get_u64(at, 1), get_u64(at, 0)));
}

#define EXTENDED(sources) .lower = emu_lower_extended, .constant = (sources)

static const emu_form forms[] = {
    {"add" INTEGERS_16_32, "T = T T", .run = add_32},
    {"add" INTEGERS_64, "T = T T", .run = add_64},
    {"sub" INTEGERS_16_32, "T = T T", .run = subtract_32},
    {"sub" INTEGERS_64, "T = T T", .run = subtract_64},
    {"neg(.s16|.s32)", "T = T", .run = negate_32},
    {"neg.s64", "T = T", .run = negate_64},
    {"abs.s16", .run = absolute_32, EXTENDED(1)},
    {"abs.s32", "T = T", .run = absolute_32},
    {"abs.s64", "T = T", .run = absolute_64},

    {"mul.lo" INTEGERS_16_32, "T = T T", .run = multiply_32},
    {"mul.lo" INTEGERS_64, "T = T T", .run = multiply_64},
    {"mul.hi(.s16|.u16)", .run = multiply_high_16, EXTENDED(2)},
    {"mul.hi" INTEGERS_32, "T = T T", .run = multiply_high_32},
    {"mul.hi" INTEGERS_64, "T = T T", .run = multiply_high_64},
    {"mul.wide(.s16|.u16)", .run = multiply_32, EXTENDED(2)},
    {"mul.wide.s32", "W = T T", .run = multiply_wide_s32},
    {"mul.wide.u32", "W = T T", .run = multiply_wide_u32},
    {"mad.lo" INTEGERS_16_32, "T = T T T", .run = multiply_add_32},
    {"mad.lo" INTEGERS_64, "T = T T T", .run = multiply_add_64},
    {"mad.hi(.s16|.u16)", .run = multiply_high_16, EXTENDED(3)},
    {"mad.hi" INTEGERS_32, "T = T T T", .run = multiply_high_32},
    {"mad.hi" INTEGERS_64, "T = T T T", .run = multiply_high_64},
    {"mad.wide(.s16|.u16)", .run = multiply_add_32, EXTENDED(3)},
    {"mad.wide.s32", "W = T T W", .run = multiply_add_wide_s32},
    {"mad.wide.u32", "W = T T W", .run = multiply_add_wide_u32},
    {"mul24.lo" INTEGERS_32, "T = T T", .run = multiply_24},
    {"mad24.lo" INTEGERS_32, "T = T T T", .run = multiply_24},
    {"dp4a" INTEGERS_32 INTEGERS_32, "b32 = T U b32", .run = dot_product, .constant = 8},
    {"dp2a(.lo|.hi)" INTEGERS_32 INTEGERS_32, "b32 = T U b32", .run = dot_product, .constant = 16},

    {"div(.s16|.u16)", .run = divide_32, EXTENDED(2)},
    {"div" INTEGERS_32, "T = T T", .run = divide_32},
    {"div" INTEGERS_64, "T = T T", .run = divide_64},
    {"rem(.s16|.u16)", .run = remainder_32, EXTENDED(2)},
    {"rem" INTEGERS_32, "T = T T", .run = remainder_32},
    {"rem" INTEGERS_64, "T = T T", .run = remainder_64},

    {"min(.s16|.u16)", .run = min_s32, EXTENDED(2)},
    {"min.s32", "T = T T", .run = min_s32},
    {"min.u32", "T = T T", .run = min_u32},
    {"min" INTEGERS_64, "T = T T", .run = min_64},
    {"max(.s16|.u16)", .run = max_s32, EXTENDED(2)},
    {"max.s32", "T = T T", .run = max_s32},
    {"max.u32", "T = T T", .run = max_u32},
    {"max" INTEGERS_64, "T = T T", .run = max_64},
};

EMU_FAMILY(integer, "Integer arithmetic", forms);
