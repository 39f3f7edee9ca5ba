/* Reads the values of a spec's launch: their data, what is expected of them, and their pointers. */
#include "spec/reading.h"

#include "base/map.h"

#include <inttypes.h>

static const char *const value_keys[] = {
    "name",  "kind",     "type",     "value",    "values",   "file", "fill",      "shape", "count",
    "bytes", "pointers", "expected", "absolute", "relative", "heap", "addresses", NULL};
static const char *const data_keys[] = {"values", "file", "fill", NULL};
static const char *const pointer_keys[] = {"at", "to", "offset", NULL};

#define NO_COUNT UINT64_MAX

typedef struct {
    const spec *spec;
    arena *arena;
    spec_launch *launch;
    map index_by_name;
} value_reader;

/* Reads a list, which may be nested, in row-major order. If `elements` is NULL, it only counts. */
static fatbin_error *read_list(const json_t *item, const element_type *type, uint8_t *elements,
                               uint64_t *count) {
    fatbin_error *error = NULL;
    if (json_is_array(item)) {
        for (size_t i = 0; i < json_array_size(item) && !error; i++)
            error = read_list(json_array_get(item, i), type, elements, count);
        return error;
    }
    uint64_t bits = 0;
    error = elements ? spec_read_element(item, type, &bits) : NULL;
    if (error)
        return error_wrap(error, "element %" PRIu64, *count);
    if (elements)
        element_store(type, elements, *count, bits);
    ++*count;
    return NULL;
}

static fatbin_error *read_listed(value_reader *r, const json_t *list, const element_type *type,
                                 element_array *out) {
    uint64_t count = 0;
    fatbin_error *error = read_list(list, type, NULL, &count);
    if (!error)
        error = element_array_create(r->arena, type, count, out);
    count = 0;
    return error ? error : read_list(list, type, out->bytes, &count);
}

static fatbin_error *read_file(value_reader *r, const json_t *name, const element_type *type,
                               element_array *out) {
    if (!json_is_string(name))
        return spec_invalid("\"file\" must be a string");
    const char *path = spec_path_beside(r->spec, json_string_value(name), r->arena);
    return path ? array_read_file(r->arena, path, type, out) : error_no_memory();
}

static bool is_word(const json_t *item, const char *word) {
    return json_is_string(item) && strcmp(json_string_value(item), word) == 0;
}

static fatbin_error *read_fill(value_reader *r, const json_t *fill, const element_type *type,
                               uint64_t count, element_array *out) {
    if (count == NO_COUNT)
        return spec_invalid(
            "its size is missing: give \"count\", \"shape\", \"values\" or \"file\"");
    fatbin_error *error = element_array_create(r->arena, type, count, out);
    if (error || !fill || is_word(fill, "undefined"))
        return error;
    if (json_is_string(fill))
        return element_fill(type, json_string_value(fill), r->launch->value_count, out->bytes,
                            count);
    uint64_t bits = 0;
    error = spec_read_element(fill, type, &bits);
    for (uint64_t i = 0; i < count && !error; i++)
        element_store(type, out->bytes, i, bits);
    return error;
}

static int count_sources(const json_t *object) {
    return !!spec_member(object, "value") + !!spec_member(object, "values") +
           !!spec_member(object, "file") + !!spec_member(object, "fill");
}

static bool is_undefined(const json_t *object) {
    return is_word(spec_member(object, "fill"), "undefined");
}

/* Reads the elements that an object gives, or zeros if it gives none. `type` may be NULL, and
 * `count` may be NO_COUNT. */
static fatbin_error *read_data(value_reader *r, const json_t *object, const element_type *type,
                               uint64_t count, element_array *out) {
    const json_t *values = spec_member(object, spec_member(object, "value") ? "value" : "values");
    fatbin_error *error;
    if (count_sources(object) > 1)
        return spec_invalid("give only one of \"value\", \"values\", \"file\" and \"fill\"");
    if (spec_member(object, "file"))
        error = read_file(r, spec_member(object, "file"), type, out);
    else if (!type)
        error = spec_invalid("\"type\" is missing");
    else if (values)
        error = read_listed(r, values, type, out);
    else
        error = read_fill(r, spec_member(object, "fill"), type, count, out);
    if (!error && count != NO_COUNT && out->size / out->type->size != count)
        return spec_invalid("there are %" PRIu64 " elements, where %" PRIu64 " are needed",
                            out->size / out->type->size, count);
    return error;
}

static fatbin_error *agree_on_count(uint64_t *count, uint64_t another) {
    if (*count != NO_COUNT && another != *count)
        return spec_invalid("\"count\", \"shape\" and \"bytes\" disagree");
    *count = another;
    return NULL;
}

static bool multiply_extents(const json_t *shape, uint64_t *product) {
    *product = 1;
    for (size_t i = 0; i < json_array_size(shape); i++) {
        const json_t *extent = json_array_get(shape, i);
        if (!json_is_integer(extent) || json_integer_value(extent) < 0 ||
            __builtin_mul_overflow(*product, json_integer_value(extent), product))
            return false;
    }
    return json_is_array(shape);
}

static fatbin_error *read_count(const json_t *object, const element_type *type, uint64_t *count) {
    const json_t *shape = spec_member(object, "shape");
    uint64_t product = 0;
    if (shape && !multiply_extents(shape, &product))
        return spec_invalid("\"shape\" must be a list of whole numbers");
    uint64_t bytes = NO_COUNT;
    fatbin_error *error = spec_read_whole(object, "count", sizeof *count, count);
    if (!error)
        error = spec_read_whole(object, "bytes", sizeof bytes, &bytes);
    if (!error && shape)
        error = agree_on_count(count, product);
    if (error || bytes == NO_COUNT)
        return error;
    if (!type)
        return spec_invalid("\"bytes\" needs a \"type\"");
    return bytes % type->size ? spec_invalid("\"bytes\" is no whole number of elements")
                              : agree_on_count(count, bytes / type->size);
}

/* "expected" is a list of values, a file's name, or an object such as {"fill": 0}. */
static fatbin_error *read_expected(value_reader *r, json_t *given, const element_type *type,
                                   uint64_t count, element_array *out) {
    json_t *object = json_is_object(given)
                         ? json_incref(given)
                         : json_pack("{sO}", json_is_string(given) ? "file" : "values", given);
    fatbin_error *error = object ? spec_check_keys(object, data_keys) : error_no_memory();
    if (!error && (count_sources(object) == 0 || is_undefined(object)))
        error = spec_invalid("it gives no values");
    if (!error)
        error = read_data(r, object, type, count, out);
    json_decref(object);
    return error ? error_wrap(error, "\"expected\"") : NULL;
}

/* An output starts as zeros, and any data that it is given is what it should hold afterwards. */
static fatbin_error *read_output(value_reader *r, const json_t *object, const element_type *type,
                                 uint64_t count, launch_value *value) {
    json_t *given = spec_member(object, "expected");
    if ((given && count_sources(object) > 0) || is_undefined(object))
        return spec_invalid(
            "an output starts as zeros; to give it contents too, make it \"inout\"");
    element_array expected = {.type = element_type_of(ELEMENT_UNSIGNED, 1)};
    fatbin_error *error = given ? read_expected(r, given, type, count, &expected)
                                : read_data(r, object, type, count, &expected);
    if (error)
        return error;
    value->expected = given || count_sources(object) > 0 ? expected.bytes : NULL;
    return element_array_create(r->arena, expected.type, expected.size / expected.type->size,
                                &value->contents);
}

static fatbin_error *read_input(value_reader *r, const json_t *object, const element_type *type,
                                uint64_t count, launch_value *value) {
    json_t *given = spec_member(object, "expected");
    if (value->role == VALUE_BY_VALUE && (given || count_sources(object) == 0))
        return spec_invalid("a scalar needs a \"value\", and can have no \"expected\"");
    value->is_undefined = is_undefined(object);
    fatbin_error *error = read_data(r, object, type, count, &value->contents);
    if (error || !given)
        return error;
    element_array expected = {0};
    type = value->contents.type;
    error = read_expected(r, given, type, value->contents.size / type->size, &expected);
    value->expected = expected.bytes;
    return error;
}

static fatbin_error *read_tolerance(const json_t *object, const char *key, double *out) {
    const json_t *item = spec_member(object, key);
    *out = json_number_value(item);
    return !item || (json_is_number(item) && *out >= 0)
               ? NULL
               : spec_invalid("\"%s\" must be a number from 0", key);
}

static fatbin_error *read_contents(value_reader *r, const json_t *object, bool is_output,
                                   launch_value *value) {
    const json_t *named = spec_member(object, "type");
    const element_type *type = json_is_string(named) ? element_type_named(json_string_value(named),
                                                                          json_string_length(named))
                                                     : NULL;
    if (named && !type)
        return spec_invalid("\"type\" must be one of " ELEMENT_TYPE_NAMES);
    uint64_t count = NO_COUNT;
    fatbin_error *error = read_count(object, type, &count);
    if (!error)
        error = read_tolerance(object, "absolute", &value->absolute);
    if (!error)
        error = read_tolerance(object, "relative", &value->relative);
    if (!error)
        error = (is_output ? read_output : read_input)(r, object, type, count, value);
    return error;
}

static fatbin_error *read_name(value_reader *r, const json_t *object, bool is_argument,
                               launch_value *value) {
    fatbin_error *error = spec_read_string(object, "name", &value->name);
    if (!error && !value->name && !is_argument)
        error = spec_invalid("\"name\" is missing");
    if (error || !value->name || value->role == VALUE_BY_VALUE)
        return error;
    bool is_new;
    map_entry *entry = map_insert(&r->index_by_name, value->name, strlen(value->name), &is_new);
    if (!entry)
        return error_no_memory();
    entry->number = r->launch->value_count;
    return is_new ? NULL : spec_invalid("an earlier value is named \"%s\" too", value->name);
}

/* The value gets `role`, unless the spec says that it is a scalar. */
static fatbin_error *read_value(value_reader *r, json_t *object, value_role role, bool is_argument,
                                launch_value *value) {
    fatbin_error *error = spec_check_keys(object, value_keys);
    if (error)
        return error;
    const json_t *kind = spec_member(object, "kind");
    bool is_scalar = kind ? is_word(kind, "scalar") : is_argument && spec_member(object, "value");
    if (kind && !(is_scalar && is_argument) && !is_word(kind, "input") &&
        !is_word(kind, "output") && !is_word(kind, "inout"))
        return spec_invalid("\"kind\" must be %sinput, output or inout",
                            is_argument ? "scalar, " : "");
    value->role = is_scalar ? VALUE_BY_VALUE : role;
    error = spec_read_flag(object, "heap", &value->is_heap);
    if (!error)
        error = spec_read_flag(object, "addresses", &value->expects_addresses);
    if (!error)
        error = read_name(r, object, is_argument, value);
    return error ? error : read_contents(r, object, is_word(kind, "output"), value);
}

static fatbin_error *read_pointer(value_reader *r, json_t *object, const launch_value *holder,
                                  value_pointer *out) {
    fatbin_error *error = spec_check_keys(object, pointer_keys);
    if (!error)
        error = spec_read_whole(object, "at", sizeof out->at, &out->at);
    if (!error)
        error = spec_read_whole(object, "offset", sizeof out->offset, &out->offset);
    if (error)
        return error;
    const char *name = json_string_value(spec_member(object, "to"));
    const map_entry *target = name ? map_find(&r->index_by_name, name, strlen(name)) : NULL;
    if (!target)
        return spec_invalid("\"to\" must name a buffer or a variable of this launch");
    out->target = target->number;
    if (!span_holds((span){NULL, holder->contents.size}, out->at, sizeof(uint64_t)))
        return spec_invalid("there are no 8 bytes at %" PRIu64, out->at);
    return NULL;
}

static fatbin_error *read_pointers(value_reader *r, const json_t *object, launch_value *value) {
    const json_t *list = spec_member(object, "pointers");
    if (list && !json_is_array(list))
        return spec_invalid("\"pointers\" must be a list");
    value->pointer_count = json_array_size(list);
    value->pointers = arena_alloc(r->arena, value->pointer_count, sizeof *value->pointers);
    if (!value->pointers)
        return error_no_memory();
    fatbin_error *error = NULL;
    for (size_t i = 0; i < value->pointer_count && !error; i++)
        error = read_pointer(r, json_array_get(list, i), value, &value->pointers[i]);
    return error ? error_wrap(error, "\"pointers\"") : NULL;
}

static const struct {
    const char *key, *noun;
    value_role role;
} value_lists[] = {
    {"arguments", "argument", VALUE_BUFFER},
    {"buffers", "buffer", VALUE_BUFFER},
    {"variables", "variable", VALUE_VARIABLE},
};

/* Pointers are read on a second pass, since they may point to a later value. */
static fatbin_error *read_value_lists(value_reader *r, const json_t *object, bool reads_pointers) {
    spec_launch *launch = r->launch;
    launch->value_count = 0;
    for (size_t l = 0; l < COUNT_OF(value_lists); l++) {
        const json_t *list = spec_member(object, value_lists[l].key);
        if (list && !json_is_array(list))
            return spec_invalid("\"%s\" must be a list", value_lists[l].key);
        for (size_t i = 0; i < json_array_size(list); i++, launch->value_count++) {
            json_t *item = json_array_get(list, i);
            launch_value *value = &launch->values[launch->value_count];
            fatbin_error *error = reads_pointers
                                      ? read_pointers(r, item, value)
                                      : read_value(r, item, value_lists[l].role, l == 0, value);
            if (error)
                return error_wrap(error, "%s %zu", value_lists[l].noun, i);
        }
    }
    return NULL;
}

fatbin_error *spec_read_values(const spec *s, const json_t *object, arena *a, spec_launch *launch) {
    size_t total = 0;
    for (size_t l = 0; l < COUNT_OF(value_lists); l++)
        total += json_array_size(spec_member(object, value_lists[l].key));
    launch->argument_count = json_array_size(spec_member(object, "arguments"));
    launch->values = arena_alloc(a, total, sizeof *launch->values);
    if (!launch->values)
        return error_no_memory();
    value_reader r = {s, a, launch};
    fatbin_error *error = read_value_lists(&r, object, false);
    if (!error)
        error = read_value_lists(&r, object, true);
    map_free(&r.index_by_name);
    return error;
}
