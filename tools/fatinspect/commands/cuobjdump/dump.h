/* One run of `fatinspect cuobjdump`, as the files of this folder share it.
 *
 * All of cuobjdump's layouts and quirks live in this folder, and nothing else depends on it. */
#ifndef FATINSPECT_COMMANDS_CUOBJDUMP_DUMP_H
#define FATINSPECT_COMMANDS_CUOBJDUMP_DUMP_H

#include "commands/cuobjdump/request.h"
#include "cubin/cubin.h"
#include "model/model.h"

/* cuobjdump's exit codes. */
enum { DUMP_OK = 0, DUMP_FATAL = 1, DUMP_NO_DEVICE_CODE = 255 };

/* What can be listed and extracted. Each kind is numbered on its own. */
typedef enum { ITEM_ELF, ITEM_PTX, ITEM_TEXT, ITEM_KINDS } item_kind;

typedef struct {
    request request;
    const char *path; /* absolute, as messages give it */
    FILE *stream;
    bool terminal;
    text out; /* waits for dump_flush() */
    int status;
    size_t item_counts[ITEM_KINDS];
} dump;

/* A cubin, and the functions that -fun and -findex leave of it. */
typedef struct {
    cubin cubin;
    ARRAY(const cubin_function *) functions;
    bool filtered;
} chosen_cubin;

/* output.c */

void dump_flush(dump *d);
/* Flushes once enough has gathered. */
void dump_flush_if_full(dump *d);
/* Prints a line such as "cuobjdump warning : ..." on standard error. `level` is "info", "warning"
 * or "fatal". */
PRINTF_LIKE(3, 4) void dump_message(dump *d, const char *level, const char *format, ...);
/* Prints a fatal message and sets the exit code, but the run goes on. Consumes `error`. */
void dump_fail(dump *d, fatbin_error *error);
/* Reports that the file has no device code, and sets the exit code. */
void dump_no_device_code(dump *d);
/* Returns the entry's compiler options, or NULL if it has none, which cuobjdump tells apart from
 * empty ones. */
const char *entry_options(const fatbin_image *image);
/* These two return a name such as "sm_90a". cubin_target() drops an `f` suffix, as cuobjdump does
 * for a target that it reads from a cubin. */
target_spelling entry_target(const fatbin_image *image);
target_spelling cubin_target(target t);

/* entries.c: goes through the file, and calls the printers below. */
void dump_file(dump *d, const fatbin_file *file);

/* items.c: -lelf, -lptx, -ltext, and their -x twins. */

bool lists_items(const request *r);
/* Returns whether list_items() needs the image's bytes. */
bool items_need_bytes(const request *r, const fatbin_image *image);
MUST_USE fatbin_error *list_items(dump *d, const fatbin_image *image, span bytes);
void note_missing_items(dump *d);

/* Each of these prints one part of a cubin, and has a file of its name. */

MUST_USE fatbin_error *print_resources(dump *d, const chosen_cubin *c);
MUST_USE fatbin_error *print_sass(dump *d, const chosen_cubin *c);
MUST_USE fatbin_error *print_symbols(dump *d, const chosen_cubin *c);
MUST_USE fatbin_error *print_elf(dump *d, const chosen_cubin *c);

/* attributes.c: the records of one .nv.info section, for print_elf(). */
void print_attributes(text *out, const cubin *c, span records);

#endif
