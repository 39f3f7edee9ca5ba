/* A kernel, with all that it calls, as operations. Lowering makes one, and launches only read it.
 *
 * Each function has registers of its own, as it would on a GPU, so a call makes no frame of them:
 * arguments and the return address travel in registers, and a recursive call saves the caller's on
 * the stack. A group of lanes is therefore just a place in `ops` and a mask.
 *
 * The order of `ops` matters, because the scheduler always runs the group that is furthest behind.
 * A function comes before its callers, a loop is contiguous, and other code comes after all that
 * leads to it. So lanes that have parted meet again as soon as their paths do. */
#ifndef PTXA_EMULATOR_CORE_PROGRAM_H
#define PTXA_EMULATOR_CORE_PROGRAM_H

#include "base/arena.h"
#include "base/array.h"
#include "emulator/core/op.h"

/* What an operation is to the core. From BRANCH on they have EMU_CONTROL, and no handler. */
typedef enum {
    EMU_ROLE_NONE,
    EMU_ROLE_MOVE,
    EMU_ROLE_MEMORY,        /* `data` is an emu_memory_op */
    EMU_ROLE_CLEAR,         /* `data` is an emu_reg_list: see lower/registers.c */
    EMU_ROLE_SPILL,         /* likewise */
    EMU_ROLE_BRANCH,        /* to `site` */
    EMU_ROLE_TABLE,         /* to the entry of the emu_jump_table `data` that its source numbers */
    EMU_ROLE_CALL,          /* to `site`; the destination gets the return address */
    EMU_ROLE_CALL_INDIRECT, /* likewise, to the entry whose `address` its source holds */
    EMU_ROLE_RETURN,        /* to the address in its source */
    EMU_ROLE_EXIT,
    EMU_ROLE_BARRIER, /* `constant` is an emu_barrier_kind. Sources: number, threads, predicate. */
} emu_role;

typedef enum {
    EMU_BARRIER_WAIT,
    EMU_BARRIER_ARRIVE,
    EMU_BARRIER_COUNT, /* these three wait, and reduce the predicate */
    EMU_BARRIER_ALL,
    EMU_BARRIER_ANY,
} emu_barrier_kind;

enum { EMU_NAMED_BARRIERS = 16 };

/* Compilers read parameters in whole vectors, so the buffer is a multiple of this. */
enum { EMU_PARAMETER_PADDING = 16 };

typedef struct {
    uint64_t address;
    uint32_t target;
} emu_jump;

typedef struct {
    size_t count;
    emu_jump *jumps; /* for calls, by ascending address */
} emu_jump_table;

typedef struct {
    size_t count;
    emu_reg *regs;
} emu_reg_list;

/* What a value depends on, besides the launch. */
enum {
    EMU_BY_LAUNCH = 0,
    EMU_BY_BLOCK = 1,
    EMU_BY_THREAD = 2, /* the thread's place in its block */
    EMU_VARYING = 3,
};

typedef enum { EMU_INPUT_CONSTANT, EMU_INPUT_PARAMETER, EMU_INPUT_SPECIAL } emu_input_kind;

/* A register that is filled from outside. */
typedef struct {
    emu_reg reg;
    emu_input_kind kind;
    emu_type type;  /* a parameter's */
    uint64_t value; /* the bits, the offset among the parameters, or the emu_special */
} emu_input;

/* Work that is done ahead, because its results are the same wherever they are used. */
typedef struct {
    emu_input *inputs;
    emu_op *ops;
    size_t input_count, op_count;
} emu_prologue;

typedef struct {
    uint32_t address;
    uint32_t offset; /* among the block's bytes */
    uint32_t size;
} emu_shared_array;

struct emu_program {
    arena memory;
    emu_kernel_resources facts;
    bool fuses; /* as the device's options were */

    emu_op *ops;
    uint32_t op_count, entry;
    emu_prologue per_launch; /* EMU_BY_LAUNCH and EMU_BY_THREAD */
    emu_prologue per_block;

    uint32_t common_bytes; /* the registers that a block's warps share, which come first */
    uint32_t warp_bytes;
    uint32_t cache_count;                  /* memory operations */
    uint32_t kernel_frame;                 /* bytes of local memory */
    ARRAY(emu_shared_array) shared_arrays; /* the static ones, by ascending address */
    emu_shared_array dynamic_shared;       /* whose size is the launch's */
    bool names_dynamic_shared, uses_reserved_shared;
    bool calls_toolkit;    /* functions of the toolkit's headers, as code built with -G does */
    bool is_serial;        /* its results may depend on the order of blocks */
    bool polls;            /* global memory */
    bool needs_one_thread; /* even if unordered: it prints, allocates, or swaps 128 bits */

    /* Launches keep these two. */
    size_t launch_count;      /* that exist now */
    uint64_t steps_per_block; /* in the last one */
};

#endif
