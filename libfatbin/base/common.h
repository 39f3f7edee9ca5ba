/* The small helpers that every file wants. */
#ifndef FATBIN_BASE_COMMON_H
#define FATBIN_BASE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define MUST_USE __attribute__((warn_unused_result))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* The limit on the name of a section, a symbol or a PTX identifier. The longest real names have a
 * few thousand bytes. */
#define MAX_NAME_SIZE MIB

/* Borrowed bytes. */
typedef struct {
    const uint8_t *data;
    size_t size;
} span;

static inline span span_of_string(const char *string) {
    return (span){(const uint8_t *)string, strlen(string)};
}

/* Returns whether `size` bytes from `offset` lie inside `s`. Both numbers may come from a file. */
static inline bool span_holds(span s, uint64_t offset, uint64_t size) {
    return offset <= s.size && size <= s.size - offset;
}

/* Returns the part of `s` that lies in that range, which may be less than asked for, or nothing. */
static inline span span_slice(span s, uint64_t offset, uint64_t size) {
    if (offset > s.size || !s.data)
        return (span){s.data, 0};
    return (span){s.data + offset, size < s.size - offset ? size : s.size - offset};
}

static inline span span_from(span s, uint64_t offset) {
    return span_slice(s, offset, UINT64_MAX);
}

static inline bool span_starts_with(span s, const void *prefix, size_t size) {
    return s.size >= size && memcmp(s.data, prefix, size) == 0;
}

static inline bool starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t align_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit * unit;
}

/* Returns "s" if a noun that follows `count` is plural, and "" otherwise. */
static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

#endif
