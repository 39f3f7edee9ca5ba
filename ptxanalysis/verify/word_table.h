/* A hash table from 64-bit keys to a word and some flags. It holds millions of entries in less time
 * and memory than a map would. Zero is an empty one. */
#ifndef PTXA_VERIFY_WORD_TABLE_H
#define PTXA_VERIFY_WORD_TABLE_H

#include "base/common.h"

typedef struct {
    uint64_t key, value;
    uint32_t flags; /* the caller's own; an entry with none is free */
} word_entry;

typedef struct {
    word_entry *entries;
    size_t count, capacity;
} word_table;

/* Returns NULL if the key is absent. */
word_entry *word_table_find(const word_table *table, uint64_t key);

/* Finds the key, or adds it with no flags, in which case the caller must set some. Returns NULL if
 * the table has reached its limit, or memory ran out. */
word_entry *word_table_insert(word_table *table, uint64_t key);

void word_table_free(word_table *table);

#endif
