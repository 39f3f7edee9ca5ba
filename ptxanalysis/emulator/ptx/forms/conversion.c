/* Conversions. The common ones have quick operations, and the general rows take all the others. */
#include "emulator/ptx/lowering.h"

/* Between narrow integers, the source is extended by its own type and then cut to the result's. */
static void lower_resize(ptx_lowering *lowering, const ptx_instruction *instruction) {
    if (!ptx_expect_operands(lowering, 2, 2))
        return;
    emu_type to = ptx_prototype(lowering)->type[0], from = ptx_prototype(lowering)->type[1];
    emu_reg source = ptx_source(lowering, &instruction->operands[1], from);
    emu_reg result = ptx_destination(lowering, &instruction->operands[0], to);
    if (emu_type_bits(to) <= emu_type_bits(from))
        emu_emit_move(lowering->builder, result, source);
    else
        emu_emit_extension(lowering->builder, result, source, from);
}

/* The row's argument is a first operation, which converts to 32 bits and changes no result. With
 * none, the first step extends a small integer. */
static void lower_in_two_steps(ptx_lowering *lowering, const ptx_instruction *instruction) {
    if (!ptx_expect_operands(lowering, 2, 2))
        return;
    emu_builder *builder = lowering->builder;
    emu_type to = ptx_prototype(lowering)->type[0], from = ptx_prototype(lowering)->type[1];
    emu_op first = {lowering->match->form->argument, .ftz = ptx_prototype(lowering)->ftz};
    emu_reg source = ptx_source(lowering, &instruction->operands[1], from);
    emu_reg word =
        first.id != EMU_OP_NONE
            ? emu_compute(builder, first, &source, 1)
            : emu_unpack_field(builder, emu_temporary(builder, EMU_NARROW), source, 0, from);
    emu_reg result = ptx_destination(lowering, &instruction->operands[0], to);
    ptx_emit(lowering, &result, 1, &word, 1);
}

#define INTEGER_ROUNDINGS "(.rni|.rzi|.rmi|.rpi)"
#define NARROW "(.s8|.u8|.s16|.u16|.s32|.u32)"
#define SMALL "(.s8|.u8|.s16|.u16)"

static const ptx_form common_forms[] = {
    {"cvt" NARROW NARROW, NULL, {EMU_OP_FIELD_UNSIGNED}, lower_resize},
    {"cvt" NARROW INTEGERS_64, "T = U", {EMU_OP_LOW_HALF}},
    {"cvt" INTEGERS_64 ".s32", "T = U", {EMU_OP_WIDEN_SIGNED}},
    {"cvt" INTEGERS_64 ".u32", "T = U", {EMU_OP_WIDEN_UNSIGNED}},
    {"cvt" INTEGERS_64 SMALL, NULL, {EMU_OP_WIDEN_SIGNED}, lower_in_two_steps},

    {"cvt.rn[.ftz].f32" SMALL, NULL, {EMU_OP_F32_FROM_S32}, lower_in_two_steps},
    {"cvt.rn[.ftz].f32.s32", "T = U", {EMU_OP_F32_FROM_S32}},
    {"cvt.rn[.ftz].f32.u32", "T = U", {EMU_OP_F32_FROM_U32}},
    {"cvt.rn[.ftz].f32.s64", "T = U", {EMU_OP_F32_FROM_S64}},
    {"cvt.rn[.ftz].f32.u64", "T = U", {EMU_OP_F32_FROM_U64}},
    {"cvt.rn.f64" SMALL, NULL, {EMU_OP_F64_FROM_S32}, lower_in_two_steps},
    {"cvt.rn.f64.s32", "T = U", {EMU_OP_F64_FROM_S32}},
    {"cvt.rn.f64.u32", "T = U", {EMU_OP_F64_FROM_U32}},
    {"cvt.rn.f64.s64", "T = U", {EMU_OP_F64_FROM_S64}},
    {"cvt.rn.f64.u64", "T = U", {EMU_OP_F64_FROM_U64}},

    {"cvt" INTEGER_ROUNDINGS "[.ftz].f32.f32", "T = U", {EMU_OP_ROUND_F32}},
    {"cvt" INTEGER_ROUNDINGS ".f64.f64", "T = U", {EMU_OP_ROUND_F64}},
    {"cvt" INTEGER_ROUNDINGS "[.ftz].s32.f32", "T = U", {EMU_OP_S32_FROM_F32}},
    {"cvt" INTEGER_ROUNDINGS "[.ftz].u32.f32", "T = U", {EMU_OP_U32_FROM_F32}},
    {"cvt" INTEGER_ROUNDINGS ".s32.f64", "T = U", {EMU_OP_S32_FROM_F64}},
    {"cvt" INTEGER_ROUNDINGS ".u32.f64", "T = U", {EMU_OP_U32_FROM_F64}},
    {"cvt" INTEGER_ROUNDINGS INTEGERS_64 "(.f32|.f64)", "T = U", {EMU_OP_WIDE_FROM_FLOAT}},
    {"cvt" INTEGER_ROUNDINGS "[.ftz][.sat]" SMALL ".f32", "T = U", {EMU_OP_SMALL_FROM_F32}},
    {"cvt" INTEGER_ROUNDINGS ".s32.f16",
     NULL,
     {EMU_OP_S32_FROM_F32},
     lower_in_two_steps,
     EMU_OP_F32_FROM_F16},

    {"cvt.f64.f32", "T = U", {EMU_OP_F64_FROM_F32}},
    {"cvt.ftz.f64.f32", NULL, {EMU_OP_F64_FROM_F32}, lower_in_two_steps, EMU_OP_FLUSH_F32},
    {"cvt.ftz.f32.f32", "T = U", {EMU_OP_FLUSH_F32}},
    {"cvt.rn.f32.f64", "T = U", {EMU_OP_F32_FROM_F64}},
    {"cvt[.ftz].sat.f32.f32", "T = U", {EMU_OP_SATURATE_F32}},
    {"cvt[.ftz].f32.f16", "T = U", {EMU_OP_F32_FROM_F16}},
    {"cvt.f32.bf16", "T = U", {EMU_OP_F32_FROM_BF16}},
    {"cvt.rn.f16.f32", "T = U", {EMU_OP_F16_FROM_F32}},
    {"cvt.rn.f16.s32", NULL, {EMU_OP_F16_FROM_F32}, lower_in_two_steps, EMU_OP_F32_FROM_S32},
    {"cvt.rn.f16.u32", NULL, {EMU_OP_F16_FROM_F32}, lower_in_two_steps, EMU_OP_F32_FROM_U32},
    {"cvt.rn.bf16.f32", "T = U", {EMU_OP_BF16_FROM_F32}},
    {"cvt.rn.f16x2.f32", "T = U U", {EMU_OP_F16_PAIR_FROM_F32}},
    {"cvt.rn.bf16x2.f32", "T = U U", {EMU_OP_BF16_PAIR_FROM_F32}},
    {"cvt.rn.tf32.f32", "T = U", {EMU_OP_EVEN_TF32_FROM_F32}},
    {"cvt.rna[.satfinite].tf32.f32", "T = U", {EMU_OP_TF32_FROM_F32}},
};

PTX_FAMILY(conversion, "Common conversions", common_forms, NULL);

#define CLAMPS "[.relu][.satfinite]"
#define INTEGERS "(.s8|.u8|.s16|.u16|.s32|.u32|.s64|.u64)"
#define FLOATS "(.f16|.bf16|.f32|.f64)"
#define FP8 "(.e4m3x2|.e5m2x2)"

static const ptx_form general_forms[] = {
    {"cvt[.sat]" INTEGERS INTEGERS, "T = U", {EMU_OP_INTEGER_TO_INTEGER}},
    {"cvt" INTEGER_ROUNDINGS "[.ftz][.sat]" INTEGERS FLOATS, "T = U", {EMU_OP_FLOAT_TO_INTEGER}},
    {"cvt" ROUNDINGS "[.ftz][.sat]" FLOATS INTEGERS, "T = U", {EMU_OP_TO_FLOAT}},
    {"cvt.f32.f32", "T = U", {EMU_OP_COPY_BITS}},
    {"cvt.f64.f64", "T = U", {EMU_OP_COPY_BITS}},
    {"cvt" ROUNDINGS ".f32.bf16", "T = U", {EMU_OP_COPY_BITS, .constant = 16}},
    {"cvt" INTEGER_ROUNDINGS "[.ftz][.sat]" FLOATS FLOATS, "T = U", {EMU_OP_TO_WHOLE_FLOAT}},
    {"cvt" ANY_ROUNDING "[.ftz][.sat]" FLOATS FLOATS, "T = U", {EMU_OP_TO_FLOAT}},
    {"cvt" CLAMPS "(.rn|.rz)(.f16|.bf16).f32", "T = U", {EMU_OP_TO_CLAMPED}},
    {"cvt" CLAMPS "(.rn|.rz).tf32.f32", "T = U", {EMU_OP_TO_CLAMPED, .constant = 13}},
    {"cvt" CLAMPS "(.rn|.rz)(.f16x2|.bf16x2).f32", "T = U U", {EMU_OP_TO_CLAMPED_PAIR}},
    {"cvt[.relu](.satfinite).rn" FP8 ".f32", "T = U U", {EMU_OP_TO_CLAMPED_PAIR}},
    {"cvt[.relu](.satfinite).rn" FP8 "(.f16x2|.bf16x2)", "T = U", {EMU_OP_TO_CLAMPED_PAIR}},
    {"cvt" CLAMPS ".rn.f16x2" FP8, "T = U", {EMU_OP_TO_CLAMPED_PAIR}},
    {"cvt.pack.sat(.u16|.s16).s32", "b32 = U U", {EMU_OP_PACK_INTEGERS}},
    {"cvt.pack.sat(.u8|.s8|.u4|.s4|.u2|.s2).s32.b32", "b32 = U U V", {EMU_OP_PACK_INTEGERS}},
};

PTX_FAMILY(any_conversion, "All conversions", general_forms, NULL);
