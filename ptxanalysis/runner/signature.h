/* What a kernel's parameters hold. Device code gives only their sizes, so this reads the C++ name
 * where there is one, and follows how the code uses each value. */
#ifndef PTXA_RUNNER_SIGNATURE_H
#define PTXA_RUNNER_SIGNATURE_H

#include "base/arena.h"
#include "runner/element.h"

#include <ptxa/emulator.h>

/* A scalar parameter, or a member that the code loads from a struct. */
typedef struct {
    uint32_t parameter;
    uint64_t offset; /* in the parameter */
    uint32_t size;
    bool is_whole; /* It covers the whole parameter. */
    bool is_pointer;
    const element_type *type;  /* for a pointer, the type that it points to */
    const element_type *inner; /* for a pointer to pointers, the type that those point to */
    bool is_declared;          /* The type comes from the C++ name, and is not inferred. */
} signature_field;

typedef enum {
    PARAMETER_TYPED,     /* a scalar whose declaration says whether it is an integer */
    PARAMETER_UNTYPED,   /* a scalar of which only the size is declared */
    PARAMETER_OPAQUE,    /* a struct or an enum of a scalar's size, whose members are not known */
    PARAMETER_AGGREGATE, /* a struct or an array */
} parameter_kind;

typedef struct {
    signature_field *fields; /* sorted by parameter, and then by offset */
    size_t field_count;
    const char **spellings; /* for each parameter, its C++ type, its PTX one or its size */
    parameter_kind *kinds;  /* for each parameter */

    /* How many dimensions of threadIdx and of blockIdx the kernel's own code reads. */
    uint32_t block_rank, grid_rank;
    uint32_t max_block[3]; /* the shape in its .maxntid directive, or zeros */
    bool uses_dynamic_shared;
    bool needs_cooperation; /* It reads the address of a cooperative launch's workspace. */
    bool reads_clock;
    bool uses_halves; /* f16 or bf16 */
} signature;

MUST_USE fatbin_error *signature_of_kernel(arena *a, const ptxa_kernel *kernel, signature *out);

/* Returns the field that covers the whole of that parameter, or NULL. */
const signature_field *signature_whole(const signature *s, uint32_t parameter);

#endif
