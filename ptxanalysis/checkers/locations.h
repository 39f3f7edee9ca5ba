/* Numbers the places that access memory in a launch, so that a shadow cell can name one in a few
 * bits. */
#ifndef PTXA_CHECKERS_LOCATIONS_H
#define PTXA_CHECKERS_LOCATIONS_H

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"
#include "emulator/core/emulator.h"

enum { PLACE_NUMBER_BITS = 18 };

typedef struct {
    const emu_place *place;
    uint32_t number;
    bool is_compare_and_swap;
    bool has_raced[2]; /* in shared memory, and in global */
} place_record;

/* Zero is an empty one. */
typedef struct {
    ARRAY(place_record *) by_number;
    map by_pointer;
    place_record *recent[256];
    arena memory;
} place_table;

/* These give a place its record at first sight. NULL if memory or the numbers ran out. */
place_record *places_look_up(place_table *table, const emu_place *place);

static inline const place_record *places_find(place_table *table, const emu_place *place) {
    place_record **recent =
        &table->recent[(uintptr_t)place / sizeof *place % COUNT_OF(table->recent)];
    if (!*recent || (*recent)->place != place)
        *recent = places_look_up(table, place);
    return *recent;
}

void places_free(place_table *table);

#endif
