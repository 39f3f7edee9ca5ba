/* Volta's matrix product of f16 values, with the shape m8n8k4. A warp computes four at once, each
 * in lanes 4i to 4i + 3 and the four lanes that are 16 above them. An H100 has no such instruction,
 * and uses f32 arithmetic. */
#include "emulator/core/float_format.h"
#include "emulator/ops/handler.h"

#include <math.h>

enum { SIDE = 8, DEPTH = 4, FIRST_A = 0, FIRST_B = 2, FIRST_C = 4 };

static float half_in(const emu_warp *warp, const emu_reg *fragment, unsigned lane, unsigned index) {
    uint32_t word = emu_lanes32(warp, fragment[index / 2])[lane];
    return f32_value((uint32_t)float_convert(EMU_TYPE_F32, EMU_TYPE_F16, word >> 16 * (index % 2)));
}

/* Returns lane `number` of the eight that work on the same product as the lane `member`. */
static unsigned lane_of(unsigned member, unsigned number) {
    return (member & 12) + number % 4 + number / 4 * 16;
}

/* An element of A by row and depth, or of B by column and depth. */
static float factor(const emu_warp *warp, const emu_reg *fragment, bool is_along_depth,
                    unsigned member, unsigned line, unsigned depth) {
    if (is_along_depth)
        return half_in(warp, fragment, lane_of(member, line), depth);
    return half_in(warp, fragment, lane_of(member, line / 4 * 4 + depth), line % 4);
}

typedef struct {
    unsigned row, column;
} position;

static position position_of(emu_type type, unsigned lane, unsigned index) {
    if (type == EMU_TYPE_F16)
        return (position){lane % 4 + lane / 16 * 4, index};
    return (position){(lane & 1) + (index & 2) + lane / 16 * 4, (index & 5) + (lane & 2)};
}

static float addend(const emu_op *op, const emu_warp *warp, unsigned lane, unsigned index,
                    position at) {
    if (op->type[3] == EMU_TYPE_F16)
        return half_in(warp, op->src + FIRST_C, lane_of(lane, at.row), at.column);
    return f32_value(emu_lanes32(warp, op->src[FIRST_C + index])[lane]);
}

static uint32_t one_result(const emu_op *op, const emu_warp *warp, unsigned lane, unsigned index) {
    position at = position_of(op->type[0], lane, index);
    float products[DEPTH];
    for (unsigned k = 0; k < DEPTH; k++)
        products[k] = factor(warp, op->src + FIRST_A, op->matrix.is_a_by_row, lane, at.row, k) *
                      factor(warp, op->src + FIRST_B, !op->matrix.is_b_by_row, lane, at.column, k);
    /* The order of the additions depends on the result's type. */
    float c = addend(op, warp, lane, index, at);
    if (op->type[0] == EMU_TYPE_F32) {
        float sum = 0.0f + products[0] + products[1] + products[2] + products[3] + c;
        return isnan(sum) ? F32_NAN : f32_bits(sum);
    }
    float sum = c + (products[0] + products[1]) + (products[2] + products[3]);
    return isnan(sum) ? HALF_NAN
                      : (uint32_t)float_convert(EMU_TYPE_F16, EMU_TYPE_F32, f32_bits(sum));
}

/* The results may be only some registers of the fragment, from the one that `constant` numbers. */
EMU_WARP_HANDLER(QUAD_MMA) {
    uint32_t results[SIDE][EMU_LANES] = {0};
    unsigned per_word = 32 / emu_type_bits(op->type[0]), first = (unsigned)op->constant * per_word;
    for (unsigned lane = 0; lane < EMU_LANES; lane++)
        for (unsigned i = 0; i < op->dst_count * per_word; i++)
            results[i / per_word][lane] |= one_result(op, warp, lane, first + i)
                                           << 16 * (i % per_word);
    for (unsigned i = 0; i < op->dst_count; i++)
        for (uint32_t rest = warp->mask; rest; rest &= rest - 1)
            emu_set(warp, op->dst[i], emu_first_lane(rest), results[i][emu_first_lane(rest)]);
    return true;
}
