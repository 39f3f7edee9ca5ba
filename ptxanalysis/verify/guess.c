/* Makes up the shapes and arguments of launches. Buffers start small and grow on demand, so only
 * the shapes and the values can be wrong. */
#include "verify/guess.h"

#include "gpus/gpu.h"

enum { FIRST_ELEMENTS = 4096 };

static const struct {
    const char *number;   /* every integer argument */
    const char *integers; /* how buffers of integers are filled; those of floats are random */
} styles[GUESS_STYLES] = {
    {"64", "iota"},   /* distinct indices, and offsets that rise */
    {"1024", "iota"}, /* strides beyond any tile */
    {"1", "0"},
};

/* Block shapes, by the number of dimensions of threadIdx that the kernel reads. */
static const uint32_t shapes[4][GUESS_SHAPES - 1][3] = {
    {{1, 1, 1}, {128, 1, 1}},
    {{256, 1, 1}, {128, 1, 1}, {64, 1, 1}, {32, 1, 1}, {512, 1, 1}, {1024, 1, 1}},
    {{16, 16, 1}, {32, 8, 1}, {32, 32, 1}, {32, 4, 1}, {8, 8, 1}, {64, 4, 1}},
    {{8, 8, 4}, {8, 8, 8}, {4, 4, 4}, {32, 4, 1}, {16, 16, 1}},
};

/* Shape 0 is the kernel's launch bound, which is usually the size that it was written for. */
static bool choose_block(const guess_subject *subject, size_t index, uint32_t block[3]) {
    const emu_kernel_info *kernel = subject->kernel;
    uint64_t bound = kernel->max_threads;
    uint32_t rank = (uint32_t)min_u64(subject->types.block_rank, COUNT_OF(shapes) - 1);
    if (kernel->required_block[0]) {
        memcpy(block, kernel->required_block, sizeof kernel->required_block);
        return index == 0;
    }
    if (index == 0) {
        memcpy(block, subject->types.max_block, sizeof subject->types.max_block);
        return bound > 0 && bound <= GPU_THREADS_PER_BLOCK &&
               (rank <= 1 || block[1] > 1 || bound < 64);
    }
    memcpy(block, shapes[rank][index - 1], sizeof shapes[rank][0]);
    uint64_t threads = (uint64_t)block[0] * block[1] * block[2];
    return threads > 0 && (bound == 0 || threads < bound || (threads == bound && rank > 1));
}

bool guess_shape(const guess_subject *subject, size_t index, ptxa_launch_opts *out) {
    const signature *types = &subject->types;
    *out = (ptxa_launch_opts){.size = sizeof *out, .cooperative = types->needs_cooperation};
    for (uint32_t axis = 0; axis < COUNT_OF(out->grid); axis++)
        out->grid[axis] = axis < types->grid_rank ? 2 : 1;
    if (types->uses_dynamic_shared && subject->static_shared < GPU_SHARED_PER_BLOCK)
        out->dynamic_shared = GPU_SHARED_PER_BLOCK - subject->static_shared;
    return choose_block(subject, index, out->block);
}

static fatbin_error *guess_buffer(arena *a, const element_type *type, size_t style, size_t index,
                                  launch_value *value) {
    value->role = VALUE_BUFFER;
    value->is_guess = true;
    value->growth_limit = 64 * MIB;
    value->fill = type->kind == ELEMENT_FLOAT ? "random" : styles[style].integers;
    fatbin_error *error = element_array_create(a, type, FIRST_ELEMENTS, &value->contents);
    return error ? error
                 : element_fill(type, value->fill, index, value->contents.bytes, FIRST_ELEMENTS);
}

/* A single byte is most often a bool. */
static fatbin_error *guess_number(const element_type *type, size_t style, uint8_t *at) {
    const char *number = type->size == 1 ? "1" : styles[style].number;
    return element_fill(type, type->kind == ELEMENT_FLOAT ? "0.5" : number, 0, at, 1);
}

/* Guesses a member of a struct. If it is a pointer, its buffer becomes one more value. */
static fatbin_error *guess_member(arena *a, const signature_field *field, size_t style,
                                  spec_launch *launch) {
    launch_value *holder = &launch->values[field->parameter];
    if (!field->is_pointer)
        return guess_number(field->type, style, holder->contents.bytes + field->offset);
    size_t index = launch->value_count++;
    holder->pointers[holder->pointer_count++] = (value_pointer){field->offset, index, 0};
    launch_value *buffer = &launch->values[index];
    buffer->name = arena_printf(a, "%s+%ju", holder->name, (uintmax_t)field->offset);
    return buffer->name ? guess_buffer(a, field->type, style, index, buffer) : error_no_memory();
}

/* Guesses the argument with that index and size, in which the `count` fields lie. */
static fatbin_error *guess_argument(arena *a, uint32_t index, uint64_t size,
                                    const signature_field *fields, size_t count, size_t style,
                                    spec_launch *launch) {
    launch_value *value = &launch->values[index];
    value->name = arena_printf(a, "argument%u", index);
    value->pointers = arena_alloc(a, count, sizeof *value->pointers);
    if (!value->name || !value->pointers)
        return error_no_memory();
    bool is_whole = count > 0 && fields[0].is_whole;
    if (is_whole && fields[0].is_pointer)
        return guess_buffer(a, fields[0].type, style, index, value);
    const element_type *type =
        is_whole ? fields[0].type : element_type_of(ELEMENT_UNSIGNED, size % 4 ? 1 : 4);
    fatbin_error *error = element_array_create(a, type, size / type->size, &value->contents);
    for (size_t i = 0; i < (is_whole ? 1 : count) && !error; i++)
        error = guess_member(a, &fields[i], style, launch);
    return error;
}

fatbin_error *guess_values(arena *a, const guess_subject *subject, size_t style, spec_launch *out) {
    const emu_kernel_info *kernel = subject->kernel;
    const signature *types = &subject->types;
    out->entry = kernel->name;
    out->value_count = out->argument_count = kernel->parameter_count;
    out->values = arena_alloc(a, kernel->parameter_count + types->field_count, sizeof *out->values);
    if (!out->values)
        return error_no_memory();
    fatbin_error *error = NULL;
    size_t next = 0;
    for (uint32_t i = 0; i < kernel->parameter_count && !error; i++) {
        size_t first = next;
        while (next < types->field_count && types->fields[next].parameter == i)
            next++;
        error = guess_argument(a, i, kernel->parameters[i].size, types->fields + first,
                               next - first, style, out);
    }
    for (size_t i = 0; i < out->value_count; i++)
        out->values[i].may_hold_halves = types->uses_halves;
    return error;
}
