/* What a run needs around it: a temporary folder with the file that findings come back in, and an
 * environment that puts the stand-in libraries before NVIDIA's. */
#ifndef FATINSPECT_COMMANDS_EXEC_STAGE_H
#define FATINSPECT_COMMANDS_EXEC_STAGE_H

#include "base/error.h"
#include "base/text.h"

typedef struct {
    text folder, report, link;
} stage;

/* Changes this process's environment. For stage_strike(), even on failure. */
MUST_USE fatbin_error *stage_set(stage *out);
void stage_strike(stage *s);

#endif
