/* Records launches as a spec that `verify --spec` replays. It finds a launch's buffers by itself,
 * by following the addresses in its parameters, in its module's variables and in those buffers.
 * Their contents go in a folder beside the spec: app.json has app.data/. */
#ifndef SPEC_RECORD_H
#define SPEC_RECORD_H

#include "base/error.h"
#include "emulator/core/emulator.h"

typedef struct spec_recorder spec_recorder;
typedef struct spec_recording spec_recording; /* a launch that is under way */

/* Starts the file afresh, with no launches. Call it once, before any recorder is opened. */
MUST_USE fatbin_error *spec_record_start(const char *path);

/* Each process opens one recorder. Several may add to one file, so give an absolute path. */
MUST_USE fatbin_error *spec_recorder_open(const char *path, spec_recorder **out);
/* Adds the recorded launches to the file, and frees the recorder. Takes NULL too. */
MUST_USE fatbin_error *spec_recorder_close(spec_recorder *recorder);

/* Call it just before the launch first runs. `parameters` is the whole parameter buffer. */
MUST_USE fatbin_error *spec_record_begin(spec_recorder *recorder, ptxa_device *device,
                                         ptxa_module *module, const ptxa_kernel *kernel,
                                         const ptxa_launch_opts *shape, const void *parameters,
                                         spec_recording **out);
/* Call it when the launch has ended. If it `finished`, the buffers that it changed become its
 * expected outputs. Otherwise only its inputs are recorded. This frees the recording. */
MUST_USE fatbin_error *spec_record_end(spec_recording *recording, bool finished);

#endif
