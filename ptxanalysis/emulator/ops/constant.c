/* Reads from a constant bank. It cannot change during a launch, so these operations are pure. */
#include "emulator/core/launch.h"
#include "emulator/ops/handler.h"
#include "emulator/ops/integer_value.h"

static bool load_constant(const emu_op *op, const emu_warp *warp) {
    const emu_region *parameters = &warp->block->launch->parameters;
    span bank = op->data ? *(const span *)op->data : (span){parameters->bytes, parameters->size};
    size_t size = emu_type_bits(op->type[0]) / 8;
    const emu_lane32 *indices = emu_lanes32(warp, op->src[0]);
    uint64_t previous = UINT64_MAX, value = 0;
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        unsigned lane = emu_first_lane(rest);
        uint64_t offset = (uint32_t)(indices[lane] + op->constant);
        if (offset != previous) {
            value = 0;
            if (offset + size <= bank.size)
                memcpy(&value, bank.data + offset, size);
            value = (uint64_t)extend_type(value, op->type[0]);
            previous = offset;
        }
        emu_set(warp, op->dst[0], lane, value);
    }
    return true;
}

EMU_HANDLER(LOAD_CONSTANT_32) {
    return emu_run_warps(op, active, load_constant);
}

EMU_HANDLER(LOAD_CONSTANT_64) {
    return emu_run_warps(op, active, load_constant);
}
