/* The SASS front end, as the rest of the project sees it. */
#ifndef PTXA_EMULATOR_SASS_FRONT_END_H
#define PTXA_EMULATOR_SASS_FRONT_END_H

#include "cubin/cubin.h"
#include "emulator/core/emulator.h"

/* Loads a cubin, which it copies, and gives its variables memory. No instruction is decoded until
 * its kernel is lowered. A target that the decoder lacks, or a cubin that is still to be linked, is
 * FATBIN_ERR_UNSUPPORTED. */
fatbin_error *sass_module_load(ptxa_device *device, span bytes, ptxa_module **out);

/* Describes a kernel that need not be loaded yet. False if memory ran out. */
bool sass_describe_kernel(arena *a, const fatbin_kernel *kernel, emu_kernel_info *out);

#endif
