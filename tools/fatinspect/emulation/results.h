/* Shows and saves what a launch of `run` left behind. */
#ifndef FATINSPECT_EMULATION_RESULTS_H
#define FATINSPECT_EMULATION_RESULTS_H

#include "emulation/program.h"
#include "frame/inputs.h"

/* The kernel's printf output, then the buffers that changed, then the findings. */
void results_show(invocation *in, const binary *b, const spec_launch *launch, const outcome *o);

/* Writes each buffer to the folder, as argN.npy. */
void results_save(invocation *in, const char *folder, const spec_launch *launch, const outcome *o);

#endif
