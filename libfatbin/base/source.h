/* Places in a program's source, as PTX's .loc directives and a cubin's line table give them. */
#ifndef FATBIN_BASE_SOURCE_H
#define FATBIN_BASE_SOURCE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint32_t number;
    const char *path;       /* NULL if a .loc names a file that no .file declares */
    bool is_toolkit_header; /* what source_is_toolkit_header() says of the path */
} source_file;

typedef struct source_location {
    const source_file *file;
    uint32_t line; /* 0 for code that belongs to no line */
    uint32_t column;
    const struct source_location *inlined_at; /* the call that was inlined, and so on outwards */
} source_location;

/* Returns whether a source file is one of the toolkit's or the compiler's headers, and not the
 * user's. */
bool source_is_toolkit_header(const char *path);

/* Returns the innermost frame of `location` that is outside the toolkit's headers, or else the
 * outermost. Returns NULL if no frame has a file and a line. */
const source_location *source_user_location(const source_location *location);

#endif
