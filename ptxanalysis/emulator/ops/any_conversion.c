/* cvt between any two types, a lane at a time: the source is unpacked to an exact number, which is
 * rounded once. What the GPU makes of a NaN depends on the pair of types. */
#include "emulator/core/float_format.h"
#include "emulator/ops/integer_value.h"
#include "emulator/ptx/compose.h"

#include <assert.h>

/* The first two choices of the rows that have them. */
#define CLAMPS "[.relu][.satfinite]"

static float_number number_of_integer(uint64_t bits, emu_type type) {
    uint64_t value = (uint64_t)extend_type(bits, type);
    bool is_negative = emu_type_is_signed(type) && (int64_t)value < 0;
    return (float_number){.is_negative = is_negative, .significand = is_negative ? -value : value};
}

/* .ftz concerns f32 alone, and not even that on its way to f16. */
static float_number source_number(const emu_op *op, uint64_t bits) {
    const float_format *format = float_format_of(op->type[1]);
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

static void integer_to_integer(const emu_op *op, const uint64_t *in, uint64_t *out) {
    out[0] = op->sat ? saturated_integer(source_number(op, in[0]), op->type[0]) : in[0];
}

static void float_to_integer(const emu_op *op, const uint64_t *in, uint64_t *out) {
    float_number number = source_number(op, in[0]);
    unsigned bits = emu_type_bits(op->type[0]);
    if (number.kind == NUMBER_NAN)
        out[0] = bits == 64 || op->type[1] == EMU_TYPE_F64 ? UINT64_C(1) << (bits - 1) : 0;
    else
        out[0] = saturated_integer(float_round(number, 0, op->rounding), op->type[0]);
}

static uint64_t converted_nan(const emu_op *op, float_number nan) {
    const float_format *to = float_format_of(op->type[0]);
    if (op->ftz && op->type[1] == EMU_TYPE_F32) /* flushing is arithmetic */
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

static void to_float(const emu_op *op, const uint64_t *in, uint64_t *out) {
    out[0] = packed_float(op, source_number(op, in[0]));
}

static void to_whole_float(const emu_op *op, const uint64_t *in, uint64_t *out) {
    out[0] = packed_float(op, float_round(source_number(op, in[0]), 0, op->rounding));
}

static void copy(const emu_op *op, const uint64_t *in, uint64_t *out) {
    out[0] = in[0] << op->constant;
}

static uint64_t clamped_float(const emu_op *op, uint64_t bits) {
    const float_format *to = float_format_of(op->type[0]);
    float_number number = source_number(op, bits);
    uint64_t result = packed_float(op, number), sign = result & float_sign(to);
    if (number.kind == NUMBER_NAN)
        return result;
    if (op->choice[0] && sign)
        return 0;
    return op->choice[1] && result - sign > to->largest ? sign | to->largest : result;
}

/* The constant says how far up the result lies. */
static void to_clamped(const emu_op *op, const uint64_t *in, uint64_t *out) {
    out[0] = clamped_float(op, in[0]) << op->constant;
}

/* From two operands, the first of which goes on top, or from one pair. */
static void to_clamped_pair(const emu_op *op, const uint64_t *in, uint64_t *out) {
    bool is_from_pair = op->src_count == 1;
    uint64_t upper = is_from_pair ? in[0] >> emu_type_bits(op->type[1]) / 2 : in[0];
    uint64_t lower = is_from_pair ? in[0] : in[1];
    out[0] = clamped_float(op, upper) << emu_type_bits(op->type[0]) / 2 | clamped_float(op, lower);
}

static void pack_integers(const emu_op *op, const uint64_t *in, uint64_t *out) {
    unsigned bits = emu_type_bits(op->type[0]);
    assert(bits <= 16);
    out[0] = op->src_count > 2 ? in[2] : 0;
    for (int i = 0; i < 2; i++) {
        int64_t value = clamp_to_bits((int32_t)in[i], bits, emu_type_is_signed(op->type[0]));
        out[0] = out[0] << bits | ((uint64_t)value & low_bits_mask(bits));
    }
}

#define INTEGERS "(.s8|.u8|.s16|.u16|.s32|.u32|.s64|.u64)"
#define FLOATS "(.f16|.bf16|.f32|.f64)"
#define FP8 "(.e4m3x2|.e5m2x2)"

static const emu_form forms[] = {
    {"cvt[.sat]" INTEGERS INTEGERS, "T = U", .lane = integer_to_integer},
    {"cvt" INTEGER_ROUNDINGS "[.ftz][.sat]" INTEGERS FLOATS, "T = U", .lane = float_to_integer},
    {"cvt" ROUNDINGS "[.ftz][.sat]" FLOATS INTEGERS, "T = U", .lane = to_float},
    {"cvt.f32.f32", "T = U", .lane = copy},
    {"cvt.f64.f64", "T = U", .lane = copy},
    {"cvt" ROUNDINGS ".f32.bf16", "T = U", .lane = copy, .constant = 16},
    {"cvt" INTEGER_ROUNDINGS "[.ftz][.sat]" FLOATS FLOATS, "T = U", .lane = to_whole_float},
    {"cvt" ANY_ROUNDING "[.ftz][.sat]" FLOATS FLOATS, "T = U", .lane = to_float},
    {"cvt" CLAMPS "(.rn|.rz)(.f16|.bf16).f32", "T = U", .lane = to_clamped},
    {"cvt" CLAMPS "(.rn|.rz).tf32.f32", "T = U", .lane = to_clamped, .constant = 13},
    {"cvt" CLAMPS "(.rn|.rz)(.f16x2|.bf16x2).f32", "T = U U", .lane = to_clamped_pair},
    {"cvt[.relu](.satfinite).rn" FP8 ".f32", "T = U U", .lane = to_clamped_pair},
    {"cvt[.relu](.satfinite).rn" FP8 "(.f16x2|.bf16x2)", "T = U", .lane = to_clamped_pair},
    {"cvt" CLAMPS ".rn.f16x2" FP8, "T = U", .lane = to_clamped_pair},
    {"cvt.pack.sat(.u16|.s16).s32", "b32 = U U", .lane = pack_integers},
    {"cvt.pack.sat(.u8|.s8|.u4|.s4|.u2|.s2).s32.b32", "b32 = U U V", .lane = pack_integers},
};

EMU_FAMILY(any_conversion, "All conversions", forms);
