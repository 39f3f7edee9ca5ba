/* Runs a handler with the host set to round and flush as the operation asks. */
#ifndef PTXA_EMULATOR_OPS_ROUNDING_H
#define PTXA_EMULATOR_OPS_ROUNDING_H

#include "emulator/ops/handler.h"

/* Only an x86 host may be asked to flush. For a single arithmetic step, it flushes as a GPU
 * does. */
bool emu_run_in_mode(const emu_op *op, const emu_active_warps *active, emu_handler *handler,
                     bool flushes);

/* Defines the handler of operation `id` as that of `inner`, run with the operation's rounding. */
#define EMU_ROUNDED_HANDLER(id, inner)                                    \
    EMU_HANDLER(id) {                                                     \
        return emu_run_in_mode(op, active, EMU_HANDLER_OF(inner), false); \
    }

#endif
