/* Matrix loads, stores and products. ops/fragment.h says how a matrix lies in registers. */
#include "emulator/ptx/lowering.h"

#include "emulator/ops/fragment.h"

#include <stdlib.h>

/* Reads a modifier such as .m16n8k8, which a row has already matched. */
static matrix_shape shape_of(const ptx_opcode *opcode) {
    matrix_shape shape = {0};
    for (uint32_t i = 0; i < opcode->modifier_count && !shape.k; i++) {
        char *rest = (char *)opcode->modifiers[i];
        if (rest[0] != 'm' || rest[1] < '0' || rest[1] > '9')
            continue;
        shape.m = (unsigned)strtoul(rest + 1, &rest, 10);
        shape.n = (unsigned)strtoul(rest + 1, &rest, 10);
        shape.k = (unsigned)strtoul(rest + 1, &rest, 10);
    }
    return shape;
}

/* Loads and stores */

static void lower_matrices(ptx_lowering *lowering, const ptx_instruction *instruction) {
    (void)instruction;
    const emu_op *op = ptx_emit_form(lowering);
    if (op->dst_count + op->src_count - 1u != op->matrix.count)
        emu_reject(lowering->builder, "a register count other than its .x modifier's");
}

static void lower_fragment(ptx_lowering *lowering, const ptx_instruction *instruction) {
    fragment_plan *plan = emu_program_alloc(lowering->builder, sizeof *plan);
    if (!plan || !ptx_expect_operands(lowering, 2, 3))
        return;
    const ptx_operand *operands = instruction->operands;
    const ptx_opcode *opcode = instruction->opcode;
    bool is_store = ptx_has_modifier(opcode, "store");
    fragment_role role = ptx_has_modifier(opcode, "a")   ? FRAGMENT_A
                         : ptx_has_modifier(opcode, "b") ? FRAGMENT_B
                                                         : FRAGMENT_ACCUMULATOR;
    emu_type type = ptx_prototype(lowering)->type[0], word = word_type(type);
    unsigned registers =
        emu_plan_fragment(role, type, shape_of(opcode), ptx_has_modifier(opcode, "row"), plan);
    emu_reg sources[2 + MAX_FRAGMENT_REGISTERS], results[MAX_FRAGMENT_REGISTERS];
    sources[0] = ptx_generic_address(lowering, &operands[!is_store], lowering->match->space);
    sources[1] = instruction->operand_count > 2
                     ? ptx_source(lowering, &operands[2], EMU_TYPE_S32)
                     : emu_constant(lowering->builder, EMU_NARROW,
                                    plan->line_bytes * 8 / plan->element_bits);
    size_t count =
        is_store ? ptx_sources(lowering, &operands[1], word, sources + 2, MAX_FRAGMENT_REGISTERS)
                 : ptx_destinations(lowering, &operands[0], word, results, MAX_FRAGMENT_REGISTERS);
    if (count != registers)
        emu_reject(lowering->builder, "a fragment with the wrong number of registers");
    emu_op op = {is_store ? EMU_OP_STORE_FRAGMENT : EMU_OP_LOAD_FRAGMENT, .type = {type},
                 .data = plan};
    emu_emit(lowering->builder, op, results, is_store ? 0 : count, sources,
             is_store ? 2 + count : 2);
}

#define BLOCKS "(.x1|.x2|.x4)[.trans].sync.aligned.m8n8[.shared|.shared::cta].b16"
#define FACTOR "wmma.load(.a|.b)(.row|.col).sync[.aligned][.global|.shared|.shared::cta]"
#define SUM "wmma(.c|.d)(.row|.col)(.load|.store).sync[.aligned][.global|.shared|.shared::cta]"
#define K16 "(.m16n16k16|.m8n32k16|.m32n8k16)"

static const ptx_modifier move_modifiers[] = {
    PTX_SETS("x1", matrix.count, 1),
    PTX_SETS("x2", matrix.count, 2),
    PTX_SETS("x4", matrix.count, 4),
    PTX_SETS("trans", matrix.transposes, true),
    {0},
};

static const ptx_form move_forms[] = {
    {"ldmatrix" BLOCKS, "{b32} = @", {EMU_OP_LOAD_MATRICES}, lower_matrices},
    {"stmatrix" BLOCKS, "@ {b32}", {EMU_OP_STORE_MATRICES}, lower_matrices},
    {"movmatrix.sync.aligned.m8n8.trans.b16", "b32 = b32", {EMU_OP_TRANSPOSE_MATRIX}},
    {FACTOR K16 "(.f16|.bf16|.s8|.u8)", .lower = lower_fragment},
    {FACTOR ".m16n16k8.tf32", .lower = lower_fragment},
    {FACTOR ".m8n8k4.f64", .lower = lower_fragment},
    {FACTOR ".m8n8k32(.s4|.u4)", .lower = lower_fragment},
    {FACTOR ".m8n8k128.b1", .lower = lower_fragment},
    {SUM K16 "(.f16|.f32|.s32)", .lower = lower_fragment},
    {SUM ".m16n16k8.f32", .lower = lower_fragment},
    {SUM ".m8n8k4.f64", .lower = lower_fragment},
    {SUM "(.m8n8k32|.m8n8k128).s32", .lower = lower_fragment},
};

PTX_FAMILY(matrix_move, "Matrix loads and stores", move_forms, move_modifiers);

/* Products */

enum { IS_WMMA = 1, IS_SPARSE = 2 }; /* a row's argument */

static product_plan plan_of(const emu_op *op, const ptx_opcode *opcode, unsigned kind) {
    /* wmma names only the types of D and C if the factors are f16. */
    product_plan plan = {.result = op->type[0],
                         .left = op->type[2] ? op->type[1] : EMU_TYPE_F16,
                         .right = op->type[2] ? op->type[2] : EMU_TYPE_F16,
                         .addend = op->type[2] ? op->type[3] : op->type[1],
                         .is_sparse = kind & IS_SPARSE,
                         .is_clamped = op->satfinite,
                         .is_xor = ptx_has_modifier(opcode, "xor")};
    emu_plan_product(&plan, shape_of(opcode));
    if (kind & IS_WMMA && plan.left == EMU_TYPE_TF32)
        plan.blocks_at_once = 1;
    return plan;
}

/* Appends `count` registers of a fragment, from `first`. */
static void add_sources(ptx_lowering *lowering, const ptx_operand *fragment, emu_type element,
                        unsigned first, unsigned count, emu_reg *sources, size_t *used) {
    emu_reg all[MAX_FRAGMENT_REGISTERS] = {0};
    if (ptx_sources(lowering, fragment, word_type(element), all, MAX_FRAGMENT_REGISTERS) <
        first + count) {
        emu_reject(lowering->builder, "a fragment with too few registers");
        return;
    }
    memcpy(sources + *used, all + first, count * sizeof *all);
    *used += count;
}

static void lower_product(ptx_lowering *lowering, const ptx_instruction *instruction) {
    product_plan *plan = emu_program_alloc(lowering->builder, sizeof *plan);
    if (!plan)
        return;
    *plan = plan_of(ptx_prototype(lowering), instruction->opcode, lowering->match->form->argument);
    if (!ptx_expect_operands(lowering, plan->is_sparse ? 6 : 4, plan->is_sparse ? 6 : 4))
        return;
    const ptx_operand *operands = instruction->operands;
    const tiling *tiles = &plan->tiling;
    emu_reg sources[EMU_MAX_OPERANDS], results[MAX_FRAGMENT_REGISTERS];
    size_t used = 0;
    for (unsigned i = 0; i < tiles->tiles; i++) {
        add_sources(lowering, &operands[1 + tiles->is_transposed], plan->left,
                    tiles->shares_left ? 0 : i * plan->left_count, plan->left_count, sources,
                    &used);
        add_sources(lowering, &operands[2 - tiles->is_transposed], plan->right,
                    tiles->shares_left ? i * plan->right_count : 0, plan->right_count, sources,
                    &used);
        add_sources(lowering, &operands[3], plan->addend, i * plan->addend_count,
                    plan->addend_count, sources, &used);
    }
    if (plan->is_sparse) {
        sources[used++] = ptx_source(lowering, &operands[4], EMU_TYPE_B32);
        plan->selector = operands[5].kind == PTX_OPERAND_INTEGER ? operands[5].bits & 3 : 0;
    }
    size_t count = ptx_destinations(lowering, &operands[0], word_type(plan->result), results,
                                    MAX_FRAGMENT_REGISTERS);
    if (count != (size_t)tiles->tiles * tiles->row_blocks * (plan->result == EMU_TYPE_F16 ? 1 : 2))
        emu_reject(lowering->builder, "a result with the wrong number of registers");
    ptx_emit(lowering, results, count, sources, used)->data = plan;
}

#define PRODUCT(kind) NULL, {EMU_OP_MMA}, lower_product, (kind)
#define MMA "mma.sync.aligned.row.col"
#define SPARSE "mma(.sp|.sp::ordered_metadata).sync.aligned.row.col"
#define WMMA "wmma.mma.sync[.aligned](.row|.col)(.row|.col)"
#define WMMA_K16 WMMA "(.m16n16k16|.m8n32k16|.m32n8k16)"
#define F16 "(.f16|.f32).f16.f16(.f16|.f32)"
#define BF16 ".f32.bf16.bf16.f32"
#define TF32 ".f32.tf32.tf32.f32"
#define FP8 "(.f16|.f32)(.e4m3|.e5m2)(.e4m3|.e5m2)(.f16|.f32)"
#define F64 ANY_ROUNDING ".f64.f64.f64.f64"
#define INT8 "[.satfinite].s32(.s8|.u8)(.s8|.u8).s32"
#define INT4 "[.satfinite].s32(.s4|.u4)(.s4|.u4).s32"
#define BITS "(.and|.xor).popc.s32.b1.b1.s32"

static const ptx_form product_forms[] = {
    {MMA "(.m16n8k8|.m16n8k16)" F16, PRODUCT(0)},
    {MMA "(.m16n8k8|.m16n8k16)" BF16, PRODUCT(0)},
    {MMA "(.m16n8k4|.m16n8k8)" TF32, PRODUCT(0)},
    {MMA "(.m16n8k16|.m16n8k32)" FP8, PRODUCT(0)},
    {MMA "(.m8n8k4|.m16n8k4|.m16n8k8|.m16n8k16)" F64, PRODUCT(0)},
    {MMA "(.m8n8k16|.m16n8k16|.m16n8k32)" INT8, PRODUCT(0)},
    {MMA "(.m8n8k32|.m16n8k32|.m16n8k64)" INT4, PRODUCT(0)},
    {MMA "(.m8n8k128|.m16n8k128|.m16n8k256)" BITS, PRODUCT(0)},
    {SPARSE "(.m16n8k16|.m16n8k32)" F16, PRODUCT(IS_SPARSE)},
    {SPARSE "(.m16n8k16|.m16n8k32)" BF16, PRODUCT(IS_SPARSE)},
    {SPARSE "(.m16n8k8|.m16n8k16)" TF32, PRODUCT(IS_SPARSE)},
    {SPARSE "(.m16n8k32|.m16n8k64)" INT8, PRODUCT(IS_SPARSE)},
    {WMMA_K16 "(.f16|.f32)(.f16|.f32)", PRODUCT(IS_WMMA)},
    {WMMA_K16 BF16, PRODUCT(IS_WMMA)},
    {WMMA_K16 INT8, PRODUCT(IS_WMMA)},
    {WMMA ".m16n16k8" TF32, PRODUCT(IS_WMMA)},
    {WMMA ".m8n8k4" F64, PRODUCT(IS_WMMA)},
    {WMMA ".m8n8k32" INT4, PRODUCT(IS_WMMA)},
    {WMMA ".m8n8k128" BITS, PRODUCT(IS_WMMA)},
};

PTX_FAMILY(mma, "Matrix products", product_forms, NULL);

/* Volta's shape, in which each quad pair computes a product of its own */

static void lower_quad_product(ptx_lowering *lowering, const ptx_instruction *instruction) {
    (void)instruction;
    enum { FACTOR_REGISTERS = 4 };
    const emu_op *op = ptx_emit_form(lowering);
    if (op->dst_count != emu_type_bits(op->type[0]) / 4 ||
        op->src_count != FACTOR_REGISTERS + emu_type_bits(op->type[3]) / 4)
        emu_reject(lowering->builder, "a fragment with the wrong number of registers");
}

#define QUAD_TYPES(layouts, a_by_row, b_by_row, types)                                           \
    {                                                                                            \
        "mma.sync.aligned.m8n8k4" layouts types, "{b32} = {b32} {b32} {b32}",                    \
            {EMU_OP_QUAD_MMA, .matrix = {.is_a_by_row = (a_by_row), .is_b_by_row = (b_by_row)}}, \
            lower_quad_product                                                                   \
    }
#define QUADS(...)                                                                             \
    QUAD_TYPES(__VA_ARGS__, ".f16.f16.f16.f16"), QUAD_TYPES(__VA_ARGS__, ".f32.f16.f16(.f16|." \
                                                                         "f32)")

static const ptx_form quad_forms[] = {
    QUADS(".row.row", true, true),
    QUADS(".row.col", true, false),
    QUADS(".col.row", false, true),
    QUADS(".col.col", false, false),
};

PTX_FAMILY(quad_mma, "Matrix products of Volta's shape", quad_forms, NULL);
