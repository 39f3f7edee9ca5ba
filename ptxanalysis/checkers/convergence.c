/* Finds warps of a block that wait at different calls of __syncthreads(). CUDA leaves that
 * undefined, but a GPU lets them go on, so the emulator itself faults only when the lanes of one
 * warp diverge in this way.
 *
 * Specialised warps rightly use one barrier from different code. Such barriers count their threads
 * or are not aligned, so they are not block-wide, and they are not reported. */
#include "checkers/check.h"

#include <stdlib.h>

/* A block's shadow: the first warp to arrive at barrier 0 since it last opened. */
typedef struct {
    emu_actor actor; /* Its location is NULL if no warp has arrived. */
    bool is_block_wide;
} first_arrival;

/* A compiler may duplicate a barrier, so two on one source line count as the same. */
static bool is_same_line(const emu_code_location *a, const emu_code_location *b) {
    return a == b || (a->source && a->source == b->source && a->source_line == b->source_line);
}

static void on_synchronised(void *context, const emu_sync_event *event) {
    const active_check *check = context;
    const emu_actor *actor = &event->actor;
    first_arrival *first = actor->block->shadows[check->slot];
    if (!first || event->object != 0)
        return;
    if (event->kind == EMU_SYNC_BARRIER_OPEN)
        first->actor.location = NULL;
    if (event->kind != EMU_SYNC_BARRIER_ARRIVE)
        return;
    if (!first->actor.location)
        *first = (first_arrival){*actor, event->is_block_wide};
    else if (!is_same_line(first->actor.location, actor->location) && first->is_block_wide &&
             event->is_block_wide)
        report_divergence(check->reporter, &first->actor, actor);
}

static void on_block_started(void *context, emu_block_view *block) {
    const active_check *check = context;
    block->shadows[check->slot] = calloc(1, sizeof(first_arrival));
    if (!block->shadows[check->slot])
        report_out_of_memory(check->reporter, "race");
}

static void on_block_ended(void *context, emu_block_view *block) {
    const active_check *check = context;
    free(block->shadows[check->slot]);
    block->shadows[check->slot] = NULL;
}

static const emu_observer observer = {
    .block_started = on_block_started,
    .block_ended = on_block_ended,
    .synchronised = on_synchronised,
};

const check_definition convergence_check = {.observer = &observer};
