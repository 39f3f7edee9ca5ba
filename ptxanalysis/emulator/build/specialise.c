/* Picks quicker operations for the common cases, so that front ends need only the general ones. */
#include "emulator/build/passes.h"

#include "emulator/ops/handler.h"

/* The operation for the same arithmetic with no modifiers. Other operations have none. */
static emu_op_id plain_arithmetic(const emu_op *op) {
#define PLAIN(id) [EMU_OP_##id] = EMU_OP_##id##_PLAIN
#define FLOATS(name) PLAIN(name##_F32), PLAIN(name##_F64)
#define HALVES(name, type) [EMU_OP_##name##_HALF] = EMU_OP_##name##_##type##_PLAIN
#define ALL_HALVES(type) \
    HALVES(ADD, type), HALVES(SUBTRACT, type), HALVES(MULTIPLY, type), HALVES(MULTIPLY_ADD, type)
    static const uint16_t plain[EMU_OP_COUNT] = {
        FLOATS(ADD),    FLOATS(SUBTRACT),   FLOATS(MULTIPLY),    FLOATS(MULTIPLY_ADD),
        FLOATS(DIVIDE), FLOATS(RECIPROCAL), FLOATS(SQUARE_ROOT), ALL_HALVES(F16)};
    static const uint16_t plain_bf16[EMU_OP_COUNT] = {ALL_HALVES(BF16)};
    bool is_bf16 = op->type[0] == EMU_TYPE_BF16 || op->type[0] == EMU_TYPE_BF16X2;
    return is_bf16 && plain_bf16[op->id] ? plain_bf16[op->id] : plain[op->id];
}

/* Makes the operation `id`, with only its first sources and a constant in place of the others. */
static void fold(emu_op *op, emu_op_id id, uint8_t source_count, uint64_t constant) {
    op->id = id;
    op->src_count = source_count;
    op->constant = constant;
}

static void fold_shift(const emu_builder *builder, emu_op *op, emu_op_id by_constant) {
    uint64_t amount;
    if (emu_is_constant(builder, op->src[1], &amount) && amount < UINT64_C(8) * op->src[0].width)
        fold(op, by_constant, 1, amount);
}

static void fold_funnel_shift(const emu_builder *builder, emu_op *op) {
    uint64_t amount;
    if (emu_is_constant(builder, op->src[2], &amount) && amount > 0 && amount < 32)
        fold(op, EMU_OP_FUNNEL_SHIFT_BY_CONSTANT, 2, op->shift.is_left ? 32 - amount : amount);
}

static void fold_field(const emu_builder *builder, emu_op *op) {
    uint64_t position, length;
    if (emu_is_constant(builder, op->src[1], &position) &&
        emu_is_constant(builder, op->src[2], &length) && length > 0 && position + length <= 32)
        fold(op, emu_type_is_signed(op->type[0]) ? EMU_OP_FIELD_SIGNED : EMU_OP_FIELD_UNSIGNED, 1,
             emu_field((unsigned)position, (unsigned)length));
}

/* Compilers extend a byte or a half with a permutation, whose upper bytes repeat the sign of the
 * field or come from a second source that is zero. */
static void fold_permutation(const emu_builder *builder, emu_op *op) {
    enum { OF_SECOND = 4, SIGN_OF = 8 }; /* bits of a byte's selector */
    uint64_t selector, second = 1;
    if (!emu_is_constant(builder, op->src[2], &selector))
        return;
    (void)emu_is_constant(builder, op->src[1], &second);
    unsigned first = selector & 0xf,
             bytes = (selector >> 4 & 0xf) == first + 1 && first % 2 == 0 ? 2 : 1;
    bool is_signed = first < OF_SECOND, is_unsigned = is_signed && second == 0;
    for (unsigned i = bytes; i < EMU_NARROW; i++) {
        unsigned upper = selector >> 4 * i & 0xf;
        is_signed &= upper == ((first + bytes - 1) | SIGN_OF);
        is_unsigned &= (upper & OF_SECOND) != 0;
    }
    if (is_signed || is_unsigned)
        fold(op, is_signed ? EMU_OP_FIELD_SIGNED : EMU_OP_FIELD_UNSIGNED, 1,
             emu_field(8 * first, 8 * bytes));
}

static void plan_shuffle(emu_builder *builder, emu_op *op) {
    uint64_t wanted, control;
    if (!emu_is_constant(builder, op->src[1], &wanted) ||
        !emu_is_constant(builder, op->src[2], &control))
        return;
    void *plan = emu_program_alloc(builder, EMU_SHUFFLE_PLAN_BYTES);
    if (plan)
        emu_shuffle_planner_for(builder->simd)(op, (uint32_t)wanted, (uint32_t)control, plan);
    op->data = plan;
}

void emu_specialise(emu_builder *builder, emu_op *op) {
    switch (op->id) {
    case EMU_OP_SHIFT_LEFT_32: fold_shift(builder, op, EMU_OP_SHIFT_LEFT_32_BY_CONSTANT); break;
    case EMU_OP_SHIFT_LEFT_64: fold_shift(builder, op, EMU_OP_SHIFT_LEFT_64_BY_CONSTANT); break;
    case EMU_OP_SHIFT_RIGHT_U32: fold_shift(builder, op, EMU_OP_SHIFT_RIGHT_U32_BY_CONSTANT); break;
    case EMU_OP_SHIFT_RIGHT_S32: fold_shift(builder, op, EMU_OP_SHIFT_RIGHT_S32_BY_CONSTANT); break;
    case EMU_OP_SHIFT_RIGHT_U64: fold_shift(builder, op, EMU_OP_SHIFT_RIGHT_U64_BY_CONSTANT); break;
    case EMU_OP_SHIFT_RIGHT_S64: fold_shift(builder, op, EMU_OP_SHIFT_RIGHT_S64_BY_CONSTANT); break;
    case EMU_OP_FUNNEL_SHIFT: fold_funnel_shift(builder, op); break;
    case EMU_OP_EXTRACT_FIELD_32: fold_field(builder, op); break;
    case EMU_OP_PERMUTE_BYTES: fold_permutation(builder, op); break;
    case EMU_OP_SHUFFLE: plan_shuffle(builder, op); break;
    case EMU_OP_MIN_MAX_F32:
        if (op->src_count == 2 && !op->min_max.mixes_signs && !op->min_max.drops_signs)
            op->id = op->min_max.is_max ? EMU_OP_MAX_F32_PLAIN : EMU_OP_MIN_F32_PLAIN;
        break;
    default:
        if (op->rounding <= EMU_ROUND_NEAREST && !op->ftz && !op->sat && plain_arithmetic(op))
            op->id = plain_arithmetic(op);
    }
}
