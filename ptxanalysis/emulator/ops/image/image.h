/* What the texture and surface instructions share: their object, its texels, and the coordinates.
 */
#ifndef PTXA_EMULATOR_OPS_IMAGE_IMAGE_H
#define PTXA_EMULATOR_OPS_IMAGE_IMAGE_H

#include "emulator/ops/image/descriptor.h"
#include "emulator/ptx/form.h"

/* The first bracket of a row, and its words in order. */
#define IMAGE_GEOMETRIES "(.1d|.2d|.3d|.a1d|.a2d|.cube|.acube)"

typedef struct {
    unsigned axes; /* coordinates, not counting a layer */
    bool has_layer;
    bool is_cube;
} image_geometry;

image_geometry image_geometry_of(const emu_op *op);

/* One lane at work on the object whose handle is the operation's first source. */
typedef struct {
    const emu_op *op;
    const emu_warp *warp;
    unsigned lane;
    uint64_t handle;
    texture_descriptor object;
} image_access;

/* Does `act` for each lane, with its object read and checked. False after a fault. */
bool image_for_each_lane(const emu_op *op, const emu_warp *warp, uint32_t magic,
                         bool (*act)(const image_access *at));

static inline uint32_t image_source(const image_access *at, unsigned index) {
    return emu_lanes32(at->warp, at->op->src[index])[at->lane];
}

static inline unsigned image_texel_bytes(const texture_descriptor *object) {
    return (unsigned)object->channels * object->channel_bytes;
}

/* `size` bytes from a byte of a row of a slice. NULL after a fault. */
uint8_t *image_locate(const image_access *at, const texture_level *level, const int64_t place[3],
                      uint32_t size, emu_access_kind kind);

/* The meaning of txq and suq, whose constant is the magic, and whose first choice is
 * (.width|.height|.depth). A second source is the level. */
emu_warp_function image_query;

/* Lowers `[object, {coordinates}]` to the handle, the layer (zero if there is none) and three
 * coordinates of this type (zeros past the geometry's). */
enum {
    IMAGE_HANDLE,
    IMAGE_LAYER,
    IMAGE_COORDINATES,
    IMAGE_ADDRESS_SOURCES = IMAGE_COORDINATES + 3
};
void image_lower_address(emu_lowering *lowering, const ptx_operand *address, emu_type type,
                         emu_reg sources[IMAGE_ADDRESS_SOURCES]);
emu_lower_function image_lower_query;

#endif
