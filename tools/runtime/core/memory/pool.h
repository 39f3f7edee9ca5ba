/* Memory that is allocated and freed in stream order. A pool only counts: its memory is never used
 * twice, so that a use after free is always seen. */
#ifndef RUNTIME_CORE_MEMORY_POOL_H
#define RUNTIME_CORE_MEMORY_POOL_H

#include "core/memory/memory.h"

#define DEVICE_MEMORY &(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ALLOCATION_TYPE_PINNED

CUresult pool_create(CUmemoryPool *out, const CUmemPoolProps *properties);
CUresult pool_destroy(CUmemoryPool pool);
/* These take a place and a type of allocation, such as DEVICE_MEMORY. */
CUresult pool_default(CUmemoryPool *out, const CUmemLocation *where, int type);
CUresult pool_current(CUmemoryPool *out, const CUmemLocation *where, int type);
CUresult pool_make_current(CUmemoryPool pool, const CUmemLocation *where, int type);
CUresult pool_trim(CUmemoryPool pool, uint64_t keep);
/* The host has waited: each pool lets go of what it holds beyond its threshold. */
void pools_shrink(void);
CUresult pool_get_attribute(CUmemoryPool pool, CUmemPool_attribute which, void *out);
CUresult pool_set_attribute(CUmemoryPool pool, CUmemPool_attribute which, const void *value);

/* `pool` may be NULL, for the current one. */
CUresult pool_allocate(CUdeviceptr *out, size_t size, CUmemoryPool pool, CUstream stream);
CUresult pool_free(CUdeviceptr address, CUstream stream);

/* Counts the memory of all graphs. */
CUmemoryPool graph_pool(void);
CUmemPool_attribute graph_pool_attribute(CUgraphMem_attribute which);
/* The memory of an allocation node, with one reference for the caller to release. */
CUresult pool_reserve_for_graph(size_t size, allocation **out);

/* What allocations and frees do when their turn comes. */
void pool_take(allocation *memory);
void pool_give_back(allocation *memory);
/* For any allocation, as it goes. */
void pool_forget(allocation *memory);

#endif
