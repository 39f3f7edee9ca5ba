/* Finds the plain ASCII at the start of a text, which needs no decoding or escaping. */
#ifndef FATBIN_BASE_ASCII_H
#define FATBIN_BASE_ASCII_H

#include "base/common.h"

/* Returns how many bytes at the start are printable ASCII. It tests eight at a time, because
 * names run to kilobytes. */
static inline size_t printable_prefix(span bytes) {
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t size = 0;
    for (uint64_t word; size + sizeof word <= bytes.size; size += sizeof word) {
        memcpy(&word, bytes.data + size, sizeof word);
        if ((word | (word - ones * 0x20) | (word + ones)) & ones * 0x80)
            break;
    }
    while (size < bytes.size && bytes.data[size] >= 0x20 && bytes.data[size] < 0x7f)
        size++;
    return size;
}

#endif
