/* Contexts: each owns streams, memory and modules, and has its own sticky error. They all share the
 * one emulator, so an address means the same in each. */
#ifndef RUNTIME_CORE_DEVICE_CONTEXT_H
#define RUNTIME_CORE_DEVICE_CONTEXT_H

#include "core/api/object.h"

struct context {
    object object;
    LIST_HEAD(, object) objects; /* newest first */
    bool is_active;              /* only the primary context outlives its own destruction */
    LIST_ENTRY(context) other;   /* among the active ones */
    unsigned flags, cache_preference;
    size_t limits[CU_LIMIT_SHMEM_SIZE + 1];
    CUstream legacy_stream;
    bool has_printed, has_heap; /* after either, its size is fixed */
    /* Work that faults sets the first. The host sees it only once it waits, so that a program's
     * output does not depend on how fast the device thread is. */
    CUresult fault, error;
};

/* The top of this thread's stack, which may have been destroyed since; or NULL. */
CUcontext current_context(void);
/* Success for a context that can be used, else why not. */
CUresult context_check(CUcontext context);
/* Makes the primary context active and current, unless the thread has another. */
CUresult context_for_runtime(void);

CUresult context_create(CUcontext *out, unsigned flags);
CUresult context_destroy(CUcontext context);
CUresult context_push(CUcontext context);
CUresult context_pop(CUcontext *out);
CUresult context_set(CUcontext context);
CUresult context_set_flags(CUcontext context, unsigned flags);
CUresult context_get_limit(CUlimit which, size_t *out);
CUresult context_set_limit(CUlimit which, size_t value);

CUresult context_synchronise(CUcontext context);
/* The host has seen work end: makes a fault sticky, and returns it. */
CUresult context_notice_fault(CUcontext context);
/* Likewise, after the kind of wait at which a GPU prints what kernels have printed. */
CUresult context_catch_up(CUcontext context);
/* For what queued work may still use: waits for the current context, then closes it. */
CUresult close_when_idle(void *self);
/* For when the program is done with the device. After a fault it could free nothing: no report. */
void context_report_leaks(void);

CUcontext primary_context(void);
CUresult primary_retain(CUcontext *out);
CUresult primary_release(void);
CUresult primary_reset(void);

#endif
