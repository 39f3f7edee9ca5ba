/* Open addressing with linear probing, at most half full. */
#include "verify/word_table.h"

#include "emulator/core/launch.h"

enum { FIRST_CAPACITY = 1 << 10, MOST_CAPACITY = 1 << 22 };

static word_entry *slot_for(const word_table *table, uint64_t key) {
    size_t mask = table->capacity - 1, i = emu_mix(key) & mask;
    while (table->entries[i].flags && table->entries[i].key != key)
        i = (i + 1) & mask;
    return &table->entries[i];
}

word_entry *word_table_find(const word_table *table, uint64_t key) {
    word_entry *entry = table->count ? slot_for(table, key) : NULL;
    return entry && entry->flags ? entry : NULL;
}

static bool grow(word_table *table) {
    word_table larger = {NULL, table->count, max_u64(4 * table->capacity, FIRST_CAPACITY)};
    if (larger.capacity <= MOST_CAPACITY)
        larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < table->capacity; i++) {
        if (table->entries[i].flags)
            *slot_for(&larger, table->entries[i].key) = table->entries[i];
    }
    free(table->entries);
    *table = larger;
    return true;
}

word_entry *word_table_insert(word_table *table, uint64_t key) {
    if (2 * table->count >= table->capacity && !grow(table))
        return NULL;
    word_entry *entry = slot_for(table, key);
    table->count += !entry->flags;
    entry->key = key;
    return entry;
}

void word_table_free(word_table *table) {
    free(table->entries);
    *table = (word_table){0};
}
