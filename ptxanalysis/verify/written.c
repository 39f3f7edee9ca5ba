/* The check for uninitialised reads: one bit for each byte. */
#include "verify/written.h"

#include <stdlib.h>

enum { BITS = 64, WARP_SIZE = 32 };

struct written_bytes {
    uint64_t size;    /* what lies beyond, in a buffer that has grown, counts as written */
    uint64_t missing; /* once it is 0, there is nothing left to check */
    uint64_t bits[];
};

written_bytes *written_create(uint64_t size) {
    written_bytes *written = calloc(1, sizeof *written + (size / BITS + 1) * sizeof(uint64_t));
    if (written)
        written->size = written->missing = size;
    return written;
}

/* The bits of up to `size` bytes from `offset`, as far as the end of their word of bits. */
static uint64_t mask_of(uint64_t offset, uint64_t size) {
    return (size < BITS ? ((uint64_t)1 << size) - 1 : UINT64_MAX) << offset % BITS;
}

void written_mark(written_bytes *written, uint64_t offset, uint64_t size) {
    uint64_t end = min_u64(offset + size, written->size);
    for (; offset < end; offset += BITS - offset % BITS) {
        uint64_t fresh = mask_of(offset, end - offset) & ~written->bits[offset / BITS];
        if (fresh) {
            written->bits[offset / BITS] |= fresh;
            written->missing -= (uint64_t)__builtin_popcountll(fresh);
        }
    }
}

/* Compilers copy a struct in words, padding and all, so a word counts if any of it is written. */
static bool is_written(const written_bytes *written, uint64_t offset, uint32_t size,
                       uint32_t word_size) {
    uint32_t step = size < word_size ? size : word_size;
    for (uint64_t end = min_u64(offset + size, written->size); offset < end; offset += step) {
        if (!(written->bits[offset / BITS] & mask_of(offset, step)))
            return false;
    }
    return true;
}

static bool has_wide_words(const emu_place *place) {
    return strstr(place->instruction, ".u64") || strstr(place->instruction, ".b64");
}

static void check_reads(const written_bytes *written, reporter *r, const emu_access_event *event) {
    const emu_actor *actor = &event->actor;
    for (uint32_t lanes = actor->lanes; lanes; lanes &= lanes - 1) {
        unsigned lane = (unsigned)__builtin_ctz(lanes);
        if (is_written(written, event->offsets[lane], event->size, sizeof(uint32_t)) ||
            (has_wide_words(actor->place) &&
             is_written(written, event->offsets[lane], event->size, sizeof(uint64_t))))
            continue;
        bool is_atomic = event->kind == EMU_ACCESS_ATOMIC;
        if (is_atomic && strstr(actor->place->instruction, ".exch"))
            return; /* it is the usual way to spell an atomic store */
        report_target target = {actor->block->launch, event->allocation, event->offsets[lane],
                                event->size};
        report_party reader = {is_atomic ? "atomic update" : "read", actor->place,
                               actor->block->number, actor->warp * WARP_SIZE + lane};
        report_uninitialised(r, &target, &reader);
        return;
    }
}

void written_check_access(written_bytes *written, reporter *r, const emu_access_event *event) {
    if (written->missing == 0)
        return;
    if (event->kind != EMU_ACCESS_WRITE)
        check_reads(written, r, event);
    if (event->kind == EMU_ACCESS_READ)
        return;
    for (uint32_t lanes = event->actor.lanes; lanes; lanes &= lanes - 1)
        written_mark(written, event->offsets[__builtin_ctz(lanes)], event->size);
}
