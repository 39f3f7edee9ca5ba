/* Kernel names can run to thousands of characters, and a pull request's comment to 65,536. */
#ifndef FATINSPECT_OUTPUT_SHORTEN_H
#define FATINSPECT_OUTPUT_SHORTEN_H

#include "base/arena.h"

/* A copy for people, with "..." for the middle of a long one. "..." alone if memory ran out. */
const char *shorten(arena *a, const char *name);

#endif
