/* The emulator as the stand-in runtimes and the checkers use it: all that <ptxa/emulator.h> has,
 * and a device's limits, its table of allocations, linking, and launches that can be suspended.
 *
 * There are no locks here: a device is used by one thread at a time. While a launch runs, other
 * threads may still read and write the bytes of its allocations. */
#ifndef PTXA_EMULATOR_CORE_EMULATOR_H
#define PTXA_EMULATOR_CORE_EMULATOR_H

#include <ptxa/emulator.h>

#include "ptx/tree.h"

#include <stdbool.h>

typedef struct emu_observer emu_observer; /* see observer.h */
typedef struct emu_launch emu_launch;

/* Devices */

/* What kernels can see of the GPU, and what a launch may ask of it. */
typedef struct {
    uint32_t sm; /* 90 for sm_90 */
    uint32_t multiprocessors;
    uint32_t threads_per_sm; /* with the next, bounds the blocks that wait for each other */
    uint32_t blocks_per_sm;
    uint32_t shared_per_block; /* static and dynamic, for a kernel that has opted in */
    uint32_t stack_bytes;      /* for each thread, beyond what its kernel is known to need */
    uint64_t memory_bytes;     /* all device allocations together */
    uint64_t heap_bytes;       /* for malloc in kernels */
    uint64_t output_bytes;     /* printf output that is not yet taken; more is dropped */
} emu_limits;

/* These start as an H100's. Change them between launches. */
emu_limits *emu_device_limits(ptxa_device *device);

/* The options in force. Flags, seed and max_steps may be changed between launches. */
ptxa_device_opts *emu_device_options(ptxa_device *device);

/* Sets the one observer, or none, while no launch exists. It is borrowed. An observed device runs
 * on one thread. */
void emu_device_observe(ptxa_device *device, const emu_observer *observer);

/* Allocations */

typedef enum {
    EMU_MEMORY_DEVICE,   /* device-only: a repeatable address that the host cannot touch */
    EMU_MEMORY_VARIABLE, /* a module's .global variable; a managed one has the host's address */
    EMU_MEMORY_CONSTANT, /* a module's .const variable, which kernels cannot write */
    EMU_MEMORY_HEAP,     /* from malloc in a kernel */
    EMU_MEMORY_INTERNAL, /* device-only, and not the program's: a descriptor, a workspace */
    /* These have the host's address. */
    EMU_MEMORY_MANAGED,
    EMU_MEMORY_PINNED,
    EMU_MEMORY_REGISTERED, /* the caller's own bytes */
} emu_memory_kind;

/* A row of the table. It stays where it is until long after it is freed. */
typedef struct {
    uint64_t address;
    uint64_t size;
    uint8_t *bytes; /* where the host finds the contents; NULL once freed */
    emu_memory_kind kind;
    bool is_freed;
    bool is_growable;
    uint64_t serial;  /* counts the device's allocations, from 1 */
    const char *name; /* a variable's; else NULL */
    void *tag;        /* the caller's: say, the host's call site */
    void *free_tag;   /* likewise, from emu_free() */
    void *shadow;     /* the observer's */
} emu_allocation;

typedef struct {
    emu_memory_kind kind;
    uint64_t size;
    void *host; /* EMU_MEMORY_REGISTERED: the bytes */
    void *tag;
    uint64_t alignment; /* of a device-only address, if it needs more than the usual */
    /* Not 0: the buffer is a guess. An access beyond its end, but within this many bytes of its
     * start, makes it grow with zeros (`bytes` moves) and calls the observer's `grown`. */
    uint64_t growth_limit;
} emu_allocation_request;

/* New memory is zeroed, and aligned to 512 bytes. Fails with FATBIN_ERR_LIMIT when the device is
 * full, and with FATBIN_ERR_ARGUMENT when registered bytes overlap a live allocation. */
fatbin_error *emu_allocate(ptxa_device *device, const emu_allocation_request *request,
                           emu_allocation **out);

/* Frees a live allocation, and remembers it so that a later use is named as one after free. */
void emu_free(ptxa_device *device, emu_allocation *allocation, void *tag);

/* The allocation, live or freed, that holds `address` (or is empty and starts there), or NULL. */
emu_allocation *emu_find_allocation(const ptxa_device *device, uint64_t address);

/* The first live allocation that starts above `address`, or NULL. Start from 0 to see them all. */
emu_allocation *emu_next_allocation(const ptxa_device *device, uint64_t address);

/* The bytes that count against the limit `memory_bytes`. */
uint64_t emu_memory_used(const ptxa_device *device);

/* Whether `address` is in the range of device-only memory, where no host pointer can be. */
bool emu_is_device_address(uint64_t address);

/* For a copy or a fill by the host: where `size` bytes at `address` are, or NULL unless they lie in
 * one live allocation. Tells the observer that they are read, or written. */
uint8_t *emu_host_access(ptxa_device *device, uint64_t address, uint64_t size, bool is_write);

/* Modules and kernels */

/* Links `count` parsed units (one, unless the code is relocatable) into a module. The trees are
 * borrowed until the module is unloaded. No code is lowered yet. */
fatbin_error *emu_module_link(ptxa_device *device, const ptx_module *const *units, size_t count,
                              ptxa_module **out);

/* By name in the PTX, or NULL. A kernel's handle is the same each time. */
ptxa_kernel *emu_find_kernel(ptxa_module *module, const char *name);
emu_allocation *emu_find_variable(ptxa_module *module, const char *name);

size_t emu_kernel_count(const ptxa_module *module);
ptxa_kernel *emu_kernel_at(ptxa_module *module, size_t index);

/* Its name, launch bounds, and parameters with their offsets and sizes. */
const ptx_function *emu_kernel_declaration(const ptxa_kernel *kernel);

/* Something that a kernel needs and that we lack. It is a fault only for a thread that gets there.
 */
typedef struct {
    const char *what;  /* "instruction wgmma.fence.sync.aligned", "undefined function foo" */
    uint32_t ptx_line; /* of its first use */
} emu_unsupported;

typedef struct {
    uint32_t static_shared; /* bytes, with those of all that it calls */
    uint32_t local_bytes;   /* the deepest stack, recursion and alloca aside */
} emu_kernel_resources;

/* Lowers the kernel and all that it calls, if that is still to do. The facts are valid until
 * emu_kernel_forget(), which frees the lowered code of a kernel that has no launch. */
fatbin_error *emu_kernel_lower(ptxa_kernel *kernel, const emu_kernel_resources **out);
void emu_kernel_forget(ptxa_kernel *kernel);

/* All that the kernel and its callees lack, each once, in a list for free(). The strings are the
 * module's. It lowers a function once, however many kernels may call it. */
fatbin_error *emu_kernel_unsupported(ptxa_kernel *kernel, emu_unsupported **out, size_t *count);

/* Faults */

/* Where an operation came from. The strings are the syntax tree's. */
typedef struct {
    const char *function;    /* mangled */
    const char *instruction; /* "ld.global.f32" */
    const char *source;      /* the innermost file outside the toolkit's headers, or NULL */
    uint32_t source_line;
    uint32_t ptx_line;
    bool is_in_toolkit; /* it is in a function of those headers that was not inlined */
} emu_code_location;

#define EMU_FAULT_KINDS(X) /* id, spelling */                                     \
    X(GLOBAL_BOUNDS, "global-out-of-bounds")                                      \
    X(SHARED_BOUNDS, "shared-out-of-bounds")                                      \
    X(LOCAL_BOUNDS, "local-out-of-bounds")                                        \
    X(MISALIGNED, "misaligned")                                                   \
    X(USE_AFTER_FREE, "use-after-free")                                           \
    X(INVALID_FREE, "invalid-free")                                               \
    X(INVALID_ADDRESS_SPACE, "invalid-address-space")                             \
    X(STACK_OVERFLOW, "stack-overflow")                                           \
    X(INVALID_JUMP, "invalid-jump")                                               \
    X(DIVERGENT_BARRIER, "divergent-barrier")                                     \
    X(WARP_MASK, "warp-mask")                                                     \
    X(ILLEGAL_INSTRUCTION, "illegal-instruction")                                 \
    X(DEADLOCK, "deadlock")                                                       \
    X(ASSERTION, "assertion")                                                     \
    X(TRAP, "trap")                                                               \
    /* These three are not the kernel's fault: the launch could not be judged. */ \
    X(MAX_STEPS, "max-steps")                                                     \
    X(UNSUPPORTED, "unsupported")                                                 \
    X(OUT_OF_MEMORY, "out-of-memory")

#define EMU_FAULT_AS_ENUM(id, spelling) EMU_FAULT_##id,
typedef enum { EMU_FAULT_KINDS(EMU_FAULT_AS_ENUM) } emu_fault_kind;

const char *emu_fault_kind_name(emu_fault_kind kind);

enum { EMU_MESSAGE_SIZE = 1024 };

typedef struct {
    emu_fault_kind kind;
    const char *kernel; /* mangled */
    uint32_t block[3];
    uint32_t thread[3];
    emu_code_location location;
    emu_code_location
        other_location; /* the second barrier of a divergent pair; else its ptx_line is 0 */

    /* A bad access. `size` is 0 for other faults. */
    uint64_t address; /* in its own space */
    uint32_t size;
    bool is_write;
    const emu_allocation *allocation; /* the one that it hit or is nearest to, or NULL */
    int64_t distance; /* bytes past its end (0: just past), or before its start if negative */

    /* What happened, without the kernel, block, thread and place: "write of 4 bytes at 0x..., 0
     * bytes after an allocation of 400 bytes". */
    char message[EMU_MESSAGE_SIZE];
} emu_fault;

/* What failed assertions have printed since the last call, as a GPU words it on standard error. */
const char *emu_take_assertions(ptxa_device *device, size_t *size);

/* Launches */

typedef enum {
    EMU_LAUNCH_DONE,
    EMU_LAUNCH_FAULTED, /* see emu_launch_fault() */
    EMU_LAUNCH_WAITING, /* every block polls memory: let other work go on, then run it again */
    EMU_LAUNCH_STUCK,   /* likewise, and it is sure to go on so until someone else writes memory */
} emu_launch_state;

/* Prepares a launch. `parameters` is the whole parameter buffer, and is copied. A shape that the
 * device or the kernel's launch bounds refuse is FATBIN_ERR_ARGUMENT. Many launches may exist. */
fatbin_error *emu_launch_create(ptxa_kernel *kernel, const ptxa_launch_opts *opts,
                                const void *parameters, emu_launch **out);

/* Runs until the launch ends or waits. */
emu_launch_state emu_launch_run(emu_launch *launch);

/* Ends a launch that is stuck with a deadlock fault, which says who waits where. */
void emu_launch_give_up(emu_launch *launch);

/* Runs to the end, for a caller that has nothing else to do: being stuck is a deadlock. */
emu_launch_state emu_launch_finish(emu_launch *launch);

/* The fault of the lowest block that made one, or NULL. It lives as long as the launch. */
const emu_fault *emu_launch_fault(const emu_launch *launch);

void emu_launch_destroy(emu_launch *launch); /* in any state; takes NULL too */

#endif
