/* Logic, shifts, and the counting and moving of bits. */
#include "emulator/ops/primitives.h"
#include "emulator/ops/vector/integer_lanes.h"
#include "emulator/ptx/compose.h"

/* Logic */

#define LOGIC_HANDLERS(name, operator)                             \
    EMU_SLICE_HANDLER(name##_predicate, EMU_LANES) {               \
        put_bits(at, 0, get_bits(at, 0) operator get_bits(at, 1)); \
    }                                                              \
    EMU_NARROW_HANDLER(name##_32) {                                \
        put_u32(at, 0, get_u32(at, 0) operator get_u32(at, 1));    \
    }                                                              \
    EMU_WIDE_HANDLER(name##_64) {                                  \
        put_u64(at, 0, get_u64(at, 0) operator get_u64(at, 1));    \
    }

LOGIC_HANDLERS(and, &)
LOGIC_HANDLERS(or, |)
LOGIC_HANDLERS(xor, ^)

EMU_SLICE_HANDLER(not_predicate, EMU_LANES) {
    put_bits(at, 0, ~get_bits(at, 0));
}

EMU_NARROW_HANDLER(not_32) {
    put_u32(at, 0, ~get_u32(at, 0));
}

EMU_WIDE_HANDLER(not_64) {
    put_u64(at, 0, ~get_u64(at, 0));
}

/* Each bit of `choice` picks that bit of `yes` or of `no`. */
EMU_INLINE vu32 pick_bits(vu32 choice, vu32 yes, vu32 no) {
    return select_32((vs32)choice, yes, no);
}

/* Bit 4a + 2b + c of the table is the answer for those bits of the operands. */
EMU_OUTLINE vu32 look_up_bits(vu32 a, vu32 b, vu32 c, vu32 table) {
    vu32 by_c[4];
    for (int i = 0; i < 4; i++)
        by_c[i] = pick_bits(c, -(table >> (2 * i + 1) & 1), -(table >> 2 * i & 1));
    return pick_bits(a, pick_bits(b, by_c[3], by_c[2]), pick_bits(b, by_c[1], by_c[0]));
}

EMU_NARROW_HANDLER(logic_3) {
    vu32 result = look_up_bits(get_u32(at, 0), get_u32(at, 1), get_u32(at, 2), get_u32(at, 3));
    if (at->op->dst_count > 1) {
        vs32 other = condition_32(get_bits(at, 4), at->lane);
        put_bits(at, 1,
                 bits_32(at->op->choice[0] == 1 ? (result != 0) & other : (result != 0) | other));
    }
    put_u32(at, 0, result);
}

/* Shifts. The whole amount counts, so that a large one shifts everything out. */

EMU_INLINE vu32 shifted_left(vu32 value, vu32 amount) {
#if defined(EMU_AVX)
    return (vu32)X86(sllv_epi32)((x86_integers)value, (x86_integers)amount);
#else
    return value << (amount & 31) & (vu32)(amount >> 5 == 0);
#endif
}

EMU_INLINE vu32 shifted_right(vu32 value, vu32 amount) {
#if defined(EMU_AVX)
    return (vu32)X86(srlv_epi32)((x86_integers)value, (x86_integers)amount);
#else
    return value >> (amount & 31) & (vu32)(amount >> 5 == 0);
#endif
}

EMU_NARROW_HANDLER(shift_left_32) {
    put_u32(at, 0, shifted_left(get_u32(at, 0), get_u32(at, 1)));
}

EMU_NARROW_HANDLER(shift_right_u32) {
    put_u32(at, 0, shifted_right(get_u32(at, 0), get_u32(at, 1)));
}

EMU_NARROW_HANDLER(shift_right_s32) {
    put_u32(at, 0, (vu32)(get_s32(at, 0) >> (vs32)least_u32(get_u32(at, 1), all_32(31))));
}

EMU_WIDE_HANDLER(shift_left_64) {
    vu64 amount = widen_unsigned(get_half(at, 1));
    put_u64(at, 0, get_u64(at, 0) << (amount & 63) & (vu64)(amount >> 6 == 0));
}

EMU_WIDE_HANDLER(shift_right_64) {
    vu64 amount = widen_unsigned(get_half(at, 1)), value = get_u64(at, 0);
    vu64 sign = at->op->type[0] == EMU_TYPE_S64 ? -(value >> 63) : (vu64){0};
    put_u64(at, 0, ((value ^ sign) >> (amount & 63) & (vu64)(amount >> 6 == 0)) ^ sign);
}

/* By the operation's constant, which is less than the width. */

EMU_NARROW_HANDLER(shift_left_by_32) {
    put_u32(at, 0, get_u32(at, 0) << (int)at->op->constant);
}

EMU_NARROW_HANDLER(shift_right_by_u32) {
    put_u32(at, 0, get_u32(at, 0) >> (int)at->op->constant);
}

EMU_NARROW_HANDLER(shift_right_by_s32) {
    put_u32(at, 0, (vu32)(get_s32(at, 0) >> (int)at->op->constant));
}

EMU_WIDE_HANDLER(shift_left_by_64) {
    put_u64(at, 0, get_u64(at, 0) << (int)at->op->constant);
}

EMU_WIDE_HANDLER(shift_right_by_u64) {
    put_u64(at, 0, get_u64(at, 0) >> (int)at->op->constant);
}

EMU_WIDE_HANDLER(shift_right_by_s64) {
    put_u64(at, 0, (vu64)(get_s64(at, 0) >> (int)at->op->constant));
}

typedef struct {
    emu_handler *by_constant;
    bool extends; /* the bits above a 16-bit value would be shifted into it */
} shift_kind;

static void lower_shift(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 3, 3))
        return;
    const ptx_operand *operands = instruction->operands;
    const shift_kind *kind = emu_prototype(lowering)->data;
    emu_type type = emu_prototype(lowering)->type[0];
    emu_reg value = kind->extends ? emu_extended_source(lowering, &operands[1], type)
                                  : emu_source(lowering, &operands[1], type);
    emu_reg amount = emu_source(lowering, &operands[2], EMU_TYPE_U32);
    emu_reg result = emu_destination(lowering, &operands[0], type);
    uint64_t bits;
    if (emu_is_constant(lowering, amount, &bits) && (uint32_t)bits < emu_type_bits(type))
        emu_emit_handler(lowering, kind->by_constant, result, &value, 1)->constant = (uint32_t)bits;
    else
        emu_emit(lowering, &result, 1, EMU_REGISTERS(value, amount));
}

#define SHIFT(by_register, by_constant, extends)                              \
    .run = (by_register), .lower = lower_shift, .data = &(const shift_kind) { \
        by_constant, extends                                                  \
    }

/* The first choice is (.clamp|.wrap). */
EMU_INLINE vu32 get_amount(const emu_slice *at, int source) {
    return get_u32(at, source) & (at->op->choice[0] == 1 ? UINT32_MAX : 31);
}

/* The second choice is (.l|.r). */
EMU_NARROW_HANDLER(funnel_shift) {
    vu32 amount = least_u32(get_amount(at, 2), all_32(32));
    if (at->op->choice[1] == 1)
        amount = 32 - amount;
    put_u32(at, 0,
            shifted_right(get_u32(at, 0), amount) | shifted_left(get_u32(at, 1), 32 - amount));
}

/* To the right, by the operation's constant, from 1 to 31. Rotations are made of this. */
EMU_NARROW_HANDLER(funnel_shift_by) {
    int amount = (int)at->op->constant;
    put_u32(at, 0, get_u32(at, 0) >> amount | get_u32(at, 1) << (32 - amount));
}

static void lower_funnel_shift(emu_lowering *lowering, const ptx_instruction *instruction) {
    (void)instruction;
    emu_op *op = emu_emit_form(lowering);
    uint64_t amount;
    if (emu_is_constant(lowering, op->src[2], &amount) && amount > 0 && amount < 32) {
        op->run = funnel_shift_by;
        op->constant = op->choice[1] == 1 ? 32 - amount : amount;
    }
}

/* Counts */

EMU_INLINE vu32 leading_zeros(vu32 x) {
#if defined(EMU_AVX512)
    return (vu32)_mm512_lzcnt_epi32((__m512i)x);
#else
    /* From a float's exponent. With no two ones side by side, rounding cannot raise that. */
    vs32 exponent = (vs32) __builtin_convertvector((vs32)(x & ~(x >> 1)), vf32) >> 23;
    return (vu32)(least_s32(158 - exponent, (vs32)all_32(32)) & ~((vs32)x >> 31));
#endif
}

EMU_NARROW_HANDLER(count_ones_32) {
    put_u32(at, 0, count_bits_32(get_u32(at, 0)));
}

EMU_WIDE_HANDLER(count_ones_64) {
    vu64 counts = (vu64)count_bits_32((vu32)get_u64(at, 0));
    put_half(at, 0, low_words(counts + (counts >> 32)));
}

EMU_NARROW_HANDLER(count_leading_zeros_32) {
    put_u32(at, 0, leading_zeros(get_u32(at, 0)));
}

EMU_NARROW_HANDLER(find_highest_bit_32) {
    vu32 value = get_u32(at, 0);
    if (at->op->type[0] == EMU_TYPE_S32)
        value ^= (vu32)((vs32)value >> 31);
    vu32 zeros = leading_zeros(value);
    put_u32(at, 0, (zeros ^ (at->op->choice[0] ? 0 : 31)) | (vu32)(value == 0));
}

/* Fields */

EMU_OUTLINE vu32 reversed(vu32 x) {
    x = pick_bits(all_32(0x55555555), x >> 1, x << 1);
    x = pick_bits(all_32(0x33333333), x >> 2, x << 2);
    x = pick_bits(all_32(0x0f0f0f0f), x >> 4, x << 4);
    x = pick_bits(all_32(0x00ff00ff), x >> 8, x << 8);
    return x >> 16 | x << 16;
}

EMU_NARROW_HANDLER(reverse_32) {
    put_u32(at, 0, reversed(get_u32(at, 0)));
}

EMU_WIDE_HANDLER(reverse_64) {
    vu64 words = (vu64)reversed((vu32)get_u64(at, 0));
    put_u64(at, 0, words >> 32 | words << 32);
}

EMU_INLINE vu32 low_ones(vu32 count) {
    return ~shifted_left(all_32(UINT32_MAX), count);
}

/* Only the low byte of a position or a length counts. */
EMU_OUTLINE vu32 field_of(vu32 value, vu32 position, vu32 length, bool is_signed) {
    position &= 0xff;
    length &= 0xff;
    vu32 mask = low_ones(length);
    if (!is_signed)
        return shifted_right(value, position) & mask;
    vu32 field = (vu32)((vs32)value >> (vs32)least_u32(position, all_32(31))) & mask;
    vs32 is_negative = (field & ~(mask >> 1)) != 0;
    return field | ((vu32)is_negative & ~mask);
}

EMU_NARROW_HANDLER(extract_field_32) {
    put_u32(
        at, 0,
        field_of(get_u32(at, 0), get_u32(at, 1), get_u32(at, 2), at->op->type[0] == EMU_TYPE_S32));
}

static void lower_extract_field(emu_lowering *lowering, const ptx_instruction *instruction) {
    (void)instruction;
    emu_op *op = emu_emit_form(lowering);
    uint64_t position, length;
    if (emu_is_constant(lowering, op->src[1], &position) &&
        emu_is_constant(lowering, op->src[2], &length) && length > 0 && position + length <= 32) {
        op->run = EMU_VARIANT(
            emu_primitives)[op->type[0] == EMU_TYPE_S32 ? EMU_FIELD_SIGNED : EMU_FIELD_UNSIGNED];
        op->constant = emu_field((unsigned)position, (unsigned)length);
    }
}

EMU_NARROW_HANDLER(insert_field_32) {
    vu32 position = get_u32(at, 2) & 0xff;
    vu32 mask = shifted_left(low_ones(get_u32(at, 3) & 0xff), position);
    put_u32(at, 0, pick_bits(mask, shifted_left(get_u32(at, 0), position), get_u32(at, 1)));
}

EMU_NARROW_HANDLER(make_mask) {
    put_u32(at, 0, shifted_left(low_ones(get_amount(at, 1)), get_amount(at, 0)));
}

EMU_NARROW_HANDLER(extend_field) {
    put_u32(at, 0,
            field_of(get_u32(at, 0), all_32(0), least_u32(get_amount(at, 1), all_32(32)),
                     at->op->type[0] == EMU_TYPE_S32));
}

/* Each of the selector's low four nibbles names a byte of b:a, or with its top bit that byte's
 * sign. */
EMU_OUTLINE vu32 permuted_bytes(vu32 a, vu32 b, vu32 selector) {
#if defined(EMU_AVX)
    if (!bits_32((selector & 0x8888) != 0)) { /* as is usual */
        vu32 pairs = (selector & 0xff) | (selector & 0xff00) << 8;
        vu32 nibbles = (pairs | pairs << 4) & 0x07070707;
        vu32 places = (nibbles & 0x03030303) + (lane_numbers_32() & 3) * 0x04040404;
        /* A place with its top bit set gives a zero. */
        vu32 is_of_b = nibbles << 5 & 0x80808080;
        return (vu32)X86(shuffle_epi8)((x86_integers)a, (x86_integers)(places | is_of_b)) |
               (vu32)X86(shuffle_epi8)((x86_integers)b,
                                       (x86_integers)(places | (is_of_b ^ 0x80808080)));
    }
#endif
    vu32 result = {0};
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++, selector >>= 4) {
        vu32 word = select_32((vs32)(selector << 29) >> 31, b, a);
        word = select_32((vs32)(selector << 30) >> 31, word, word << 16);
        word = select_32((vs32)(selector << 31) >> 31, word, word << 8);
        word = select_32((vs32)(selector << 28) >> 31, (vu32)((vs32)word >> 31), word);
        result |= word >> 24 << 8 * i;
    }
    return result;
}

EMU_NARROW_HANDLER(permute_bytes) {
    put_u32(at, 0, permuted_bytes(get_u32(at, 0), get_u32(at, 1), get_u32(at, 2)));
}

/* A mode is four selectors, of which the operand's low two bits choose one. */
EMU_NARROW_HANDLER(permute_bytes_in_mode) {
    static const _Alignas(64)
        uint32_t modes[][16] = {{0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
                                {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
                                {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
    vu32 selector = permute_32(*(const vu32 *)modes[at->op->choice[0] - 1], get_u32(at, 2) & 3);
    put_u32(at, 0, permuted_bytes(get_u32(at, 0), get_u32(at, 1), selector));
}

static const emu_form forms[] = {
    {"and.pred", "T = T T", .run = and_predicate},
    {"and(.b16|.b32)", "T = T T", .run = and_32},
    {"and.b64", "T = T T", .run = and_64},
    {"or.pred", "T = T T", .run = or_predicate},
    {"or(.b16|.b32)", "T = T T", .run = or_32},
    {"or.b64", "T = T T", .run = or_64},
    {"xor.pred", "T = T T", .run = xor_predicate},
    {"xor(.b16|.b32)", "T = T T", .run = xor_32},
    {"xor.b64", "T = T T", .run = xor_64},
    {"not.pred", "T = T", .run = not_predicate},
    {"not(.b16|.b32)", "T = T", .run = not_32},
    {"not.b64", "T = T", .run = not_64},
    {"lop3.b32", "T = T T T T", .run = logic_3},
    {"lop3(.and|.or).b32", "T|pred = T T T T pred", .run = logic_3},

    {"shl(.b16|.b32)", SHIFT(shift_left_32, shift_left_by_32, false)},
    {"shl.b64", SHIFT(shift_left_64, shift_left_by_64, false)},
    {"shr(.b16|.u16|.b32|.u32)", SHIFT(shift_right_u32, shift_right_by_u32, true)},
    {"shr(.s16|.s32)", SHIFT(shift_right_s32, shift_right_by_s32, true)},
    {"shr(.b64|.u64)", SHIFT(shift_right_64, shift_right_by_u64, false)},
    {"shr.s64", SHIFT(shift_right_64, shift_right_by_s64, false)},
    {"shf(.clamp|.wrap)(.l|.r).b32", "T = T T u32", .run = funnel_shift,
     .lower = lower_funnel_shift},

    {"popc.b32", "u32 = T", .run = count_ones_32},
    {"popc.b64", "u32 = T", .run = count_ones_64},
    {"clz.b32", "u32 = T", .run = count_leading_zeros_32},
    {"bfind[.shiftamt]" INTEGERS_32, "u32 = T", .run = find_highest_bit_32},
    {"brev.b32", "T = T", .run = reverse_32},
    {"brev.b64", "T = T", .run = reverse_64},
    {"bfe" INTEGERS_32, "T = T u32 u32", .run = extract_field_32, .lower = lower_extract_field},
    {"bfi.b32", "T = T T u32 u32", .run = insert_field_32},
    {"bmsk(.clamp|.wrap).b32", "T = T T", .run = make_mask},
    {"szext(.clamp|.wrap)" INTEGERS_32, "T = T u32", .run = extend_field},
    {"prmt.b32", "T = T T T", .run = permute_bytes},
    {"prmt.b32(.f4e|.b4e|.rc8|.ecl|.ecr|.rc16)", "T = T T T", .run = permute_bytes_in_mode},
};

EMU_FAMILY(bits, "Logic, shifts and bit fields", forms);
