/* Allocates and recycles the pages of the race check's shadow memory. */
#include "checkers/shadow.h"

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

shadow_slot *shadow_look_up(shadow_table *table, shadow_address address) {
    const map_entry *found = map_find(&table->by_address, &address, sizeof address);
    if (found)
        return found->pointer;
    shadow_slot *slot = arena_copy(&table->memory, &(shadow_slot){address, NULL}, 1, sizeof *slot);
    map_entry *entry =
        slot ? map_insert(&table->by_address, &slot->address, sizeof address, NULL) : NULL;
    if (entry)
        entry->pointer = slot;
    return entry ? slot : NULL;
}

void shadow_table_free(shadow_table *table, shadow_pool *pool) {
    for (size_t i = 0; i < table->by_address.capacity; i++) {
        const map_entry *entry = &table->by_address.entries[i];
        if (entry->key)
            shadow_recycle(pool, ((shadow_slot *)entry->pointer)->page);
    }
    map_free(&table->by_address);
    arena_free(&table->memory);
}
