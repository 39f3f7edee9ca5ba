/* Which compute capability each product has. */
#ifndef PTXA_GPUS_PRODUCTS_H
#define PTXA_GPUS_PRODUCTS_H

#include "base/common.h"

typedef struct {
    uint32_t number;
    const char *const *names; /* ends with NULL */
} product_group;

/* NULL past the last group. */
const product_group *product_group_at(size_t index);

#endif
