/* The values of texels, and the texture unit's arithmetic on them, as measured on an H100. */
#ifndef PTXA_EMULATOR_OPS_IMAGE_TEXEL_H
#define PTXA_EMULATOR_OPS_IMAGE_TEXEL_H

#include "emulator/ops/image/descriptor.h"

#include <stdbool.h>

enum {
    TEXEL_CHANNELS = 4,
    WEIGHT_ONE = 256, /* weights have eight bits of fraction */
    MAX_QUADS = 4,    /* two slices of two levels */
};

/* Each channel as it is stored, in the low bits. */
typedef struct {
    uint32_t channels[TEXEL_CHANNELS];
} texel;

/* The 2 by 2 texels around a point, row by row. */
typedef struct {
    texel texels[4];
    int weights[4];
    bool is_used[4]; /* A texel whose weight was rounded to zero still passes a NaN on. */
} texel_quad;

texel texel_from_bytes(const texture_descriptor *object, const uint8_t *bytes);
texel texel_of_border(const texture_descriptor *object);

/* What a fetch gives for one channel: of one texel, or of a weighted sum. */
uint32_t texel_result(const texture_descriptor *object, const texel *value, unsigned channel);
uint32_t texel_filter(const texture_descriptor *object, const texel_quad *quads, unsigned count,
                      unsigned channel);

#endif
