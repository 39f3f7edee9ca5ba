/* The texture unit's addressing. Coordinates become fixed-point numbers. A normalised one keeps
 * about 21 bits of fraction, and a position among texels or levels keeps 8. */
#include "emulator/ops/image/sampler.h"

#include "emulator/ops/integer_value.h"

#include <float.h>
#include <math.h>

enum { CUBE_FACES = 6, OUTSIDE = -1 };

/* The finest step of a normalised coordinate is the inverse of this. */
#define NORMALISED_ONE 0x1p21

static double steps_in_one(int axis, int64_t extent) {
    return extent > (axis == 2 ? 2048 : 8192) ? 0x1p22 : NORMALISED_ONE;
}

/* A fetch within one level. A 1D texture is read as a 2D one at y = 0, unless it has layers. */
typedef struct {
    const image_access *at;
    const texture_level *level;
    int64_t extent[3];
    texture_addressing addressing[3];
    int64_t slice;      /* the layer or the face; a third axis adds to it */
    double position[3]; /* in texels */
    bool is_volume, is_seamless;
} level_view;

/* Cubemaps */

/* For each face, the axes of a direction that give s, t and the major axis, with their signs. */
static const struct {
    int axis[3], sign[3];
} faces[CUBE_FACES] = {{{2, 1, 0}, {-1, -1, 1}}, {{2, 1, 0}, {1, -1, -1}},
                       {{0, 2, 1}, {1, 1, 1}},   {{0, 2, 1}, {1, -1, -1}},
                       {{0, 1, 2}, {1, -1, 1}},  {{0, 1, 2}, {-1, -1, -1}}};

/* Returns the face that a direction points to, and where on it. A NaN is never the major axis. */
static int project(const double direction[3], double on_face[2]) {
    double x = fmax(fabs(direction[0]), -1), y = fmax(fabs(direction[1]), -1),
           z = fmax(fabs(direction[2]), -1);
    int axis = z >= x && z >= y ? 2 : y >= x ? 1 : 0, face = 2 * axis + (direction[axis] < 0);
    for (int i = 0; i < 2; i++)
        on_face[i] = direction[faces[face].axis[i]] * faces[face].sign[i];
    return face;
}

/* A texel just past one edge of a face is the nearest one on the next face. */
static void cross_edge(const level_view *view, int64_t index[3]) {
    int64_t side = view->extent[0], face = view->slice % CUBE_FACES;
    const int64_t centre[3] = {2 * index[0] + 1 - side, 2 * index[1] + 1 - side, side};
    double direction[3], on_face[2];
    for (int i = 0; i < 3; i++)
        direction[faces[face].axis[i]] = (double)(centre[i] * faces[face].sign[i]);
    index[2] += project(direction, on_face) - face;
    for (int i = 0; i < 2; i++)
        index[i] = clamp_between(((int64_t)on_face[i] + side) / 2, 0, side - 1);
}

/* Addressing */

static double flushed_coordinate(float coordinate) {
    return fabsf(coordinate) >= FLT_MIN ? coordinate : 0;
}

static double normalised_position(double coordinate, double steps, texture_addressing addressing) {
    bool repeats = addressing == TEXTURE_WRAP || addressing == TEXTURE_MIRROR;
    if (fabs(coordinate) > 0x1p24)
        return repeats ? 0 : copysign(0x1p24, coordinate);
    double position = floor(coordinate * steps) / steps;
    return repeats ? position - 2 * floor(position / 2) : position;
}

static level_view view_of(const image_access *at, const sample_point *point, unsigned number) {
    const texture_descriptor *object = &at->object;
    const texture_level *level = &object->levels[number];
    bool is_cube = point->geometry.is_cube,
         is_normalised = is_cube || object->flags & TEXTURE_NORMALIZED_COORDS;
    level_view view = {at,
                       level,
                       {level->width, level->height, level->depth},
                       .is_volume = point->geometry.axes == 3 && !is_cube,
                       .is_seamless = is_cube && object->flags & TEXTURE_SEAMLESS_CUBEMAP};
    double position[3] = {flushed_coordinate(point->coordinates[0]),
                          flushed_coordinate(point->coordinates[1]),
                          flushed_coordinate(point->coordinates[2])};
    int64_t per_layer = is_cube ? CUBE_FACES : 1,
            layers = level->depth < per_layer ? 1 : level->depth / per_layer;
    view.slice = clamp_between(point->layer, 0, layers - 1) * per_layer;
    if (is_cube) {
        double on_face[2];
        view.slice += project(
            (const double[]){point->coordinates[0], point->coordinates[1], point->coordinates[2]},
            on_face);
        double last = view.is_seamless ? 1 - 1 / NORMALISED_ONE : 1;
        for (int i = 0; i < 2; i++)
            position[i] = fmin(fmax(normalised_position(flushed_coordinate((float)on_face[i]) / 2,
                                                        NORMALISED_ONE, TEXTURE_CLAMP) +
                                        0.5,
                                    0),
                               last);
    }
    for (int axis = 0; axis < 3; axis++) {
        texture_addressing mode = object->addressing[axis] & 3;
        view.addressing[axis] = is_normalised || mode == TEXTURE_BORDER ? mode : TEXTURE_CLAMP;
        view.position[axis] =
            point->offset[axis] +
            (is_normalised ? normalised_position(position[axis],
                                                 steps_in_one(axis, view.extent[axis]), mode) *
                                 (double)view.extent[axis]
                           : fmin(fmax(position[axis], -0x1p32), 0x1p32));
    }
    if (point->geometry.axes == 1 && point->geometry.has_layer)
        view.position[1] = 0.5;
    return view;
}

static int64_t addressed(int64_t index, int64_t extent, texture_addressing addressing) {
    if (index >= 0 && index < extent)
        return index;
    int64_t in_period = (index % (2 * extent) + 2 * extent) % (2 * extent);
    switch (addressing) {
    case TEXTURE_WRAP: return in_period % extent;
    case TEXTURE_MIRROR: return in_period < extent ? in_period : 2 * extent - 1 - in_period;
    case TEXTURE_CLAMP: return index < 0 ? 0 : extent - 1;
    default: return OUTSIDE;
    }
}

static bool is_outside(const level_view *view, const int64_t index[3], int axis) {
    return index[axis] < 0 || index[axis] >= view->extent[axis];
}

static bool read_texel(const level_view *view, const int64_t wanted[3], texel *out) {
    const texture_descriptor *object = &view->at->object;
    int64_t index[3] = {wanted[0], wanted[1], view->is_volume ? wanted[2] : view->slice};
    if (view->is_seamless && (is_outside(view, index, 0) || is_outside(view, index, 1)))
        cross_edge(view, index);
    for (int axis = 0; axis < 2 + view->is_volume; axis++) {
        index[axis] = addressed(index[axis], view->extent[axis], view->addressing[axis]);
        if (index[axis] == OUTSIDE) {
            *out = texel_of_border(object);
            return true;
        }
    }
    index[0] *= image_texel_bytes(object);
    const uint8_t *bytes =
        image_locate(view->at, view->level, index, image_texel_bytes(object), EMU_ACCESS_READ);
    if (bytes)
        *out = texel_from_bytes(object, bytes);
    return bytes;
}

/* Footprints */

/* The first texel along each axis, and the weight of the next. */
typedef struct {
    int64_t first[3];
    int fraction[3];
} footprint;

static footprint footprint_of(const level_view *view, bool is_linear, bool is_gather) {
    footprint area = {0};
    for (int axis = 0; axis < 2 + view->is_volume; axis++) {
        if (!is_linear) {
            area.first[axis] = (int64_t)floor(view->position[axis]);
            continue;
        }
        int64_t fixed = (int64_t)floor((view->position[axis] - 0.5) * WEIGHT_ONE + 0.5);
        if (view->addressing[axis] == TEXTURE_CLAMP && !view->is_seamless && !is_gather)
            fixed = clamp_between(fixed, 0, (view->extent[axis] - 1) * WEIGHT_ONE);
        area.fraction[axis] = (int)(fixed & (WEIGHT_ONE - 1));
        area.first[axis] = (fixed - area.fraction[axis]) / WEIGHT_ONE;
    }
    return area;
}

static int scale_weight(int weight, int fraction) {
    return (weight * fraction + WEIGHT_ONE / 2) / WEIGHT_ONE;
}

/* A cube has no texel past a corner, so the other three share its weight. */
static void redistribute_corner(texel_quad *quad, int corner) {
    int third = (quad->weights[corner] + 1) / 3;
    for (int i = 0; i < 4; i++)
        quad->weights[i] += third;
    quad->weights[3 - corner] += quad->weights[corner] - 4 * third;
    quad->weights[corner] = 0;
}

/* The weight is split along x and then along y, so that the parts always add up. */
static bool read_quad(const level_view *view, const footprint *area, int slice, int weight,
                      texel_quad *quad) {
    int right = scale_weight(weight, area->fraction[0]), left = weight - right;
    int first = scale_weight(left, WEIGHT_ONE - area->fraction[1]),
        last = scale_weight(right, area->fraction[1]);
    *quad = (texel_quad){.weights = {first, right - last, left - first, last}};
    for (int i = 0; i < 4; i++) {
        const int64_t index[3] = {area->first[0] + i % 2, area->first[1] + i / 2,
                                  area->first[2] + slice};
        if (view->is_seamless && is_outside(view, index, 0) && is_outside(view, index, 1)) {
            redistribute_corner(quad, i);
            continue;
        }
        quad->is_used[i] = (i % 2 == 0 || area->fraction[0]) && (i / 2 == 0 || area->fraction[1]);
        if (quad->is_used[i] && !read_texel(view, index, &quad->texels[i]))
            return false;
    }
    return true;
}

/* Appends one quad, or two from a volume. */
static bool read_level(const level_view *view, int weight, texel_quad *quads, unsigned *count) {
    footprint area = footprint_of(view, view->at->object.flags & TEXTURE_FILTER_LINEAR, false);
    int further = weight - scale_weight(weight, WEIGHT_ONE - area.fraction[2]);
    return read_quad(view, &area, 0, weight - further, &quads[(*count)++]) &&
           (!area.fraction[2] || read_quad(view, &area, 1, further, &quads[(*count)++]));
}

/* Levels */

static int64_t fixed_level(float level) {
    return (int64_t)(fmin(fmax(flushed_coordinate(level), -64), 64) * WEIGHT_ONE);
}

static int64_t chosen_level(const texture_descriptor *object, float wanted) {
    if (object->level_count == 1)
        return 0;
    int64_t level = clamp_between(fixed_level(wanted) + fixed_level(object->level_bias),
                                  fixed_level(object->min_level), fixed_level(object->max_level));
    level = clamp_between(level, 0, (int64_t)(object->level_count - 1) * WEIGHT_ONE);
    return object->flags & TEXTURE_MIPMAP_LINEAR ? level : (level + WEIGHT_ONE / 2) & -WEIGHT_ONE;
}

/* The GPU's estimate of a vector's length. */
static double rough_length(double x, double y, double z) {
    double longest = fmax(fmax(fabs(x), fabs(y)), fabs(z)),
           shortest = fmin(fmin(fabs(x), fabs(y)), fabs(z));
    return longest + (fabs(x) + fabs(y) + fabs(z) - longest - shortest) * (11. / 32) + shortest / 4;
}

/* The level follows from the longest of the two gradients and their two diagonals. */
float sampler_level(const image_access *at, const float gradients[2][3]) {
    static const double mixes[][2] = {{1, 0}, {0, 1}, {11. / 16, 11. / 16}, {11. / 16, -11. / 16}};
    const texture_level *base = &at->object.levels[0];
    const double extent[3] = {base->width, base->height, base->depth};
    double longest = 0;
    for (int i = 0; i < 4; i++) {
        double step[3];
        for (int axis = 0; axis < 3; axis++)
            step[axis] = (mixes[i][0] * gradients[0][axis] + mixes[i][1] * gradients[1][axis]) *
                         extent[axis];
        longest = fmax(longest, rough_length(step[0], step[1], step[2]));
    }
    return (float)(log2(longest) + 0.5 / WEIGHT_ONE);
}

/* Fetches */

static void write_results(const texture_descriptor *object, const texel *value, uint32_t *results) {
    for (unsigned channel = 0; channel < object->channels; channel++)
        results[channel] = texel_result(object, value, channel);
}

static bool is_filtered(const texture_descriptor *object) {
    return object->flags &
               (TEXTURE_FILTER_LINEAR | (object->level_count > 1 ? TEXTURE_MIPMAP_LINEAR : 0)) &&
           (object->kind == TEXEL_FLOAT || object->flags & TEXTURE_READ_NORMALIZED);
}

bool sampler_filter(const image_access *at, const sample_point *point, uint32_t *results) {
    if (at->object.flags & TEXTURE_LINEAR_MEMORY)
        return true;
    int64_t level = chosen_level(&at->object, point->level);
    int coarser = (int)(level % WEIGHT_ONE);
    texel_quad quads[MAX_QUADS];
    unsigned count = 0;
    for (int i = 0; i < 1 + (coarser != 0); i++) {
        level_view view = view_of(at, point, (unsigned)(level / WEIGHT_ONE + i));
        if (!read_level(&view, i ? coarser : WEIGHT_ONE - coarser, quads, &count))
            return false;
    }
    if (!is_filtered(&at->object)) {
        write_results(&at->object, &quads[0].texels[0], results);
        return true;
    }
    for (unsigned channel = 0; channel < at->object.channels; channel++)
        results[channel] = texel_filter(&at->object, quads, count, channel);
    return true;
}

bool sampler_gather(const image_access *at, const sample_point *point, unsigned channel,
                    uint32_t *results) {
    static const int corners[4][2] = {{0, 1}, {1, 1}, {1, 0}, {0, 0}};
    level_view view = view_of(at, point, 0);
    footprint area = footprint_of(&view, true, true);
    for (int i = 0; i < 4; i++) {
        const int64_t index[3] = {area.first[0] + corners[i][0], area.first[1] + corners[i][1]};
        texel value;
        if (!read_texel(&view, index, &value))
            return false;
        results[i] = texel_result(&at->object, &value, channel);
    }
    return true;
}

bool sampler_load(const image_access *at, const sample_point *point, const int32_t index[3],
                  uint32_t level, uint32_t *results) {
    if (level >= at->object.level_count)
        return true;
    level_view view = view_of(at, point, level);
    bool needs_linear_memory = point->geometry.axes == 1 && !point->geometry.has_layer;
    if (point->layer >= view.extent[2] ||
        (needs_linear_memory && !(at->object.flags & TEXTURE_LINEAR_MEMORY)))
        return true;
    int64_t wanted[3];
    for (int axis = 0; axis < 3; axis++) {
        wanted[axis] = (int64_t)index[axis] + point->offset[axis];
        if (point->clamps_indices)
            wanted[axis] = clamp_between(wanted[axis], 0, view.extent[axis] - 1);
        if (is_outside(&view, wanted, axis))
            return true;
    }
    texel value;
    if (!read_texel(&view, wanted, &value))
        return false;
    write_results(&at->object, &value, results);
    return true;
}
