/* Unpacks, rounds and packs every floating-point format that a GPU has. */
#include "emulator/core/float_format.h"

const float_format *float_format_of(emu_type type) {
    static const float_format formats[EMU_TYPE_COUNT] = {
        [EMU_TYPE_F64] = {11, 52, UINT64_C(0x7fefffffffffffff), true},
        [EMU_TYPE_F32] = {8, 23, 0x7f7fffff, true},
        [EMU_TYPE_TF32] = {8, 10, 0x3fbff, true},
        [EMU_TYPE_F16] = {5, 10, 0x7bff, true},
        [EMU_TYPE_F16X2] = {5, 10, 0x7bff, true},
        [EMU_TYPE_BF16] = {8, 7, 0x7f7f, true},
        [EMU_TYPE_BF16X2] = {8, 7, 0x7f7f, true},
        [EMU_TYPE_E5M2] = {5, 2, 0x7b, true},
        [EMU_TYPE_E5M2X2] = {5, 2, 0x7b, true},
        [EMU_TYPE_E4M3] = {4, 3, 0x7e, false},
        [EMU_TYPE_E4M3X2] = {4, 3, 0x7e, false},
        [EMU_TYPE_E3M2X2] = {3, 2, 0x1f, false},
        [EMU_TYPE_E2M3X2] = {2, 3, 0x1f, false},
        [EMU_TYPE_E2M1X2] = {2, 1, 0x7, false},
    };
    return formats[type].largest ? &formats[type] : NULL;
}

/* The exponent of the smallest subnormal. */
static int least_exponent(const float_format *format) {
    return 2 - (1 << (format->exponent_bits - 1)) - (int)format->fraction_bits;
}

float_number float_unpack(const float_format *format, uint64_t bits) {
    uint64_t magnitude = bits & (float_sign(format) - 1);
    uint64_t unit = UINT64_C(1) << format->fraction_bits, fraction = bits & (unit - 1);
    float_number number = {.is_negative = (bits & float_sign(format)) != 0};
    if (magnitude > format->largest) {
        number.kind = fraction ? NUMBER_NAN : NUMBER_INFINITE;
        number.significand = fraction << (64 - format->fraction_bits);
        return number;
    }
    int binade = (int)(magnitude >> format->fraction_bits);
    number.significand = binade ? unit + fraction : fraction;
    number.exponent = least_exponent(format) + (binade ? binade - 1 : 0);
    return number;
}

static bool is_toward_zero(emu_rounding rounding, bool is_negative) {
    return rounding == EMU_ROUND_ZERO || rounding == (is_negative ? EMU_ROUND_UP : EMU_ROUND_DOWN);
}

float_number float_round(float_number number, int exponent, emu_rounding rounding) {
    if (number.exponent >= exponent)
        return number;
    const uint64_t half = UINT64_C(1) << 63;
    int shift = exponent - number.exponent;
    uint64_t kept = shift < 64 ? number.significand >> shift : 0;
    uint64_t dropped = shift <= 64 ? number.significand << (64 - shift) : number.significand != 0;
    if (rounding <= EMU_ROUND_NEAREST)
        kept += dropped > half || (dropped == half && (kept & 1));
    else if (rounding == EMU_ROUND_AWAY)
        kept += dropped >= half;
    else
        kept += dropped && !is_toward_zero(rounding, number.is_negative);
    number.significand = kept;
    number.exponent = exponent;
    return number;
}

static uint64_t pack_magnitude(const float_format *format, float_number number,
                               emu_rounding rounding) {
    if (!number.significand)
        return 0;
    int leading_zeros = __builtin_clzll(number.significand);
    number.significand <<= leading_zeros;
    number.exponent -= leading_zeros;
    int least = least_exponent(format), last = number.exponent + 63 - (int)format->fraction_bits;
    if (last < least)
        last = least;
    /* The leading bit, and any carry from rounding, add themselves to the exponent's field. */
    uint64_t bits = ((uint64_t)(last - least) << format->fraction_bits) +
                    float_round(number, last, rounding).significand;
    if (bits <= format->largest)
        return bits;
    return format->largest + !is_toward_zero(rounding, number.is_negative);
}

uint64_t float_pack(const float_format *format, float_number number, emu_rounding rounding) {
    uint64_t sign = number.is_negative ? float_sign(format) : 0;
    if (number.kind == NUMBER_FINITE)
        return sign | pack_magnitude(format, number, rounding);
    uint64_t payload = number.kind == NUMBER_NAN ? number.significand | UINT64_C(1) << 63 : 0;
    return sign | (format->largest + 1) | payload >> (64 - format->fraction_bits);
}

uint64_t float_flush(const float_format *format, uint64_t bits) {
    bool is_normal = (bits & (float_sign(format) - 1)) >> format->fraction_bits;
    return is_normal ? bits : bits & float_sign(format);
}
