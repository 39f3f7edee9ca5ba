#include "container/reader.h"

#include "base/cursor.h"

#include <inttypes.h>
#include <limits.h>
#include <lz4.h>
#include <zlib.h>
#include <zstd.h>

static bool image_reader_reserve(image_reader *reader, size_t size) {
    if (reader->buffer && size <= reader->capacity)
        return true;
    free(reader->buffer);
    reader->buffer = malloc(size + 1);
    reader->capacity = reader->buffer ? size : 0;
    return reader->buffer != NULL;
}

ZSTD_DCtx *image_reader_zstd(image_reader *reader) {
    if (!reader->zstd)
        reader->zstd = ZSTD_createDCtx();
    return reader->zstd;
}

/* Each decoder fills the reader's buffer, and says whether it got exactly `size` bytes. */

static bool decode_zlib(image_reader *reader, span stored, size_t size) {
    uLongf got = size;
    return uncompress(reader->buffer, &got, stored.data, stored.size) == Z_OK && got == size;
}

static bool decode_lz4(image_reader *reader, span stored, size_t size) {
    return stored.size <= INT_MAX && size <= INT_MAX &&
           LZ4_decompress_safe((const char *)stored.data, (char *)reader->buffer, (int)stored.size,
                               (int)size) == (int)size;
}

static bool decode_zstd(image_reader *reader, span stored, size_t size) {
    return ZSTD_decompressDCtx(reader->zstd, reader->buffer, size, stored.data, stored.size) ==
           size;
}

static bool (*const decoders[])(image_reader *, span, size_t) = {
    [COMPRESSION_ZLIB] = decode_zlib,
    [COMPRESSION_LZ4] = decode_lz4,
    [COMPRESSION_ZSTD] = decode_zstd,
};

static fatbin_error *decompress(image_reader *reader, const fatbin_image *image, span *out) {
    uint64_t limit = image->module->file->opts.max_image_size;
    if (image->compression == COMPRESSION_UNKNOWN)
        return error_at(
            FATBIN_ERR_UNSUPPORTED, image->offset,
            "its compression is none of zlib, LZ4 and zstd: rebuild it with --no-compress");
    if (image->size > limit)
        return error_at(FATBIN_ERR_LIMIT, image->offset,
                        "it claims %" PRIu64 " bytes when decompressed, and the limit is %" PRIu64,
                        image->size, limit);
    size_t size = image->size + (image->target.kind == FATBIN_PTX);
    if (!image_reader_reserve(reader, size) ||
        (image->compression == COMPRESSION_ZSTD && !image_reader_zstd(reader)))
        return error_at(FATBIN_ERR_NO_MEMORY, image->offset,
                        "out of memory for the %zu bytes that it claims when decompressed", size);
    bool is_valid = decoders[image->compression](reader, image->payload, size);
    image_release(image);
    if (!is_valid)
        return error_at(
            FATBIN_ERR_DAMAGED, image->offset,
            "the %s data is damaged: it does not give the %zu bytes that its header states",
            compression_name(image->compression), size);
    *out = (span){reader->buffer, size};
    return NULL;
}

fatbin_error *image_load(image_reader *reader, const fatbin_image *image, span *out) {
    *out = image->payload;
    fatbin_error *error = NULL;
    if (image->opaque)
        error = error_new(FATBIN_ERR_UNSUPPORTED,
                          "it is obfuscated, and only NVIDIA's linker reads it");
    else if (image->compression != COMPRESSION_NONE)
        error = decompress(reader, image, out);
    if (error)
        return image_error(image, error);
    /* In a container a NUL ends the text. In a file of its own it is an error for the parser. */
    if (image->target.kind == FATBIN_PTX && !image->module->bare)
        *out = span_until_nul(*out);
    return NULL;
}

void image_release(const fatbin_image *image) {
    mapping_release(&image->module->file->mapping, image->entry);
}

void image_reader_free(image_reader *reader) {
    free(reader->buffer);
    ZSTD_freeDCtx(reader->zstd);
    *reader = (image_reader){0};
}

void image_readers_free(image_reader readers[POOL_MAX_THREADS]) {
    for (size_t i = 0; i < POOL_MAX_THREADS; i++)
        if (readers[i].buffer || readers[i].zstd)
            image_reader_free(&readers[i]);
}

#define LOADS_AHEAD 2 /* for each thread; each holds a whole image */

typedef struct {
    image_reader reader;
    span bytes;
    fatbin_error *error;
} load;

typedef struct {
    const image_list *images;
    image_visitor *visit;
    void *context;
    bool stopped;
    size_t
        ring_size; /* as many as can be under way, so that a load's buffer is free again in time */
    load ring[POOL_MAX_THREADS * LOADS_AHEAD];
} load_job;

static void *load_one(void *context, size_t index, unsigned worker) {
    (void)worker;
    load_job *l = context;
    load *slot = &l->ring[index % l->ring_size];
    slot->error = image_load(&slot->reader, l->images->items[index], &slot->bytes);
    return slot;
}

static bool visit_one(void *context, size_t index, void *result) {
    load_job *l = context;
    const load *slot = result;
    const fatbin_image *image = l->images->items[index];
    if (l->stopped)
        fatbin_error_free(slot->error);
    else
        l->stopped = !l->visit(l->context, image, slot->bytes, slot->error);
    if (image->compression == COMPRESSION_NONE)
        image_release(image);
    return !l->stopped;
}

void images_load_each(const image_list *images, unsigned threads, image_visitor *visit,
                      void *context) {
    threads = pool_thread_count(threads);
    load_job l = {.images = images,
                  .visit = visit,
                  .context = context,
                  .ring_size = threads > 1 ? threads * LOADS_AHEAD : 1};
    pool_run(&(pool_job){.count = images->count,
                         .threads = threads,
                         .ahead = LOADS_AHEAD,
                         .context = &l,
                         .produce = load_one,
                         .consume = visit_one});
    for (size_t i = 0; i < l.ring_size; i++)
        image_reader_free(&l.ring[i].reader);
}
