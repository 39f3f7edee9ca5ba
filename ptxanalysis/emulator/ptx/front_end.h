/* The PTX front end, as the rest of the project sees it. */
#ifndef PTXA_EMULATOR_PTX_FRONT_END_H
#define PTXA_EMULATOR_PTX_FRONT_END_H

#include "base/arena.h"
#include "emulator/core/emulator.h"
#include "ptx/tree.h"

/* Links units of PTX into one module, and gives its variables memory. It borrows the trees, which
 * must be parsed with PTX_PARSE_ALL. A name that no unit defines is an error only for a thread that
 * reaches it. */
fatbin_error *ptx_module_link(ptxa_device *device, const ptx_module *const *units, size_t count,
                              ptxa_module **out);

/* Parses PTX text, and links it as a module that owns its tree. */
fatbin_error *ptx_module_load(ptxa_device *device, span source, ptxa_module **out);

/* Describes a kernel that need not be linked yet. False if memory ran out. */
bool ptx_describe_kernel(arena *a, const ptx_function *syntax, emu_kernel_info *out);

/* The declaration of a kernel, or NULL if the kernel was not loaded from PTX. */
const ptx_function *ptx_kernel_syntax(const ptxa_kernel *kernel);

#endif
