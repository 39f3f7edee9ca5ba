#include "base/arena.h"

#include "base/text.h"

#include <stdalign.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MAX_ALLOCATION (SIZE_MAX / 4)
#define FIRST_BLOCK (4 * KIB)
#define HUGE_PAGE (2 * MIB)
#define LARGEST_BLOCK (HUGE_PAGE - sizeof(struct arena_block))

struct arena_block {
    struct arena_block *previous;
    max_align_t data[];
};

/* An arena that has grown large asks for huge pages: faulting in small ones took a quarter of the
 * PTX parser's time. */
static void *allocate_block(size_t size) {
    if (size != HUGE_PAGE)
        return malloc(size);
    void *block = aligned_alloc(HUGE_PAGE, HUGE_PAGE);
    if (block)
        (void)madvise(block, HUGE_PAGE, MADV_HUGEPAGE); /* only a hint */
    return block;
}

static uint8_t *add_block(arena *a, size_t bytes) {
    struct arena_block *block = allocate_block(sizeof *block + bytes);
    if (!block)
        return NULL;
    block->previous = a->blocks;
    a->blocks = block;
    a->total += bytes;
    return (uint8_t *)block->data;
}

static void *allocate(arena *a, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > MAX_ALLOCATION)
        return NULL;
    bytes = align_up(bytes ? bytes : 1, alignof(max_align_t));
    if (bytes > a->left) {
        size_t block_size = min_u64(max_u64(a->total, FIRST_BLOCK), LARGEST_BLOCK);
        if (bytes > block_size / 4) /* a block of its own, so that the current one stays in use */
            return add_block(a, bytes);
        uint8_t *block = add_block(a, block_size);
        if (!block)
            return NULL;
        a->next = block;
        a->left = block_size;
    }
    void *memory = a->next;
    a->next += bytes;
    a->left -= bytes;
    return memory;
}

void *arena_alloc(arena *a, size_t count, size_t size) {
    void *memory = allocate(a, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void *arena_copy(arena *a, const void *items, size_t count, size_t size) {
    void *memory = allocate(a, count, size);
    return memory && count ? memcpy(memory, items, count * size) : memory;
}

char *arena_strndup(arena *a, const char *string, size_t size) {
    char *copy = size < MAX_ALLOCATION ? allocate(a, size + 1, 1) : NULL;
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, string, size);
    copy[size] = '\0';
    return copy;
}

char *arena_strdup(arena *a, const char *string) {
    return arena_strndup(a, string, strlen(string));
}

char *arena_printf(arena *a, const char *format, ...) {
    text t = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&t, format, args);
    va_end(args);
    char *copy = t.failed ? NULL : arena_strndup(a, t.data, t.size);
    text_free(&t);
    return copy;
}

void arena_free(arena *a) {
    while (a->blocks) {
        struct arena_block *block = a->blocks;
        a->blocks = block->previous;
        free(block);
    }
    *a = (arena){0};
}
