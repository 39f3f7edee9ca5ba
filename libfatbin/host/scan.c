/* Searches plain data for device code. Libraries keep fatbins, bare cubins and zstd frames of
 * cubins in ordinary sections, at any alignment, and load them by themselves.
 *
 * The data is cut into chunks, which are searched on all threads. A search steps over each find,
 * but one that starts inside a container finds its payloads: those are dropped when the chunks'
 * finds are put back in order. */
#include "host/host.h"

#include "base/pool.h"
#include "container/reader.h"
#include "cubin/cubin.h"

#include <zstd.h>

#define CHUNK_SIZE (8 * MIB)
#define ZSTD_SIGNATURE "\x28\xb5\x2f\xfd"
#define MAX_FALSE_CUBINS 256 /* in a chunk; each may cost a pass over a large section table */

typedef struct {
    size_t start, size;
    bool is_container;
    fatbin_image image; /* a bare one */
} find;

typedef struct {
    ARRAY(find) finds;
    size_t false_cubins;
    fatbin_error *error;
} chunk;

typedef struct {
    const module_place *place;
    span bytes;
    image_reader readers[POOL_MAX_THREADS];
    size_t taken; /* the end of the last find that became a module */
    fatbin_error *error;
} scan;

typedef uint8_t bytes16 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t words2 __attribute__((vector_size(16)));

#define STARTS_A_SIGNATURE(a, b)                                        \
    ((((a) == 0x50) & ((b) == 0xed)) | (((a) == 0x7f) & ((b) == 'E')) | \
     (((a) == 0x28) & ((b) == 0xb5)))

/* The first place from `at` with the first two bytes of a signature, or `end`. */
static size_t next_candidate(span bytes, size_t at, size_t end) {
    enum { STEP = 4 * sizeof(bytes16) };
    for (; at < end && at + STEP < bytes.size; at += STEP) {
        words2 hits = {0};
#pragma GCC unroll 4
        for (size_t i = 0; i < STEP; i += sizeof(bytes16)) {
            const uint8_t *p = bytes.data + at + i;
            hits |= (words2)STARTS_A_SIGNATURE(*(const bytes16 *)p, *(const bytes16 *)(p + 1));
        }
        if (hits[0] | hits[1])
            break;
    }
    for (; at < end && at + 1 < bytes.size; at++)
        if (STARTS_A_SIGNATURE(bytes.data[at], bytes.data[at + 1]))
            return at;
    return end;
}

static bool identify_cubin(span bytes, chunk *c, target *out, size_t *length) {
    fatbin_error *error = cubin_identify(bytes, out, length);
    c->false_cubins += error != NULL;
    fatbin_error_free(error);
    return !error;
}

/* Decodes a frame into the reader's buffer, which grows as needed, and gives up once the start
 * shows that it is no cubin. Returns the frame's length, or 0. */
static size_t decode_cubin_frame(image_reader *reader, span bytes, uint64_t limit, span *out,
                                 chunk *c) {
    ZSTD_DCtx *zstd = image_reader_zstd(reader);
    uint8_t header[sizeof(Elf64_Ehdr)];
    ZSTD_inBuffer input = {bytes.data, bytes.size, 0};
    ZSTD_outBuffer start = {header, sizeof header, 0};
    if (!zstd) {
        c->error = error_no_memory();
        return 0;
    }
    ZSTD_DCtx_reset(zstd, ZSTD_reset_session_only);
    size_t pending = ZSTD_decompressStream(zstd, &start, &input);
    if (ZSTD_isError(pending) || !cubin_has_header((span){header, start.pos}))
        return 0;

    uint64_t stated = ZSTD_getFrameContentSize(bytes.data, bytes.size);
    size_t length = ZSTD_findFrameCompressedSize(bytes.data, bytes.size);
    /* A frame that came through a pipe does not state its size: try ever larger buffers. */
    bool is_stated = stated != ZSTD_CONTENTSIZE_UNKNOWN;
    for (uint64_t room = is_stated ? stated : MIB; !ZSTD_isError(length) && room <= limit;
         room *= 4) {
        if (!image_reader_reserve(reader, room)) {
            c->error = error_no_memory();
            return 0;
        }
        *out = (span){reader->buffer,
                      ZSTD_decompressDCtx(zstd, reader->buffer, room, bytes.data, length)};
        if (!ZSTD_isError(out->size))
            return length;
        if (is_stated)
            break;
    }
    c->false_cubins++;
    return 0;
}

/* Fills `f` if device code starts here. */
static bool examine(const scan *s, image_reader *reader, span here, chunk *c, find *f) {
    const fatbin_file *file = s->place->file;
    f->size = container_measure(here);
    f->is_container = f->size != 0;
    if (f->is_container)
        return true;

    fatbin_image *image = &f->image;
    size_t length;
    if (cubin_has_header(here)) {
        if (!identify_cubin(here, c, &image->target, &f->size))
            return false;
        image->size = f->size;
    } else if (span_starts_with(here, ZSTD_SIGNATURE, strlen(ZSTD_SIGNATURE))) {
        span decoded;
        f->size = decode_cubin_frame(reader, here, file->opts.max_image_size, &decoded, c);
        if (!f->size || !identify_cubin(decoded, c, &image->target, &length))
            return false;
        image->size = decoded.size;
        image->compression = COMPRESSION_ZSTD;
    } else {
        return false;
    }
    image->offset = (uint64_t)(here.data - file->bytes.data);
    image->payload = image->entry = span_slice(here, 0, f->size);
    return true;
}

static void *search_chunk(void *context, size_t index, unsigned worker) {
    scan *s = context;
    chunk *c = calloc(1, sizeof *c);
    if (!c)
        return NULL;
    const fatbin_file *file = s->place->file;
    size_t start = index * CHUNK_SIZE;
    size_t end = min_u64(start + CHUNK_SIZE, s->bytes.size);
    size_t at = next_candidate(s->bytes, start, end);
    while (at < end && !c->error) {
        span here = span_from(s->bytes, at);
        find f = {.start = at};
        bool found = examine(s, &s->readers[worker], here, c, &f);
        if (found && !array_push(&c->finds, f))
            c->error = error_no_memory();
        else if (!c->error && c->false_cubins > MAX_FALSE_CUBINS)
            c->error = error_at(FATBIN_ERR_LIMIT, (uint64_t)(here.data - file->bytes.data),
                                "more than %d damaged cubins lie close together", MAX_FALSE_CUBINS);
        at = next_candidate(s->bytes, at + (found ? f.size : 1), end);
    }
    mapping_release(&file->mapping, span_slice(s->bytes, start, CHUNK_SIZE));
    return c;
}

static fatbin_error *take_find(scan *s, const find *f) {
    if (f->start < s->taken)
        return NULL;
    s->taken = f->start + f->size;
    size_t length;
    return f->is_container ? container_read(s->place, span_from(s->bytes, f->start), &length)
                           : bare_image_add(s->place, &f->image);
}

static bool take_chunk(void *context, size_t index, void *result) {
    (void)index;
    scan *s = context;
    chunk *c = result;
    if (!c) {
        s->error = s->error ? s->error : error_no_memory();
        return false;
    }
    for (size_t i = 0; i < c->finds.count && !s->error; i++)
        s->error = take_find(s, &c->finds.items[i]);
    if (c->error && !s->error)
        s->error = file_add_problem(s->place->file, s->place->member, c->error);
    else
        fatbin_error_free(c->error);
    array_free(&c->finds);
    free(c);
    return !s->error;
}

fatbin_error *scan_data(const module_place *place, span bytes) {
    scan s = {.place = place, .bytes = bytes};
    pool_run(&(pool_job){.count = (bytes.size + CHUNK_SIZE - 1) / CHUNK_SIZE,
                         .threads = (unsigned)place->file->opts.threads,
                         .context = &s,
                         .produce = search_chunk,
                         .consume = take_chunk});
    image_readers_free(s.readers);
    return s.error;
}
