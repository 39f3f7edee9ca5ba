#include "base/array.h"

bool array_grow(void *items, size_t *capacity, size_t total, size_t item_size) {
    size_t wanted = max_u64(max_u64(total, 2 * *capacity), 8);
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = reallocarray(memory, wanted, item_size);
    if (!memory)
        return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = wanted;
    return true;
}
