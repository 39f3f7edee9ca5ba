/* Declares the driver API, from the table that defines it. */
#ifndef RUNTIME_CUDA_DRIVER_H
#define RUNTIME_CUDA_DRIVER_H

#include "core/bridge.h"

#define CALL(name, needs, parameters, work) EXPORTED CUresult name parameters;
#define ASYNC_CALL CALL
#define SYNC_CALL CALL
#define NEW_NODE CUgraphNode *out, CUgraph graph, const CUgraphNode *after, size_t count
#include "libcuda/calls.def"
#undef CALL
#undef ASYNC_CALL
#undef SYNC_CALL
#undef NEW_NODE

#endif
