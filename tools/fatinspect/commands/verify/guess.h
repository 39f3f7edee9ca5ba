/* Makes up launches for a kernel of which nothing is known but its code. */
#ifndef FATINSPECT_COMMANDS_VERIFY_GUESS_H
#define FATINSPECT_COMMANDS_VERIFY_GUESS_H

#include "runner/launch.h"
#include "runner/signature.h"

/* A guess is one of the styles of data with one of the shapes of block. The likeliest are first. */
enum { GUESS_STYLES = 3, GUESS_SHAPES = 7 };

typedef struct {
    const ptx_function *kernel;
    signature types;
    uint32_t static_shared;
} guess_subject;

/* False if that shape is ruled out, by launch bounds for one. */
bool guess_shape(const guess_subject *subject, size_t index, ptxa_launch_opts *out);

/* Fills in the launch's values, in the arena. */
MUST_USE fatbin_error *guess_values(arena *a, const guess_subject *subject, size_t style,
                                    spec_launch *out);

#endif
