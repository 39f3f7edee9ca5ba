/* Memory pools, and the memory of graphs. */
#include "core/pool.h"

#include "core/call_site.h"
#include "core/stream.h"

struct memory_pool {
    object object;
    emu_memory_kind kind;
    uint64_t max_size; /* 0: no limit */
    uint64_t values[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
};

static CUmemoryPool default_pool, current_pool;

CUresult pool_create(CUmemoryPool *out, const CUmemPoolProps *properties) {
    if (!out || !properties || !properties->allocType || !properties->location.type)
        return CUDA_ERROR_INVALID_VALUE;
    bool is_on_device = properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    if (is_on_device && properties->location.id)
        return CUDA_ERROR_INVALID_VALUE;
    CUmemoryPool pool = object_create(OBJECT_POOL, sizeof *pool, NULL, NULL);
    if (!pool)
        return CUDA_ERROR_OUT_OF_MEMORY;
    pool->kind = properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ? EMU_MEMORY_MANAGED
                 : is_on_device                                         ? EMU_MEMORY_DEVICE
                                                                        : EMU_MEMORY_PINNED;
    pool->max_size = properties->maxSize;
    for (int i = 1; i <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES; i++)
        pool->values[i] = 1;
    *out = pool;
    return CUDA_SUCCESS;
}

CUresult pool_destroy(CUmemoryPool pool) {
    if (pool == default_pool)
        return CUDA_ERROR_INVALID_VALUE;
    if (pool == current_pool)
        current_pool = NULL;
    return object_close(pool);
}

CUresult pool_default(CUmemoryPool *out) {
    CUmemPoolProps plain = {CU_MEM_ALLOCATION_TYPE_PINNED,
                            .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUresult status = default_pool ? CUDA_SUCCESS : pool_create(&default_pool, &plain);
    return status ? status : GIVE(out, default_pool);
}

CUresult pool_current(CUmemoryPool *out) {
    return current_pool ? GIVE(out, current_pool) : pool_default(out);
}

CUresult pool_make_current(CUmemoryPool pool) {
    current_pool = pool;
    return CUDA_SUCCESS;
}

/* 0 for an attribute that there is not. */
static size_t attribute_size(CUmemPool_attribute which) {
    if (which == 0 || which > CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        return 0;
    return which < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? sizeof(int) : sizeof(uint64_t);
}

CUresult pool_get_attribute(CUmemoryPool pool, CUmemPool_attribute which, void *out) {
    if (!out || !attribute_size(which))
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(out, &pool->values[which], attribute_size(which));
    return CUDA_SUCCESS;
}

CUresult pool_set_attribute(CUmemoryPool pool, CUmemPool_attribute which, const void *value) {
    if (!value || !attribute_size(which) || which == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ||
        which == CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(&pool->values[which], value, attribute_size(which));
    return CUDA_SUCCESS;
}

CUmemoryPool graph_pool(void) {
    static struct memory_pool pool = {.object.references = 1};
    return &pool;
}

CUmemPool_attribute graph_pool_attribute(CUgraphMem_attribute which) {
    static const CUmemPool_attribute same[] = {
        [CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT] = CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
        [CU_GRAPH_MEM_ATTR_USED_MEM_HIGH] = CU_MEMPOOL_ATTR_USED_MEM_HIGH,
        [CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT] = CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
        [CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH] = CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH,
    };
    return (size_t)which < COUNT_OF(same) ? same[which] : 0;
}

static void set_taken(allocation *memory, bool is_taken) {
    if (memory->is_taken == is_taken)
        return;
    memory->is_taken = is_taken;
    uint64_t *values = memory->pool->values;
    uint64_t used =
        values[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] + (is_taken ? memory->size : -memory->size);
    values[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] = values[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = used;
    values[CU_MEMPOOL_ATTR_USED_MEM_HIGH] = max_u64(values[CU_MEMPOOL_ATTR_USED_MEM_HIGH], used);
    values[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] =
        max_u64(values[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH], used);
}

CUresult pool_reserve_for_graph(size_t size, allocation **out) {
    if (size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult status =
        allocation_create((emu_allocation_request){EMU_MEMORY_DEVICE, size}, NULL, out);
    if (!status) {
        (*out)->is_for_graph = true;
        (*out)->pool = object_retain(graph_pool());
    }
    return status;
}

static CUresult capture_allocation(CUdeviceptr *out, size_t size, CUstream stream) {
    allocation *memory;
    CUresult status = pool_reserve_for_graph(size, &memory);
    if (status)
        return status;
    *out = memory->address;
    status = stream_submit(stream, &(operation){CU_GRAPH_NODE_TYPE_MEM_ALLOC, memory});
    object_release(memory);
    return status;
}

CUresult pool_allocate(CUdeviceptr *out, size_t size, CUmemoryPool pool, CUstream stream) {
    if (!out || size == 0)
        return GIVE(out, 0);
    if (stream->capture)
        return capture_allocation(out, size, stream);
    CUresult status = pool ? CUDA_SUCCESS : pool_current(&pool);
    if (status)
        return status;
    if (pool->max_size && size > pool->max_size - pool->values[CU_MEMPOOL_ATTR_USED_MEM_CURRENT])
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocation *memory;
    status =
        allocation_create((emu_allocation_request){pool->kind, size}, stream->context, &memory);
    if (status)
        return status;
    memory->pool = object_retain(pool);
    set_taken(memory, true);
    *out = memory->address;
    return CUDA_SUCCESS;
}

CUresult pool_free(CUdeviceptr address, CUstream stream) {
    if (!address)
        return CUDA_SUCCESS;
    allocation *memory = memory_find(address);
    if (!memory || memory->address != address || memory->is_private || memory->is_leaving ||
        (!memory->pool && memory->kind != EMU_MEMORY_DEVICE) ||
        (stream->capture && !memory->is_for_graph))
        return CUDA_ERROR_INVALID_VALUE;
    memory->free_site = call_site_here();
    memory->is_leaving = !memory->is_for_graph;
    if (memory->is_leaving && memory->pool)
        set_taken(memory, false);
    return stream_submit(stream, &(operation){CU_GRAPH_NODE_TYPE_MEM_FREE, memory});
}

void pool_take(allocation *memory) {
    if (!memory->is_taken)
        set_taken(object_retain(memory), true);
}

void pool_give_back(allocation *memory) {
    if (!memory->is_for_graph) {
        object_close(memory);
    } else if (memory->is_taken) {
        set_taken(memory, false);
        object_release(memory);
    }
}

void pool_forget(allocation *memory) {
    if (memory->pool)
        set_taken(memory, false);
    object_release(memory->pool);
}
