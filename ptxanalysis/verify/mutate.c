/* Changes a guess at random. Most changes are small, so that a launch that suited the kernel
 * probably still does. */
#include "verify/guess.h"

static uint64_t thread_count(const ptxa_launch_opts *shape) {
    uint64_t count = 1;
    for (size_t axis = 0; axis < COUNT_OF(shape->grid); axis++)
        count *= (uint64_t)shape->grid[axis] * shape->block[axis];
    return count;
}

/* Returns a size, which seldom divides evenly among threads, vectors or the laps of a loop. */
static uint64_t draw_size(uint64_t *state, const ptxa_launch_opts *shape) {
    uint64_t threads = min_u64(thread_count(shape), 2048), less = draw(state, 8);
    switch (draw(state, 7)) {
    case 0: return draw(state, 4);
    case 1: return 4 + draw(state, 30);
    case 2: return UINT64_C(1) << draw(state, 10);
    case 3: return threads - min_u64(less, threads - 1);
    case 4: return threads * (1 + draw(state, 4)) + less;
    case 5: return shape->block[0] + less - min_u64(4, shape->block[0]);
    default: return 1 + draw(state, 300);
    }
}

static uint64_t draw_number(value_source *from, const element_type *type,
                            const ptxa_launch_opts *shape) {
    uint64_t kind = draw(&from->state, 8);
    if (kind < 2)
        return draw_value(from, type, kind ? FILL_CONSTANTS : FILL_MIXED);
    if (type->kind == ELEMENT_FLOAT)
        return draw_value(from, type, kind < 4 ? FILL_FEW : FILL_SMALL);
    return type->size == 1 || kind == 2 ? draw(&from->state, 2) : draw_size(&from->state, shape);
}

static void mutate_numbers(const guess_subject *subject, value_source *from, guess *g) {
    size_t count = 0;
    for (size_t i = 0; i < subject->slots.count; i++)
        count += !subject->slots.items[i].is_array;
    /* Sizes that must agree are changed together, and the others a few at a time. */
    uint64_t kind = draw(&from->state, 8), size = draw_size(&from->state, &g->shape);
    for (size_t i = 0; i < subject->slots.count; i++) {
        const guess_slot *slot = &subject->slots.items[i];
        bool is_float = slot->type->kind == ELEMENT_FLOAT;
        if (slot->is_array)
            continue;
        if (kind == 0 && !is_float && slot->type->size > 1)
            g->choices[i] = size;
        else if (draw(&from->state, is_float || kind == 1 ? 3 : count + 1) <= (kind > 4))
            g->choices[i] = draw_number(from, slot->type, &g->shape);
    }
}

static void mutate_fills(const guess_subject *subject, uint64_t *state, guess *g) {
    bool is_alike = draw(state, 2);
    uint64_t common = draw(state, FILL_COUNT);
    for (size_t i = 0; i < subject->slots.count; i++) {
        const guess_slot *slot = &subject->slots.items[i];
        if (!slot->is_array)
            continue;
        if (!slot->needs_indices)
            g->choices[i] = is_alike && common != FILL_ZEROS ? common : draw(state, FILL_COUNT);
        else if (draw(state, 4) == 0)
            g->choices[i] = draw(state, FIRST_WILD_FILL);
    }
}

/* One thread alone has no races, and its atomics have only one order. */
static void mutate_shape(const guess_subject *subject, uint64_t *state, ptxa_launch_opts *shape) {
    uint32_t block[3];
    uint64_t kind = draw(state, 16);
    for (uint32_t axis = 0; kind < 3 && axis < subject->types.grid_rank; axis++)
        shape->grid[axis] = kind ? 1 + (uint32_t)draw(state, 3) : 1;
    if (kind == 0 && !subject->kernel->required_block[0])
        shape->block[0] = shape->block[1] = shape->block[2] = 1;
    if (kind == 3 && guess_block(subject, draw(state, GUESS_SHAPES), block))
        memcpy(shape->block, block, sizeof block);
}

/* Of the integers that a kernel takes, many are flags, bases and strides, which want 0 or 1. */
void guess_scramble(const guess_subject *subject, uint64_t *state, guess *g) {
    uint64_t size = UINT64_C(4) << draw(state, 6), odds = 2 + draw(state, 4);
    for (size_t i = 0; i < subject->slots.count; i++) {
        const guess_slot *slot = &subject->slots.items[i];
        uint64_t kind = draw(state, odds + 1);
        if (slot->is_array)
            g->choices[i] = kind ? FILL_USUAL : draw(state, FIRST_WILD_FILL);
        else if (slot->type->kind != ELEMENT_FLOAT)
            g->choices[i] = slot->type->size == 1 ? kind % 2 : kind < 2 ? kind : size;
    }
    g->seed = 1 + draw(state, UINT32_MAX);
}

void guess_mutate(const guess_subject *subject, uint64_t *state, guess *g) {
    value_source from = {*state, &subject->constants};
    mutate_shape(subject, &from.state, &g->shape);
    mutate_numbers(subject, &from, g);
    mutate_fills(subject, &from.state, g);
    g->seed = 1 + draw(&from.state, UINT32_MAX);
    *state = from.state;
}
