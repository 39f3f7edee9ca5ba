/* What asynchronous copies need of an mbarrier. */
#ifndef PTXA_EMULATOR_OPS_MBARRIER_H
#define PTXA_EMULATOR_OPS_MBARRIER_H

#include "emulator/core/op.h"

/* Counts `bytes` as transferred, at the barrier with this generic address. False after a fault. */
bool emu_mbarrier_complete_bytes(const emu_op *op, const emu_warp *warp, unsigned lane,
                                 uint64_t address, uint32_t bytes);

#endif
