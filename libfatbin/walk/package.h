/* Packages and compressed files, read through libarchive. It brings libxml2 and ICU along, which
 * would triple the start-up time of every command, so it is loaded when a package is first met. */
#ifndef FATBIN_WALK_PACKAGE_H
#define FATBIN_WALK_PACKAGE_H

#include "walk/stream.h"

typedef enum {
    PACKAGE_GZIP,       /* for stream_of_gzip() */
    PACKAGE_COMPRESSED, /* one member, with no name */
    PACKAGE_SEQUENTIAL, /* named members, one after the other */
    PACKAGE_INDEXED,    /* named members and an index at the end: it must be in memory whole */
} package_shape;

typedef struct {
    const char *name;
    package_shape shape;
    size_t magic_offset;
    const char *magic;
    size_t magic_size;
    const char *enable; /* libarchive's function that turns it on */
} package_format;

/* Returns the format of a file that starts with `head`, or NULL. A static archive is no package. */
const package_format *package_identify(span head);

typedef struct package package;

/* `source` must outlive the package. */
MUST_USE fatbin_error *package_open(const package_format *format, stream *source, package **out);
void package_close(package *p);

typedef struct {
    const char *name; /* NULL in a compressed file; it lasts until the next member */
    stream bytes;     /* for stream_close() */
} package_member;

/* Steps to the next regular file. Returns false at the end. If it is true and sets `*error`, there
 * is no member, but others may follow the damage. */
bool package_next(package *p, package_member *out, fatbin_error **error);

#endif
