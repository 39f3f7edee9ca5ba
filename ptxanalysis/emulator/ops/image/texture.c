/* Fetches from texture objects. sampler.c does the filtering. */
#include "emulator/core/float_format.h"
#include "emulator/ops/image/sampler.h"
#include "emulator/ops/integer_value.h"

/* The level that a GPU uses when none is named. It is so low that a bias has no effect. */
#define BASE_LEVEL (-32.0f)

static float float_source(const image_access *at, unsigned index) {
    return f32_value(image_source(at, index));
}

static float level_of(const image_access *at) {
    if (at->op->image.fetch != EMU_FETCH_GRADIENTS)
        return at->op->image.fetch == EMU_FETCH_LEVEL ? float_source(at, TEXTURE_LEVEL)
                                                      : BASE_LEVEL;
    float gradients[2][3];
    for (unsigned i = 0; i < 6; i++)
        gradients[i / 3][i % 3] = float_source(at, TEXTURE_GRADIENTS + i);
    return sampler_level(at, gradients);
}

/* The last destination says that the texels are resident. */
static bool fetch_for_lane(const image_access *at) {
    const emu_op *op = at->op;
    sample_point point = {image_geometry_of(op), .layer = image_source(at, IMAGE_LAYER),
                          .level = level_of(at),
                          .clamps_indices = op->image.fetch == EMU_FETCH_LEVEL};
    int32_t index[3];
    for (unsigned axis = 0; axis < 3; axis++) {
        point.coordinates[axis] = float_source(at, IMAGE_COORDINATES + axis);
        index[axis] = (int32_t)image_source(at, IMAGE_COORDINATES + axis);
        point.offset[axis] =
            (int32_t)extend_bits(image_source(at, TEXTURE_OFFSETS + axis),
                                 op->image.fetch == EMU_FETCH_GATHER ? 6 : 4, true);
    }
    uint32_t results[TEXEL_CHANNELS + 1] = {[TEXEL_CHANNELS] = true};
    bool is_done = op->image.fetch == EMU_FETCH_GATHER
                       ? sampler_gather(at, &point, op->image.channel, results)
                   : op->type[1] == EMU_TYPE_S32
                       ? sampler_load(at, &point, index, image_source(at, TEXTURE_LEVEL), results)
                       : sampler_filter(at, &point, results);
    for (unsigned i = 0; i < op->dst_count && is_done; i++)
        emu_set(at->warp, op->dst[i], at->lane, results[i]);
    return is_done;
}

EMU_WARP_HANDLER(TEXTURE_FETCH) {
    return image_for_each_lane(op, warp, TEXTURE_MAGIC, fetch_for_lane);
}
