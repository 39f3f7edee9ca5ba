/* Decompresses images into one reusable buffer. A zeroed struct is a new reader. Each thread needs
 * its own. */
#ifndef FATBIN_CONTAINER_READER_H
#define FATBIN_CONTAINER_READER_H

#include "base/pool.h"
#include "model/model.h"

typedef struct {
    uint8_t *buffer;
    size_t capacity;
    struct ZSTD_DCtx_s *zstd;
} image_reader;

/* Gives a cubin's ELF file, PTX text without its NUL, or LTO-IR. The bytes borrow from the reader
 * until its next use, or from the file. Errors name the image. */
MUST_USE fatbin_error *image_load(image_reader *reader, const fatbin_image *image, span *out);
/* Gives back the file's pages behind an image that is done with. It may be loaded again. */
void image_release(const fatbin_image *image);
void image_reader_free(image_reader *reader);
/* Frees the readers of all the workers of a pool. */
void image_readers_free(image_reader readers[POOL_MAX_THREADS]);

/* Gets either `bytes`, for the length of the call, or `error`, which it owns. False stops the
 * visits. */
typedef bool image_visitor(void *context, const fatbin_image *image, span bytes,
                           fatbin_error *error);

/* Loads the images on `threads` threads (0: all cores), and visits them in order, one at a time. */
void images_load_each(const image_list *images, unsigned threads, image_visitor *visit,
                      void *context);

/* Returns the reader's zstd context, for decoding data that is not yet an image. Returns NULL if
 * memory ran out. */
struct ZSTD_DCtx_s *image_reader_zstd(image_reader *reader);

#endif
