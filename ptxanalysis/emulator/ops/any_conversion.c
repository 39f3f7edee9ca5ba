/* Converts between any two types, a lane at a time: the source is unpacked to an exact number,
 * which is rounded once. What the GPU makes of a NaN depends on the pair of types. */
#include "emulator/core/float_format.h"
#include "emulator/ops/handler.h"
#include "emulator/ops/integer_value.h"

#include <assert.h>

static float_number number_of_integer(uint64_t bits, emu_type type) {
    uint64_t value = (uint64_t)extend_type(bits, type);
    bool is_negative = emu_type_is_signed(type) && (int64_t)value < 0;
    return (float_number){.is_negative = is_negative, .significand = is_negative ? -value : value};
}

/* A scale factor, ue8m0, is the exponent of an f32 alone. It has no zero, and its last value is a
 * NaN. */
enum { SCALE_BIAS = 127, SCALE_NAN = 0xff };

static float_number number_of_scale(uint8_t bits) {
    return (float_number){bits == SCALE_NAN ? NUMBER_NAN : NUMBER_FINITE,
                          .exponent = bits - SCALE_BIAS, .significand = 1};
}

/* The sign is ignored. It rounds up or else toward zero. */
static uint64_t packed_scale(const emu_op *op, float_number number) {
    int greatest = SCALE_NAN - (op->satfinite && number.kind != NUMBER_NAN);
    if (number.kind != NUMBER_FINITE)
        return (uint64_t)greatest;
    if (!number.significand)
        return 0;
    bool goes_up = op->rounding == EMU_ROUND_UP && (number.significand & (number.significand - 1));
    int bits = SCALE_BIAS + number.exponent + 63 - __builtin_clzll(number.significand) + goes_up;
    return (uint64_t)(bits < 0 ? 0 : bits > greatest ? greatest : bits);
}

/* `ftz` flushes only an f32 source, and not when the result is an f16. */
static float_number source_number(const emu_op *op, uint64_t bits) {
    const float_format *format = float_format_of(op->type[1]);
    if (op->type[1] == EMU_TYPE_UE8M0X2)
        return number_of_scale((uint8_t)bits);
    if (!format)
        return number_of_integer(bits, op->type[1]);
    bool is_flushed = op->ftz && op->type[1] == EMU_TYPE_F32 && op->type[0] != EMU_TYPE_F16;
    return float_unpack(format, is_flushed ? float_flush(format, bits) : bits);
}

static uint64_t saturated_integer(float_number whole, emu_type type) {
    bool is_signed = emu_type_is_signed(type);
    uint64_t limit = low_bits_mask(emu_type_bits(type) - is_signed);
    if (whole.is_negative)
        limit = is_signed ? limit + 1 : 0;
    bool is_huge = whole.kind == NUMBER_INFINITE || whole.exponent >= 64 ||
                   whole.significand > limit >> whole.exponent;
    uint64_t size = is_huge ? limit : whole.significand << whole.exponent;
    return whole.is_negative ? -size : size;
}

EMU_LANE_HANDLER(INTEGER_TO_INTEGER) {
    out[0] = op->sat ? saturated_integer(source_number(op, in[0]), op->type[0]) : in[0];
}

EMU_LANE_HANDLER(FLOAT_TO_INTEGER) {
    float_number number = source_number(op, in[0]);
    unsigned bits = emu_type_bits(op->type[0]);
    if (number.kind == NUMBER_NAN)
        out[0] = bits == 64 || op->type[1] == EMU_TYPE_F64 ? UINT64_C(1) << (bits - 1) : 0;
    else
        out[0] = saturated_integer(float_round(number, 0, op->rounding), op->type[0]);
}

static uint64_t converted_nan(const emu_op *op, float_number nan) {
    const float_format *to = float_format_of(op->type[0]);
    /* Flushing is arithmetic, so it makes the NaN canonical. */
    if (op->ftz && op->type[1] == EMU_TYPE_F32)
        nan = float_unpack(float_format_of(EMU_TYPE_F32), F32_NAN);
    if (op->type[0] == EMU_TYPE_F64 || op->type[1] == EMU_TYPE_F64)
        return float_pack(to, nan, op->rounding);
    return float_sign(to) - 1;
}

/* Whether it is below the least normal value once rounded with an unbounded exponent. */
static bool is_tiny(const float_format *format, float_number number, emu_rounding rounding) {
    number.exponent++;
    uint64_t doubled = float_pack(format, number, rounding) & (float_sign(format) - 1);
    return doubled >> format->fraction_bits < 2;
}

static uint64_t packed_float(const emu_op *op, float_number number) {
    const float_format *to = float_format_of(op->type[0]);
    if (number.kind == NUMBER_NAN)
        return op->sat ? 0 : converted_nan(op, number);
    uint64_t bits = float_pack(to, number, op->rounding);
    if (op->ftz && op->type[0] == EMU_TYPE_F32 && is_tiny(to, number, op->rounding))
        bits &= float_sign(to);
    if (!op->sat)
        return bits;
    uint64_t one = float_pack(to, (float_number){.significand = 1}, EMU_ROUND_NEAREST);
    return number.is_negative ? 0 : bits < one ? bits : one;
}

EMU_LANE_HANDLER(TO_FLOAT) {
    out[0] = packed_float(op, source_number(op, in[0]));
}

EMU_LANE_HANDLER(TO_WHOLE_FLOAT) {
    out[0] = packed_float(op, float_round(source_number(op, in[0]), 0, op->rounding));
}

/* The result is shifted left by `constant`. */
EMU_LANE_HANDLER(COPY_BITS) {
    out[0] = in[0] << op->constant;
}

/* The magnitude is packed alone, because in a format with no NaN an overflow reaches the sign. */
static uint64_t clamped_float(const emu_op *op, uint64_t bits) {
    const float_format *to = float_format_of(op->type[0]);
    float_number number = source_number(op, bits);
    if (op->type[0] == EMU_TYPE_UE8M0X2)
        return packed_scale(op, number);
    if (number.kind == NUMBER_NAN)
        return converted_nan(op, number);
    if (op->relu && number.is_negative)
        return 0;
    uint64_t sign = number.is_negative ? float_sign(to) : 0;
    number.is_negative = false;
    uint64_t size = float_pack(to, number, op->rounding);
    return sign | (op->satfinite && size > to->largest ? to->largest : size);
}

/* The result is shifted left by `constant`. */
EMU_LANE_HANDLER(TO_CLAMPED) {
    out[0] = clamped_float(op, in[0]) << op->constant;
}

/* Converts two sources, or the two halves of one. The first source gives the result's upper
 * half. */
EMU_LANE_HANDLER(TO_CLAMPED_PAIR) {
    bool is_from_pair = op->src_count == 1;
    uint64_t upper = is_from_pair ? in[0] >> emu_type_bits(op->type[1]) / 2 : in[0];
    uint64_t lower = is_from_pair ? in[0] : in[1];
    out[0] = clamped_float(op, upper) << emu_type_bits(op->type[0]) / 2 | clamped_float(op, lower);
}

EMU_LANE_HANDLER(PACK_INTEGERS) {
    unsigned bits = emu_type_bits(op->type[0]);
    assert(bits <= 16);
    out[0] = op->src_count > 2 ? in[2] : 0;
    for (int i = 0; i < 2; i++) {
        int64_t value = clamp_to_bits((int32_t)in[i], bits, emu_type_is_signed(op->type[0]));
        out[0] = out[0] << bits | ((uint64_t)value & low_bits_mask(bits));
    }
}
