/* Draws values of each type. */
#include "verify/fills.h"

#include "emulator/core/float_format.h"
#include "emulator/core/launch.h"

enum {
    MOST_CONSTANTS = 512, /* from one program */
    PERIOD = 1021, /* Longer arrays repeat. It is a prime, so that rows of a matrix differ. */
};

static uint64_t draw_bits(uint64_t *state) {
    return emu_mix(*state += UINT64_C(0x9e3779b97f4a7c15));
}

uint64_t draw(uint64_t *state, uint64_t bound) {
    return (draw_bits(state) >> 32) * bound >> 32;
}

/* Constants */

static bool holds(const uint64_t *items, size_t count, uint64_t value) {
    while (count && items[count - 1] != value)
        count--;
    return count > 0;
}

/* Marks registers by the number of their first word. Constants are among those that warps share. */
static void mark_compared(const emu_op *ops, size_t count, bool *is_compared) {
    for (const emu_op *op = ops; op < ops + count; op++) {
        bool compares = op->dst_count && op->dst[0].width == EMU_PREDICATE;
        for (unsigned i = 0; compares && i < op->src_count; i++) {
            if (!op->src[i].per_warp)
                is_compared[op->src[i].offset / EMU_NARROW] = true;
        }
    }
}

bool constant_pool_add(constant_pool *pool, const emu_program *program) {
    const emu_prologue *prologue = &program->per_launch;
    bool *is_compared = calloc(program->common_bytes / EMU_NARROW + 1, sizeof *is_compared);
    if (!is_compared)
        return false;
    mark_compared(program->ops, program->op_count, is_compared);
    mark_compared(prologue->ops, prologue->op_count, is_compared);
    bool has_memory = true;
    size_t most = pool->all.count + MOST_CONSTANTS;
    for (size_t i = 0; i < prologue->input_count && pool->all.count < most && has_memory; i++) {
        const emu_input *input = &prologue->inputs[i];
        if (input->kind != EMU_INPUT_CONSTANT || input->reg.per_warp ||
            holds(pool->all.items, pool->all.count, input->value))
            continue;
        has_memory =
            array_push(&pool->all, input->value) && (!is_compared[input->reg.offset / EMU_NARROW] ||
                                                     array_push(&pool->compared, input->value));
    }
    free(is_compared);
    return has_memory;
}

void constant_pool_free(constant_pool *pool) {
    array_free(&pool->all);
    array_free(&pool->compared);
}

/* Returns a constant, or one of its neighbours. Halves are usually compared as f32. */
static uint64_t draw_constant(value_source *from, const element_type *type) {
    const constant_pool *pool = from->constants;
    uint64_t *state = &from->state, bits = 0, list = draw(state, 4);
    if (list == 0 && from->argument_count)
        bits = from->arguments[draw(state, from->argument_count)];
    else if (list != 1 && pool->compared.count)
        bits = pool->compared.items[draw(state, pool->compared.count)];
    else if (pool->all.count)
        bits = pool->all.items[draw(state, pool->all.count)];
    bool is_float = type->kind == ELEMENT_FLOAT;
    if (is_float && type->size == 2 && bits > UINT16_MAX)
        bits = float_convert(type->type, EMU_TYPE_F32, bits);
    switch (draw(state, 8)) {
    case 0: return bits + 1;
    case 1: return bits - 1;
    case 2: return is_float ? bits ^ float_sign(float_format_of(type->type)) : -bits;
    default: return bits;
    }
}

/* Integers */

/* Returns a power of two. Those at the ends of types are the likeliest. */
static uint64_t edge_power(uint64_t *state, unsigned bits) {
    static const uint8_t powers[] = {0, 0, 1, 5, 6, 7, 8, 15, 16, 24, 31, 32, 63};
    uint64_t power = draw(state, 4) ? powers[draw(state, COUNT_OF(powers))] : draw(state, bits);
    return UINT64_C(1) << min_u64(power, bits - 1);
}

static uint64_t edge_integer(uint64_t *state, unsigned bits) {
    uint64_t power = edge_power(state, bits);
    uint64_t near = draw(state, 3) - 1;
    return (draw(state, 2) ? power : -power) + near;
}

static uint64_t draw_integer(uint64_t *state, unsigned bits, fill_kind fill) {
    switch (fill) {
    case FILL_FEW: return draw(state, 4);
    case FILL_SIGNED: return draw(state, 601) - 300;
    case FILL_RANDOM: {
        uint64_t dropped = draw(state, 4) ? 0 : 64 - bits + draw(state, bits);
        return draw_bits(state) >> dropped;
    }
    case FILL_EDGES: return edge_integer(state, bits);
    default: return 1 + draw(state, 99);
    }
}

/* Floats */

/* Returns a value from 2^least up to 2^(least + range), within the format's range. */
static uint64_t float_between(uint64_t *state, const float_format *format, int least, int range) {
    int bias = (1 << (format->exponent_bits - 1)) - 1;
    int exponent = bias + least + (int)draw(state, (uint64_t)range);
    uint64_t field = min_u64(exponent < 0 ? 0 : (uint64_t)exponent, 2 * (uint64_t)bias);
    return field << format->fraction_bits | draw_bits(state) >> (64 - format->fraction_bits);
}

static uint64_t float_of(emu_type type, double value) {
    return type == EMU_TYPE_F32 ? f32_bits((float)value)
                                : float_convert(type, EMU_TYPE_F64, f64_bits(value));
}

static uint64_t edge_float(uint64_t *state, emu_type type) {
    const float_format *format = float_format_of(type);
    uint64_t least_normal = UINT64_C(1) << format->fraction_bits, infinity = format->largest + 1;
    switch (draw(state, 10)) {
    case 0: return 0;
    case 1: return infinity;
    case 2: return infinity | least_normal / 2; /* a quiet NaN */
    case 3: return draw(state, 2) ? 1 : least_normal - draw(state, 2);
    case 4: return draw_bits(state) % least_normal;
    case 5: return format->largest;
    case 6: return float_of(type, (double)draw(state, 8) + 0.5);
    case 7: return draw_bits(state) % infinity;
    default: break;
    }
    uint64_t power = float_of(type, (double)edge_power(state, 64));
    return min_u64(power + draw(state, 3) - 1, format->largest);
}

static uint64_t draw_float(uint64_t *state, emu_type type, fill_kind fill) {
    const float_format *format = float_format_of(type);
    uint64_t sign = draw(state, 2) ? float_sign(format) : 0;
    switch (fill) {
    case FILL_USUAL: return float_between(state, format, -4, 4);
    case FILL_FEW: return sign | float_of(type, (double)draw(state, 12) / 4);
    case FILL_SIGNED: return sign | float_between(state, format, -2, 10);
    case FILL_RANDOM: return sign | float_between(state, format, -34, 68);
    case FILL_EDGES: return sign | edge_float(state, type);
    default: return sign | float_between(state, format, -3, 5);
    }
}

/* Returns the bits of one float, or of several narrower ones. */
static uint64_t floats_in_integer(value_source *from, uint32_t size, uint32_t float_size) {
    const element_type *type = element_type_of(ELEMENT_FLOAT, float_size);
    uint64_t bits = 0;
    for (uint32_t at = 0; at < size; at += float_size)
        bits |=
            draw_float(&from->state, type->type, draw(&from->state, 16) ? FILL_SMALL : FILL_EDGES)
            << 8 * at;
    return bits;
}

uint64_t draw_value(value_source *from, const element_type *type, fill_kind fill) {
    static const fill_kind mixture[] = {FILL_EDGES,  FILL_EDGES,  FILL_CONSTANTS,
                                        FILL_RANDOM, FILL_SIGNED, FILL_FEW};
    if (fill == FILL_SPARSE)
        fill = draw(&from->state, 128) ? FILL_SMALL : FILL_MIXED;
    if (fill == FILL_MIXED)
        fill = mixture[draw(&from->state, COUNT_OF(mixture))];
    if (fill == FILL_ZEROS)
        return 0;
    if (fill == FILL_CONSTANTS)
        return draw_constant(from, type);
    if (type->kind == ELEMENT_FLOAT)
        return draw_float(&from->state, type->type, fill);
    return draw_integer(&from->state, 8 * type->size, fill == FILL_FLOATS ? FILL_RANDOM : fill);
}

void fill_array(value_source *from, const element_array *array, fill_kind fill) {
    const element_type *type = array->type;
    uint64_t count = array->size / type->size;
    bool rises = fill == FILL_USUAL && type->kind != ELEMENT_FLOAT;
    bool holds_floats = fill == FILL_FLOATS && type->kind != ELEMENT_FLOAT && type->size > 1;
    uint32_t float_size =
        type->size > 2 && draw(&from->state, 3) == 0 ? type->size / 2 : type->size;
    uint64_t drawn = rises ? count : min_u64(count, PERIOD);
    for (uint64_t i = 0; i < drawn; i++) {
        uint64_t bits = rises          ? i
                        : holds_floats ? floats_in_integer(from, type->size, float_size)
                                       : draw_value(from, type, fill);
        element_store(type, array->bytes, i, bits);
    }
    for (uint64_t done = drawn * type->size; done < array->size; done *= 2)
        memcpy(array->bytes + done, array->bytes, min_u64(done, array->size - done));
}
