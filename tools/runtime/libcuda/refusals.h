/* Callers that the stand-in driver cannot serve. */
#ifndef RUNTIME_LIBCUDA_REFUSALS_H
#define RUNTIME_LIBCUDA_REFUSALS_H

#include "cuda/driver_types.h"

/* For a caller that asks for one of NVIDIA's private interfaces. Reports it, unless it is known to
 * work without. */
CUresult refuse_private_interface(void);

#endif
