/* Reads and writes .npy files. Such a file is a magic string, a version, the length of a header
 * that is a Python dictionary, and then the elements. */
#include "spec/array.h"

#include "base/cursor.h"
#include "base/mapping.h"

#include <inttypes.h>
#include <stdlib.h>

static const char npy_magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof npy_magic - 1, HEADER_ALIGNMENT = 64, MAX_SHAPE_LENGTH = 1024 };

static const char class_letters[] = {
    [ELEMENT_UNSIGNED] = 'u', [ELEMENT_SIGNED] = 'i', [ELEMENT_FLOAT] = 'f'};

typedef struct {
    const element_type *type;
    bool is_big_endian;
    uint64_t count;
    unsigned long_dimensions; /* how many dimensions have more than one element */
    const char *shape;
} npy_header;

/* Returns what follows `'key':` in the header, or "". */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static fatbin_error *read_descriptor(const char *descriptor, npy_header *out) {
    out->is_big_endian = descriptor[0] == '>';
    const char *code = descriptor + strspn(descriptor, "<>|=");
    uint64_t size = *code ? strtoull(code + 1, NULL, 10) : 0;
    const char *letter = memchr(class_letters, *code == 'b' ? 'u' : *code, sizeof class_letters);
    const element_type *type = NULL;
    if (letter)
        type = element_type_of((element_class)(letter - class_letters), size);
    else if (*code == 'V' && size == 2) /* NumPy saves ml_dtypes' bfloat16 like this. */
        type = element_type_named("bf16", strlen("bf16"));
    if (type) {
        out->type = type;
        return NULL;
    }
    return error_new(FATBIN_ERR_UNSUPPORTED,
                     "its dtype '%.*s' is not read; save integers or floats of up to 64 bits",
                     (int)min_u64(strcspn(descriptor, "'\""), 20), descriptor);
}

static fatbin_error *read_shape(arena *a, const char *shape, npy_header *out) {
    size_t length = *shape == '(' ? 1 + strspn(shape + 1, "0123456789, L") : 0;
    if (length == 0 || length > MAX_SHAPE_LENGTH || shape[length] != ')')
        return error_new(FATBIN_ERR_DAMAGED, "its .npy header has no valid shape");
    out->count = 1;
    for (const char *at = shape + strspn(shape, "(, L"); *at != ')';) {
        char *end;
        uint64_t extent = strtoull(at, &end, 10);
        if (__builtin_mul_overflow(out->count, extent, &out->count))
            return error_new(FATBIN_ERR_DAMAGED, "its shape is too large");
        out->long_dimensions += extent > 1;
        at = end + strspn(end, ", L");
    }
    out->shape = arena_strndup(a, shape, length + 1);
    return out->shape ? NULL : error_no_memory();
}

static fatbin_error *read_header(arena *a, cursor *c, npy_header *out) {
    uint8_t major = cursor_u8(c);
    cursor_skip(c, 1);
    span raw_header = cursor_bytes(c, major == 1 ? cursor_u16(c) : cursor_u32(c));
    if (c->overrun)
        return error_new(FATBIN_ERR_TRUNCATED, "its .npy header is cut short");
    const char *header = arena_strndup(a, (const char *)raw_header.data, raw_header.size);
    if (!header)
        return error_no_memory();
    fatbin_error *error = read_descriptor(value_of(header, "descr"), out);
    if (!error)
        error = read_shape(a, value_of(header, "shape"), out);
    if (!error && out->long_dimensions > 1 &&
        starts_with(value_of(header, "fortran_order"), "True"))
        error = error_new(FATBIN_ERR_UNSUPPORTED,
                          "it is in Fortran order; save numpy.ascontiguousarray() of it for rows, "
                          "or its .T for columns");
    return error;
}

static fatbin_error *read_npy(arena *a, span file, const element_type *type, element_array *out) {
    cursor c = cursor_at(file, MAGIC_SIZE);
    npy_header header = {.type = element_type_of(ELEMENT_UNSIGNED, 1)};
    fatbin_error *error = read_header(a, &c, &header);
    if (error)
        return error;
    if (header.count > cursor_left(&c) / header.type->size)
        return error_new(FATBIN_ERR_TRUNCATED, "it is cut short: its shape is %s", header.shape);
    error = element_array_create(a, type ? type : header.type, header.count, out);
    out->shape = header.shape;
    for (uint64_t i = 0; i < header.count && !error; i++) {
        uint64_t bits = cursor_le(&c, header.type->size);
        if (header.is_big_endian)
            bits = __builtin_bswap64(bits) >> (64 - 8 * header.type->size);
        if (out->type != header.type)
            error = element_convert(out->type, header.type, &bits);
        element_store(out->type, out->bytes, i, bits);
    }
    return error;
}

static fatbin_error *read_raw(arena *a, span file, const element_type *type, element_array *out) {
    if (file.size % type->size != 0)
        return error_new(FATBIN_ERR_ARGUMENT, "its %zu bytes are no whole number of %s elements",
                         file.size, type->name);
    fatbin_error *error = element_array_create(a, type, file.size / type->size, out);
    if (!error && file.size)
        memcpy(out->bytes, file.data, file.size);
    return error;
}

static bool has_ending(const char *path, const char *ending) {
    size_t length = strlen(path);
    return length >= strlen(ending) && strcmp(path + length - strlen(ending), ending) == 0;
}

static fatbin_error *read_bytes(arena *a, const char *path, span file, const element_type *type,
                                element_array *out) {
    if (span_starts_with(file, npy_magic, MAGIC_SIZE))
        return read_npy(a, file, type, out);
    if (has_ending(path, ".npy") || has_ending(path, ".npz"))
        return error_new(FATBIN_ERR_FOREIGN, "it is not a .npy file; write one with numpy.save()");
    if (has_ending(path, ".csv") || has_ending(path, ".txt"))
        return error_new(FATBIN_ERR_FOREIGN,
                         "numbers are not read from text; give a .npy file, or raw bytes as .bin");
    return read_raw(a, file, type ? type : element_type_of(ELEMENT_UNSIGNED, 1), out);
}

fatbin_error *array_read_file(arena *a, const char *path, const element_type *type,
                              element_array *out) {
    mapping file = {0};
    fatbin_error *error = mapping_open(path, &file);
    if (!error)
        error = read_bytes(a, path, file.bytes, type, out);
    mapping_close(&file);
    return error ? error_wrap(error, "%s", path) : NULL;
}

void array_write_npy(FILE *stream, const element_array *array) {
    bool widens = array->type->type == EMU_TYPE_BF16;
    uint64_t count = array->size / array->type->size;
    char flat[32];
    (void)snprintf(flat, sizeof flat, "(%" PRIu64 ",)", count);
    char header[MAX_SHAPE_LENGTH + 2 * HEADER_ALIGNMENT];
    int length = snprintf(header, sizeof header,
                          "{'descr': '%c%c%u', 'fortran_order': False, 'shape': %s, }",
                          array->type->size == 1 ? '|' : '<', class_letters[array->type->kind],
                          widens ? 4 : array->type->size, array->shape ? array->shape : flat);
    enum { PREAMBLE = MAGIC_SIZE + 4 };
    int padded = (int)align_up((uint64_t)length + PREAMBLE + 1, HEADER_ALIGNMENT) - PREAMBLE;
    (void)fprintf(stream, "%s%c%c%c%c%-*s\n", npy_magic, 1, 0, padded & UINT8_MAX, padded >> 8,
                  padded - 1, header);
    if (!widens)
        (void)fwrite(array->bytes, 1, array->size, stream);
    for (uint64_t i = 0; widens && i < count; i++) {
        uint8_t single[4] = {0, 0, array->bytes[2 * i], array->bytes[2 * i + 1]};
        (void)fwrite(single, 1, sizeof single, stream);
    }
}
