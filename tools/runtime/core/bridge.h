/* What the stand-in runtimes need of the core beyond the driver API. The core lives in the stand-in
 * libcuda.so.1, so a process has one state whichever libraries it uses. None of this is promised.
 */
#ifndef RUNTIME_CORE_BRIDGE_H
#define RUNTIME_CORE_BRIDGE_H

#include "cuda/driver_types.h"

#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

/* What must hold before a call does its work. */
typedef enum {
    NEEDS_NOTHING = 0,
    NEEDS_DEVICE = 1,     /* cuInit has succeeded */
    NEEDS_CONTEXT = 3,    /* that, and a current context with no sticky error */
    NEEDS_NO_CAPTURE = 4, /* no stream capture forbids calls that may synchronise */
    /* These say how it was called. */
    FROM_RUNTIME = 8,      /* which makes a device and a context when it needs them */
    ON_THREAD_STREAM = 16, /* stream 0 is the thread's own */
    /* Any other call that needs the device is refused in a callback. */
    EVEN_IN_CALLBACK = 32,
} call_need;

/* Every call is between these two, which hold the core's one lock. Calls may nest, and the
 * outermost gives the name and the default stream. Leave even when entering failed. */
EXPORTED CUresult fatinspect_enter(const char *call, unsigned needs);
EXPORTED void fatinspect_leave(void);

/* Whether a runtime of that major version starts on the driver that the user chose. */
EXPORTED CUresult fatinspect_check_driver(int major);
/* Says that the current call, or that `feature` of it, is not emulated. The run cannot pass. */
EXPORTED CUresult fatinspect_lacks(const char *feature);

/* What programs register before main(): a fatbin's wrapper, and the host's stand-ins for its
 * kernels and variables. For a managed variable, `host` is the pointer that is to be aimed at it.
 */
typedef enum { SYMBOL_KERNEL, SYMBOL_VARIABLE, SYMBOL_MANAGED } symbol_kind;

EXPORTED CUmodule fatinspect_register_module(const void *wrapper);
EXPORTED void fatinspect_register_symbol(CUmodule module, symbol_kind kind, void *host,
                                         const char *name);
EXPORTED void fatinspect_unregister_module(CUmodule module);
/* Gives a module's variables their memory. */
EXPORTED CUresult fatinspect_place_module(CUmodule module);
/* `host` may also be a kernel's handle. */
EXPORTED CUresult fatinspect_find_kernel(const void *host, CUfunction *out);
EXPORTED CUresult fatinspect_find_variable(const void *host, CUdeviceptr *address, size_t *size);
/* The way back: what was registered for the kernel, else its handle. */
EXPORTED void *fatinspect_kernel_symbol(CUfunction function);

/* Stores a result through a pointer that the caller must give, or one that may be NULL. */
#define GIVE(out, value) \
    ((out) != NULL ? (*(out) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)
#define OFFER(out, value) ((out) != NULL ? (*(out) = (value), CUDA_SUCCESS) : CUDA_SUCCESS)

#endif
