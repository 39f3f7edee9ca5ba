/* Arrays in files: NumPy's .npy, or raw little-endian elements. */
#ifndef SPEC_ARRAY_H
#define SPEC_ARRAY_H

#include "base/arena.h"
#include "spec/element.h"

#include <stdio.h>

#define ARRAY_MAX_BYTES ((uint64_t)16 << 30)

typedef struct {
    const element_type *type;
    uint8_t *bytes;
    uint64_t size;
    const char *shape; /* "(3, 4)" for a .npy file's; else NULL, which means one dimension */
} element_array;

/* `count` zeros, in the arena. */
MUST_USE fatbin_error *array_create(arena *a, const element_type *type, uint64_t count,
                                    element_array *out);

/* Tells a .npy file by its content, and converts its values to `type`; with NULL it keeps its own.
 * Any other file is raw elements of `type`, or bytes. Errors name the path. */
MUST_USE fatbin_error *array_read_file(arena *a, const char *path, const element_type *type,
                                       element_array *out);

/* NumPy has no bf16, so that is written as f32, which holds it exactly. */
void array_write_npy(FILE *stream, const element_array *array);

#endif
