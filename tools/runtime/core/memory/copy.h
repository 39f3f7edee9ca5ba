/* Copies and fills. Each is a box of rows, which is checked when it is submitted. */
#ifndef RUNTIME_CORE_MEMORY_COPY_H
#define RUNTIME_CORE_MEMORY_COPY_H

#include "core/streams/operation.h"

/* A copy of one row, between memory of those CU_MEMORYTYPE_ types. */
#define LINE(to_type, to, from_type, from, size)                  \
    (&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_##from_type, \
                      .srcDevice = (from),                        \
                      .dstMemoryType = CU_MEMORYTYPE_##to_type,   \
                      .dstDevice = (to),                          \
                      .WidthInBytes = (size),                     \
                      .Height = 1,                                \
                      .Depth = 1})

CUresult copy_check(const CUDA_MEMCPY3D *copy);
CUresult fill_check(const CUDA_MEMSET_NODE_PARAMS *fill);

/* On the default stream, waiting where CUDA's synchronous calls do. */
CUresult copy_now(const CUDA_MEMCPY3D *copy);
CUresult fill_now(const CUDA_MEMSET_NODE_PARAMS *fill);
/* These resolve the stream. */
CUresult copy_on(CUstream stream, const CUDA_MEMCPY3D *copy);
CUresult fill_on(CUstream stream, const CUDA_MEMSET_NODE_PARAMS *fill);
CUresult copy_batch(CUstream stream, const CUdeviceptr *to, const CUdeviceptr *from,
                    const size_t *sizes, size_t count);
/* Fills and returns `out`; NULL for NULL. */
const CUDA_MEMCPY3D *as_volume(const CUDA_MEMCPY2D *copy, CUDA_MEMCPY3D *out);

/* When its turn comes. Memory that has been freed in the meantime is a fault. */
CUresult copy_perform(const CUDA_MEMCPY3D *copy);
CUresult fill_perform(const CUDA_MEMSET_NODE_PARAMS *fill);
/* False while a wait is not over. */
bool word_perform(const word_operation *word);

#endif
