/* What the bytes of one image are for. */
#ifndef PTXA_SIZE_PARTS_H
#define PTXA_SIZE_PARTS_H

#include "container/reader.h"

// clang-format off
#define SIZE_PARTS(X) /* id, name in JSON, label for people */     \
    X(KERNEL, "kernel", "kernels")                                 \
    X(FUNCTIONS, "functions", "device functions")                  \
    X(VARIABLES, "variables", "device variables")                  \
    X(DEBUG, "debug", "device debug and line information")         \
    X(METADATA, "metadata", "device symbols, names and headers")   \
    X(UNREAD, "unread", "LTO-IR and images that cannot be read")   \
    X(FILTERED, "filtered", "device code that was filtered out")   \
    X(OTHERS, "others", "others")                                  \
    /* From here on, bytes that belong to no image. */             \
    X(HEADERS, "headers", "fatbin headers")                        \
    X(PADDING, "padding", "padding")                               \
    X(HOST, "host", "host code and data")                          \
    X(DATA, "data", "other data")
// clang-format on

#define AS_ENUM(id, name, label) PART_##id,
typedef enum { SIZE_PARTS(AS_ENUM) PART_COUNT } size_part;
#undef AS_ENUM

const char *part_name(size_part part);
const char *part_label(size_part part);

static inline bool part_is_in_image(size_part part) {
    return part < PART_HEADERS;
}

typedef struct {
    const char *name, *demangled;
    uint64_t bytes;     /* its code, attributes, parameter bank and relocations */
    uint64_t code_hash; /* the same for two copies of the same code */
} kernel_share;

/* The kernels and the rest add up to the image's size. A zeroed struct has no parts. */
typedef struct {
    ARRAY(kernel_share) kernels;
    uint64_t rest[PART_COUNT];
    arena arena;
} image_parts;

/* `bytes` is what image_load() gave for a cubin or PTX. Free `out` even on failure. */
MUST_USE fatbin_error *image_parts_read(fatbin_kind kind, span bytes, image_parts *out);
void image_parts_free(image_parts *parts);

#endif
