/* Gives code locations their numbers. */
#include "checkers/locations.h"

location_record *locations_look_up(location_table *table, const emu_code_location *location) {
    const map_entry *found = map_find(&table->by_pointer, (const void *)&location, sizeof(void *));
    if (found)
        return found->pointer;
    location_record *record = arena_alloc(&table->memory, 1, sizeof *record);
    if (!record || table->by_number.count >> LOCATION_NUMBER_BITS)
        return NULL;
    *record = (location_record){location, (uint32_t)table->by_number.count};
    map_entry *entry =
        array_push(&table->by_number, record)
            ? map_insert(&table->by_pointer, (const void *)&record->location, sizeof(void *), NULL)
            : NULL;
    if (entry)
        entry->pointer = record;
    return entry ? record : NULL;
}

void locations_free(location_table *table) {
    array_free(&table->by_number);
    map_free(&table->by_pointer);
    arena_free(&table->memory);
}
