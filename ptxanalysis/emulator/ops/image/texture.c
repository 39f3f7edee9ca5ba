/* tex, tld4 and txq on texture objects. image/sampler.c does the work. */
#include "emulator/core/float_format.h"
#include "emulator/ops/image/sampler.h"
#include "emulator/ops/integer_value.h"
#include "emulator/ptx/compose.h"

/* Every fetch has all of these sources, after those of its address; zeros stand for the absent. */
enum {
    OFFSETS = IMAGE_ADDRESS_SOURCES,
    LEVEL = OFFSETS + 3,
    GRADIENTS,
    SOURCE_COUNT = GRADIENTS + 6
};

/* A row's constant. */
typedef enum { AT_BASE, AT_LEVEL, BY_GRADIENTS, GATHER } fetch_kind;

/* What the GPU asks for when no level is named, so that a bias has no effect. */
#define BASE_LEVEL (-32.0f)

static float float_source(const image_access *at, unsigned index) {
    return f32_value(image_source(at, index));
}

static float level_of(const image_access *at) {
    if (at->op->constant != BY_GRADIENTS)
        return at->op->constant == AT_LEVEL ? float_source(at, LEVEL) : BASE_LEVEL;
    float gradients[2][3];
    for (unsigned i = 0; i < 6; i++)
        gradients[i / 3][i % 3] = float_source(at, GRADIENTS + i);
    return sampler_level(at, gradients);
}

/* A gather's second choice is its channel. The last destination says that the texels are resident.
 */
static bool fetch_for_lane(const image_access *at) {
    const emu_op *op = at->op;
    sample_point point = {image_geometry_of(op), .layer = image_source(at, IMAGE_LAYER),
                          .level = level_of(at), .clamps_indices = op->constant == AT_LEVEL};
    int32_t index[3];
    for (unsigned axis = 0; axis < 3; axis++) {
        point.place[axis] = float_source(at, IMAGE_COORDINATES + axis);
        index[axis] = (int32_t)image_source(at, IMAGE_COORDINATES + axis);
        point.offset[axis] = (int32_t)extend_bits(image_source(at, OFFSETS + axis),
                                                  op->constant == GATHER ? 6 : 4, true);
    }
    uint32_t results[TEXEL_CHANNELS + 1] = {[TEXEL_CHANNELS] = true};
    bool is_done = op->constant == GATHER ? sampler_gather(at, &point, op->choice[1] - 1u, results)
                   : op->type[1] == EMU_TYPE_S32
                       ? sampler_load(at, &point, index, image_source(at, LEVEL), results)
                       : sampler_filter(at, &point, results);
    for (unsigned i = 0; i < op->dst_count && is_done; i++)
        emu_set(at->warp, op->dst[i], at->lane, results[i]);
    return is_done;
}

static bool fetch(const emu_op *op, const emu_warp *warp) {
    return image_for_each_lane(op, warp, TEXTURE_MAGIC, fetch_for_lane);
}

/* Lowering */

/* The compiler scales a cubemap's direction, by an approximate reciprocal. */
static void scale_direction(emu_lowering *lowering, emu_reg *direction) {
    emu_reg longest = emu_constant(lowering, EMU_NARROW, 0);
    for (int axis = 0; axis < 3; axis++)
        longest = emu_compute(lowering, "max.abs.f32", EMU_NARROW,
                              EMU_REGISTERS(longest, direction[axis]));
    emu_reg scale = emu_compute(lowering, "rcp.approx.ftz.f32", EMU_NARROW, EMU_REGISTERS(longest));
    for (int axis = 0; axis < 3; axis++)
        direction[axis] =
            emu_compute(lowering, "mul.rn.f32", EMU_NARROW, EMU_REGISTERS(direction[axis], scale));
}

static void lower_axes(emu_lowering *lowering, const ptx_operand *vector, emu_type type,
                       emu_reg *sources) {
    emu_reg elements[4];
    size_t count = emu_sources(lowering, vector, type, elements, 4);
    for (size_t axis = 0; axis < count && axis < image_geometry_of(emu_prototype(lowering)).axes;
         axis++)
        sources[axis] = elements[axis];
}

static void lower_fetch(emu_lowering *lowering, const ptx_instruction *instruction) {
    fetch_kind kind = (fetch_kind)emu_prototype(lowering)->constant;
    emu_type result_type = emu_prototype(lowering)->type[0],
             place_type = emu_prototype(lowering)->type[1];
    uint32_t needed = kind == BY_GRADIENTS ? 4 : kind == AT_LEVEL ? 3 : 2;
    if (!emu_expect_operands(lowering, needed, needed + 2))
        return;
    const ptx_operand *operands = instruction->operands;
    emu_reg sources[SOURCE_COUNT], results[TEXEL_CHANNELS + 1];
    image_lower_address(lowering, &operands[1], place_type, sources);
    for (int i = OFFSETS; i < SOURCE_COUNT; i++)
        sources[i] = emu_constant(lowering, EMU_NARROW, 0);
    if (image_geometry_of(emu_prototype(lowering)).is_cube)
        scale_direction(lowering, &sources[IMAGE_COORDINATES]);
    if (kind == AT_LEVEL)
        sources[LEVEL] = emu_source(lowering, &operands[2], place_type);
    for (int i = 0; i < 2 && kind == BY_GRADIENTS; i++)
        lower_axes(lowering, &operands[2 + i], EMU_TYPE_F32, &sources[GRADIENTS + 3 * i]);
    for (uint32_t i = needed; i < instruction->operand_count; i++) {
        if (operands[i].kind != PTX_OPERAND_VECTOR)
            emu_reject(lowering, "a depth comparison");
        lower_axes(lowering, &operands[i], EMU_TYPE_S32, &sources[OFFSETS]);
    }
    bool has_predicate = operands[0].kind == PTX_OPERAND_PAIR;
    size_t count =
        emu_destinations(lowering, has_predicate ? &operands[0].elements[0] : &operands[0],
                         result_type, results, TEXEL_CHANNELS);
    if (count != TEXEL_CHANNELS)
        emu_reject(lowering, "other than four results");
    if (has_predicate)
        results[count++] = emu_destination(lowering, &operands[0].elements[1], EMU_TYPE_PRED);
    emu_emit(lowering, results, count, sources, SOURCE_COUNT);
}

#define FETCH(kind) .warp = fetch, .lower = lower_fetch, .constant = (kind)
#define RESULTS ".v4(.u32|.s32|.f32)"

static const emu_form forms[] = {
    {"tex" IMAGE_GEOMETRIES "[.base]" RESULTS "(.s32|.f32)", FETCH(AT_BASE)},
    {"tex.level" IMAGE_GEOMETRIES RESULTS "(.s32|.f32)", FETCH(AT_LEVEL)},
    {"tex.grad(.1d|.2d|.3d|.a1d|.a2d)" RESULTS ".f32", FETCH(BY_GRADIENTS)},
    {"tld4" IMAGE_GEOMETRIES "(.r|.g|.b|.a)" RESULTS ".f32", FETCH(GATHER)},
    {"txq(.width|.height|.depth)[.level].b32", .warp = image_query, .lower = image_lower_query,
     .constant = TEXTURE_MAGIC},
};

EMU_FAMILY(texture, "Textures", forms);
