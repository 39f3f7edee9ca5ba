/* The stand-in libcuda.so.1: defines every call of the driver API as a way into the core. */
#include "cuda/driver.h"

#include "core/code/launch.h"
#include "core/device/device.h"
#include "core/graphs/capture.h"
#include "core/graphs/graph.h"
#include "core/memory/array.h"
#include "core/memory/copy.h"
#include "core/memory/pool.h"
#include "core/memory/virtual.h"
#include "cuda/call_table.h"
#include "libcuda/entry_points.h"
#include "libcuda/refusals.h"

#include <stdio.h>

#define ENTER(name, needs) fatinspect_enter(name, needs)
#define LEAVE(status) leave(status)

/* Each does the work only if the handle is good, and leaves in it the object that it names. */
#define ON_DEVICE(device, work) ((device) != 0 ? CUDA_ERROR_INVALID_DEVICE : (work))
#define IN_CONTEXT(context, work) \
    THEN(context_check((context) = (context) ? (context) : current_context()), work)
#define ON_STREAM(stream, work) THEN(stream_resolve(&(stream)), work)
#define ON_UNCAPTURED(stream, work) ON_STREAM(stream, THEN(capture_check_idle(stream), work))
#define IN_EXEC(exec, node, work) THEN(exec_resolve_node(exec, &(node)), work)
/* These two differ in the error. */
#define IF_LIVE(handle, kind, work) \
    (is_live(handle, OBJECT_##kind) ? (work) : CUDA_ERROR_INVALID_HANDLE)
#define IF_VALID(handle, kind, work) \
    (is_live(handle, OBJECT_##kind) ? (work) : CUDA_ERROR_INVALID_VALUE)
#define IF_CACHE_CONFIG(preference, work) \
    ((preference) > CU_FUNC_CACHE_PREFER_EQUAL ? CUDA_ERROR_INVALID_VALUE : (work))

#define INTO_ARRAY(to, offset, from, size)                    \
    (&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED, \
                      .srcDevice = (from),                    \
                      .dstMemoryType = CU_MEMORYTYPE_ARRAY,   \
                      .dstArray = (to),                       \
                      .dstXInBytes = (offset),                \
                      .WidthInBytes = (size),                 \
                      .Height = 1,                            \
                      .Depth = 1})
#define OUT_OF_ARRAY(to, from, offset, size)                  \
    (&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_ARRAY,   \
                      .srcArray = (from),                     \
                      .srcXInBytes = (offset),                \
                      .dstMemoryType = CU_MEMORYTYPE_UNIFIED, \
                      .dstDevice = (to),                      \
                      .WidthInBytes = (size),                 \
                      .Height = 1,                            \
                      .Depth = 1})
#define BETWEEN_ARRAYS(to, to_offset, from, offset, size)   \
    (&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_ARRAY, \
                      .srcArray = (from),                   \
                      .srcXInBytes = (offset),              \
                      .dstMemoryType = CU_MEMORYTYPE_ARRAY, \
                      .dstArray = (to),                     \
                      .dstXInBytes = (to_offset),           \
                      .WidthInBytes = (size),               \
                      .Height = 1,                          \
                      .Depth = 1})
#define FILL(to, pitch, value, width, height) \
    (&(CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof(value), width, height})
/* A graph with memory nodes cannot be copied, or lose a node. */
#define WITHOUT_MEMORY(graph, work) ((graph)->has_memory ? CUDA_ERROR_NOT_SUPPORTED : (work))
#define NODE(type, params) ((node_params){CU_GRAPH_NODE_TYPE_##type, (void *)(params)})
#define ADD_NODE(params) node_add(out, graph, after, count, params)

static CUresult leave(CUresult status) {
    fatinspect_leave();
    return status;
}

static CUresult copy_out_string(char *out, int size, const char *string) {
    if (!out || size <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    snprintf(out, (size_t)size, "%s", string);
    return CUDA_SUCCESS;
}

static CUresult describe_error(CUresult error, const char **out, bool as_text) {
    static const struct {
        CUresult error;
        const char *name, *message;
    } errors[] = {
#define BOTH(number, driver, runtime, message) {driver, #driver, message},
#define DRIVER(number, name, message) {name, #name, message},
#define RUNTIME(number, name, message)
#include "cuda/errors.def"
    };
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].error == error)
            return STORE_REQUIRED(out, as_text ? errors[i].message : errors[i].name);
    STORE_OPTIONAL(out, NULL);
    return CUDA_ERROR_INVALID_VALUE;
}

#include "libcuda/calls.def"
#include "libcuda/unsupported.def"
