/* Binary floating-point formats of any width, taken apart and rounded in integer arithmetic. */
#ifndef PTXA_EMULATOR_CORE_FLOAT_FORMAT_H
#define PTXA_EMULATOR_CORE_FLOAT_FORMAT_H

#include "emulator/core/op.h"

#include <string.h>

/* The NaNs that the GPU's arithmetic makes. */
#define HALF_NAN UINT32_C(0x7fff)
#define F32_NAN UINT32_C(0x7fffffff)
#define F64_NAN UINT64_C(0xfff8000000000000)

#define F32_INFINITY UINT32_C(0x7f800000)
#define F64_QUIET (UINT64_C(1) << 51)

typedef struct {
    unsigned exponent_bits;
    unsigned fraction_bits;
    uint64_t largest; /* the bits of the largest finite value */
    bool has_infinity;
} float_format;

typedef enum { NUMBER_FINITE, NUMBER_INFINITE, NUMBER_NAN } number_kind;

/* A finite number is significand * 2^exponent. A NaN's payload is at the top of `significand`. */
typedef struct {
    number_kind kind;
    bool is_negative;
    int exponent;
    uint64_t significand;
} float_number;

/* The format of a type, or of a pair's elements. NULL for an integer. */
const float_format *float_format_of(emu_type type);

static inline uint64_t float_sign(const float_format *format) {
    return UINT64_C(1) << (format->exponent_bits + format->fraction_bits);
}

/* Bits above the format's are ignored. */
float_number float_unpack(const float_format *format, uint64_t bits);

/* A NaN keeps its sign and what fits of its payload, and is quieted. In a format with no infinity,
 * what overflows is the bit pattern after the largest. */
uint64_t float_pack(const float_format *format, float_number number, emu_rounding rounding);

/* Rounds a finite number to a multiple of 2^exponent. */
float_number float_round(float_number number, int exponent, emu_rounding rounding);

/* Turns a subnormal into a zero of the same sign. */
uint64_t float_flush(const float_format *format, uint64_t bits);

EMU_INLINE uint32_t f32_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

EMU_INLINE float f32_value(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

EMU_INLINE uint64_t f64_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

EMU_INLINE double f64_value(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Converts between two floating-point types, and rounds to nearest. */
static inline uint64_t float_convert(emu_type to, emu_type from, uint64_t bits) {
    return float_pack(float_format_of(to), float_unpack(float_format_of(from), bits),
                      EMU_ROUND_NEAREST);
}

#endif
