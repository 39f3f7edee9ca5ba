/* cuGetProcAddress. */
#ifndef RUNTIME_LIBCUDA_ENTRY_POINTS_H
#define RUNTIME_LIBCUDA_ENTRY_POINTS_H

#include "cuda/driver_types.h"

/* The call of that plain name, as a program built with that CUDA `version` knows it. `outcome` may
 * be NULL. */
CUresult find_entry_point(const char *name, void **out, int version, uint64_t flags, int *outcome);

#endif
