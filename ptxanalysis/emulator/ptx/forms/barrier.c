/* Barriers and fences. The scheduler does the waiting. */
#include "emulator/ptx/lowering.h"

static emu_op barrier_op(const ptx_lowering *lowering) {
    const ptx_instruction *instruction = lowering->instruction;
    emu_op op = *ptx_prototype(lowering);
    op.flags = ptx_is_named(instruction, "bar") || ptx_has_modifier(instruction->opcode, "aligned")
                   ? EMU_ALIGNED
                   : 0;
    return op;
}

/* A barrier with no count of threads has the count 0. */
static void lower_barrier(ptx_lowering *lowering, const ptx_instruction *instruction) {
    emu_op op = barrier_op(lowering);
    uint32_t reduces = op.barrier.kind >= EMU_BARRIER_COUNT;
    if (!ptx_expect_operands(lowering, 1 + 2 * reduces, 2 + 2 * reduces))
        return;
    const ptx_operand *operands = instruction->operands + reduces;
    bool has_count = instruction->operand_count == 2 + 2 * reduces;
    op.barrier.is_block_wide = (op.flags & EMU_ALIGNED) && !has_count;
    emu_reg result, sources[3];
    sources[0] = ptx_source(lowering, &operands[0], EMU_TYPE_U32);
    sources[1] = has_count ? ptx_source(lowering, &operands[1], EMU_TYPE_U32)
                           : emu_constant(lowering->builder, EMU_NARROW, 0);
    if (reduces) {
        sources[2] = ptx_source(lowering, &operands[1 + has_count], EMU_TYPE_PRED);
        result = ptx_destination(lowering, instruction->operands, op.type[0]);
    }
    emu_emit(lowering->builder, op, reduces ? &result : NULL, reduces, sources, 2 + reduces);
}

/* A cluster is one block, so its barrier is one more of the block's, at which all threads wait. */
static void lower_cluster_wait(ptx_lowering *lowering, const ptx_instruction *instruction) {
    (void)instruction;
    emu_builder *builder = lowering->builder;
    emu_reg number = emu_constant(builder, EMU_NARROW, EMU_NAMED_BARRIERS);
    emu_emit(builder, barrier_op(lowering), NULL, 0,
             EMU_OPERANDS(number, emu_constant(builder, EMU_NARROW, 0)));
}

#define BARRIER(spelling, which) \
    { spelling, NULL, {EMU_OP_BARRIER, .barrier.kind = (which)}, lower_barrier }
#define BARRIERS(rest, kind) \
    BARRIER("bar[.cta]" rest, kind), BARRIER("barrier[.cta][.aligned]" rest, kind)
#define FENCE(spelling, reach)                   \
    {                                            \
        spelling, "", {                          \
            EMU_OP_FENCE, .fence.scope = (reach) \
        }                                        \
    }
#define ORDERS "[.sc|.acq_rel|.acquire|.release]"

static const ptx_form forms[] = {
    BARRIERS(".sync", EMU_BARRIER_WAIT),
    BARRIERS(".arrive", EMU_BARRIER_ARRIVE),
    BARRIERS(".red.popc.u32", EMU_BARRIER_COUNT),
    BARRIERS(".red.and.pred", EMU_BARRIER_ALL),
    BARRIERS(".red.or.pred", EMU_BARRIER_ANY),
    {"bar.warp.sync", "b32", {EMU_OP_WARP_BARRIER}},
    {"barrier.cluster.arrive[.release|.relaxed][.aligned]", .lower = ptx_lower_nothing},
    {"barrier.cluster.wait[.acquire][.aligned]",
     NULL,
     {EMU_OP_BARRIER, .barrier.is_cluster = true},
     lower_cluster_wait},
    FENCE("membar.cta", EMU_SCOPE_BLOCK),
    FENCE("membar.gl", EMU_SCOPE_DEVICE),
    FENCE("membar.sys", EMU_SCOPE_SYSTEM),
    FENCE(
        "fence[.mbarrier_init][.sync_restrict::shared::cta|.sync_restrict::shared::cluster]" ORDERS
        "(.cta|.cluster)",
        EMU_SCOPE_BLOCK),
    FENCE("fence" ORDERS ".gpu", EMU_SCOPE_DEVICE),
    FENCE("fence" ORDERS ".sys", EMU_SCOPE_SYSTEM),
    /* There is only one way to memory here, so proxies need no ordering. */
    {"membar.proxy.alias", .lower = ptx_lower_nothing},
    {"fence.proxy(.alias|.async)[.global|.shared::cta|.shared::cluster]",
     .lower = ptx_lower_nothing},
};

PTX_FAMILY(barrier, "Barriers and fences", forms, NULL);
