/* The numbering of places. */
#include "checkers/locations.h"

place_record *places_look_up(place_table *table, const emu_place *place) {
    const map_entry *found = map_find(&table->by_pointer, (const void *)&place, sizeof(void *));
    if (found)
        return found->pointer;
    place_record *record = arena_alloc(&table->memory, 1, sizeof *record);
    if (!record || table->by_number.count >> PLACE_NUMBER_BITS)
        return NULL;
    *record = (place_record){place, (uint32_t)table->by_number.count,
                             strstr(place->instruction, ".cas") != NULL};
    map_entry *entry =
        array_push(&table->by_number, record)
            ? map_insert(&table->by_pointer, (const void *)&record->place, sizeof(void *), NULL)
            : NULL;
    if (entry)
        entry->pointer = record;
    return entry ? record : NULL;
}

void places_free(place_table *table) {
    array_free(&table->by_number);
    map_free(&table->by_pointer);
    arena_free(&table->memory);
}
