/* Logic, shifts, and the counting and moving of bits. */
#include "emulator/ops/vector/integer_lanes.h"

/* Logic */

#define LOGIC_HANDLERS(name, operator)                             \
    EMU_SLICE_HANDLER(name##_PREDICATE, EMU_LANES) {               \
        put_bits(at, 0, get_bits(at, 0) operator get_bits(at, 1)); \
    }                                                              \
    EMU_NARROW_HANDLER(name##_32) {                                \
        put_u32(at, 0, get_u32(at, 0) operator get_u32(at, 1));    \
    }                                                              \
    EMU_WIDE_HANDLER(name##_64) {                                  \
        put_u64(at, 0, get_u64(at, 0) operator get_u64(at, 1));    \
    }

LOGIC_HANDLERS(AND, &)
LOGIC_HANDLERS(OR, |)
LOGIC_HANDLERS(XOR, ^)

EMU_SLICE_HANDLER(NOT_PREDICATE, EMU_LANES) {
    put_bits(at, 0, ~get_bits(at, 0));
}

EMU_NARROW_HANDLER(NOT_32) {
    put_u32(at, 0, ~get_u32(at, 0));
}

EMU_WIDE_HANDLER(NOT_64) {
    put_u64(at, 0, ~get_u64(at, 0));
}

/* Each bit of `mask_bits` picks that bit of `yes` if it is set, and of `no` otherwise. */
EMU_INLINE vu32 pick_bits(vu32 mask_bits, vu32 yes, vu32 no) {
    return select_32((vs32)mask_bits, yes, no);
}

/* Bit 4a + 2b + c of the table is the answer for those bits of the operands. */
EMU_OUTLINE vu32 look_up_bits(vu32 a, vu32 b, vu32 c, vu32 table) {
    vu32 by_c[4];
    for (int i = 0; i < 4; i++)
        by_c[i] = pick_bits(c, -(table >> (2 * i + 1) & 1), -(table >> 2 * i & 1));
    return pick_bits(a, pick_bits(b, by_c[3], by_c[2]), pick_bits(b, by_c[1], by_c[0]));
}

EMU_NARROW_HANDLER(LOGIC_3) {
    vu32 result = look_up_bits(get_u32(at, 0), get_u32(at, 1), get_u32(at, 2), get_u32(at, 3));
    if (at->op->dst_count > 1) {
        vs32 other = condition_32(get_bits(at, 4), at->lane);
        put_bits(
            at, 1,
            bits_32(at->op->logic.ands_predicate ? (result != 0) & other : (result != 0) | other));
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

EMU_NARROW_HANDLER(SHIFT_LEFT_32) {
    put_u32(at, 0, shifted_left(get_u32(at, 0), get_u32(at, 1)));
}

EMU_NARROW_HANDLER(SHIFT_RIGHT_U32) {
    put_u32(at, 0, shifted_right(get_u32(at, 0), get_u32(at, 1)));
}

EMU_NARROW_HANDLER(SHIFT_RIGHT_S32) {
    put_u32(at, 0, (vu32)(get_s32(at, 0) >> (vs32)least_u32(get_u32(at, 1), all_32(31))));
}

EMU_WIDE_HANDLER(SHIFT_LEFT_64) {
    vu64 amount = widen_unsigned(get_half(at, 1));
    put_u64(at, 0, get_u64(at, 0) << (amount & 63) & (vu64)(amount >> 6 == 0));
}

EMU_INLINE vu64 shifted_right_64(const emu_slice *at, bool is_signed) {
    vu64 amount = widen_unsigned(get_half(at, 1)), value = get_u64(at, 0);
    vu64 sign = is_signed ? -(value >> 63) : (vu64){0};
    return ((value ^ sign) >> (amount & 63) & (vu64)(amount >> 6 == 0)) ^ sign;
}

EMU_WIDE_HANDLER(SHIFT_RIGHT_U64) {
    put_u64(at, 0, shifted_right_64(at, false));
}

EMU_WIDE_HANDLER(SHIFT_RIGHT_S64) {
    put_u64(at, 0, shifted_right_64(at, true));
}

/* These shift by `constant`, which is less than the width. */

EMU_NARROW_HANDLER(SHIFT_LEFT_32_BY_CONSTANT) {
    put_u32(at, 0, get_u32(at, 0) << (int)at->op->constant);
}

EMU_NARROW_HANDLER(SHIFT_RIGHT_U32_BY_CONSTANT) {
    put_u32(at, 0, get_u32(at, 0) >> (int)at->op->constant);
}

EMU_NARROW_HANDLER(SHIFT_RIGHT_S32_BY_CONSTANT) {
    put_u32(at, 0, (vu32)(get_s32(at, 0) >> (int)at->op->constant));
}

EMU_WIDE_HANDLER(SHIFT_LEFT_64_BY_CONSTANT) {
    put_u64(at, 0, get_u64(at, 0) << (int)at->op->constant);
}

EMU_WIDE_HANDLER(SHIFT_RIGHT_U64_BY_CONSTANT) {
    put_u64(at, 0, get_u64(at, 0) >> (int)at->op->constant);
}

EMU_WIDE_HANDLER(SHIFT_RIGHT_S64_BY_CONSTANT) {
    put_u64(at, 0, (vu64)(get_s64(at, 0) >> (int)at->op->constant));
}

/* An amount that is not clamped wraps round at 32. */
EMU_INLINE vu32 get_amount(const emu_slice *at, int source) {
    return get_u32(at, source) & (at->op->shift.clamps ? UINT32_MAX : 31);
}

EMU_NARROW_HANDLER(FUNNEL_SHIFT) {
    vu32 amount = least_u32(get_amount(at, 2), all_32(32));
    if (at->op->shift.is_left)
        amount = 32 - amount;
    put_u32(at, 0,
            shifted_right(get_u32(at, 0), amount) | shifted_left(get_u32(at, 1), 32 - amount));
}

/* Shifts right by `constant`, which is from 1 to 31. Rotations are made of this. */
EMU_NARROW_HANDLER(FUNNEL_SHIFT_BY_CONSTANT) {
    int amount = (int)at->op->constant;
    put_u32(at, 0, get_u32(at, 0) >> amount | get_u32(at, 1) << (32 - amount));
}

/* Counts */

EMU_INLINE vu32 leading_zeros(vu32 x) {
#if defined(EMU_AVX512)
    return (vu32)_mm512_lzcnt_epi32((__m512i)x);
#else
    /* The count comes from a float's exponent. Once no two set bits are adjacent, rounding cannot
     * raise that exponent. */
    vs32 exponent = (vs32) __builtin_convertvector((vs32)(x & ~(x >> 1)), vf32) >> 23;
    return (vu32)(least_s32(158 - exponent, (vs32)all_32(32)) & ~((vs32)x >> 31));
#endif
}

EMU_NARROW_HANDLER(COUNT_ONES_32) {
    put_u32(at, 0, count_bits_32(get_u32(at, 0)));
}

EMU_WIDE_HANDLER(COUNT_ONES_64) {
    vu64 counts = (vu64)count_bits_32((vu32)get_u64(at, 0));
    put_half(at, 0, low_words(counts + (counts >> 32)));
}

EMU_NARROW_HANDLER(COUNT_LEADING_ZEROS_32) {
    put_u32(at, 0, leading_zeros(get_u32(at, 0)));
}

EMU_NARROW_HANDLER(FIND_HIGHEST_BIT_32) {
    vu32 value = get_u32(at, 0);
    if (at->op->type[0] == EMU_TYPE_S32)
        value ^= (vu32)((vs32)value >> 31);
    vu32 zeros = leading_zeros(value);
    put_u32(at, 0, (zeros ^ (at->op->find.gives_shift ? 0 : 31)) | (vu32)(value == 0));
}

/* Fields */

EMU_OUTLINE vu32 reversed(vu32 x) {
    x = pick_bits(all_32(0x55555555), x >> 1, x << 1);
    x = pick_bits(all_32(0x33333333), x >> 2, x << 2);
    x = pick_bits(all_32(0x0f0f0f0f), x >> 4, x << 4);
    x = pick_bits(all_32(0x00ff00ff), x >> 8, x << 8);
    return x >> 16 | x << 16;
}

EMU_NARROW_HANDLER(REVERSE_32) {
    put_u32(at, 0, reversed(get_u32(at, 0)));
}

EMU_WIDE_HANDLER(REVERSE_64) {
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

EMU_NARROW_HANDLER(EXTRACT_FIELD_32) {
    put_u32(
        at, 0,
        field_of(get_u32(at, 0), get_u32(at, 1), get_u32(at, 2), at->op->type[0] == EMU_TYPE_S32));
}

EMU_NARROW_HANDLER(INSERT_FIELD_32) {
    vu32 position = get_u32(at, 2) & 0xff;
    vu32 mask = shifted_left(low_ones(get_u32(at, 3) & 0xff), position);
    put_u32(at, 0, pick_bits(mask, shifted_left(get_u32(at, 0), position), get_u32(at, 1)));
}

EMU_NARROW_HANDLER(MAKE_MASK) {
    put_u32(at, 0, shifted_left(low_ones(get_amount(at, 1)), get_amount(at, 0)));
}

EMU_NARROW_HANDLER(EXTEND_FIELD) {
    put_u32(at, 0,
            field_of(get_u32(at, 0), all_32(0), least_u32(get_amount(at, 1), all_32(32)),
                     at->op->type[0] == EMU_TYPE_S32));
}

/* Each of the selector's low four nibbles names a byte of b:a, or with its top bit that byte's
 * sign. */
EMU_OUTLINE vu32 permuted_bytes(vu32 a, vu32 b, vu32 selector) {
#if defined(EMU_AVX)
    if (!bits_32((selector & 0x8888) != 0)) { /* Usually no nibble asks for a sign. */
        vu32 pairs = (selector & 0xff) | (selector & 0xff00) << 8;
        vu32 nibbles = (pairs | pairs << 4) & 0x07070707;
        vu32 indices = (nibbles & 0x03030303) + (lane_numbers_32() & 3) * 0x04040404;
        /* An index with its top bit set gives a zero. */
        vu32 is_of_b = nibbles << 5 & 0x80808080;
        return (vu32)X86(shuffle_epi8)((x86_integers)a, (x86_integers)(indices | is_of_b)) |
               (vu32)X86(shuffle_epi8)((x86_integers)b,
                                       (x86_integers)(indices | (is_of_b ^ 0x80808080)));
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

EMU_NARROW_HANDLER(PERMUTE_BYTES) {
    put_u32(at, 0, permuted_bytes(get_u32(at, 0), get_u32(at, 1), get_u32(at, 2)));
}

/* Each emu_permute_mode has four selectors, of which the third source's low two bits choose one. */
EMU_NARROW_HANDLER(PERMUTE_BYTES_IN_MODE) {
    static const _Alignas(64)
        uint32_t modes[][16] = {{0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
                                {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
                                {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
    vu32 selector = permute_32(*(const vu32 *)modes[at->op->permute.mode], get_u32(at, 2) & 3);
    put_u32(at, 0, permuted_bytes(get_u32(at, 0), get_u32(at, 1), selector));
}
