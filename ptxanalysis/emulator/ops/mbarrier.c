/* Barriers that live in shared memory. A phase is complete when no arrival and no byte is pending.
 * A wait never blocks: it says whether the phase is over, and the program's loop asks again. */
#include "emulator/ops/mbarrier.h"
#include "emulator/core/block.h"
#include "emulator/ptx/form.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_COUNT = (1 << 20) - 1 };

/* A barrier's 64 bits, which programs must treat as opaque. An arrival's token is the same. */
typedef struct {
    uint64_t expected : 20; /* arrivals in each phase */
    uint64_t pending : 21;
    uint64_t bytes : 22; /* expected less transferred, which may for a time be negative */
    uint64_t phase : 1;
} barrier;

_Static_assert(sizeof(barrier) == sizeof(uint64_t), "a barrier fills its word");

static barrier barrier_of(uint64_t word) {
    barrier state;
    memcpy(&state, &word, sizeof state);
    return state;
}

static uint64_t word_of(barrier state) {
    uint64_t word;
    memcpy(&word, &state, sizeof word);
    return word;
}

/* One lane's use of a barrier. */
typedef struct {
    const emu_op *op;
    const emu_warp *warp;
    unsigned lane;
    uint32_t offset; /* in shared memory */
    uint8_t *memory;
    barrier state;
} visit;

static bool begin_visit(visit *at, uint64_t address, emu_access_kind kind) {
    if (!emu_shared_offset(at->warp, address, &at->offset))
        return emu_raise(at->op, at->warp, at->lane, EMU_FAULT_INVALID_ADDRESS_SPACE,
                         "the mbarrier at 0x%" PRIx64 " is not in shared memory", address);
    at->memory = emu_locate(
        at->op, at->warp, at->lane,
        (emu_access){address, sizeof(barrier), sizeof(barrier), kind, .is_unobserved = true});
    if (at->memory)
        memcpy(&at->state, at->memory, sizeof at->state);
    return at->memory;
}

static uint64_t source(const visit *at, unsigned index) {
    return emu_get(at->warp, at->op->src[index], at->lane);
}

static void report(const visit *at, emu_sync_kind kind) {
    emu_report_sync(at->op, at->warp, 1u << at->lane, kind, at->offset);
}

static void save(const visit *at) {
    memcpy(at->memory, &at->state, sizeof at->state);
}

static void save_and_advance(visit *at) {
    if (at->state.pending == 0 && at->state.bytes == 0) {
        at->state.pending = at->state.expected;
        at->state.phase ^= 1;
        report(at, EMU_SYNC_MBARRIER_OPEN);
    }
    save(at);
}

static bool complete_bytes(visit *at, uint32_t bytes) {
    at->state.bytes -= bytes;
    report(at, EMU_SYNC_MBARRIER_ARRIVE);
    save_and_advance(at);
    return true;
}

bool emu_mbarrier_complete_bytes(const emu_op *op, const emu_warp *warp, unsigned lane,
                                 uint64_t address, uint32_t bytes) {
    visit at = {op, warp, lane};
    return begin_visit(&at, address, EMU_ACCESS_ATOMIC) && complete_bytes(&at, bytes);
}

/* The instructions, each for one lane */

static bool initialise(visit *at) {
    uint64_t count = source(at, 1);
    if (count > MOST_COUNT)
        return emu_raise(at->op, at->warp, at->lane, EMU_FAULT_ILLEGAL_INSTRUCTION,
                         "an mbarrier cannot expect %" PRIu64 " arrivals; the most is %d", count,
                         MOST_COUNT);
    at->state = (barrier){.expected = count, .pending = count};
    report(at, EMU_SYNC_MBARRIER_INIT);
    save(at);
    return true;
}

static bool invalidate(visit *at) {
    at->state = (barrier){0};
    save(at);
    return true;
}

static bool expect(visit *at) {
    at->state.bytes += source(at, 1);
    save(at);
    return true;
}

static bool complete(visit *at) {
    return complete_bytes(at, (uint32_t)source(at, 1));
}

static bool count_arrivals(visit *at, uint64_t count) {
    if (count > at->state.pending)
        return emu_raise(at->op, at->warp, at->lane, EMU_FAULT_ILLEGAL_INSTRUCTION,
                         "an arrival of %" PRIu64 " at the mbarrier at offset %" PRIu32
                         " of shared memory, which awaits only %u; was it initialised?",
                         count, at->offset, (unsigned)at->state.pending);
    at->state.pending -= count;
    report(at, EMU_SYNC_MBARRIER_ARRIVE);
    save_and_advance(at);
    return true;
}

/* The choices are (.arrive|.arrive_drop)[.expect_tx]. */
static bool arrive(visit *at) {
    bool drops = at->op->choice[0] == 2, expects = at->op->choice[1];
    uint64_t operand = at->op->src_count > 1 ? source(at, 1) : 1, count = expects ? 1 : operand;
    emu_set(at->warp, at->op->dst[0], at->lane, word_of(at->state));
    if (expects)
        at->state.bytes += operand;
    if (drops)
        at->state.expected -= count;
    return count_arrivals(at, count);
}

/* The lane's copies are already done. Without .noinc, the arrival is one that was added for them.
 */
static bool arrive_after_copies(visit *at) {
    at->state.pending += !at->op->choice[0];
    return count_arrivals(at, 1);
}

/* The first choice is .parity. */
static bool test(visit *at) {
    unsigned phase = at->op->choice[0] ? source(at, 1) & 1 : barrier_of(source(at, 1)).phase;
    bool is_over = phase != at->state.phase;
    if (is_over)
        report(at, EMU_SYNC_MBARRIER_LEAVE);
    emu_set(at->warp, at->op->dst[0], at->lane, is_over);
    return true;
}

typedef struct {
    bool (*act)(visit *at);
} action;

static bool on_barriers(const emu_op *op, const emu_warp *warp) {
    const action *what = op->data;
    emu_access_kind kind = op->flags & EMU_MAY_POLL ? EMU_ACCESS_READ : EMU_ACCESS_ATOMIC;
    for (uint32_t rest = warp->mask; rest; rest &= rest - 1) {
        visit at = {op, warp, emu_first_lane(rest)};
        if (!begin_visit(&at, source(&at, 0), kind) || !what->act(&at))
            return false;
    }
    return true;
}

static void pending_count(const emu_op *op, const uint64_t *in, uint64_t *out) {
    (void)op;
    out[0] = barrier_of(in[0]).pending;
}

#define ACT(function)                              \
    .warp = on_barriers, .data = &(const action) { \
        function                                   \
    }
#define WORD "[.shared|.shared::cta|.shared::cluster].b64"
#define ORDER "[.relaxed|.acquire|.release][.cta|.cluster]"
#define WAIT "(.test_wait|.try_wait)" ORDER WORD

static const emu_form forms[] = {
    {"mbarrier.init" WORD, "@ u32", ACT(initialise)},
    {"mbarrier.inval" WORD, "@", ACT(invalidate)},
    {"mbarrier.expect_tx" ORDER WORD, "@ u32", ACT(expect)},
    {"mbarrier.complete_tx" ORDER WORD, "@ u32", ACT(complete)},
    {"mbarrier(.arrive|.arrive_drop)[.expect_tx][.noComplete]" ORDER WORD, "b64 = @ u32?",
     ACT(arrive)},
    {"mbarrier(.parity)" WAIT, "pred = @ u32 u32?", ACT(test), .flags = EMU_MAY_POLL},
    {"mbarrier[.parity]" WAIT, "pred = @ b64 u32?", ACT(test), .flags = EMU_MAY_POLL},
    {"mbarrier.pending_count.b64", "u32 = b64", .lane = pending_count},
    {"cp.async.mbarrier.arrive[.noinc]" WORD, "@", ACT(arrive_after_copies)},
};

EMU_FAMILY(mbarrier, "Barriers in memory", forms);
