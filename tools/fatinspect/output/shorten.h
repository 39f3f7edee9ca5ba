/* Shortens kernel names, which can run to thousands of characters, while a pull request's comment
 * holds only 65,536. */
#ifndef FATINSPECT_OUTPUT_SHORTEN_H
#define FATINSPECT_OUTPUT_SHORTEN_H

#include "base/arena.h"

/* Returns a copy of the name, with "..." for the middle of a long one. Returns "..." alone if
 * memory ran out. */
const char *shorten(arena *a, const char *name);

#endif
