/* A growing string. A zeroed struct is an empty string. Once memory runs out, `failed` stays set,
 * so a long run of appends needs only one check, of `failed` or of what text_take() returns. */
#ifndef FATBIN_BASE_TEXT_H
#define FATBIN_BASE_TEXT_H

#include "base/common.h"

#include <stdarg.h>

typedef struct {
    char *data; /* ends in a NUL, unless it is NULL */
    size_t size, capacity;
    bool failed;
} text;

/* Makes room for `more` bytes and a NUL. */
bool text_reserve(text *t, size_t more);
void text_append(text *t, const void *data, size_t size);
void text_add(text *t, const char *string);
void text_add_char(text *t, char c);
void text_repeat(text *t, char c, size_t count);
PRINTF_LIKE(2, 3) void text_printf(text *t, const char *format, ...);
PRINTF_LIKE(2, 0) void text_vprintf(text *t, const char *format, va_list args);
/* Adds `separator` unless the text is empty: the step between the items of a list. */
void text_separate(text *t, const char *separator);
/* Adds what goes before item `index` of `count` in "a, b and c". */
void text_add_list_separator(text *out, size_t index, size_t count);
/* Adds a number with thousands separators: "2,782". */
void text_add_count(text *out, uint64_t count);
void text_add_number(text *t, uint64_t number);
void text_add_hex(text *t, uint64_t number); /* "0x1f" */
/* Adds a size with its unit: "512 B", "12.4 KiB". */
void text_add_size(text *t, uint64_t bytes);

/* Returns the number of bytes in a unit that people type after a number: "", "K" or "KiB", and so
 * on to "GiB", in either case. Returns 0 for any other text. */
uint64_t size_unit(const char *unit);

/* Returns the string, which is never NULL and is valid until the text next changes. */
const char *text_string(const text *t);
span text_span(const text *t);
/* Empties the text and keeps its memory. */
void text_clear(text *t);
/* Hands over the string, for free(), and leaves the text empty. Returns NULL if memory ran out. */
MUST_USE char *text_take(text *t);
void text_free(text *t);

#endif
