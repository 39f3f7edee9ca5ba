/* Lowering barriers and fences. The scheduler does the waiting. */
#include "emulator/ptx/lowering.h"

#include "emulator/core/block.h"

static void emit_barrier(emu_lowering *lowering, const emu_reg *result, const emu_reg *sources,
                         size_t source_count) {
    const ptx_opcode *opcode = &lowering->match->opcode;
    bool is_aligned = strcmp(opcode->name, "bar") == 0 || ptx_has_modifier(opcode, "aligned");
    emu_op op = {.role = EMU_ROLE_BARRIER,
                 .flags = is_aligned ? EMU_ALIGNED : 0,
                 .constant = emu_prototype(lowering)->constant};
    emu_emit_core(lowering, op, result, result ? 1 : 0, sources, source_count);
}

/* A barrier with no count of threads has the count 0. */
static void lower_barrier(emu_lowering *lowering, const ptx_instruction *instruction) {
    uint32_t reduces = emu_prototype(lowering)->constant >= EMU_BARRIER_COUNT;
    if (!emu_expect_operands(lowering, 1 + 2 * reduces, 2 + 2 * reduces))
        return;
    const ptx_operand *operands = instruction->operands + reduces;
    bool has_count = instruction->operand_count == 2 + 2 * reduces;
    emu_reg sources[3] = {emu_source(lowering, &operands[0], EMU_TYPE_U32),
                          has_count ? emu_source(lowering, &operands[1], EMU_TYPE_U32)
                                    : emu_constant(lowering, EMU_NARROW, 0)};
    if (!reduces) {
        emit_barrier(lowering, NULL, sources, 2);
        return;
    }
    sources[2] = emu_source(lowering, &operands[1 + has_count], EMU_TYPE_PRED);
    emu_reg result =
        emu_destination(lowering, instruction->operands, emu_prototype(lowering)->type[0]);
    emit_barrier(lowering, &result, sources, 3);
}

/* A cluster is one block, so its barrier is one more of the block's, at which all meet to wait. */
static void lower_cluster_wait(emu_lowering *lowering, const ptx_instruction *instruction) {
    (void)instruction;
    emu_reg sources[] = {emu_constant(lowering, EMU_NARROW, EMU_NAMED_BARRIERS),
                         emu_constant(lowering, EMU_NARROW, 0)};
    emit_barrier(lowering, NULL, sources, COUNT_OF(sources));
}

static bool do_nothing(const emu_op *op, const emu_active_warps *active) {
    (void)op;
    (void)active;
    return true;
}

static bool fence(const emu_op *op, const emu_active_warps *active) {
    if (op->constant != EMU_SCOPE_BLOCK)
        emu_fence_host();
    for (uint32_t i = 0; active->block->observer && i < active->count; i++) {
        emu_warp warp = emu_warp_at(active, i);
        emu_report_sync(op, &warp, warp.mask, EMU_SYNC_FENCE, 0);
    }
    return true;
}

#define BARRIERS(rest, kind)                                                       \
    {"bar[.cta]" rest, .lower = lower_barrier, .constant = (kind)}, {              \
        "barrier[.cta][.aligned]" rest, .lower = lower_barrier, .constant = (kind) \
    }
#define FENCE(spelling, scope) \
    { spelling, "", .run = fence, .flags = EMU_EFFECT, .constant = (scope) }
#define ORDERS "[.sc|.acq_rel|.acquire|.release]"

static const emu_form forms[] = {
    BARRIERS(".sync", EMU_BARRIER_WAIT),
    BARRIERS(".arrive", EMU_BARRIER_ARRIVE),
    BARRIERS(".red.popc.u32", EMU_BARRIER_COUNT),
    BARRIERS(".red.and.pred", EMU_BARRIER_ALL),
    BARRIERS(".red.or.pred", EMU_BARRIER_ANY),
    {"bar.warp.sync", "b32", .run = do_nothing, .flags = EMU_MEMBERS | EMU_ORDERS_WARP},
    {"barrier.cluster.arrive[.release|.relaxed][.aligned]", .lower = emu_lower_nothing},
    {"barrier.cluster.wait[.acquire][.aligned]", .lower = lower_cluster_wait},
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
    {"membar.proxy.alias", .lower = emu_lower_nothing},
    {"fence.proxy(.alias|.async)[.global|.shared::cta|.shared::cluster]",
     .lower = emu_lower_nothing},
};

EMU_FAMILY(barrier, "Barriers and fences", forms);
