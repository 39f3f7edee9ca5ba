/* The integer and bit instructions that compilers seldom emit, a lane at a time. */
#include "emulator/ops/integer_value.h"
#include "emulator/ptx/compose.h"

static uint64_t saturate_s32(int64_t value) {
    return (uint64_t)clamp_to_bits(value, 32, true);
}

static void add_saturated(const emu_op *op, const uint64_t *in, uint64_t *out) {
    int64_t a = (int32_t)in[0], b = (int32_t)in[1];
    out[0] = saturate_s32(op->constant ? a - b : a + b);
}

/* The constant is the factors' width. The upper 32 bits of their product are kept. */
static void multiply_high(const emu_op *op, const uint64_t *in, uint64_t *out) {
    unsigned bits = (unsigned)op->constant;
    bool is_signed = emu_type_is_signed(op->type[0]);
    int64_t product = extend_bits(in[0], bits, is_signed) * extend_bits(in[1], bits, is_signed);
    int64_t sum = (product >> (2 * bits - 32)) + (op->src_count > 2 ? (int32_t)in[2] : 0);
    out[0] = op->sat ? saturate_s32(sum) : (uint64_t)sum;
}

static void add_distance(const emu_op *op, const uint64_t *in, uint64_t *out) {
    int64_t a = extend_type(in[0], op->type[0]), b = extend_type(in[1], op->type[0]);
    bool is_less = emu_type_is_signed(op->type[0]) ? a < b : (uint64_t)a < (uint64_t)b;
    out[0] = in[2] + (is_less ? in[1] - in[0] : in[0] - in[1]);
}

static void add_pairs(const emu_op *op, const uint64_t *in, uint64_t *out) {
    (void)op;
    out[0] = ((in[0] + in[1]) & 0xffff) | ((in[0] >> 16) + (in[1] >> 16)) << 16;
}

/* min, or with the constant max, of one word or of two halves. The first choice is .relu. */
static void extreme(const emu_op *op, const uint64_t *in, uint64_t *out) {
    unsigned bits = op->type[0] == EMU_TYPE_S32 ? 32 : 16;
    bool is_signed = op->type[0] != EMU_TYPE_U16X2;
    out[0] = 0;
    for (unsigned at = 0; at < 32; at += bits) {
        int64_t a = extend_bits(in[0] >> at, bits, is_signed);
        int64_t b = extend_bits(in[1] >> at, bits, is_signed);
        int64_t chosen = (a > b) == (op->constant != 0) ? a : b;
        if (chosen > 0 || !op->choice[0])
            out[0] |= ((uint64_t)chosen & low_bits_mask(bits)) << at;
    }
}

static void is_zero(const emu_op *op, const uint64_t *in, uint64_t *out) {
    out[0] = extend_type(in[0], op->type[0]) == 0;
}

static void count_leading_zeros_64(const emu_op *op, const uint64_t *in, uint64_t *out) {
    (void)op;
    out[0] = in[0] ? (uint64_t)__builtin_clzll(in[0]) : 64;
}

static void find_highest_bit_64(const emu_op *op, const uint64_t *in, uint64_t *out) {
    uint64_t value = op->type[0] == EMU_TYPE_S64 && (int64_t)in[0] < 0 ? ~in[0] : in[0];
    int zeros = value ? __builtin_clzll(value) : 0;
    out[0] = value ? (uint64_t)(op->choice[0] ? zeros : 63 - zeros) : UINT32_MAX;
}

/* Unlike the 32-bit forms, these two take the whole of a position and a length. */
static void extract_field_64(const emu_op *op, const uint64_t *in, uint64_t *out) {
    uint64_t position = in[1], length = in[2];
    bool is_signed = op->type[0] == EMU_TYPE_S64;
    uint64_t sign = is_signed && (int64_t)in[0] < 0 ? UINT64_MAX : 0;
    uint64_t rest = (position < 64 ? (in[0] ^ sign) >> position : 0) ^ sign;
    out[0] =
        length ? (uint64_t)extend_bits(rest, length < 64 ? (unsigned)length : 64, is_signed) : 0;
}

static void insert_field_64(const emu_op *op, const uint64_t *in, uint64_t *out) {
    (void)op;
    uint64_t position = in[2], mask = low_bits_mask(in[3]);
    out[0] = position < 64 ? (in[1] & ~(mask << position)) | (in[0] & mask) << position : in[1];
}

/* The place of the nth set bit from a base, counting down if n is negative. */
static void find_nth_bit(const emu_op *op, const uint64_t *in, uint64_t *out) {
    (void)op;
    int64_t n = (int32_t)in[2], left = n < 0 ? -n : n;
    out[0] = n == 0 && in[1] < 32 && (in[0] >> in[1] & 1) ? in[1] : UINT32_MAX;
    if (n == INT32_MIN) /* which has no size */
        out[0] = 0;
    for (uint64_t place = in[1]; left && place < 32; place += n < 0 ? UINT64_MAX : 1)
        if ((in[0] >> place & 1) && --left == 0)
            out[0] = place;
}

static const emu_form forms[] = {
    {"add.sat.s32", "T = T T", .lane = add_saturated},
    {"sub.sat.s32", "T = T T", .lane = add_saturated, .constant = true},
    {"add(.u16x2|.s16x2)", "T = T T", .lane = add_pairs},
    {"mad.hi.sat.s32", "T = T T T", .lane = multiply_high, .constant = 32},
    {"mul24.hi" INTEGERS_32, "T = T T", .lane = multiply_high, .constant = 24},
    {"mad24.hi[.sat]" INTEGERS_32, "T = T T T", .lane = multiply_high, .constant = 24},
    {"sad(.s16|.u16|.s32|.u32|.s64|.u64)", "T = T T T", .lane = add_distance},
    {"min[.relu](.s32|.s16x2|.u16x2)", "T = T T", .lane = extreme},
    {"max[.relu](.s32|.s16x2|.u16x2)", "T = T T", .lane = extreme, .constant = true},
    {"cnot(.b16|.b32|.b64)", "T = T", .lane = is_zero},
    {"clz.b64", "u32 = T", .lane = count_leading_zeros_64},
    {"bfind[.shiftamt]" INTEGERS_64, "u32 = T", .lane = find_highest_bit_64},
    {"bfe" INTEGERS_64, "T = T u32 u32", .lane = extract_field_64},
    {"bfi.b64", "T = T T u32 u32", .lane = insert_field_64},
    {"fns.b32", "T = T T s32", .lane = find_nth_bit},
};

EMU_FAMILY(rare_integer, "Saturating, packed and other integer forms", forms);
