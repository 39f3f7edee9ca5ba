/* Spec files: launches as JSON. docs/reference/launches.md describes the format. */
#ifndef SPEC_SPEC_H
#define SPEC_SPEC_H

#include "spec/launch.h"

#include <jansson.h>

#define SPEC_SCHEMA 1

/* A launch's data is read only when it is asked for, since a recording may hold gigabytes. */
typedef struct {
    const char *path;
    const char *folder; /* ends in a slash, or is empty; files are relative to it */
    json_t *launches;
    arena arena;
} spec;

/* Borrows `path`. Checks the version, and that each launch names a kernel. */
MUST_USE fatbin_error *spec_open(const char *path, spec *out);
/* Accepts a zeroed one. */
void spec_close(spec *s);

size_t spec_launch_count(const spec *s);
const char *spec_launch_entry(const spec *s, size_t index);
/* The module that it names, or -1. */
int64_t spec_launch_module(const spec *s, size_t index);
/* The path of the PTX file that it names, in the arena; NULL if it names none. */
const char *spec_launch_ptx(const spec *s, size_t index, arena *a);

MUST_USE fatbin_error *spec_launch_read(const spec *s, size_t index, arena *a, spec_launch *out);

/* Makes a launch's JSON, for the spec at `path`. Data of any size goes into files, in a folder
 * beside the spec; with a NULL path it is all spelt out. */
MUST_USE fatbin_error *spec_launch_write(const spec_launch *launch, const char *path, json_t **out);

/* A whole spec, with a line for each argument. The stream keeps its own errors. */
MUST_USE fatbin_error *spec_print(FILE *stream, const json_t *launches);

#endif
