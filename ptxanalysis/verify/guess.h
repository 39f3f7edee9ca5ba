/* Makes up launches for a kernel of which nothing is known but its code. */
#ifndef PTXA_VERIFY_GUESS_H
#define PTXA_VERIFY_GUESS_H

#include "emulator/core/emulator.h"
#include "runner/launch.h"
#include "runner/signature.h"

/* A guess combines one style of data with one shape of block. The likeliest of each come first. */
enum { GUESS_STYLES = 3, GUESS_SHAPES = 7 };

typedef struct {
    const emu_kernel_info *kernel;
    signature types;
    uint32_t static_shared;
} guess_subject;

/* Returns false if the shape with that index is ruled out, for example by launch bounds. */
bool guess_shape(const guess_subject *subject, size_t index, ptxa_launch_opts *out);

/* Fills in the launch's values, in the arena. */
MUST_USE fatbin_error *guess_values(arena *a, const guess_subject *subject, size_t style,
                                    spec_launch *out);

#endif
