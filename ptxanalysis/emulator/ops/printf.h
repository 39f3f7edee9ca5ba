/* Formatting for a kernel's printf. */
#ifndef PTXA_EMULATOR_OPS_PRINTF_H
#define PTXA_EMULATOR_OPS_PRINTF_H

#include "base/text.h"
#include "emulator/core/access.h"

/* These read the thread's memory, at generic addresses, and return false after a fault. */

/* Appends a string, or its first `limit` bytes. */
bool emu_read_string(const emu_thread *thread, uint64_t address, size_t limit, text *out);

/* `result` is what a GPU's printf returns: the count of arguments, or -1 with no format. */
bool emu_format(const emu_thread *thread, uint64_t format, uint64_t arguments, text *out,
                int32_t *result);

#endif
