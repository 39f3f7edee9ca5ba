/* What the tables of calls are written in. A row's work is one expression, in which `status` is
 * free for use. Including a table after this header defines its calls. The file that does so first
 * defines ENTER(name, needs), which gives a status, and LEAVE(status), which gives the result. */
#ifndef RUNTIME_CUDA_CALL_TABLE_H
#define RUNTIME_CUDA_CALL_TABLE_H

#include "core/bridge.h"

/* Many parameters only tune speed, and mean nothing here. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define DEFINE_CALL(symbol, name, needs, parameters, work) \
    EXPORTED CUresult symbol parameters;                   \
    CUresult symbol parameters {                           \
        CUresult status = ENTER(name, needs);              \
        return LEAVE(status ? status : (work));            \
    }

#define CALL(name, needs, parameters, work) DEFINE_CALL(name, #name, needs, parameters, work)
#define ASYNC_CALL(name, needs, parameters, work) \
    CALL(name, needs, parameters, work)           \
    DEFINE_CALL(name##_ptsz, #name, (needs) | ON_THREAD_STREAM, parameters, work)
#define SYNC_CALL(name, needs, parameters, work) \
    CALL(name, needs, parameters, work)          \
    DEFINE_CALL(name##_ptds, #name, (needs) | ON_THREAD_STREAM, parameters, work)
/* An unsupported call is exported all the same, so that a program that refers to it starts, and
 * gets a message only if it calls it. */
#define UNSUPPORTED(name) CALL(name, NEEDS_NOTHING, (void), fatinspect_lacks(NULL))

/* The second is done only if the first succeeds. */
#define THEN(first, second) (status = (first), status ? status : (second))
/* The attribute of a cooperative launch. */
#define COOPERATIVE (&(CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1}})
/* The parameters that every call that adds a node starts with. */
#define NEW_NODE CUgraphNode *out, CUgraph graph, const CUgraphNode *after, size_t count

#endif
