/* The pages of the race checker's shadow memory. */
#include "verify/shadow.h"

#include <stdlib.h>

static size_t cell_count(unsigned shift) {
    return (size_t)SHADOW_PAGE_BYTES >> shift;
}

static shadow_page *take_page(shadow_pool *pool, unsigned shift) {
    shadow_page *page = pool->spare[shift];
    if (page) {
        pool->spare[shift] = page->next_spare;
        return page;
    }
    size_t size = sizeof *page + cell_count(shift) * sizeof(shadow_cell);
    page = pool->bytes + size <= SHADOW_MEMORY_LIMIT ? malloc(size) : NULL;
    if (page) {
        page->shift = shift;
        pool->bytes += size;
    }
    return page;
}

bool shadow_refine(shadow_pool *pool, shadow_page **page, unsigned shift) {
    shadow_page *coarse = *page;
    shadow_page *fine = take_page(pool, shift);
    if (!fine)
        return false;
    if (coarse) {
        for (size_t i = 0; i < cell_count(shift); i++)
            fine->cells[i] = coarse->cells[i >> (coarse->shift - shift)];
        shadow_recycle(pool, coarse);
    } else {
        memset(fine->cells, 0, cell_count(shift) * sizeof(shadow_cell));
    }
    *page = fine;
    return true;
}

void shadow_recycle(shadow_pool *pool, shadow_page *page) {
    if (!page)
        return;
    page->next_spare = pool->spare[page->shift];
    pool->spare[page->shift] = page;
}

void shadow_pool_free(shadow_pool *pool) {
    for (size_t shift = 0; shift < COUNT_OF(pool->spare); shift++) {
        while (pool->spare[shift]) {
            shadow_page *page = pool->spare[shift];
            pool->spare[shift] = page->next_spare;
            free(page);
        }
    }
    pool->bytes = 0;
}
