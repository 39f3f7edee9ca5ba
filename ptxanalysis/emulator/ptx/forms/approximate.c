/* The approximate functions. A division is a multiplication by a reciprocal. */
#include "emulator/ptx/lowering.h"

#include "emulator/core/float_format.h"

#include <float.h>
#include <math.h>

static emu_op multiplication(const ptx_lowering *lowering) {
    return (emu_op){EMU_OP_MULTIPLY_F32, .ftz = ptx_prototype(lowering)->ftz};
}

/* The compiler itself takes the reciprocal of a constant, and so more exactly. */
void ptx_make_division_factors(ptx_lowering *lowering, emu_reg operands[2]) {
    emu_builder *builder = lowering->builder;
    uint64_t bits = 0;
    (void)emu_is_constant(builder, operands[1], &bits);
    float divisor = f32_value((uint32_t)bits);
    if (fabsf(divisor) >= FLT_MIN && fabsf(divisor) <= 0x1p126f) {
        /* The caller of the library may have another rounding mode in force. */
        uint64_t inverse = float_convert(EMU_TYPE_F32, EMU_TYPE_F64, f64_bits(1.0 / divisor));
        operands[1] = emu_constant(builder, EMU_NARROW, inverse);
        return;
    }
    emu_op find_scale = *ptx_prototype(lowering);
    find_scale.id = EMU_OP_DIVISOR_SCALE;
    if (!find_scale.ftz || find_scale.division.is_full_range) {
        emu_reg scale = emu_compute(builder, find_scale, &operands[1], 1);
        for (int i = 0; i < 2; i++)
            operands[i] =
                emu_compute(builder, multiplication(lowering), EMU_OPERANDS(operands[i], scale));
    }
    operands[1] =
        emu_compute(builder, (emu_op){EMU_OP_MUFU_RECIPROCAL, .ftz = true}, &operands[1], 1);
}

static void lower_division(ptx_lowering *lowering, const ptx_instruction *instruction) {
    if (!ptx_expect_operands(lowering, 3, 3))
        return;
    emu_reg factors[2];
    for (int i = 0; i < 2; i++)
        factors[i] = ptx_source(lowering, &instruction->operands[1 + i], EMU_TYPE_F32);
    ptx_make_division_factors(lowering, factors);
    emu_reg quotient = ptx_destination(lowering, &instruction->operands[0], EMU_TYPE_F32);
    emu_emit(lowering->builder, multiplication(lowering), &quotient, 1, factors, 2);
}

static const ptx_form forms[] = {
    {"div.approx[.ftz].f32", .lower = lower_division},
    {"div.full[.ftz].f32", .op.division.is_full_range = true, .lower = lower_division},
    {"rcp.approx.f32", "T = T", {EMU_OP_APPROXIMATE_RECIPROCAL}},
    {"rcp.approx.ftz.f32", "T = T", {EMU_OP_MUFU_RECIPROCAL}},
    {"sqrt.approx[.ftz].f32", "T = T", {EMU_OP_APPROXIMATE_SQRT}},
    {"rsqrt.approx[.ftz].f32", "T = T", {EMU_OP_APPROXIMATE_RSQRT}},
    {"lg2.approx[.ftz].f32", "T = T", {EMU_OP_APPROXIMATE_LOG2}},
    {"ex2.approx.f32", "T = T", {EMU_OP_APPROXIMATE_EXP2}},
    {"ex2.approx.ftz.f32", "T = T", {EMU_OP_MUFU_EXP2}},
    {"sin.approx[.ftz].f32", "T = T", {EMU_OP_APPROXIMATE_SINE}},
    {"cos.approx[.ftz].f32", "T = T", {EMU_OP_APPROXIMATE_COSINE}},
    {"tanh.approx.f32", "T = T", {EMU_OP_APPROXIMATE_TANH}},
    {"ex2.approx(.f16|.f16x2)", "T = T", {EMU_OP_APPROXIMATE_EXP2_HALF}},
    {"ex2.approx.ftz(.bf16|.bf16x2)", "T = T", {EMU_OP_APPROXIMATE_EXP2_HALF}},
    {"tanh.approx(.f16|.f16x2|.bf16|.bf16x2)", "T = T", {EMU_OP_APPROXIMATE_TANH_HALF}},
    {"rcp.approx.ftz.f64", "T = T", {EMU_OP_MUFU_RECIPROCAL_F64}},
    {"rsqrt.approx.ftz.f64", "T = T", {EMU_OP_MUFU_RSQRT_F64}},
    {"rsqrt.approx.f64", "T = T", {EMU_OP_APPROXIMATE_RSQRT_F64}},
};

PTX_FAMILY(approximate, "Approximate functions", forms, NULL);
