#include "base/unicode.h"

#include <errno.h>
#include <iconv.h>

typedef struct {
    const char *name;
    size_t unit;
    const char *mark;
    unsigned zeros; /* bit i: without a mark, byte i of the first two ASCII characters is zero */
} encoding;

/* UTF-32LE's mark starts with UTF-16LE's, so it comes first. */
static const encoding encodings[] = {
    {"UTF-32LE", 4, "\xff\xfe\0\0", 0xee},
    {"UTF-32BE", 4, "\0\0\xfe\xff", 0x77},
    {"UTF-16LE", 2, "\xff\xfe", 0xa},
    {"UTF-16BE", 2, "\xfe\xff", 0x5},
};

static bool starts_unmarked(span bytes, const encoding *e) {
    if (bytes.size < 2 * e->unit)
        return false;
    unsigned zeros = 0;
    for (size_t i = 0; i < 2 * e->unit; i++)
        zeros |= (unsigned)(bytes.data[i] == 0) << i;
    return zeros == e->zeros;
}

static fatbin_error *convert(span bytes, const encoding *e, text *storage) {
    size_t room = bytes.size / 2 * 3;
    text_clear(storage);
    if (!text_reserve(storage, room))
        return error_no_memory();
    iconv_t converter = iconv_open("UTF-8", e->name);
    if ((intptr_t)converter == -1)
        return error_from_errno(errno, "cannot convert from %s (save the file as UTF-8)", e->name);
    char *from = (char *)bytes.data;
    char *to = storage->data;
    size_t left = bytes.size - bytes.size % e->unit;
    size_t result = iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    storage->size = (size_t)(to - storage->data);
    *to = '\0';
    if (result == (size_t)-1)
        return error_at(FATBIN_ERR_DAMAGED, (uint64_t)(from - (const char *)bytes.data),
                        "not valid %s text", e->name);
    return NULL;
}

/* Returns whether the line end at `at` is a CR with no LF. "\r\r\n" is a CRLF that was converted
 * twice. */
static bool is_lone_return(span bytes, size_t at) {
    span rest = span_from(bytes, at);
    return span_starts_with(rest, "\r", 1) && !span_starts_with(rest, "\r\n", 2) &&
           !span_starts_with(rest, "\r\r\n", 3);
}

/* Converts line ends that are a lone CR to LF, but only if the first line ends that way. */
static fatbin_error *convert_cr_line_ends(span *bytes, text *storage) {
    size_t at = 0;
    while (at < bytes->size && bytes->data[at] != '\r' && bytes->data[at] != '\n')
        at++;
    if (!is_lone_return(*bytes, at))
        return NULL;
    text converted = {0};
    text_append(&converted, bytes->data, bytes->size);
    if (converted.failed)
        return error_no_memory();
    for (; at < bytes->size; at++) {
        if (bytes->data[at] == '\r' && is_lone_return(*bytes, at))
            converted.data[at] = '\n';
    }
    text_free(storage);
    *storage = converted;
    *bytes = text_span(storage);
    return NULL;
}

fatbin_error *unicode_decode(span bytes, text *storage, span *out) {
    static const char utf8_mark[] = "\xef\xbb\xbf";
    for (const encoding *e = encodings; e < encodings + COUNT_OF(encodings); e++) {
        if (!span_starts_with(bytes, e->mark, e->unit) && !starts_unmarked(bytes, e))
            continue;
        fatbin_error *error = convert(bytes, e, storage);
        if (error)
            return error;
        bytes = (span){(const uint8_t *)storage->data, storage->size};
        break;
    }
    while (span_starts_with(bytes, utf8_mark, strlen(utf8_mark)))
        bytes = span_from(bytes, strlen(utf8_mark));
    while (bytes.size && bytes.data[bytes.size - 1] == 0)
        bytes.size--;
    *out = bytes;
    return convert_cr_line_ends(out, storage);
}

size_t utf8_next(span bytes, uint32_t *character) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = bytes.data[0];
    *character = first < 0x80 ? first : UNICODE_INVALID;
    size_t size = 1 + (size_t)(first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
    if (size == 1 || first >= 0xf8 || size > bytes.size)
        return 1;
    uint32_t value = first & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes.data[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (bytes.data[i] & 0x3fU);
    }
    if (value < least[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 1;
    *character = value;
    return size;
}
