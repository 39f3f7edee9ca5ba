/* The types of a buffer's elements, how their values are parsed and printed, and arrays of them. */
#ifndef PTXA_RUNNER_ELEMENT_H
#define PTXA_RUNNER_ELEMENT_H

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"
#include "emulator/core/type.h"

typedef enum { ELEMENT_UNSIGNED, ELEMENT_SIGNED, ELEMENT_FLOAT } element_class;

/* There is one instance for each type, so types may be compared by address. */
typedef struct {
    const char *name; /* "f32" */
    uint32_t size;
    element_class kind;
    emu_type type;
} element_type;

#define ELEMENT_TYPE_NAMES "u8, s8, u16, s16, u32, s32, u64, s64, f16, bf16, f32 and f64"

/* Returns NULL if there is no such type. It also takes "i32" for s32, and "b32" for u32. */
const element_type *element_type_named(const char *name, size_t length);
/* Returns NULL if there is no such type. A float of two bytes is f16. */
const element_type *element_type_of(element_class kind, uint64_t size);
/* Returns the type of an address, which is u64. */
const element_type *element_address(void);

/* Elements are little-endian, and need no alignment. */
uint64_t element_load(const element_type *type, const uint8_t *elements, uint64_t index);
void element_store(const element_type *type, uint8_t *elements, uint64_t index, uint64_t bits);

int64_t element_as_signed(const element_type *type, uint64_t bits);
double element_as_double(const element_type *type, uint64_t bits);

/* These round a float to nearest, and refuse what an integer type cannot hold exactly. */
MUST_USE fatbin_error *element_parse(const element_type *type, const char *spelling,
                                     uint64_t *bits);
MUST_USE fatbin_error *element_convert(const element_type *to, const element_type *from,
                                       uint64_t *bits);

/* Adds the shortest text that parses back to the same value. */
void element_spell(text *out, const element_type *type, uint64_t bits);

/* Fills with "iota" (0, 1, 2, ...), "random" (the same for the same seed), or one value. */
MUST_USE fatbin_error *element_fill(const element_type *type, const char *fill, uint64_t seed,
                                    uint8_t *elements, uint64_t count);

#define MAX_BUFFER_BYTES ((uint64_t)16 << 30)

typedef struct {
    const element_type *type;
    uint8_t *bytes;
    uint64_t size;
    const char *shape; /* as a .npy file gives it, such as "(3, 4)"; NULL for one dimension */
} element_array;

/* Makes an array of `count` zeros in the arena. */
MUST_USE fatbin_error *element_array_create(arena *a, const element_type *type, uint64_t count,
                                            element_array *out);

#endif
