/* What an image holds, in the same terms for a cubin and for PTX. */
#ifndef FATBIN_CONTENTS_CONTENTS_H
#define FATBIN_CONTENTS_CONTENTS_H

#include "container/reader.h"
#include "cubin/kernel.h"
#include "model/model.h"

/* It owns all that it points to, so it outlives the reader and the file. */
struct fatbin_kernels {
    fatbin_kernel *kernels; /* in the image's order */
    size_t count;
    const char **symbols; /* with CONTENTS_SYMBOLS: the functions and variables that it defines */
    size_t symbol_count;
    uint64_t constant_bytes; /* of a cubin's __constant__ variables, with their padding */
    bool has_variables;
    bool relocatable;        /* a cubin that the device linker has yet to see */
    uint32_t toolkit;        /* 124 for CUDA 12.4; 0 if unknown */
    uint32_t virtual_number; /* a cubin was built from compute_NN; 0 if unknown */
    arena arena;
};

typedef enum {
    CONTENTS_DEMANGLED = 1, /* without it, a kernel's `demangled` is NULL */
    CONTENTS_SYMBOLS = 2,
} contents_flags;

/* Reads an image's kernels. Free `*out` with fatbin_kernels_free(). Errors name the image. LTO-IR
 * gives FATBIN_ERR_UNSUPPORTED. */
MUST_USE fatbin_error *contents_read(image_reader *reader, const fatbin_image *image,
                                     unsigned flags, fatbin_kernels **out);

/* Gets either `contents` or `error`, and owns it. False stops the visits. */
typedef bool contents_visitor(void *context, const fatbin_image *image, fatbin_kernels *contents,
                              fatbin_error *error);

/* Reads the images on `threads` threads (0: all cores), and visits them in order, one at a time. */
void contents_each(const image_list *images, unsigned flags, unsigned threads,
                   contents_visitor *visit, void *context);

#endif
