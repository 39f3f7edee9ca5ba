/* Reads and writes arrays in files, either as NumPy's .npy or as raw little-endian elements. */
#ifndef SPEC_ARRAY_H
#define SPEC_ARRAY_H

#include "runner/element.h"

#include <stdio.h>

/* Recognises a .npy file by its content, and converts its values to `type` unless that is NULL. Any
 * other file holds raw elements of `type`, or bytes if that is NULL. Errors name the path. */
MUST_USE fatbin_error *array_read_file(arena *a, const char *path, const element_type *type,
                                       element_array *out);

/* NumPy has no bf16, so that is written as f32, which holds it exactly. */
void array_write_npy(FILE *stream, const element_array *array);

#endif
