/* Finds the PTX behind a place, for the rare cases in which a checker needs more than its event. */
#ifndef PTXA_CHECKERS_SYNTAX_H
#define PTXA_CHECKERS_SYNTAX_H

#include "base/arena.h"
#include "base/map.h"
#include "emulator/core/observer.h"

/* Both are NULL for code that the emulator has added. */
typedef struct {
    const ptx_function *function;
    const ptx_instruction *instruction;
} place_syntax;

place_syntax syntax_at(const emu_actor *actor);

/* Whether the kernel is one of CUB's or Thrust's own. */
bool is_library_kernel(const emu_launch_view *launch);

/* What a function does with the value in a register, or in those that its bytes are moved to. */
enum {
    USE_STORED = 1,
    USE_SELECTED = 2, /* it is one of the two that a selp picks from */
    USE_COMPUTED = 4, /* anything else */
};

/* Zero is an empty one. It must not outlast the functions. */
typedef struct {
    map by_function;
    arena memory;
} use_cache;

/* The uses of each of the function's registers. NULL if memory ran out. */
const uint8_t *syntax_uses(use_cache *cache, const ptx_function *function);
void use_cache_free(use_cache *cache);

#endif
