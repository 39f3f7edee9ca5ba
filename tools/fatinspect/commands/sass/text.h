/* A listing as text for people. */
#ifndef FATINSPECT_COMMANDS_SASS_TEXT_H
#define FATINSPECT_COMMANDS_SASS_TEXT_H

#include <stdio.h>

#include "base/text.h"
#include "flow/listing.h"

typedef struct {
    bool hex, control, colour;
} listing_style;

/* Adds the listing to `out`, which is flushed as it grows unless `stream` is NULL. Returns false if
 * memory ran out. */
bool listing_print(const listing *l, const listing_style *style, text *out, FILE *stream);

#endif
