/* Running a handler with the host rounding, and flushing, as its instruction asks. */
#ifndef PTXA_EMULATOR_OPS_ROUNDING_H
#define PTXA_EMULATOR_OPS_ROUNDING_H

#include "emulator/core/op.h"

/* Only x86 may be asked to flush. Its rule for one operation is that of .ftz. */
bool emu_run_in_mode(const emu_op *op, const emu_active_warps *active, emu_handler *handler,
                     bool flushes);

/* Defines the handler `handler`_rounded. */
#define EMU_ROUNDED_HANDLER(handler)                                                  \
    static bool handler##_rounded(const emu_op *op, const emu_active_warps *active) { \
        return emu_run_in_mode(op, active, handler, false);                           \
    }                                                                                 \
    static emu_handler handler##_rounded

#endif
