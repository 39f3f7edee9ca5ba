/* Shrinks a launch on which a cubin differs from its PTX. Each step tries one simpler launch, and
 * keeps it if the whole cross-check still finds a difference that has no excuse. */
#include "verify/cross.h"

enum { SHRINKING_WORK = 60000000, PASSES = 2, MOST_RUNS_OF_ZEROS = 64, MOST_NUMBERS_SHRUNK = 4 };

typedef struct {
    kernel_copy *cubin;
    run_options options;
    spec_launch *launch;
    uint64_t work_limit;
    element_place first; /* the element that differs in the launch that was last kept */
    uint64_t *extents;   /* the bytes that each of its values needs */
    fatbin_error *error;
} shrinker;

static void keep_result(shrinker *s, const cross_result *r) {
    s->first = r->place_count ? r->places[0] : (element_place){0};
    for (size_t i = 0; i < s->launch->value_count; i++)
        s->extents[i] = max_u64(r->ptx.values[i].size, r->cubin.result.values[i].size);
}

static bool still_differs(shrinker *s) {
    if (s->error || s->cubin->all->work > s->work_limit)
        return false;
    arena results = {0};
    copy_run ptx;
    cross_result r = {CROSS_SAME};
    fatbin_error *error = run_copy(s->cubin->ptx, s->launch, s->options, &results, &ptx);
    if (!error && ptx.result.finished)
        error = cross_check(s->cubin, s->launch, s->options, &ptx.result, &results, &r);
    bool differs = !error && r.outcome == CROSS_DIFFERENT;
    if (differs)
        keep_result(s, &r);
    arena_free(&results);
    if (error && fatbin_error_code(error) == FATBIN_ERR_NO_MEMORY)
        s->error = error;
    else
        fatbin_error_free(error); /* The GPU would refuse that shape. */
    return differs;
}

static void shrink_extent(shrinker *s, uint32_t *extent) {
    uint32_t former = *extent;
    for (*extent = 1; *extent < former; *extent *= 2) {
        if (still_differs(s))
            return;
    }
    *extent = former;
}

/* Drops the elements before the one that differs from every buffer, so that thread 0 gets it. Where
 * the types are wrong, that takes as many bytes of each buffer, and not as many elements. */
static void slide_buffers(shrinker *s, bool by_bytes) {
    size_t count = s->launch->value_count;
    launch_value *values = s->launch->values;
    arena scratch = {0};
    const launch_value *former = arena_copy(&scratch, values, count, sizeof *values);
    for (size_t i = 0; former && i < count; i++) {
        element_array *contents = &values[i].contents;
        uint64_t unit =
            by_bytes ? contents->type->size : values[s->first.value].contents.type->size;
        uint64_t dropped = min_u64(s->first.offset / unit * contents->type->size, contents->size);
        if (values[i].growth_limit) {
            contents->bytes += dropped;
            contents->size -= dropped;
        }
    }
    if (former && !still_differs(s))
        memcpy(values, former, count * sizeof *values);
    arena_free(&scratch);
}

/* Tries 0, and for an integer each power of two below it that has its sign. */
static void shrink_number(shrinker *s, element_array *contents, uint64_t index) {
    const element_type *type = contents->type;
    uint64_t former = element_load(type, contents->bytes, index);
    int64_t value = element_as_signed(type, former);
    uint64_t most = type->kind == ELEMENT_FLOAT
                        ? former != 0
                        : min_u64(value < 0 ? -(uint64_t)value : former, UINT16_MAX);
    for (uint64_t simpler = 0; simpler < most; simpler = max_u64(2 * simpler, 1)) {
        element_store(type, contents->bytes, index, value < 0 ? -simpler : simpler);
        if (still_differs(s))
            return;
    }
    element_store(type, contents->bytes, index, former);
}

/* The buffer grows again with zeros, as far as the kernel goes. */
static void cut_buffer(shrinker *s, element_array *contents) {
    uint64_t former = contents->size;
    for (contents->size = 0; contents->size < former;
         contents->size = max_u64(4 * contents->size, contents->type->size)) {
        if (still_differs(s))
            return;
    }
    contents->size = former;
}

static void clear_run(shrinker *s, uint8_t *bytes, uint64_t size) {
    if (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0)
        return;
    arena scratch = {0};
    const uint8_t *former = arena_copy(&scratch, bytes, size, 1);
    if (former) {
        memset(bytes, 0, size);
        if (!still_differs(s))
            memcpy(bytes, former, size);
    }
    arena_free(&scratch);
}

/* Clears ever shorter runs of elements. */
static void clear_elements(shrinker *s, const element_array *contents) {
    uint64_t size = contents->type->size, count = contents->size / size;
    for (uint64_t length = count; length && count / length <= MOST_RUNS_OF_ZEROS; length /= 2) {
        for (uint64_t at = 0; at < count; at += length)
            clear_run(s, contents->bytes + at * size, min_u64(length, count - at) * size);
    }
}

static void shrink_once(shrinker *s) {
    spec_launch *launch = s->launch;
    for (int by_bytes = 0; by_bytes < 2 && s->first.offset; by_bytes++)
        slide_buffers(s, by_bytes);
    for (size_t axis = 0; axis < COUNT_OF(launch->shape.grid); axis++) {
        shrink_extent(s, &launch->shape.grid[axis]);
        shrink_extent(s, &launch->shape.block[axis]);
    }
    for (size_t i = 0; i < launch->value_count; i++) {
        element_array *contents = &launch->values[i].contents;
        if (launch->values[i].growth_limit)
            cut_buffer(s, contents);
        else if (contents->size == contents->type->size)
            shrink_number(s, contents, 0);
    }
    for (size_t i = 0; i < launch->value_count; i++) {
        element_array *contents = &launch->values[i].contents;
        uint64_t count = contents->size / contents->type->size;
        clear_elements(s, contents);
        for (uint64_t k = 0; count <= MOST_NUMBERS_SHRUNK && k < count; k++)
            shrink_number(s, contents, k);
    }
}

/* Gives a value bytes of its own, `size` of them. False if memory ran out. */
static bool own_contents(arena *a, launch_value *value, uint64_t size) {
    uint8_t *bytes = arena_alloc(a, size, 1);
    if (bytes && value->contents.size)
        memcpy(bytes, value->contents.bytes, min_u64(size, value->contents.size));
    value->contents.bytes = bytes;
    value->contents.size = size;
    value->fill = NULL;
    return bytes != NULL;
}

static bool copy_launch(arena *a, const spec_launch *launch, spec_launch *out) {
    *out = *launch;
    out->entry = arena_strdup(a, launch->entry);
    out->values = arena_copy(a, launch->values, launch->value_count, sizeof *out->values);
    bool has_memory = out->entry && out->values;
    for (size_t i = 0; has_memory && i < out->value_count; i++) {
        launch_value *value = &out->values[i];
        value->name = arena_strdup(a, value->name);
        value->pointers =
            arena_copy(a, value->pointers, value->pointer_count, sizeof *value->pointers);
        has_memory = value->name && value->pointers && own_contents(a, value, value->contents.size);
    }
    return has_memory;
}

fatbin_error *shrink_launch(kernel_copy *cubin, const spec_launch *launch, run_options options,
                            arena *a, spec_launch *out) {
    shrinker s = {cubin, options, out, cubin->all->work + SHRINKING_WORK};
    s.extents = arena_alloc(a, launch->value_count, sizeof *s.extents);
    if (!s.extents || !copy_launch(a, launch, out))
        return error_no_memory();
    if (!still_differs(&s))
        return s.error;
    for (int pass = 0; pass < PASSES; pass++)
        shrink_once(&s);
    for (size_t i = 0; i < out->value_count && !s.error; i++) {
        launch_value *value = &out->values[i];
        if (value->growth_limit &&
            !own_contents(a, value, max_u64(s.extents[i], value->contents.type->size)))
            s.error = error_no_memory();
    }
    return s.error;
}
