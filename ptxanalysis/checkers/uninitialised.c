/* The check for uninitialised reads: one bit for each byte. */
#include "checkers/uninitialised.h"

#include <stdlib.h>

enum {
    BITS = 64,
    WORD = 4,
    WIDE_WORD = 8,
    MOST_ALIGNMENT = 32, /* of a struct whose padding is known for what it is */
};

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

/* Whether any of `size` bytes is written. They lie in one word of bits. */
static bool has_any(const written_bytes *written, uint64_t offset, uint64_t size) {
    return offset >= written->size || written->bits[offset / BITS] & mask_of(offset, size);
}

/* A word may hold a struct's member and its padding, so it counts if any of it is written. */
static bool is_written(const written_bytes *written, uint64_t offset, uint32_t size,
                       uint32_t word) {
    uint32_t step = size < word ? size : word;
    for (uint64_t end = offset + size; offset < end; offset += step) {
        if (!has_any(written, offset, step))
            return false;
    }
    return true;
}

/* A read that touches unwritten bytes, which is no fault if the compiler has added them. */
typedef struct {
    const written_bytes *written;
    const emu_access_event *event;
    place_syntax syntax;
    const uint8_t *uses;
    const ptx_operand *parts; /* the registers of a load; NULL for an asynchronous copy */
    uint32_t part_size;
    uint32_t word;
} uninitialised_read;

/* How far apart two neighbouring lanes read; 0 if there are none. */
static uint64_t stride_of(const emu_access_event *event) {
    uint32_t pairs = event->actor.lanes & event->actor.lanes >> 1;
    if (!pairs)
        return 0;
    const uint64_t *pair = &event->offsets[__builtin_ctz(pairs)];
    return min_u64(pair[1] - pair[0], pair[0] - pair[1]);
}

/* Padding is copied in vectors, as bytes that are not widened, or from a struct of wide words. */
static bool may_load_padding(const uninitialised_read *s, uint64_t stride) {
    if (!s->parts || s->part_size < s->event->size)
        return true;
    if (s->event->size == 1 && s->syntax.function->registers[s->parts->reg].variable->size < WORD)
        return true;
    return s->syntax.instruction->operands[1].offset != 0 && stride > WIDE_WORD &&
           stride % WIDE_WORD == 0;
}

/* It follows a member. Where lanes read side by side, each read is a whole element. */
static bool is_padding(const uninitialised_read *s, uint64_t start, uint64_t offset) {
    uint64_t stride = stride_of(s->event);
    uint64_t from = offset - offset % MOST_ALIGNMENT;
    if (stride == s->event->size)
        from = max_u64(from, start);
    return may_load_padding(s, stride) && has_any(s->written, from, offset - from);
}

static bool is_part_excused(const uninitialised_read *s, uint64_t start, uint32_t index) {
    const ptx_operand *part = s->parts ? &s->parts[index] : NULL;
    uint8_t use = !part ? USE_STORED : part->kind == PTX_OPERAND_REGISTER ? s->uses[part->reg] : 0;
    uint64_t offset = start + (uint64_t)index * s->part_size;
    if (is_written(s->written, offset, s->part_size, s->word))
        return true;
    /* Three floats are read as four. */
    if (use == 0)
        return s->part_size < s->event->size;
    /* `c ? shared : 0` reads a variable whatever c is. */
    const ptx_operand *address = &s->syntax.instruction->operands[1];
    if (use == USE_SELECTED && address->kind == PTX_OPERAND_ADDRESS &&
        address->elements[0].kind == PTX_OPERAND_VARIABLE)
        return true;
    return !(use & USE_COMPUTED) && is_padding(s, start, offset);
}

static bool is_excused(const uninitialised_read *s, uint64_t start) {
    for (uint32_t i = 0; s->uses && i < s->event->size / s->part_size; i++) {
        if (!is_part_excused(s, start, i))
            return false;
    }
    return s->uses != NULL;
}

/* Leaves `uses` NULL where there can be no excuse. */
static uninitialised_read examine(const written_bytes *written, use_cache *cache,
                                  const emu_access_event *event) {
    const char *spelling = event->actor.location->instruction;
    bool is_wide = strstr(spelling, ".u64") || strstr(spelling, ".b64");
    uninitialised_read s = {written, event, syntax_at(&event->actor), .part_size = WORD,
                            .word = is_wide ? WIDE_WORD : WORD};
    const ptx_instruction *instruction = s.syntax.instruction;
    if (!instruction || instruction->operand_count < 2 || event->order != EMU_ORDER_WEAK)
        return s;
    if (starts_with(spelling, "ld.")) {
        bool is_vector = instruction->operands->kind == PTX_OPERAND_VECTOR;
        s.parts = is_vector ? instruction->operands->elements : instruction->operands;
        s.part_size = event->size / (is_vector ? instruction->operands->count : 1);
    }
    if (s.parts ? s.part_size > 0 : starts_with(spelling, "cp.") && event->size % WORD == 0)
        s.uses = syntax_uses(cache, s.syntax.function);
    return s;
}

/* CUB reads past the end of a tile on purpose, and drops the value. */
static bool is_in_cub(const ptx_instruction *instruction) {
    const source_location *location = instruction ? instruction->location : NULL;
    const char *path = location ? location->file->path : NULL;
    return path && strstr(path, "/cub/");
}

/* An exchange is the usual way to spell one. Cooperative groups clear a tile's bits of a barrier.
 */
static bool is_atomic_store(const emu_access_event *event) {
    const char *spelling = event->actor.location->instruction;
    return strstr(spelling, ".exch") ||
           (!event->allocation && starts_with(spelling, "red.") && strstr(spelling, ".and"));
}

/* `lanes` starts with the first that may be at fault. */
static __attribute__((cold)) void judge_reads(const written_bytes *written, use_cache *cache,
                                              reporter *r, const emu_access_event *event,
                                              uint32_t lanes) {
    const emu_actor *actor = &event->actor;
    bool is_atomic = event->kind == EMU_ACCESS_ATOMIC;
    if (is_atomic && is_atomic_store(event))
        return;
    uninitialised_read s = examine(written, cache, event);
    if (!event->allocation && is_in_cub(s.syntax.instruction))
        return;
    for (; lanes; lanes &= lanes - 1) {
        unsigned lane = (unsigned)__builtin_ctz(lanes);
        uint64_t offset = event->offsets[lane];
        if (is_written(written, offset, event->size, s.word) || is_excused(&s, offset))
            continue;
        report_target target = {actor->block->launch, event->allocation, offset, event->size};
        report_access reader = report_lane(is_atomic ? "atomic update" : "read", actor, lane);
        report_uninitialised(r, &target, &reader);
        return;
    }
}

void written_check_access(written_bytes *written, use_cache *cache, reporter *r,
                          const emu_access_event *event) {
    if (written->missing == 0)
        return;
    uint32_t readers = event->kind == EMU_ACCESS_WRITE ? 0 : event->actor.lanes;
    while (readers &&
           is_written(written, event->offsets[__builtin_ctz(readers)], event->size, WORD))
        readers &= readers - 1;
    if (readers)
        judge_reads(written, cache, r, event, readers);
    if (event->kind == EMU_ACCESS_READ)
        return;
    for (uint32_t lanes = event->actor.lanes; lanes; lanes &= lanes - 1)
        written_mark(written, event->offsets[__builtin_ctz(lanes)], event->size);
}
