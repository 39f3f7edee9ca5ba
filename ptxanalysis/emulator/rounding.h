/* Running a handler with the host rounding as its instruction asks. */
#ifndef PTXA_EMULATOR_ROUNDING_H
#define PTXA_EMULATOR_ROUNDING_H

#include "emulator/op.h"

bool emu_run_rounded(const emu_op *op, const emu_gang *gang, emu_handler *handler);

/* Defines the handler `handler`_rounded. */
#define EMU_ROUNDED_HANDLER(handler)                                        \
    static bool handler##_rounded(const emu_op *op, const emu_gang *gang) { \
        return emu_run_rounded(op, gang, handler);                          \
    }                                                                       \
    static emu_handler handler##_rounded

#endif
