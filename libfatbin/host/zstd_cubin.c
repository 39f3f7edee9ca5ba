/* A cubin in a bare zstd frame. It has no entry header to list it from, so its start is decoded,
 * and no more than that: in cuBLASLt such frames hold over a gigabyte. */
#include "host/host.h"

#include "cubin/cubin.h"

#include <inttypes.h>
#include <zstd.h>

#define STEP ZSTD_BLOCKSIZE_MAX /* zstd decodes a whole block in any case */

typedef struct {
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer input;
    text *decoded;
    bool ended;
} frame_decoder;

static span decoded_so_far(const frame_decoder *d) {
    return (span){(const uint8_t *)d->decoded->data, d->decoded->size};
}

/* Returns false if the frame is damaged, or memory ran out. */
static bool decode_more(frame_decoder *d, size_t more) {
    if (!text_reserve(d->decoded, more))
        return false;
    ZSTD_outBuffer output = {d->decoded->data + d->decoded->size, more, 0};
    size_t pending = ZSTD_decompressStream(d->zstd, &output, &d->input);
    d->decoded->size += output.pos;
    d->ended = pending == 0;
    return !ZSTD_isError(pending) && (d->ended || output.pos == more);
}

static fatbin_error *decode_enough(frame_decoder *d, uint64_t limit, fatbin_image *image) {
    /* A frame that came through a pipe does not state its size, so all of it must be decoded. */
    image->size = ZSTD_getFrameContentSize(d->input.src, d->input.size);
    bool is_stated = image->size != ZSTD_CONTENTSIZE_UNKNOWN;
    while (!is_stated || !cubin_target_from_start(decoded_so_far(d), &image->target)) {
        if (d->ended) {
            size_t length;
            image->size = d->decoded->size;
            return cubin_identify(decoded_so_far(d), &image->target, &length);
        }
        if (d->decoded->size > limit)
            return error_new(FATBIN_ERR_LIMIT,
                             "it is larger than the limit of %" PRIu64 " bytes when decompressed",
                             limit);
        size_t size = d->decoded->size;
        if (!decode_more(d, size < STEP ? STEP - size : align_up(size / 4, STEP)))
            return d->decoded->failed ? error_no_memory()
                                      : error_new(FATBIN_ERR_DAMAGED, "the zstd data is damaged");
    }
    return NULL;
}

fatbin_error *zstd_cubin_identify(span bytes, uint64_t limit, image_reader *reader, text *scratch,
                                  fatbin_image *image) {
    frame_decoder d = {image_reader_zstd(reader), {bytes.data, bytes.size, 0}, scratch};
    if (!d.zstd)
        return error_no_memory();
    ZSTD_DCtx_reset(d.zstd, ZSTD_reset_session_only);
    text_clear(scratch);
    if (!decode_more(&d, sizeof(Elf64_Ehdr)) || !cubin_has_header(decoded_so_far(&d)))
        return scratch->failed ? error_no_memory() : NULL;
    size_t length = ZSTD_findFrameCompressedSize(bytes.data, bytes.size);
    if (ZSTD_isError(length))
        return error_new(FATBIN_ERR_TRUNCATED, "the zstd frame is cut short");
    fatbin_error *error = decode_enough(&d, limit, image);
    image->compression = COMPRESSION_ZSTD;
    image->payload = span_slice(bytes, 0, error ? 0 : length);
    return error;
}
