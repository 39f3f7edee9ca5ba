#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static bool grow(text *t, size_t more) {
    size_t capacity = max_u64(max_u64(t->size + more + 1, 2 * t->capacity), 64);
    char *data = more < SIZE_MAX / 4 ? realloc(t->data, capacity) : NULL;
    if (!data) {
        t->failed = true;
        return false;
    }
    t->data = data;
    t->capacity = capacity;
    t->data[t->size] = '\0';
    return true;
}

bool text_reserve(text *t, size_t more) {
    return !t->failed && (more < t->capacity - t->size || grow(t, more));
}

static void extend(text *t, size_t size) {
    t->size += size;
    t->data[t->size] = '\0';
}

void text_append(text *t, const void *data, size_t size) {
    if (!size || !text_reserve(t, size))
        return;
    memcpy(t->data + t->size, data, size);
    extend(t, size);
}

void text_add(text *t, const char *string) {
    text_append(t, string, strlen(string));
}

void text_add_char(text *t, char c) {
    text_append(t, &c, 1);
}

void text_repeat(text *t, char c, size_t count) {
    if (!count || !text_reserve(t, count))
        return;
    memset(t->data + t->size, c, count);
    extend(t, count);
}

void text_vprintf(text *t, const char *format, va_list args) {
    if (!text_reserve(t, 1))
        return;
    va_list again;
    va_copy(again, args);
    size_t room = t->capacity - t->size;
    int size = vsnprintf(t->data + t->size, room, format, args);
    if (size < 0)
        t->failed = true;
    else if ((size_t)size >= room && text_reserve(t, (size_t)size))
        vsnprintf(t->data + t->size, (size_t)size + 1, format, again);
    va_end(again);
    extend(t, t->failed ? 0 : (size_t)size);
}

void text_printf(text *t, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_vprintf(t, format, args);
    va_end(args);
}

void text_separate(text *t, const char *separator) {
    if (t->size)
        text_add(t, separator);
}

void text_add_count(text *out, uint64_t count) {
    uint64_t unit = 1;
    while (count / unit >= 1000)
        unit *= 1000;
    text_printf(out, "%u", (unsigned)(count / unit));
    for (unit /= 1000; unit; unit /= 1000)
        text_printf(out, ",%03u", (unsigned)(count / unit % 1000));
}

void text_add_list_separator(text *out, size_t index, size_t count) {
    if (index > 0)
        text_add(out, index + 1 == count ? " and " : ", ");
}

/* Tables have hundreds of thousands of these, and printf would take most of their time. */
static inline void add_digits(text *t, uint64_t number, unsigned base) {
    char digits[20];
    size_t start = sizeof digits;
    do
        digits[--start] = "0123456789abcdef"[number % base];
    while (number /= base);
    text_append(t, digits + start, sizeof digits - start);
}

void text_add_number(text *t, uint64_t number) {
    add_digits(t, number, 10);
}

void text_add_hex(text *t, uint64_t number) {
    text_add(t, "0x");
    add_digits(t, number, 16);
}

void text_add_size(text *t, uint64_t bytes) {
    static const char *const units[] = {" KiB", " MiB", " GiB", " TiB"};
    if (bytes < KIB) {
        text_add_number(t, bytes);
        text_add(t, " B");
        return;
    }
    double value = (double)bytes / 1024;
    size_t unit = 0;
    for (; value >= 1023.95 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1024;
    uint64_t tenths = (uint64_t)rint(value * 10);
    text_add_number(t, tenths / 10);
    text_add_char(t, '.');
    text_add_number(t, tenths % 10);
    text_add(t, units[unit]);
}

uint64_t size_unit(const char *unit) {
    static const struct {
        const char *name;
        uint64_t factor;
    } units[] = {{"", 1},      {"K", KIB}, {"KiB", KIB}, {"M", MIB},
                 {"MiB", MIB}, {"G", GIB}, {"GiB", GIB}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcasecmp(unit, units[i].name) == 0)
            return units[i].factor;
    return 0;
}

const char *text_string(const text *t) {
    return t->data ? t->data : "";
}

span text_span(const text *t) {
    return (span){(const uint8_t *)text_string(t), t->size};
}

void text_clear(text *t) {
    t->size = 0;
    if (t->data)
        t->data[0] = '\0';
}

char *text_take(text *t) {
    char *string = NULL;
    if (text_reserve(t, 0)) {
        string = t->data;
        t->data = NULL;
    }
    text_free(t);
    return string;
}

void text_free(text *t) {
    free(t->data);
    *t = (text){0};
}
