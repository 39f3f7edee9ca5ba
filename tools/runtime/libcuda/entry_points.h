/* cuGetProcAddress. */
#ifndef RUNTIME_LIBCUDA_ENTRY_POINTS_H
#define RUNTIME_LIBCUDA_ENTRY_POINTS_H

#include "cuda/driver_types.h"

/* Finds the revision of the call `name` that a program built with CUDA `version` expects. `outcome`
 * may be NULL. */
CUresult find_entry_point(const char *name, void **out, int version, uint64_t flags, int *outcome);

#endif
