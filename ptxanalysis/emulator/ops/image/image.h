/* What the texture and surface operations share: their object, its texels, and the coordinates. */
#ifndef PTXA_EMULATOR_OPS_IMAGE_IMAGE_H
#define PTXA_EMULATOR_OPS_IMAGE_IMAGE_H

#include "emulator/ops/handler.h"
#include "emulator/ops/image/descriptor.h"

typedef struct {
    unsigned axes; /* coordinates, not counting a layer */
    bool has_layer;
    bool is_cube;
} image_geometry;

image_geometry image_geometry_of(const emu_op *op);

/* One lane's access to the object whose handle is the operation's first source. */
typedef struct {
    const emu_op *op;
    const emu_warp *warp;
    unsigned lane;
    uint64_t handle;
    texture_descriptor object;
} image_access;

/* Calls `run_lane` for each lane, with its object read and checked. A `magic` of 0 allows both
 * kinds of object. False after a fault. */
bool image_for_each_lane(const emu_op *op, const emu_warp *warp, uint32_t magic,
                         bool (*run_lane)(const image_access *at));

static inline uint32_t image_source(const image_access *at, unsigned index) {
    return emu_lanes32(at->warp, at->op->src[index])[at->lane];
}

static inline unsigned image_texel_bytes(const texture_descriptor *object) {
    return (unsigned)object->channels * object->channel_bytes;
}

/* Finds `size` bytes at a position, which is a byte within a row, a row, and a slice. NULL after a
 * fault. */
uint8_t *image_locate(const image_access *at, const texture_level *level, const int64_t position[3],
                      uint32_t size, emu_access_kind kind);

/* The sources of the operations. Zeros stand for those that an instruction leaves out. */
enum {
    IMAGE_HANDLE,
    IMAGE_LAYER,
    IMAGE_COORDINATES, /* three of them */
    IMAGE_ADDRESS_SOURCES = IMAGE_COORDINATES + 3,

    /* A texture fetch goes on with three offsets, a level, and two gradients of three parts. */
    TEXTURE_OFFSETS = IMAGE_ADDRESS_SOURCES,
    TEXTURE_LEVEL = TEXTURE_OFFSETS + 3,
    TEXTURE_GRADIENTS,
    TEXTURE_SOURCES = TEXTURE_GRADIENTS + 6,

    /* A surface store or reduction goes on with its values. */
    SURFACE_VALUES = IMAGE_ADDRESS_SOURCES,
};

#endif
