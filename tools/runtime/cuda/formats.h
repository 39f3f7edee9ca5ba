/* The formats of array elements that we emulate. */
#ifndef RUNTIME_CUDA_FORMATS_H
#define RUNTIME_CUDA_FORMATS_H

#include "cuda/driver_types.h"

/* In the order of cudaChannelFormatKind. */
typedef enum { CHANNEL_SIGNED, CHANNEL_UNSIGNED, CHANNEL_FLOAT } channel_kind;

typedef struct {
    CUarray_format format;
    channel_kind kind;
    unsigned bytes; /* of one channel */
} channel_format;

/* Returns the format at `index`, or NULL past the last one. */
static inline const channel_format *channel_format_at(size_t index) {
    static const channel_format formats[] = {
        {CU_AD_FORMAT_UNSIGNED_INT8, CHANNEL_UNSIGNED, 1},
        {CU_AD_FORMAT_UNSIGNED_INT16, CHANNEL_UNSIGNED, 2},
        {CU_AD_FORMAT_UNSIGNED_INT32, CHANNEL_UNSIGNED, 4},
        {CU_AD_FORMAT_SIGNED_INT8, CHANNEL_SIGNED, 1},
        {CU_AD_FORMAT_SIGNED_INT16, CHANNEL_SIGNED, 2},
        {CU_AD_FORMAT_SIGNED_INT32, CHANNEL_SIGNED, 4},
        {CU_AD_FORMAT_HALF, CHANNEL_FLOAT, 2},
        {CU_AD_FORMAT_FLOAT, CHANNEL_FLOAT, 4},
    };
    return index < sizeof formats / sizeof formats[0] ? &formats[index] : NULL;
}

/* Returns NULL for a format that is not emulated. */
static inline const channel_format *channel_format_of(CUarray_format format) {
    size_t i = 0;
    while (channel_format_at(i) && channel_format_at(i)->format != format)
        i++;
    return channel_format_at(i);
}

#endif
