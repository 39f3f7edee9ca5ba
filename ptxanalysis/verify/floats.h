/* Tells which operations give floating-point results, and takes those results apart. */
#ifndef PTXA_VERIFY_FLOATS_H
#define PTXA_VERIFY_FLOATS_H

#include "emulator/core/float_format.h"

typedef enum {
    FLOAT_NONE, /* It gives no float. */
    FLOAT_ADD,
    FLOAT_SUBTRACT,
    FLOAT_MULTIPLY,
    FLOAT_MULTIPLY_ADD,
    FLOAT_APPROXIMATE,
    FLOAT_OTHER,
} float_role;

enum { MOST_FLOAT_PARTS = 2 };

typedef struct {
    float_role role;
    emu_type type;  /* of one part: f16, bf16, f32 or f64 */
    unsigned parts; /* in each result */
} float_op;

float_op float_op_of(const emu_op *op);

static inline uint64_t float_mask(emu_type type) {
    return UINT64_MAX >> (64 - emu_type_bits(type));
}

static inline uint64_t float_part(emu_type type, uint64_t bits, unsigned part) {
    return bits >> part * emu_type_bits(type) & float_mask(type);
}

static inline uint64_t float_with_part(emu_type type, uint64_t bits, unsigned part,
                                       uint64_t value) {
    unsigned shift = part * emu_type_bits(type);
    return (bits & ~(float_mask(type) << shift)) | value << shift;
}

static inline bool float_is_nan(emu_type type, uint64_t bits) {
    const float_format *format = float_format_of(type);
    return (bits & (float_sign(format) - 1)) > format->largest + 1;
}

#endif
