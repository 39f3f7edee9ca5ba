/* Where in the program a call came from. Taking the stack is cheap; it is explained only if a
 * finding needs it. */
#ifndef RUNTIME_CORE_API_CALL_SITE_H
#define RUNTIME_CORE_API_CALL_SITE_H

#include "checkers/checker.h"

/* Loads the unwinder, once. Call it without the core's lock: see core_step_out(). */
void call_site_prepare(void);
/* A tag that is the same for each call from the same stack, and lasts. NULL if memory ran out. */
void *call_site_here(void);
/* With -g, the innermost line outside the toolkit's headers; else the function or the file. */
host_site call_site_describe(void *unused, void *tag);

typedef struct {
    const char *path; /* to open it by */
    const char *name; /* to call it by */
} object_file;

/* The program or library that called the stand-ins. */
object_file calling_object(void);

#endif
