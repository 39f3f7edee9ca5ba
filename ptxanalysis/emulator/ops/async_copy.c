/* cp.async and cp.async.bulk. A copy is made at once, which is one of the orders that a GPU allows,
 * so committing and waiting have nothing left to do. */
#include "emulator/core/block.h"
#include "emulator/ops/mbarrier.h"
#include "emulator/ptx/compose.h"

#include <inttypes.h>
#include <string.h>

enum { BULK_ALIGNMENT = 16, PIECE_BYTES = 256 };

/* Writes `size` bytes, of which those from `taken` on are zeros. */
EMU_INLINE bool copy_piece(const emu_op *op, const emu_warp *warp, unsigned lane, uint64_t offset,
                           uint32_t size, uint32_t taken) {
    uint32_t alignment = size < BULK_ALIGNMENT ? size : BULK_ALIGNMENT;
    uint8_t piece[PIECE_BYTES];
    if (taken) {
        emu_access read = {emu_lanes64(warp, op->src[1])[lane] + offset, taken, alignment,
                           EMU_ACCESS_READ};
        const uint8_t *from = emu_locate(op, warp, lane, read);
        if (!from)
            return false;
        memcpy(piece, from, taken);
    }
    emu_access write = {emu_lanes64(warp, op->src[0])[lane] + offset, size, alignment,
                        EMU_ACCESS_WRITE};
    uint8_t *to = emu_locate(op, warp, lane, write);
    if (!to)
        return false;
    memcpy(to, piece, taken);
    memset(to + taken, 0, size - taken);
    return true;
}

/* The constant is the size. A third source is how much to take, or whether to take nothing. */
static bool copy(const emu_op *op, const emu_warp *warp) {
    uint32_t size = (uint32_t)op->constant;
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        unsigned lane = emu_first_lane(rest);
        uint64_t taken = op->src_count > 2 ? emu_get(warp, op->src[2], lane) : size;
        if (op->src_count > 2 && op->src[2].width == EMU_PREDICATE)
            taken = taken ? 0 : size;
        /* The usual copy has a size that the compiler can see. */
        bool is_done =
            size == BULK_ALIGNMENT && taken >= size
                ? copy_piece(op, warp, lane, 0, BULK_ALIGNMENT, BULK_ALIGNMENT)
                : copy_piece(op, warp, lane, 0, size, taken < size ? (uint32_t)taken : size);
        if (!is_done)
            return false;
    }
    return true;
}

/* Not counting a cache policy, which is only a hint. */
static uint32_t operand_count(const ptx_instruction *instruction) {
    return instruction->operand_count - ptx_has_modifier(instruction->opcode, "L2::cache_hint");
}

static void lower_copy(emu_lowering *lowering, const ptx_instruction *instruction) {
    if (!emu_expect_operands(lowering, 3, 5))
        return;
    const ptx_operand *operands = instruction->operands;
    uint64_t size = operands[2].kind == PTX_OPERAND_INTEGER ? operands[2].bits : 0;
    if (size != 4 && size != 8 && size != 16)
        emu_reject(lowering, "a size other than 4, 8 or 16");
    emu_reg sources[3] = {emu_generic_address(lowering, &operands[0], PTX_SPACE_SHARED),
                          emu_generic_address(lowering, &operands[1], PTX_SPACE_GLOBAL)};
    size_t count = 2;
    if (operand_count(instruction) > 3)
        sources[count++] =
            emu_source(lowering, &operands[3],
                       emu_is_predicate(lowering, &operands[3]) ? EMU_TYPE_PRED : EMU_TYPE_U32);
    emu_emit(lowering, NULL, 0, sources, count)->constant = size;
}

/* The sources are where to, where from, the size, and perhaps an mbarrier to tell. */
static bool copy_bulk(const emu_op *op, const emu_warp *warp) {
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        unsigned lane = emu_first_lane(rest);
        uint32_t size = emu_lanes32(warp, op->src[2])[lane];
        if (size % BULK_ALIGNMENT)
            return emu_raise(op, warp, lane, EMU_FAULT_MISALIGNED,
                             "a bulk copy of %" PRIu32 " bytes, which is not a multiple of %d",
                             size, BULK_ALIGNMENT);
        for (uint64_t done = 0; done < size; done += PIECE_BYTES) {
            uint32_t piece = size - done < PIECE_BYTES ? (uint32_t)(size - done) : PIECE_BYTES;
            if (!copy_piece(op, warp, lane, done, piece, piece))
                return false;
        }
        if (op->constant &&
            !emu_mbarrier_complete_bytes(op, warp, lane, emu_lanes64(warp, op->src[3])[lane], size))
            return false;
    }
    return true;
}

#define SHARED "(.shared|.shared::cta|.shared::cluster)"
#define TO_BARRIER ".mbarrier::complete_tx::bytes"

static const emu_form forms[] = {
    {"cp.async(.ca|.cg)(.shared|.shared::cta).global[.L2::cache_hint][.L2::64B|.L2::128B|.L2::"
     "256B]",
     .warp = copy, .lower = lower_copy},
    {"cp.async(.commit_group|.wait_group|.wait_all)", .lower = emu_lower_nothing},
    {"cp.async.bulk" SHARED ".global" TO_BARRIER "[.L2::cache_hint]",
     "@shared @global u32 @shared b64?", .warp = copy_bulk, .constant = true},
    {"cp.async.bulk.shared::cluster.shared::cta" TO_BARRIER, "@shared @shared u32 @shared",
     .warp = copy_bulk, .constant = true},
    {"cp.async.bulk.global.shared::cta.bulk_group[.L2::cache_hint]", "@global @shared u32 b64?",
     .warp = copy_bulk},
    {"cp.async.bulk(.commit_group|.wait_group)[.read]", .lower = emu_lower_nothing},
    {"cp.async.bulk.prefetch.L2.global[.L2::cache_hint]", .lower = emu_lower_nothing},
};

EMU_FAMILY(async_copy, "Asynchronous copies", forms);
