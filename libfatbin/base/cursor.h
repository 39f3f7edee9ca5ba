/* A bounds-checked reader for file bytes. After an overrun, `overrun` stays set and every read
 * returns zero, so a record needs only one check. Integers are little-endian, and need no
 * alignment. */
#ifndef FATBIN_BASE_CURSOR_H
#define FATBIN_BASE_CURSOR_H

#include "base/common.h"

#include <assert.h>

typedef struct {
    span bytes;
    size_t pos;
    bool overrun;
} cursor;

static inline cursor cursor_at(span bytes, uint64_t offset) {
    return (cursor){bytes, min_u64(offset, bytes.size), offset > bytes.size};
}

static inline size_t cursor_left(const cursor *c) {
    return c->overrun ? 0 : c->bytes.size - c->pos;
}

/* Returns the next `size` bytes, or an empty span on an overrun. */
static inline span cursor_bytes(cursor *c, uint64_t size) {
    if (size > cursor_left(c)) {
        c->overrun = true;
        size = 0;
    }
    span taken = span_slice(c->bytes, c->pos, size);
    c->pos += size;
    return taken;
}

static inline void cursor_skip(cursor *c, uint64_t size) {
    cursor_bytes(c, size);
}

static inline uint64_t cursor_le(cursor *c, size_t width) {
    assert(width <= sizeof(uint64_t));
    span field = cursor_bytes(c, width);
    uint64_t value = 0;
    for (size_t i = 0; i < field.size; i++)
        value |= (uint64_t)field.data[i] << (8 * i);
    return value;
}

static inline uint8_t cursor_u8(cursor *c) {
    return (uint8_t)cursor_le(c, 1);
}

static inline uint16_t cursor_u16(cursor *c) {
    return (uint16_t)cursor_le(c, 2);
}

static inline uint32_t cursor_u32(cursor *c) {
    return (uint32_t)cursor_le(c, 4);
}

static inline uint64_t cursor_u64(cursor *c) {
    return cursor_le(c, 8);
}

/* Reads one little-endian field at `offset`. Returns 0 if it lies outside `bytes`. */
static inline uint64_t span_le(span bytes, uint64_t offset, size_t width) {
    cursor c = cursor_at(bytes, offset);
    return cursor_le(&c, width);
}

/* Returns the bytes before the first NUL, or all of them. */
static inline span span_until_nul(span bytes) {
    const uint8_t *nul = bytes.size ? memchr(bytes.data, 0, bytes.size) : NULL;
    return nul ? (span){bytes.data, (size_t)(nul - bytes.data)} : bytes;
}

#endif
