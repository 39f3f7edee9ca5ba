/* Reads specs. A key that we do not know is an error, because a misspelt "expected" would
 * otherwise check nothing. */
#include "spec/spec.h"

#include "base/map.h"
#include "base/mapping.h"
#include "base/spelling.h"
#include "base/unicode.h"

#include <inttypes.h>

static const char *const spec_keys[] = {"schema", "launches", NULL};
static const char *const launch_keys[] = {"entry",   "module",         "ptx",         "grid",
                                          "block",   "dynamic_shared", "cooperative", "arguments",
                                          "buffers", "variables",      "schema",      NULL};
static const char *const value_keys[] = {
    "name",  "kind",  "type",     "value",    "values",   "file",     "fill", "shape",
    "count", "bytes", "pointers", "expected", "absolute", "relative", "heap", NULL};
static const char *const data_keys[] = {"values", "file", "fill", NULL};
static const char *const pointer_keys[] = {"at", "to", "offset", NULL};

#define NO_COUNT UINT64_MAX

typedef struct {
    const spec *spec;
    arena *arena;
    spec_launch *launch;
    map index_by_name;
} reading;

static PRINTF_LIKE(1, 2) fatbin_error *invalid(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fatbin_error *error = error_vnew(FATBIN_ERR_ARGUMENT, format, args);
    va_end(args);
    return error;
}

static fatbin_error *check_key(const char *key, const char *const *known) {
    spelling nearest = {.typed = key};
    for (; *known; known++) {
        if (strcmp(key, *known) == 0)
            return NULL;
        spelling_offer(&nearest, *known);
    }
    if (strcmp(key, "comment") == 0)
        return NULL;
    return nearest.best ? invalid("unknown key \"%s\"; did you mean \"%s\"?", key, nearest.best)
                        : invalid("unknown key \"%s\"", key);
}

static fatbin_error *check_keys(json_t *object, const char *const *known) {
    if (!json_is_object(object))
        return invalid("it must be an object, in braces");
    fatbin_error *error = NULL;
    for (void *at = json_object_iter(object); at && !error; at = json_object_iter_next(object, at))
        error = check_key(json_object_iter_key(at), known);
    return error;
}

/* A key whose value is null counts as absent. */
static json_t *member(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

/* A number, or a string for one that JSON cannot spell: "nan", "18446744073709551615". */
static fatbin_error *read_element(const json_t *item, const element_type *type, uint64_t *bits) {
    if (json_is_string(item))
        return element_parse(type, json_string_value(item), bits);
    if (json_is_real(item)) {
        double value = json_real_value(item);
        memcpy(bits, &value, sizeof value);
        return element_convert(type, element_type_of(ELEMENT_FLOAT, sizeof value), bits);
    }
    if (!json_is_integer(item) && !json_is_boolean(item))
        return invalid("a number is needed");
    *bits = json_is_true(item) ? 1 : (uint64_t)json_integer_value(item);
    return element_convert(type, element_type_of(ELEMENT_SIGNED, sizeof *bits), bits);
}

/* Leaves `*out` alone if the key is absent. */
static fatbin_error *read_whole(const json_t *object, const char *key, size_t size, uint64_t *out) {
    const json_t *item = member(object, key);
    fatbin_error *error =
        item ? read_element(item, element_type_of(ELEMENT_UNSIGNED, size), out) : NULL;
    return error ? error_wrap(error, "\"%s\"", key) : NULL;
}

static fatbin_error *read_dimensions(const json_t *object, const char *key, uint32_t out[3]) {
    const json_t *list = member(object, key);
    size_t count = json_is_array(list) ? json_array_size(list) : list != NULL;
    bool is_valid = count <= 3 && (count > 0 || !list);
    for (size_t axis = 0; axis < count && is_valid; axis++) {
        uint64_t extent = 0;
        fatbin_error *error = read_element(json_is_array(list) ? json_array_get(list, axis) : list,
                                           element_type_of(ELEMENT_UNSIGNED, 4), &extent);
        is_valid = !error && extent > 0;
        out[axis] = (uint32_t)extent;
        fatbin_error_free(error);
    }
    return is_valid ? NULL : invalid("\"%s\" must be one to three whole numbers from 1", key);
}

/* Lists may be nested, as rows are. With `elements` NULL it only counts. */
static fatbin_error *read_list(const json_t *item, const element_type *type, uint8_t *elements,
                               uint64_t *count) {
    fatbin_error *error = NULL;
    if (json_is_array(item)) {
        for (size_t i = 0; i < json_array_size(item) && !error; i++)
            error = read_list(json_array_get(item, i), type, elements, count);
        return error;
    }
    uint64_t bits = 0;
    error = elements ? read_element(item, type, &bits) : NULL;
    if (error)
        return error_wrap(error, "element %" PRIu64, *count);
    if (elements)
        element_store(type, elements, *count, bits);
    ++*count;
    return NULL;
}

static fatbin_error *read_values(reading *r, const json_t *list, const element_type *type,
                                 element_array *out) {
    uint64_t count = 0;
    fatbin_error *error = read_list(list, type, NULL, &count);
    if (!error)
        error = array_create(r->arena, type, count, out);
    count = 0;
    return error ? error : read_list(list, type, out->bytes, &count);
}

static const char *path_beside(const spec *s, const char *name, arena *a) {
    return arena_printf(a, "%s%s", name[0] == '/' ? "" : s->folder, name);
}

static fatbin_error *read_file(reading *r, const json_t *name, const element_type *type,
                               element_array *out) {
    if (!json_is_string(name))
        return invalid("\"file\" must be a string");
    const char *path = path_beside(r->spec, json_string_value(name), r->arena);
    return path ? array_read_file(r->arena, path, type, out) : error_no_memory();
}

static bool is_word(const json_t *item, const char *word) {
    return json_is_string(item) && strcmp(json_string_value(item), word) == 0;
}

static fatbin_error *read_fill(reading *r, const json_t *fill, const element_type *type,
                               uint64_t count, element_array *out) {
    if (count == NO_COUNT)
        return invalid("its size is missing: give \"count\", \"shape\", \"values\" or \"file\"");
    fatbin_error *error = array_create(r->arena, type, count, out);
    if (error || !fill || is_word(fill, "undefined"))
        return error;
    if (json_is_string(fill))
        return element_fill(type, json_string_value(fill), r->launch->value_count, out->bytes,
                            count);
    uint64_t bits = 0;
    error = read_element(fill, type, &bits);
    for (uint64_t i = 0; i < count && !error; i++)
        element_store(type, out->bytes, i, bits);
    return error;
}

static int count_sources(const json_t *object) {
    return !!member(object, "value") + !!member(object, "values") + !!member(object, "file") +
           !!member(object, "fill");
}

/* The elements that an object gives; zeros if it gives none. `type` and `count` may be unknown. */
static fatbin_error *read_data(reading *r, const json_t *object, const element_type *type,
                               uint64_t count, element_array *out) {
    const json_t *values = member(object, member(object, "value") ? "value" : "values");
    fatbin_error *error;
    if (count_sources(object) > 1)
        return invalid("give only one of \"value\", \"values\", \"file\" and \"fill\"");
    if (member(object, "file"))
        error = read_file(r, member(object, "file"), type, out);
    else if (!type)
        error = invalid("\"type\" is missing");
    else if (values)
        error = read_values(r, values, type, out);
    else
        error = read_fill(r, member(object, "fill"), type, count, out);
    if (!error && count != NO_COUNT && out->size / out->type->size != count)
        return invalid("there are %" PRIu64 " elements, where %" PRIu64 " are needed",
                       out->size / out->type->size, count);
    return error;
}

static fatbin_error *agree_on_count(uint64_t *count, uint64_t another) {
    if (*count != NO_COUNT && another != *count)
        return invalid("\"count\", \"shape\" and \"bytes\" disagree");
    *count = another;
    return NULL;
}

static fatbin_error *read_count(const json_t *object, const element_type *type, uint64_t *count) {
    const json_t *shape = member(object, "shape");
    uint64_t product = 1;
    for (size_t i = 0; i < json_array_size(shape); i++) {
        const json_t *extent = json_array_get(shape, i);
        if (!json_is_integer(extent) || json_integer_value(extent) < 0 ||
            __builtin_mul_overflow(product, json_integer_value(extent), &product))
            shape = extent;
    }
    if (shape && !json_is_array(shape))
        return invalid("\"shape\" must be a list of whole numbers");
    uint64_t bytes = NO_COUNT;
    fatbin_error *error = read_whole(object, "count", sizeof *count, count);
    if (!error)
        error = read_whole(object, "bytes", sizeof bytes, &bytes);
    if (!error && shape)
        error = agree_on_count(count, product);
    if (!error && bytes != NO_COUNT && type)
        error = bytes % type->size ? invalid("\"bytes\" is no whole number of elements")
                                   : agree_on_count(count, bytes / type->size);
    return error;
}

/* "expected" is a list of values, a file's name, or an object such as {"fill": 0}. */
static fatbin_error *read_expected(reading *r, json_t *given, const element_type *type,
                                   uint64_t count, element_array *out) {
    json_t *object = json_is_object(given)
                         ? json_incref(given)
                         : json_pack("{sO}", json_is_string(given) ? "file" : "values", given);
    fatbin_error *error = object ? check_keys(object, data_keys) : error_no_memory();
    if (!error && count_sources(object) == 0)
        error = invalid("it gives no values");
    if (!error)
        error = read_data(r, object, type, count, out);
    json_decref(object);
    return error ? error_wrap(error, "\"expected\"") : NULL;
}

/* An output's own data is what it should hold afterwards. It starts as zeros. */
static fatbin_error *read_output(reading *r, const json_t *object, const element_type *type,
                                 uint64_t count, launch_value *value) {
    json_t *given = member(object, "expected");
    if (given && count_sources(object) > 0)
        return invalid("an output starts as zeros; to give it contents too, make it \"inout\"");
    element_array expected = {.type = element_type_of(ELEMENT_UNSIGNED, 1)};
    fatbin_error *error = given ? read_expected(r, given, type, count, &expected)
                                : read_data(r, object, type, count, &expected);
    if (error)
        return error;
    value->expected = given || count_sources(object) > 0 ? expected.bytes : NULL;
    return array_create(r->arena, expected.type, expected.size / expected.type->size,
                        &value->contents);
}

static fatbin_error *read_input(reading *r, const json_t *object, const element_type *type,
                                uint64_t count, launch_value *value) {
    json_t *given = member(object, "expected");
    if (value->role == VALUE_BY_VALUE && (given || count_sources(object) == 0))
        return invalid("a scalar needs a \"value\", and can have no \"expected\"");
    value->is_undefined = is_word(member(object, "fill"), "undefined");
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
    const json_t *item = member(object, key);
    *out = json_number_value(item);
    return !item || (json_is_number(item) && *out >= 0)
               ? NULL
               : invalid("\"%s\" must be a number from 0", key);
}

static fatbin_error *read_contents(reading *r, const json_t *object, bool is_output,
                                   launch_value *value) {
    const json_t *named = member(object, "type");
    const element_type *type = json_is_string(named) ? element_type_named(json_string_value(named),
                                                                          json_string_length(named))
                                                     : NULL;
    if (named && !type)
        return invalid("\"type\" must be one of " ELEMENT_TYPE_NAMES);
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

/* `role` is the one that the value has unless it says that it is a scalar. */
static fatbin_error *read_value(reading *r, json_t *object, value_role role, bool is_argument,
                                launch_value *value) {
    fatbin_error *error = check_keys(object, value_keys);
    if (error)
        return error;
    const json_t *kind = member(object, "kind");
    bool is_scalar = kind ? is_word(kind, "scalar") : is_argument && member(object, "value");
    if (kind && !(is_scalar && is_argument) && !is_word(kind, "input") &&
        !is_word(kind, "output") && !is_word(kind, "inout"))
        return invalid("\"kind\" must be %sinput, output or inout", is_argument ? "scalar, " : "");
    value->role = is_scalar ? VALUE_BY_VALUE : role;
    value->is_heap = json_is_true(member(object, "heap"));
    value->name = json_string_value(member(object, "name"));
    if (!value->name && !is_argument)
        return invalid("\"name\" is missing");
    if (value->name && !is_scalar) {
        map_entry *entry = map_insert(&r->index_by_name, value->name, strlen(value->name), NULL);
        if (!entry)
            return error_no_memory();
        entry->number = r->launch->value_count;
    }
    return read_contents(r, object, is_word(kind, "output"), value);
}

static fatbin_error *read_pointer(reading *r, json_t *object, const launch_value *holder,
                                  value_pointer *out) {
    fatbin_error *error = check_keys(object, pointer_keys);
    if (!error)
        error = read_whole(object, "at", sizeof out->at, &out->at);
    if (!error)
        error = read_whole(object, "offset", sizeof out->offset, &out->offset);
    if (error)
        return error;
    const char *name = json_string_value(member(object, "to"));
    const map_entry *target = name ? map_find(&r->index_by_name, name, strlen(name)) : NULL;
    if (!target)
        return invalid("\"to\" must name a buffer or a variable of this launch");
    out->target = target->number;
    if (!span_holds((span){NULL, holder->contents.size}, out->at, sizeof(uint64_t)))
        return invalid("there are no 8 bytes at %" PRIu64, out->at);
    return NULL;
}

static fatbin_error *read_pointers(reading *r, const json_t *object, launch_value *value) {
    const json_t *list = member(object, "pointers");
    if (list && !json_is_array(list))
        return invalid("\"pointers\" must be a list");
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

/* Pointers are read on a second pass, since they may lead to a later value. */
static fatbin_error *read_value_lists(reading *r, const json_t *object, bool reads_pointers) {
    spec_launch *launch = r->launch;
    launch->value_count = 0;
    for (size_t l = 0; l < COUNT_OF(value_lists); l++) {
        const json_t *list = member(object, value_lists[l].key);
        if (list && !json_is_array(list))
            return invalid("\"%s\" must be a list", value_lists[l].key);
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

static fatbin_error *read_shape(const json_t *object, ptxa_launch_opts *shape) {
    uint64_t dynamic_shared = 0;
    uint64_t cooperative = 0;
    fatbin_error *error = read_dimensions(object, "grid", shape->grid);
    if (!error)
        error = read_dimensions(object, "block", shape->block);
    if (!error)
        error = read_whole(object, "dynamic_shared", sizeof(uint32_t), &dynamic_shared);
    if (!error)
        error = read_whole(object, "cooperative", sizeof(uint32_t), &cooperative);
    shape->dynamic_shared = (uint32_t)dynamic_shared;
    shape->cooperative = (uint32_t)cooperative;
    return error;
}

fatbin_error *spec_launch_read(const spec *s, size_t index, arena *a, spec_launch *out) {
    const json_t *object = json_array_get(s->launches, index);
    size_t total = 0;
    for (size_t l = 0; l < COUNT_OF(value_lists); l++)
        total += json_array_size(member(object, value_lists[l].key));
    *out = (spec_launch){
        .entry = spec_launch_entry(s, index),
        .shape = {.size = sizeof out->shape},
        .values = arena_alloc(a, total, sizeof *out->values),
        .argument_count = json_array_size(member(object, "arguments")),
    };
    reading r = {s, a, out};
    if (!out->values)
        return error_no_memory();
    fatbin_error *error = read_shape(object, &out->shape);
    if (!error)
        error = read_value_lists(&r, object, false);
    if (!error)
        error = read_value_lists(&r, object, true);
    map_free(&r.index_by_name);
    return error;
}

/* Python writes these bare, though JSON does not allow it. */
static const char *hint_for(const char *problem) {
    return strstr(problem, "NaN") || strstr(problem, "Infinity") ||
                   strstr(problem, "too big integer")
               ? "; write such a value as a string, in quotes"
               : "";
}

static fatbin_error *load_json(const char *path, json_t **out) {
    mapping file = {0};
    text storage = {0};
    span source = {0};
    fatbin_error *error = mapping_open(path, &file);
    if (!error)
        error = unicode_decode(file.bytes, &storage, &source);
    json_error_t problem;
    *out = error ? NULL
                 : json_loadb(source.size ? (const char *)source.data : "", source.size,
                              JSON_REJECT_DUPLICATES, &problem);
    if (!error && !*out)
        error = error_new(FATBIN_ERR_SYNTAX, "line %d, column %d: not JSON: %s%s", problem.line,
                          problem.column, problem.text, hint_for(problem.text));
    text_free(&storage);
    mapping_close(&file);
    return error;
}

/* A file that is one launch by itself is a spec too, and needs no version. */
static fatbin_error *find_launches(json_t *root, json_t **out) {
    const json_t *schema = member(root, "schema");
    bool is_one_launch = member(root, "entry") != NULL;
    if (!schema && !is_one_launch)
        return invalid("this is no spec: it needs \"schema\": %d and \"launches\"", SPEC_SCHEMA);
    if (schema && json_number_value(schema) != SPEC_SCHEMA)
        return invalid("its \"schema\" is not %d, the only version that this fatinspect reads",
                       SPEC_SCHEMA);
    if (is_one_launch) {
        *out = json_pack("[O]", root);
        return *out ? NULL : error_no_memory();
    }
    *out = json_incref(member(root, "launches"));
    fatbin_error *error = check_keys(root, spec_keys);
    return error || json_is_array(*out) ? error : invalid("\"launches\" must be a list");
}

static fatbin_error *check_launch(json_t *launch) {
    uint64_t module = 0;
    fatbin_error *error = check_keys(launch, launch_keys);
    if (!error && !json_is_string(member(launch, "entry")))
        error = invalid("\"entry\" must give the kernel's name");
    return error ? error : read_whole(launch, "module", sizeof(uint32_t), &module);
}

fatbin_error *spec_open(const char *path, spec *out) {
    *out = (spec){.path = path};
    const char *slash = strrchr(path, '/');
    out->folder = arena_strndup(&out->arena, path, slash ? (size_t)(slash - path) + 1 : 0);
    json_t *root = NULL;
    fatbin_error *error = out->folder ? load_json(path, &root) : error_no_memory();
    if (!error)
        error = find_launches(root, &out->launches);
    json_decref(root);
    for (size_t i = 0; i < spec_launch_count(out) && !error; i++) {
        error = check_launch(json_array_get(out->launches, i));
        error = error ? error_wrap(error, "launch %zu", i) : NULL;
    }
    if (error)
        spec_close(out);
    return error ? error_wrap(error, "%s", path) : NULL;
}

void spec_close(spec *s) {
    json_decref(s->launches);
    arena_free(&s->arena);
    *s = (spec){0};
}

size_t spec_launch_count(const spec *s) {
    return json_array_size(s->launches);
}

const char *spec_launch_entry(const spec *s, size_t index) {
    return json_string_value(member(json_array_get(s->launches, index), "entry"));
}

int64_t spec_launch_module(const spec *s, size_t index) {
    uint64_t module = UINT64_MAX;
    fatbin_error_free(
        read_whole(json_array_get(s->launches, index), "module", sizeof(uint32_t), &module));
    return (int64_t)module;
}

const char *spec_launch_ptx(const spec *s, size_t index, arena *a) {
    const char *name = json_string_value(member(json_array_get(s->launches, index), "ptx"));
    return name ? path_beside(s, name, a) : NULL;
}
