/* What a function's body does, in PTX or in machine code. Code under `#if __CUDA_ARCH__` often
 * leaves a kernel that is empty, or only traps, for old targets. */
#ifndef FATBIN_BASE_BODY_H
#define FATBIN_BASE_BODY_H

typedef enum {
    BODY_NONE,  /* only declared */
    BODY_EMPTY, /* returns with no effect */
    BODY_TRAPS, /* always traps or fails an assertion, at most printing first */
    BODY_WORKS,
} body_kind;

#endif
