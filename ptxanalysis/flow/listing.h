/* A function's machine code, with all that is known about each instruction. */
#ifndef PTXA_FLOW_LISTING_H
#define PTXA_FLOW_LISTING_H

#include "base/arena.h"
#include "flow/from_sass.h"

#include <stdio.h>

/* A cubin, opened for listing. It must not move. */
typedef struct {
    cubin cubin;
    machine_code code;
    cubin_lines lines;
    size_t *relocations; /* for each section, the last one that relocates it; 0 if none */
    size_t *earlier;     /* for each of those, another for the same section; 0 if none */
} listed_cubin;

/* On failure there is nothing to close. A damaged line table is no failure: it is returned in
 * `*lines_error`, and the code has no source lines. */
MUST_USE fatbin_error *listed_cubin_open(span bytes, listed_cubin *out, fatbin_error **lines_error);
void listed_cubin_close(listed_cubin *c);

typedef struct {
    const char *label;  /* ".L0" or a helper's name, if something jumps here; else NULL */
    const char *symbol; /* what a relocation will put into the instruction; else NULL */
} listing_note;

typedef struct {
    const listed_cubin *source;
    const cubin_function *function;
    size_t count;
    listing_note *notes;
    flow_live_count *live; /* NULL unless it was asked for */
    size_t unknown;        /* instructions that could not be decoded */
    size_t widest;         /* of the texts after their guards, up to a limit */
    arena arena;
} listing;

/* On failure there is nothing to free. */
MUST_USE fatbin_error *listing_make(const listed_cubin *c, const cubin_function *function,
                                    bool with_live, listing *out);
void listing_free(listing *l);

/* One instruction, spelt out. */
typedef struct {
    sass_instruction instruction;
    char text[SASS_MAX_TEXT];
    size_t guard_length;      /* "@!P0 " at the start of `text` */
    size_t target_at;         /* where `text` gives the address that has `target_label` */
    const char *target_label; /* or NULL */
    char hex[2 + 32 + 1];     /* the high half first */
    char control[32];         /* see docs/guides/sass.md */
    const source_location *location;
} listing_line;

void listing_line_at(const listing *l, size_t index, listing_line *out);

#endif
