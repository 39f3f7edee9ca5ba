/* The source lines of a cubin that was built with -lineinfo or -G. */
#ifndef FATBIN_CUBIN_LINES_H
#define FATBIN_CUBIN_LINES_H

#include "base/array.h"
#include "base/source.h"
#include "cubin/cubin.h"

typedef struct {
    size_t section;
    uint32_t offset;
    size_t order;                    /* of rows at one offset, the last holds */
    const source_location *location; /* NULL where a run of code ends */
} cubin_line;

/* A zeroed struct is a table with no lines. The table stays valid after the cubin is closed. */
typedef struct {
    ARRAY(cubin_line) rows;
    arena arena;
} cubin_lines;

/* A cubin with no line table gives an empty one. On failure there is nothing to free. */
MUST_USE fatbin_error *cubin_lines_read(const cubin *c, cubin_lines *out);
void cubin_lines_free(cubin_lines *lines);

/* Returns the innermost place that the code at `offset` of a function came from, or NULL. The calls
 * that were inlined follow `inlined_at`, and source_user_location() picks the one to show. */
const source_location *cubin_line_at(const cubin_lines *lines, const cubin_function *function,
                                     uint64_t offset);

#endif
