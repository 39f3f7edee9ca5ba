/* The race checker's memory of who last touched each part of memory.
 *
 * It comes in pages. A page's cells are as wide as the narrowest access to it, so bytes that
 * belong to different threads never share a cell, and arrays of wide values need few. */
#ifndef PTXA_VERIFY_SHADOW_H
#define PTXA_VERIFY_SHADOW_H

#include "base/common.h"

enum {
    SHADOW_PAGE_BYTES = 1024,
    SHADOW_WIDEST_SHIFT = 4, /* a cell covers at most 16 bytes */
    SHADOW_PLACE_BITS = 18,
};
#define SHADOW_MEMORY_LIMIT ((uint64_t)8 << 30)

typedef struct {
    uint32_t block; /* from 1; 0 for no access */
    uint32_t time;
    uint32_t details; /* the thread, the kind of access and the place, which race.c packs */
} shadow_access;

typedef struct {
    shadow_access exclusive;     /* the last write that no other thread may overlap */
    shadow_access concurrent[2]; /* since then: the last read or atomic, and the one furthest off */
} shadow_cell;

typedef struct shadow_page {
    struct shadow_page *next_spare;
    unsigned shift; /* a cell covers 1 << shift bytes */
    shadow_cell cells[];
} shadow_page;

/* Keeps pages for the next block or launch. Zero is an empty one. */
typedef struct {
    shadow_page *spare[SHADOW_WIDEST_SHIFT + 1];
    uint64_t bytes;
} shadow_pool;

/* Makes `*page`, which may be NULL, a page whose cells cover at most 1 << shift bytes. False if
 * memory ran out or the limit was reached. */
MUST_USE bool shadow_refine(shadow_pool *pool, shadow_page **page, unsigned shift);
/* Takes NULL too. */
void shadow_recycle(shadow_pool *pool, shadow_page *page);
void shadow_pool_free(shadow_pool *pool);

#endif
