/* The images that one toolkit's nvcc embeds for a command line. */
#ifndef PTXA_COMPAT_NVCC_BUILD_H
#define PTXA_COMPAT_NVCC_BUILD_H

#include "base/text.h"
#include "compat/nvcc_line.h"
#include "gpus/toolkit.h"

typedef struct {
    target image;
    target source; /* the virtual architecture that it is compiled through */
} built_image;

typedef struct {
    ARRAY(built_image) images; /* by target; one target from two sources is there twice */
    bool native;               /* -arch=native: the images are those of a machine with no GPU */
} nvcc_build;

/* Works out the images that the toolkit's nvcc embeds. Free `out` with nvcc_build_free(). If that
 * nvcc refuses the line, the error is FATBIN_ERR_SYNTAX and explains the rule; for a target that
 * other toolkits have, it is FATBIN_ERR_UNSUPPORTED. */
MUST_USE fatbin_error *nvcc_predict(const nvcc_line *line, const toolkit *cuda, nvcc_build *out);
void nvcc_build_free(nvcc_build *build);

bool nvcc_accepts(const nvcc_line *line, const toolkit *cuda);
/* Returns the newest toolkit that takes the line and is no newer than the driver, or NULL. */
const toolkit *nvcc_newest_accepting(const nvcc_line *line, driver_version driver);

/* Adds "CUDA 12.8 or later", "CUDA 12.8 to 12.9" or "CUDA up to 12.9". */
void describe_toolkits(text *out, toolkit_range range);

#endif
