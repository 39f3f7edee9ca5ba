/* The values that made-up launches hold. Ordinary small numbers hide most mistakes, so there are
 * also edge values, and the constants of the kernel's own code. All are drawn from a seed. */
#ifndef PTXA_VERIFY_FILLS_H
#define PTXA_VERIFY_FILLS_H

#include "emulator/core/program.h"
#include "runner/element.h"

/* Returns a number below `bound`, and advances the state. */
uint64_t draw(uint64_t *state, uint64_t bound);

/* The constants of some programs, each once. Zero is an empty pool. */
typedef struct {
    ARRAY(uint64_t) all;
    ARRAY(uint64_t) compared; /* those that the code compares something with */
} constant_pool;

/* False if memory ran out. */
MUST_USE bool constant_pool_add(constant_pool *pool, const emu_program *program);
void constant_pool_free(constant_pool *pool);

typedef enum {
    /* The integers of these are small and not negative, so they can serve as indices. */
    FILL_USUAL, /* rising integers, or floats from 0 to 1 */
    FILL_ZEROS,
    FILL_SMALL, /* never zero; floats have either sign */
    FILL_FEW,   /* a few values, so that many are equal; floats are multiples of 1/4 */
    /* The remaining ones may hold anything. */
    FILL_SIGNED,
    FILL_RANDOM,
    FILL_EDGES,
    FILL_CONSTANTS,
    FILL_MIXED,
    FILL_SPARSE, /* mostly small values, so that one edge value is not lost among others in a sum */
    FILL_FLOATS, /* for integers that may really be floats */
    FILL_COUNT,
    FIRST_WILD_FILL = FILL_SIGNED,
} fill_kind;

typedef struct {
    uint64_t state;
    const constant_pool *constants;
    const uint64_t *arguments; /* the launch's scalars, which count as constants too */
    size_t argument_count;
} value_source;

uint64_t draw_value(value_source *from, const element_type *type, fill_kind fill);
void fill_array(value_source *from, const element_array *array, fill_kind fill);

#endif
