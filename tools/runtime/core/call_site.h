/* Where in the program a call came from. Taking the stack is cheap; it is explained only if a
 * finding needs it. */
#ifndef RUNTIME_CORE_CALL_SITE_H
#define RUNTIME_CORE_CALL_SITE_H

#include "verify/checker.h"

/* A tag that is the same for each call from the same stack, and lasts. NULL if memory ran out. */
void *call_site_here(void);
/* With -g, the innermost line outside the toolkit's headers; else the function or the file. */
host_site call_site_describe(void *unused, void *tag);
/* The path of the program or library that called the stand-ins. */
const char *calling_object(void);

#endif
