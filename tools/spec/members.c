/* Reads and type-checks the members of a spec's JSON objects. */
#include "spec/reading.h"

#include "base/spelling.h"

fatbin_error *spec_invalid(const char *format, ...) {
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
        spelling_consider(&nearest, *known);
    }
    if (strcmp(key, "comment") == 0)
        return NULL;
    return nearest.best
               ? spec_invalid("unknown key \"%s\"; did you mean \"%s\"?", key, nearest.best)
               : spec_invalid("unknown key \"%s\"", key);
}

fatbin_error *spec_check_keys(json_t *object, const char *const *known) {
    if (!json_is_object(object))
        return spec_invalid("it must be an object, in braces");
    fatbin_error *error = NULL;
    for (void *at = json_object_iter(object); at && !error; at = json_object_iter_next(object, at))
        error = check_key(json_object_iter_key(at), known);
    return error;
}

json_t *spec_member(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

fatbin_error *spec_read_element(const json_t *item, const element_type *type, uint64_t *bits) {
    if (json_is_string(item))
        return element_parse(type, json_string_value(item), bits);
    if (json_is_real(item)) {
        double value = json_real_value(item);
        memcpy(bits, &value, sizeof value);
        return element_convert(type, element_type_of(ELEMENT_FLOAT, sizeof value), bits);
    }
    if (!json_is_integer(item) && !json_is_boolean(item))
        return spec_invalid("a number is needed");
    *bits = json_is_true(item) ? 1 : (uint64_t)json_integer_value(item);
    return element_convert(type, element_type_of(ELEMENT_SIGNED, sizeof *bits), bits);
}

fatbin_error *spec_read_whole(const json_t *object, const char *key, size_t size, uint64_t *out) {
    const json_t *item = spec_member(object, key);
    fatbin_error *error =
        item ? spec_read_element(item, element_type_of(ELEMENT_UNSIGNED, size), out) : NULL;
    return error ? error_wrap(error, "\"%s\"", key) : NULL;
}

fatbin_error *spec_read_flag(const json_t *object, const char *key, bool *out) {
    const json_t *item = spec_member(object, key);
    if (item && !json_is_boolean(item))
        return spec_invalid("\"%s\" must be true or false", key);
    *out = item ? json_is_true(item) : *out;
    return NULL;
}

fatbin_error *spec_read_string(const json_t *object, const char *key, const char **out) {
    const json_t *item = spec_member(object, key);
    if (item && !json_is_string(item))
        return spec_invalid("\"%s\" must be a string", key);
    *out = item ? json_string_value(item) : *out;
    return NULL;
}

const char *spec_path_beside(const spec *s, const char *name, arena *a) {
    return arena_printf(a, "%s%s", name[0] == '/' ? "" : s->folder, name);
}
