/* Which texels a fetch reads, and with what weights, as measured on an H100. */
#ifndef PTXA_EMULATOR_OPS_IMAGE_SAMPLER_H
#define PTXA_EMULATOR_OPS_IMAGE_SAMPLER_H

#include "emulator/ops/image/image.h"
#include "emulator/ops/image/texel.h"

typedef struct {
    image_geometry geometry;
    float coordinates[3]; /* for a cubemap, a direction whose largest component is about 1 */
    int32_t offset[3];
    uint32_t layer;
    float level;
    bool clamps_indices; /* A load does this if it names a level. */
} sample_point;

/* Each of the next three is given four zeroed results, and returns false after a fault. */

bool sampler_filter(const image_access *at, const sample_point *point, uint32_t *results);

/* Gives one channel of each of the four texels that a linear filter would read. */
bool sampler_gather(const image_access *at, const sample_point *point, unsigned channel,
                    uint32_t *results);

/* Reads the texel with these indices, whatever the point's coordinates and level are. A texel that
 * is out of range is zero. */
bool sampler_load(const image_access *at, const sample_point *point, const int32_t index[3],
                  uint32_t level, uint32_t *results);

/* The level at which a step along the gradients, in x and in y, is about one texel. */
float sampler_level(const image_access *at, const float gradients[2][3]);

#endif
