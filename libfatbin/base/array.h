/* A growing array on the heap. Zero is an empty one.
 *
 *     ARRAY(int) numbers = {0};
 *     if (!array_push(&numbers, 7))
 *         return error_no_memory();
 *     array_free(&numbers);
 *
 * The macros evaluate the array's pointer more than once. */
#ifndef FATBIN_BASE_ARRAY_H
#define FATBIN_BASE_ARRAY_H

#include "base/common.h"

#include <stdlib.h>

#define ARRAY(type)              \
    struct {                     \
        __typeof__(type) *items; \
        size_t count, capacity;  \
    }

#define ARRAY_ITEM_SIZE(a) sizeof(__typeof__(*(a)->items))

/* Makes room for `total` items in all. False if memory ran out. */
#define array_reserve(a, total)  \
    ((total) <= (a)->capacity || \
     array_grow(&(a)->items, &(a)->capacity, (total), ARRAY_ITEM_SIZE(a)))

/* False if memory ran out. The item may be a compound literal. */
#define array_push(a, ...) \
    (array_reserve(a, (a)->count + 1) && ((a)->items[(a)->count] = (__VA_ARGS__), ++(a)->count))

#define array_sort(a, compare) \
    ((a)->count ? qsort((a)->items, (a)->count, ARRAY_ITEM_SIZE(a), compare) : (void)0)

#define array_free(a) (free((void *)(a)->items), (a)->items = NULL, (a)->count = (a)->capacity = 0)

/* Only the macros above call this. `items` is the address of the array's pointer. */
MUST_USE bool array_grow(void *items, size_t *capacity, size_t total, size_t item_size);

#endif
