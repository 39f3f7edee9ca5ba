/* The macros that the tables of calls are written in. Including a table after this header defines
 * its calls. A row gives a call's name, its needs, its parameters, and one plain call that does the
 * work once the needs are met:
 *
 *     CALL(cuEventQuery, ALL_OF(NEEDS_DEVICE, HANDLE(event, EVENT)), (CUevent event),
 *         event_query(event))
 *
 * The file that includes the table defines enter() and leave(), which bracket every call.
 */
#ifndef RUNTIME_CUDA_CALL_TABLE_H
#define RUNTIME_CUDA_CALL_TABLE_H

#include "core/bridge.h"

/* Many parameters only tune speed, and mean nothing here. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define MAX_ARGUMENT_NEEDS 3

/* A condition on one argument of a call. Its `check` reads whichever other fields it needs. */
typedef struct argument_need {
    CUresult (*check)(const struct argument_need *need);
    const void *pointer;
    unsigned number;
    /* The argument's address, where the check replaces a handle by the object that it names. */
    union {
        CUcontext *context;
        CUstream *stream;
        CUgraphNode *node;
        CUfunction *kernel;
    };
} argument_need;

typedef struct {
    unsigned state; /* call_need flags */
    argument_need arguments[MAX_ARGUMENT_NEEDS];
} call_needs;

/* The needs of a row that has conditions on its arguments. They are checked from left to right. */
#define ALL_OF(state, ...) \
    state, {               \
        __VA_ARGS__        \
    }

// clang-format off
#define DEVICE(ordinal) {check_device, .number = (unsigned)(ordinal)}
#define NOT_NULL(argument) {check_not_null, argument}
// clang-format on

static inline CUresult check_device(const argument_need *need) {
    return need->number ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}

static inline CUresult check_not_null(const argument_need *need) {
    return need->pointer ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult enter(const char *call, unsigned needs);
static CUresult leave(CUresult status);

/* Enters a call, and returns the error for the first need that is not met. */
static CUresult begin_call(const char *call, unsigned flags, const call_needs *needs) {
    CUresult status = enter(call, needs->state | flags);
    for (size_t i = 0; !status && i < MAX_ARGUMENT_NEEDS && needs->arguments[i].check; i++)
        status = needs->arguments[i].check(&needs->arguments[i]);
    return status;
}

#define DEFINE_CALL(symbol, name, flags, parameters, work, ...)                \
    EXPORTED CUresult symbol parameters;                                       \
    CUresult symbol parameters {                                               \
        CUresult status = begin_call(name, flags, &(call_needs){__VA_ARGS__}); \
        return leave(status ? status : (work));                                \
    }

#define CALL(name, needs, parameters, work) DEFINE_CALL(name, #name, 0, parameters, work, needs)
#define ASYNC_CALL(name, needs, parameters, work)        \
    DEFINE_CALL(name, #name, 0, parameters, work, needs) \
    DEFINE_CALL(name##_ptsz, #name, ON_THREAD_STREAM, parameters, work, needs)
#define SYNC_CALL(name, needs, parameters, work)         \
    DEFINE_CALL(name, #name, 0, parameters, work, needs) \
    DEFINE_CALL(name##_ptds, #name, ON_THREAD_STREAM, parameters, work, needs)
/* An unsupported call is exported all the same, so that a program that refers to it starts, and
 * gets a message only if it calls it. */
#define UNSUPPORTED(name) CALL(name, NEEDS_NOTHING, (void), fatinspect_lacks(NULL))

/* The attribute of a cooperative launch. */
#define COOPERATIVE (&(CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1}})
/* The parameters that every call that adds a node starts with. */
#define NEW_NODE CUgraphNode *out, CUgraph graph, const CUgraphNode *after, size_t count

#endif
