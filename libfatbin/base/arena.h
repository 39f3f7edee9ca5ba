/* An arena holds allocations that are freed together. A zeroed struct is an empty arena. Every
 * function returns NULL when memory runs out or a size overflows, which can happen because counts
 * come from files. */
#ifndef FATBIN_BASE_ARENA_H
#define FATBIN_BASE_ARENA_H

#include "base/common.h"

typedef struct {
    struct arena_block *blocks;
    uint8_t *next;
    size_t left;
    size_t total; /* bytes in all blocks, which sets the size of the next */
} arena;

/* Returns zeroed memory that is aligned for any standard type. */
MUST_USE void *arena_alloc(arena *a, size_t count, size_t size);
MUST_USE void *arena_copy(arena *a, const void *items, size_t count, size_t size);
/* Copies `size` bytes and adds a NUL. */
MUST_USE char *arena_strndup(arena *a, const char *string, size_t size);
MUST_USE char *arena_strdup(arena *a, const char *string);
MUST_USE PRINTF_LIKE(2, 3) char *arena_printf(arena *a, const char *format, ...);
void arena_free(arena *a);

#endif
