/* Arrays in files: NumPy's .npy, or raw little-endian elements. */
#ifndef SPEC_ARRAY_H
#define SPEC_ARRAY_H

#include "runner/element.h"

#include <stdio.h>

/* Tells a .npy file by its content, and converts its values to `type`; with NULL it keeps its own.
 * Any other file is raw elements of `type`, or bytes. Errors name the path. */
MUST_USE fatbin_error *array_read_file(arena *a, const char *path, const element_type *type,
                                       element_array *out);

/* NumPy has no bf16, so that is written as f32, which holds it exactly. */
void array_write_npy(FILE *stream, const element_array *array);

#endif
