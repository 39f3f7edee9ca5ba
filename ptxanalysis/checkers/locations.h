/* Numbers the code locations that access memory in a launch, so that a shadow cell can name one in
 * a few bits. */
#ifndef PTXA_CHECKERS_LOCATIONS_H
#define PTXA_CHECKERS_LOCATIONS_H

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"
#include "emulator/core/emulator.h"

enum { LOCATION_NUMBER_BITS = 18 };

typedef struct {
    const emu_code_location *location;
    uint32_t number;
    bool has_raced[2]; /* in shared memory, and in global */
} location_record;

/* A zeroed table is empty. */
typedef struct {
    ARRAY(location_record *) by_number;
    map by_pointer;
    location_record *recent[256];
    arena memory;
} location_table;

/* These return a location's record, and add one if it has none. They return NULL if memory or the
 * numbers ran out. locations_find() tries a small cache first. */
location_record *locations_look_up(location_table *table, const emu_code_location *location);

static inline const location_record *locations_find(location_table *table,
                                                    const emu_code_location *location) {
    location_record **recent =
        &table->recent[(uintptr_t)location / sizeof *location % COUNT_OF(table->recent)];
    if (!*recent || (*recent)->location != location)
        *recent = locations_look_up(table, location);
    return *recent;
}

void locations_free(location_table *table);

#endif
