/* The conversions that programs use in their loops, by the host's own instructions.
 * general/any_conversion.c has the rules in full, and every other form. */
#include "emulator/ops/vector/float_lanes.h"
#include "emulator/ptx/compose.h"

/* Between integers. The source is extended by its own type, and then cut to the result's. */

EMU_NARROW_HANDLER(resize_narrow) {
    emu_type type = (emu_type)at->op->constant;
    put_u32(at, 0, extend_32(get_u32(at, 0), emu_type_bits(type), emu_type_is_signed(type)));
}

static void lower_resize(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 2, 2))
        return;
    emu_type to = emu_prototype(lowering)->type[0], from = emu_prototype(lowering)->type[1];
    emu_reg source = emu_source(lowering, &instruction->operands[1], from);
    emu_reg result = emu_destination(lowering, &instruction->operands[0], to);
    if (emu_type_bits(to) <= emu_type_bits(from) ||
        (from == EMU_TYPE_U16 && emu_is_zero_extended(lowering, source)))
        emu_emit_move(lowering, result, source);
    else
        emu_emit(lowering, &result, 1, &source, 1)->constant = from;
}

EMU_WIDE_HANDLER(widen_s32) {
    put_u64(at, 0, widen_signed(get_half(at, 0)));
}

EMU_WIDE_HANDLER(widen_u32) {
    put_u64(at, 0, widen_unsigned(get_half(at, 0)));
}

EMU_WIDE_HANDLER(cut_64) {
    put_half(at, 0, low_words(get_u64(at, 0)));
}

/* Converts first by the row's `data`, a cvt to 32 bits that changes no result, or if there is none
 * by extending a small integer. */
static void lower_in_two_steps(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 2, 2))
        return;
    emu_type to = emu_prototype(lowering)->type[0], from = emu_prototype(lowering)->type[1];
    emu_reg source = emu_source(lowering, &instruction->operands[1], from);
    emu_reg extended = emu_temporary(lowering, EMU_NARROW);
    if (emu_prototype(lowering)->data)
        emu_emit_as(lowering, emu_prototype(lowering)->data, EMU_REGISTERS(extended, source));
    else
        emu_emit_handler(lowering, resize_narrow, extended, &source, 1)->constant = from;
    emu_reg result = emu_destination(lowering, &instruction->operands[0], to);
    emu_emit(lowering, &result, 1, &extended, 1);
}

/* From integers, to nearest */

EMU_NARROW_HANDLER(f32_from_s32) {
    put_u32(at, 0, (vu32) __builtin_convertvector(get_s32(at, 0), vf32));
}

EMU_NARROW_HANDLER(f32_from_u32) {
    put_u32(at, 0, (vu32) __builtin_convertvector(get_u32(at, 0), vf32));
}

EMU_WIDE_HANDLER(f32_from_s64) {
    put_half(at, 0, (hu32) __builtin_convertvector(get_s64(at, 0), hf32));
}

EMU_WIDE_HANDLER(f32_from_u64) {
    put_half(at, 0, (hu32) __builtin_convertvector(get_u64(at, 0), hf32));
}

EMU_WIDE_HANDLER(f64_from_s32) {
    put_u64(at, 0, (vu64)f64_of_s32(get_half(at, 0)));
}

EMU_WIDE_HANDLER(f64_from_u32) {
    put_u64(at, 0, (vu64)f64_of_u32(get_half(at, 0)));
}

EMU_WIDE_HANDLER(f64_from_s64) {
    put_u64(at, 0, (vu64) __builtin_convertvector(get_s64(at, 0), vf64));
}

EMU_WIDE_HANDLER(f64_from_u64) {
    put_u64(at, 0, (vu64) __builtin_convertvector(get_u64(at, 0), vf64));
}

/* To whole numbers. Adding a power of two with no fraction bits rounds to nearest, and the other
 * modes then step back if that went the wrong way. */

#define WHOLE_NUMBER(name, floats, words, magnitude, choose, no_fraction)                          \
    EMU_OUTLINE floats name(floats x, emu_rounding rounding) {                                     \
        floats size = magnitude(x), zero = {0}, whole = size + (no_fraction) - (no_fraction);      \
        if (rounding != EMU_ROUND_NEAREST) {                                                       \
            floats below = whole - choose(whole > size, zero + 1, zero);                           \
            floats outward = rounding == EMU_ROUND_ZERO ? zero                                     \
                             : rounding == EMU_ROUND_UP ? x                                        \
                                                        : -x;                                      \
            whole = below + choose(outward > below, zero + 1, zero);                               \
        }                                                                                          \
        return choose(size < (no_fraction), (floats)((words)whole | ((words)x ^ (words)size)), x); \
    }

WHOLE_NUMBER(whole_f32, vf32, vu32, magnitude_f32, select_f32, 0x1p23f)
WHOLE_NUMBER(whole_f64, vf64, vu64, magnitude_f64, select_f64, 0x1p52)

EMU_INLINE vf32 get_flushed(const emu_slice *at) {
    return at->op->ftz ? flush_f32(get_f32(at, 0)) : get_f32(at, 0);
}

EMU_NARROW_HANDLER(round_f32) {
    put_u32(at, 0, canonical_f32(whole_f32(get_flushed(at), at->op->rounding)));
}

EMU_WIDE_HANDLER(round_f64) {
    vf64 x = get_f64(at, 0);
    put_u64(at, 0, with_nan_of(whole_f64(x, at->op->rounding), x, x, x));
}

/* To integers, which saturate. The host's conversion cuts toward zero, so that needs no rounding.
 */

EMU_INLINE vf32 get_whole_f32(const emu_slice *at) {
    emu_rounding rounding = at->op->rounding;
    return rounding == EMU_ROUND_ZERO ? get_f32(at, 0) : whole_f32(get_flushed(at), rounding);
}

EMU_INLINE vf64 get_whole_f64(const emu_slice *at) {
    emu_rounding rounding = at->op->rounding;
    return rounding == EMU_ROUND_ZERO ? get_f64(at, 0) : whole_f64(get_f64(at, 0), rounding);
}

EMU_INLINE vu32 saturated_s32(vf32 x) {
    vs32 fits = magnitude_f32(x) < 0x1p31f;
    vu32 value = (vu32) __builtin_convertvector((vf32)((vs32)x & fits), vs32);
    return value | (vu32)(x >= 0x1p31f) >> 1 | (vu32)(x <= -0x1p31f) << 31;
}

EMU_NARROW_HANDLER(s32_from_f32) {
    put_u32(at, 0, saturated_s32(get_whole_f32(at)));
}

EMU_NARROW_HANDLER(u32_from_f32) {
    vf32 x = get_whole_f32(at);
    vs32 is_large = x >= 0x1p31f;
    vu32 rest = saturated_s32(x - (vf32)((vs32)all_f32(0x1p31f) & is_large));
    put_u32(at, 0, (rest | (vu32)is_large << 31) & (vu32)(x > 0));
}

EMU_NARROW_HANDLER(small_from_f32) {
    bool is_signed = emu_type_is_signed(at->op->type[0]);
    vs32 greatest = (vs32)all_32(UINT32_MAX >> (32 - emu_type_bits(at->op->type[0]) + is_signed));
    vs32 value = (vs32)saturated_s32(get_whole_f32(at));
    put_u32(at, 0,
            (vu32)greatest_s32(least_s32(value, greatest), ~greatest & (is_signed ? -1 : 0)));
}

/* A NaN gives the top bit alone, as what is too negative does. */
EMU_WIDE_HANDLER(s32_from_f64) {
    vf64 x = get_whole_f64(at), zero = {0};
    x = select_f64(x > INT32_MIN, x, zero + INT32_MIN);
    put_half(at, 0, s32_of_f64(select_f64(x < INT32_MAX, x, zero + INT32_MAX)));
}

EMU_INLINE vu64 saturated_s64(vf64 x) {
    vs64 fits = magnitude_f64(x) < 0x1p63;
    vu64 value = (vu64) __builtin_convertvector((vf64)((vs64)x & fits), vs64);
    return select_64(fits, value, SIGN_64 ^ (vu64)(x > 0));
}

EMU_WIDE_HANDLER(u32_from_f64) {
    vf64 x = get_whole_f64(at), zero = {0};
    vs64 is_nan = is_nan_f64(x);
    x = select_f64(x > 0, select_f64(x < UINT32_MAX, x, zero + UINT32_MAX), zero);
    put_half(at, 0, low_words(saturated_s64(x) | ((vu64)is_nan & SIGN_32)));
}

/* To either 64-bit type, from f32 or f64. */
EMU_WIDE_HANDLER(wide_from_float) {
    vf64 x = at->op->type[1] == EMU_TYPE_F64 ? get_f64(at, 0) : f64_of_f32(get_half(at, 0)),
         zero = {0};
    if (at->op->rounding != EMU_ROUND_ZERO)
        x = whole_f64(x, at->op->rounding);
    if (at->op->type[0] == EMU_TYPE_S64) {
        put_u64(at, 0, saturated_s64(x));
        return;
    }
    vs64 is_large = x >= 0x1p63;
    vu64 rest = saturated_s64(x - select_f64(is_large, zero + 0x1p63, zero));
    put_u64(at, 0, (rest | (vu64)is_large << 63) & ~(vu64)(x <= 0));
}

/* Between floating-point formats, to nearest */

EMU_WIDE_HANDLER(f64_from_f32) {
    put_u64(at, 0, (vu64)f64_of_f32(get_half(at, 0)));
}

EMU_WIDE_HANDLER(f32_from_f64) {
    put_half(at, 0, (hu32) __builtin_convertvector(get_f64(at, 0), hf32));
}

EMU_NARROW_HANDLER(flush) {
    put_u32(at, 0, canonical_f32(get_flushed(at)));
}

EMU_NARROW_HANDLER(saturate) {
    put_u32(at, 0, (vu32)saturate_f32(get_flushed(at)));
}

EMU_NARROW_HANDLER(f32_from_f16) {
    put_u32(at, 0, canonical_f32(f32_of_f16(get_u32(at, 0))));
}

EMU_NARROW_HANDLER(f32_from_bf16) {
    put_u32(at, 0, (vu32)f32_of_bf16(get_u32(at, 0)));
}

EMU_NARROW_HANDLER(f16_from_f32) {
    put_u32(at, 0, f16_of_f32(get_f32(at, 0)));
}

EMU_NARROW_HANDLER(bf16_from_f32) {
    put_u32(at, 0, bf16_of_f32(get_f32(at, 0)));
}

EMU_NARROW_HANDLER(f16_pair_from_f32) {
    put_u32(at, 0, f16_of_f32(get_f32(at, 0)) << 16 | f16_of_f32(get_f32(at, 1)));
}

EMU_NARROW_HANDLER(bf16_pair_from_f32) {
    put_u32(at, 0, bf16_of_f32(get_f32(at, 0)) << 16 | bf16_of_f32(get_f32(at, 1)));
}

/* Ties away from zero. The GPU does this on the bits, so that a NaN is only cut short, which may
 * make it an infinity, and .satfinite (the first choice) takes a step back from a NaN too. */
EMU_NARROW_HANDLER(tf32_from_f32) {
    const uint32_t unit = 0x2000;
    vu32 x = get_u32(at, 0);
    x = (x + ((vu32)((x & F32_INFINITY) != F32_INFINITY) & unit / 2)) & -unit;
    if (at->op->choice[0])
        x -= (vu32)((x & F32_INFINITY) == F32_INFINITY) & unit;
    put_u32(at, 0, x);
}

EMU_NARROW_HANDLER(even_tf32_from_f32) {
    vu32 x = canonical_f32(get_f32(at, 0));
    put_u32(at, 0, (x + ((0xfff + (x >> 13 & 1)) & (vu32)(x != F32_NAN))) & ~0x1fffu);
}

#define AFTER(first_step) .lower = lower_in_two_steps, .data = (first_step)
#define NARROW "(.s8|.u8|.s16|.u16|.s32|.u32)"
#define SMALL "(.s8|.u8|.s16|.u16)"

static const emu_form forms[] = {
    {"cvt" NARROW NARROW, .run = resize_narrow, .lower = lower_resize},
    {"cvt" NARROW INTEGERS_64, "T = U", .run = cut_64},
    {"cvt" INTEGERS_64 ".s32", "T = U", .run = widen_s32},
    {"cvt" INTEGERS_64 ".u32", "T = U", .run = widen_u32},
    {"cvt" INTEGERS_64 SMALL, .run = widen_s32, AFTER(NULL)},

    {"cvt.rn[.ftz].f32" SMALL, .run = f32_from_s32, AFTER(NULL)},
    {"cvt.rn[.ftz].f32.s32", "T = U", .run = f32_from_s32},
    {"cvt.rn[.ftz].f32.u32", "T = U", .run = f32_from_u32},
    {"cvt.rn[.ftz].f32.s64", "T = U", .run = f32_from_s64},
    {"cvt.rn[.ftz].f32.u64", "T = U", .run = f32_from_u64},
    {"cvt.rn.f64" SMALL, .run = f64_from_s32, AFTER(NULL)},
    {"cvt.rn.f64.s32", "T = U", .run = f64_from_s32},
    {"cvt.rn.f64.u32", "T = U", .run = f64_from_u32},
    {"cvt.rn.f64.s64", "T = U", .run = f64_from_s64},
    {"cvt.rn.f64.u64", "T = U", .run = f64_from_u64},

    {"cvt" INTEGER_ROUNDINGS "[.ftz].f32.f32", "T = U", .run = round_f32},
    {"cvt" INTEGER_ROUNDINGS ".f64.f64", "T = U", .run = round_f64},
    {"cvt" INTEGER_ROUNDINGS "[.ftz].s32.f32", "T = U", .run = s32_from_f32},
    {"cvt" INTEGER_ROUNDINGS "[.ftz].u32.f32", "T = U", .run = u32_from_f32},
    {"cvt" INTEGER_ROUNDINGS ".s32.f64", "T = U", .run = s32_from_f64},
    {"cvt" INTEGER_ROUNDINGS ".u32.f64", "T = U", .run = u32_from_f64},
    {"cvt" INTEGER_ROUNDINGS INTEGERS_64 "(.f32|.f64)", "T = U", .run = wide_from_float},
    {"cvt" INTEGER_ROUNDINGS "[.ftz][.sat]" SMALL ".f32", "T = U", .run = small_from_f32},
    {"cvt" INTEGER_ROUNDINGS ".s32.f16", .run = s32_from_f32, AFTER("cvt.f32.f16")},

    {"cvt.f64.f32", "T = U", .run = f64_from_f32},
    {"cvt.ftz.f64.f32", .run = f64_from_f32, AFTER("cvt.ftz.f32.f32")},
    {"cvt.ftz.f32.f32", "T = U", .run = flush},
    {"cvt.rn.f32.f64", "T = U", .run = f32_from_f64},
    {"cvt[.ftz].sat.f32.f32", "T = U", .run = saturate},
    {"cvt[.ftz].f32.f16", "T = U", .run = f32_from_f16},
    {"cvt.f32.bf16", "T = U", .run = f32_from_bf16},
    {"cvt.rn.f16.f32", "T = U", .run = f16_from_f32},
    {"cvt.rn.f16.s32", .run = f16_from_f32, AFTER("cvt.rn.f32.s32")},
    {"cvt.rn.f16.u32", .run = f16_from_f32, AFTER("cvt.rn.f32.u32")},
    {"cvt.rn.bf16.f32", "T = U", .run = bf16_from_f32},
    {"cvt.rn.f16x2.f32", "T = U U", .run = f16_pair_from_f32},
    {"cvt.rn.bf16x2.f32", "T = U U", .run = bf16_pair_from_f32},
    {"cvt.rn.tf32.f32", "T = U", .run = even_tf32_from_f32},
    {"cvt.rna[.satfinite].tf32.f32", "T = U", .run = tf32_from_f32},
};

EMU_FAMILY(conversion, "Common conversions", forms);
