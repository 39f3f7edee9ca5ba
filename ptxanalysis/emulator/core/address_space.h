/* The generic address space. Device-only memory lies above every address that a host process gets,
 * and each smaller state space is a window of 4 GiB, so its own addresses are the low 32 bits. */
#ifndef PTXA_EMULATOR_CORE_ADDRESS_SPACE_H
#define PTXA_EMULATOR_CORE_ADDRESS_SPACE_H

#include "ptx/tree.h"

#define EMU_WINDOWS_START UINT64_C(0x800000000000)
#define EMU_SHARED_WINDOW UINT64_C(0x800100000000)
#define EMU_LOCAL_WINDOW UINT64_C(0x800200000000)
#define EMU_PARAMETER_WINDOW UINT64_C(0x800300000000)
#define EMU_CONSTANT_WINDOW UINT64_C(0x800400000000)
#define EMU_FUNCTION_WINDOW UINT64_C(0x800500000000)
#define EMU_GLOBAL_START UINT64_C(0x810000000000)
#define EMU_GLOBAL_END UINT64_C(0xa00000000000)
#define EMU_WINDOW_SIZE UINT64_C(0x100000000)

/* As on recent GPUs, which reserve the first KiB. So a null pointer is out of bounds. */
#define EMU_SHARED_START 1024u

/* The part of that KiB in which cooperative groups keep their tiles of several warps. */
#define EMU_RESERVED_START 64u

/* Addresses that are left out after each shared array, so that an overrun does not reach the next.
 * The host's bytes have no such gaps. */
#define EMU_SHARED_GAP 4096u

/* What to add to an address in `space` to make it generic. */
static inline uint64_t emu_window_of(ptx_space space) {
    switch (space) {
    case PTX_SPACE_SHARED: return EMU_SHARED_WINDOW;
    case PTX_SPACE_LOCAL: return EMU_LOCAL_WINDOW;
    case PTX_SPACE_PARAM: return EMU_PARAMETER_WINDOW;
    case PTX_SPACE_CONST: return EMU_CONSTANT_WINDOW;
    default: return 0;
    }
}

static inline ptx_space emu_space_of(uint64_t generic) {
    switch (generic & ~(EMU_WINDOW_SIZE - 1)) {
    case EMU_SHARED_WINDOW: return PTX_SPACE_SHARED;
    case EMU_LOCAL_WINDOW: return PTX_SPACE_LOCAL;
    case EMU_PARAMETER_WINDOW: return PTX_SPACE_PARAM;
    case EMU_CONSTANT_WINDOW: return PTX_SPACE_CONST;
    default: return PTX_SPACE_GLOBAL;
    }
}

#endif
