/* The PTX front end, as the rest of the project sees it. */
#ifndef PTXA_EMULATOR_PTX_FRONT_END_H
#define PTXA_EMULATOR_PTX_FRONT_END_H

#include "emulator/core/emulator.h"
#include "ptx/tree.h"

/* Links units of PTX into one module, and gives its variables memory. It borrows the trees, which
 * must be parsed with PTX_PARSE_ALL. A name that no unit defines is an error only for a thread that
 * reaches it. */
fatbin_error *ptx_module_link(ptxa_device *device, const ptx_module *const *units, size_t count,
                              ptxa_module **out);

/* The declaration of a kernel that was loaded from PTX. */
const ptx_function *ptx_kernel_syntax(const ptxa_kernel *kernel);

#endif
