/* The table of operations that give floating-point results. */
#include "verify/floats.h"

/* A row with no type takes it from the operation. */
#define ROW(id, role, type, parts) [EMU_OP_##id] = {FLOAT_##role, EMU_TYPE_##type, parts}
#define WIDTHS(id, role, suffix) \
    ROW(id##_F32##suffix, role, F32, 1), ROW(id##_F64##suffix, role, F64, 1)
#define ARITHMETIC(id, role) WIDTHS(id, role, ), WIDTHS(id, role, _PLAIN)
#define PACKED(id)                                                                \
    ARITHMETIC(id, id), ROW(id##_F32X2, id, F32, 2), ROW(id##_HALF, id, NONE, 0), \
        ROW(id##_F16_PLAIN, id, NONE, 0), ROW(id##_BF16_PLAIN, id, NONE, 0)

static const float_op rows[EMU_OP_COUNT] = {
    PACKED(ADD),
    PACKED(SUBTRACT),
    PACKED(MULTIPLY),
    PACKED(MULTIPLY_ADD),
    ARITHMETIC(DIVIDE, OTHER),
    ARITHMETIC(RECIPROCAL, OTHER),
    ARITHMETIC(SQUARE_ROOT, OTHER),
    WIDTHS(ABSOLUTE, OTHER, ),
    WIDTHS(NEGATE, OTHER, ),
    WIDTHS(MIN_MAX, OTHER, ),
    WIDTHS(ROUND, OTHER, ),
    ROW(ABSOLUTE_HALF, OTHER, NONE, 0),
    ROW(NEGATE_HALF, OTHER, NONE, 0),
    ROW(MIN_MAX_HALF, OTHER, NONE, 0),
    ROW(MIN_F32_PLAIN, OTHER, F32, 1),
    ROW(MAX_F32_PLAIN, OTHER, F32, 1),
    ROW(F64_FROM_F32, OTHER, F64, 1),
    ROW(F32_FROM_F64, OTHER, F32, 1),
    ROW(FLUSH_F32, OTHER, F32, 1),
    ROW(F32_FROM_F16, OTHER, F32, 1),
    ROW(F32_FROM_BF16, OTHER, F32, 1),
    ROW(F16_FROM_F32, OTHER, F16, 1),
    ROW(BF16_FROM_F32, OTHER, BF16, 1),
    ROW(F16_PAIR_FROM_F32, OTHER, F16, 2),
    ROW(BF16_PAIR_FROM_F32, OTHER, BF16, 2),
    ROW(TO_FLOAT, OTHER, NONE, 0),
    ROW(TO_WHOLE_FLOAT, OTHER, NONE, 0),
    ROW(COPY_BITS, OTHER, NONE, 0),
    ROW(MUFU_RECIPROCAL, APPROXIMATE, F32, 1),
    ROW(MUFU_SINE, APPROXIMATE, F32, 1),
    ROW(MUFU_COSINE, APPROXIMATE, F32, 1),
    ROW(MUFU_EXP2, APPROXIMATE, F32, 1),
    ROW(MUFU_RECIPROCAL_F64, APPROXIMATE, F64, 1),
    ROW(MUFU_RSQRT_F64, APPROXIMATE, F64, 1),
    ROW(APPROXIMATE_RECIPROCAL, APPROXIMATE, F32, 1),
    ROW(APPROXIMATE_SQRT, APPROXIMATE, F32, 1),
    ROW(APPROXIMATE_RSQRT, APPROXIMATE, F32, 1),
    ROW(APPROXIMATE_RSQRT_F64, APPROXIMATE, F64, 1),
    ROW(APPROXIMATE_LOG2, APPROXIMATE, F32, 1),
    ROW(APPROXIMATE_EXP2, APPROXIMATE, F32, 1),
    ROW(APPROXIMATE_SINE, APPROXIMATE, F32, 1),
    ROW(APPROXIMATE_COSINE, APPROXIMATE, F32, 1),
    ROW(APPROXIMATE_TANH, APPROXIMATE, F32, 1),
    ROW(APPROXIMATE_EXP2_HALF, APPROXIMATE, NONE, 0),
    ROW(APPROXIMATE_TANH_HALF, APPROXIMATE, NONE, 0),
};

float_op float_op_of(const emu_op *op) {
    float_op row = rows[op->id];
    if (!row.role || row.type)
        return row;
    switch (op->type[0]) {
    case EMU_TYPE_F16X2: return (float_op){row.role, EMU_TYPE_F16, 2};
    case EMU_TYPE_BF16X2: return (float_op){row.role, EMU_TYPE_BF16, 2};
    case EMU_TYPE_F16:
    case EMU_TYPE_BF16:
    case EMU_TYPE_F32:
    case EMU_TYPE_F64: return (float_op){row.role, op->type[0], 1};
    default: return (float_op){FLOAT_NONE};
    }
}
