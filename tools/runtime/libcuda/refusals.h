/* Callers that the stand-in driver cannot serve. */
#ifndef RUNTIME_LIBCUDA_REFUSALS_H
#define RUNTIME_LIBCUDA_REFUSALS_H

#include "cuda/driver_types.h"

/* Refuses a request for one of NVIDIA's private interfaces, and reports the caller unless it is
 * known to work without them. */
CUresult refuse_private_interface(void);

#endif
