/* Finding a texture or surface object and its texels, through the table of allocations. */
#include "emulator/ops/image/image.h"

#include "emulator/core/block.h"

#include <inttypes.h>
#include <string.h>

image_geometry image_geometry_of(const emu_op *op) {
    static const image_geometry geometries[] = {
        {1}, {2}, {3}, {1, true}, {2, true}, {3, false, true}, {3, true, true}};
    return geometries[op->choice[0] - 1];
}

static bool is_1_2_or_4(unsigned count) {
    return count == 1 || count == 2 || count == 4;
}

/* A kernel can pass any address as a handle, so nothing in a descriptor is taken on trust. */
static bool is_sound(const texture_descriptor *object) {
    if (!is_1_2_or_4(object->channels) || !is_1_2_or_4(object->channel_bytes) ||
        object->level_count < 1 || object->level_count > TEXTURE_MAX_LEVELS)
        return false;
    for (unsigned i = 0; i < object->level_count; i++) {
        const texture_level *level = &object->levels[i];
        if (!level->width || !level->height || !level->depth)
            return false;
    }
    return true;
}

static bool read_object(image_access *at, uint32_t magic) {
    const char *kind = magic == TEXTURE_MAGIC ? "texture" : "surface";
    if (at->handle) {
        emu_access access = {at->handle, sizeof at->object, sizeof(uint64_t), EMU_ACCESS_READ,
                             .is_unobserved = true};
        const uint8_t *bytes = emu_locate(at->op, at->warp, at->lane, access);
        if (!bytes)
            return false;
        memcpy(&at->object, bytes, sizeof at->object);
        if (at->object.magic == magic && is_sound(&at->object))
            return true;
    }
    return emu_raise(at->op, at->warp, at->lane, EMU_FAULT_ILLEGAL_INSTRUCTION,
                     "0x%" PRIx64 " is not a %s object", at->handle, kind);
}

bool image_for_each_lane(const emu_op *op, const emu_warp *warp, uint32_t magic,
                         bool (*act)(const image_access *at)) {
    image_access at = {op, warp};
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        at.lane = emu_first_lane(rest);
        uint64_t handle = emu_lanes64(warp, op->src[IMAGE_HANDLE])[at.lane];
        bool is_known = handle && handle == at.handle;
        at.handle = handle;
        if ((!is_known && !read_object(&at, magic)) || !act(&at))
            return false;
    }
    return true;
}

uint8_t *image_locate(const image_access *at, const texture_level *level, const int64_t place[3],
                      uint32_t size, emu_access_kind kind) {
    uint64_t row = (uint64_t)place[2] * level->height + (uint64_t)place[1];
    uint64_t address = level->address + row * level->pitch + (uint64_t)place[0];
    return emu_locate(at->op, at->warp, at->lane, (emu_access){address, size, 1, kind});
}

static bool answer_query(const image_access *at) {
    uint32_t number = at->op->src_count > 1 ? image_source(at, 1) : 0;
    const texture_level none = {0}, *level = number < at->object.level_count
                                                 ? &at->object.levels[number]
                                                 : &none;
    uint32_t extents[] = {level->width, level->height, 0}, flags = at->object.flags;
    /* Layers count as the next dimension. */
    if (flags & TEXTURE_LAYERED || at->object.dimensions == 3)
        extents[at->object.dimensions == 1 ? 1 : 2] =
            level->depth / (flags & TEXTURE_CUBEMAP ? 6 : 1);
    emu_set(at->warp, at->op->dst[0], at->lane, extents[at->op->choice[0] - 1]);
    return true;
}

bool image_query(const emu_op *op, const emu_warp *warp) {
    return image_for_each_lane(op, warp, (uint32_t)op->constant, answer_query);
}

/* `count` is how many elements the address should have. */
static bool lower_handle(emu_lowering *lowering, const ptx_operand *address, uint32_t count,
                         emu_reg *handle) {
    *handle = emu_constant(lowering, EMU_WIDE, 0);
    if (address->kind != PTX_OPERAND_ADDRESS || address->count != count) {
        emu_reject(lowering, "a separate sampler, or no coordinates");
        return false;
    }
    if (address->elements[0].kind == PTX_OPERAND_VARIABLE) {
        emu_reject(lowering, "a texture or surface reference; use an object");
        return false;
    }
    *handle = emu_source(lowering, &address->elements[0], EMU_TYPE_U64);
    return true;
}

void image_lower_address(emu_lowering *lowering, const ptx_operand *address, emu_type type,
                         emu_reg sources[IMAGE_ADDRESS_SOURCES]) {
    for (int i = IMAGE_LAYER; i < IMAGE_ADDRESS_SOURCES; i++)
        sources[i] = emu_constant(lowering, EMU_NARROW, 0);
    if (!lower_handle(lowering, address, 2, &sources[IMAGE_HANDLE]))
        return;
    const ptx_operand *vector = &address->elements[1];
    bool is_vector = vector->kind == PTX_OPERAND_VECTOR;
    const ptx_operand *elements = is_vector ? vector->elements : vector;
    image_geometry geometry = image_geometry_of(emu_prototype(lowering));
    if ((is_vector ? vector->count : 1) < geometry.has_layer + geometry.axes) {
        emu_reject(lowering, "too few coordinates");
        return;
    }
    if (geometry.has_layer)
        sources[IMAGE_LAYER] = emu_source(lowering, &elements[0], EMU_TYPE_U32);
    for (unsigned axis = 0; axis < geometry.axes; axis++)
        sources[IMAGE_COORDINATES + axis] =
            emu_source(lowering, &elements[geometry.has_layer + axis], type);
}

void image_lower_query(emu_lowering *lowering, const ptx_instruction *instruction) {
    emu_reg sources[2];
    if (!emu_expect_operands(lowering, 2, 3) ||
        !lower_handle(lowering, &instruction->operands[1], 1, &sources[0]))
        return;
    if (instruction->operand_count > 2)
        sources[1] = emu_source(lowering, &instruction->operands[2], EMU_TYPE_U32);
    emu_reg result = emu_destination(lowering, &instruction->operands[0], EMU_TYPE_B32);
    emu_emit(lowering, &result, 1, sources, instruction->operand_count - 1);
}
