/* What a checker can watch. Each hook may be NULL, and a device with no observer pays nothing.
 *
 * Events come on one thread, in the order in which they take effect. Most are about the lanes of
 * one warp, which count as acting in ascending order. Blocks are numbered as x + gridDim.x * (y +
 * gridDim.y * z), and threads likewise: lane l of warp w is thread 32 * w + l. Blocks usually run
 * one after another, but those that wait for each other take turns, and so do launches. */
#ifndef PTXA_EMULATOR_CORE_OBSERVER_H
#define PTXA_EMULATOR_CORE_OBSERVER_H

#include "emulator/core/emulator.h"

typedef enum { EMU_SCOPE_BLOCK, EMU_SCOPE_DEVICE, EMU_SCOPE_SYSTEM } emu_scope;

typedef enum {
    EMU_ORDER_WEAK,
    EMU_ORDER_VOLATILE,
    EMU_ORDER_RELAXED,
    EMU_ORDER_ACQUIRE,
    EMU_ORDER_RELEASE,
    EMU_ORDER_ACQUIRE_RELEASE, /* sequentially consistent too */
} emu_order;

typedef struct {
    const ptxa_kernel *kernel;
    uint32_t grid[3];
    uint32_t block[3];
    void *shadow; /* the observer's */
} emu_launch_view;

typedef struct {
    emu_launch_view *launch;
    uint64_t number;
    uint32_t index[3];
    uint32_t thread_count;
    uint32_t shared_bytes; /* all that offsets in it can reach */
    void *shadow;          /* the observer's; NULL when the block starts */
} emu_block_view;

/* Who acts, and where. `place` stays valid, and unique, until the kernel is forgotten. */
typedef struct {
    emu_block_view *block;
    const emu_code_location *location;
    uint32_t warp;
    uint32_t lanes; /* a mask */
} emu_actor;

typedef enum { EMU_ACCESS_READ, EMU_ACCESS_WRITE, EMU_ACCESS_ATOMIC } emu_access_kind;

/* Accesses to shared memory or to one allocation that have passed the checks. Local memory and
 * parameters are private, and are not reported. */
typedef struct {
    emu_actor actor;
    emu_access_kind kind;
    emu_order order;
    emu_scope scope;
    bool decides_loop;          /* a loop may go round again or not by what this reads */
    uint32_t size;              /* bytes for each lane */
    uint32_t failed;            /* the lanes whose compare-and-swap wrote nothing */
    uint32_t unchanged;         /* the lanes whose store leaves the bytes as they were */
    emu_allocation *allocation; /* NULL for shared memory */
    const uint64_t *offsets;    /* by lane: from the start of the allocation, or of shared memory */
} emu_access_event;

typedef enum {
    EMU_SYNC_FENCE,          /* membar or fence, with `scope` */
    EMU_SYNC_WARP,           /* the lanes meet and order memory: bar.warp.sync */
    EMU_SYNC_WARP_EXCHANGE,  /* the lanes meet, but no order is promised: shfl, vote, mma */
    EMU_SYNC_BARRIER_ARRIVE, /* at the barrier `object`, to wait or not */
    EMU_SYNC_BARRIER_OPEN,   /* all have arrived; the actor is the last of them */
    EMU_SYNC_BARRIER_LEAVE,  /* lanes that waited go on: straight after OPEN, for each warp */
    EMU_SYNC_MBARRIER_INIT,  /* for these four, `object` is the offset in shared memory */
    EMU_SYNC_MBARRIER_ARRIVE,
    EMU_SYNC_MBARRIER_OPEN,  /* a phase is complete */
    EMU_SYNC_MBARRIER_LEAVE, /* a test or a wait has seen a complete phase */
    EMU_SYNC_EXIT,
} emu_sync_kind;

typedef struct {
    emu_actor actor;
    emu_sync_kind kind;
    emu_scope scope;
    uint32_t object;
} emu_sync_event;

struct emu_observer {
    void *context;

    /* A variable is reported with its initial value in place. `freed` comes before the bytes go,
     * and for all that is still live when the device is destroyed. */
    void (*allocated)(void *context, emu_allocation *allocation);
    void (*grown)(void *context, emu_allocation *allocation, uint64_t old_size);
    void (*freed)(void *context, emu_allocation *allocation);
    void (*host_access)(void *context, emu_allocation *allocation, uint64_t offset, uint64_t size,
                        bool is_write);

    /* Each start has its end, even after a fault. A launch starts when it is first run. */
    void (*launch_started)(void *context, emu_launch_view *launch);
    void (*launch_ended)(void *context, emu_launch_view *launch);
    void (*block_started)(void *context, emu_block_view *block);
    void (*block_ended)(void *context, emu_block_view *block);

    void (*accessed)(void *context, const emu_access_event *event);
    void (*synchronised)(void *context, const emu_sync_event *event);
};

#endif
