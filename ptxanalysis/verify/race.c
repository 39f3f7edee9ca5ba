/* The race checker. Each access is compared with those that its cell remembers, and two of them
 * race if their kinds conflict and order.c knows of nothing that puts one before the other. */
#include "verify/race.h"

#include "base/array.h"
#include "verify/order.h"

/* A volatile access is synchronising where it is polled or follows a fence. It then counts as an
 * atomic one. The BLOCK kinds are atomic only towards threads of their own block. */
typedef enum {
    KIND_READ,
    KIND_VOLATILE_READ,
    KIND_ATOMIC_READ,
    KIND_WRITE,
    KIND_VOLATILE_WRITE,
    KIND_ATOMIC_WRITE,
    KIND_BLOCK_ATOMIC_WRITE,
    KIND_COMPARE_AND_SWAP,
    KIND_COUNT,
} access_kind;

#define KIND_BIT(name) (1U << KIND_##name)
#define ALL_KINDS ((1U << KIND_COUNT) - 1)

static const struct {
    const char *action;
    unsigned conflicts; /* the kinds that it may not overlap; the relation is symmetric */
} kind_table[KIND_COUNT] = {
    /* A compare-and-swap loop starts with a plain read, whose value the swap then checks. */
    [KIND_READ] = {"read", KIND_BIT(WRITE) | KIND_BIT(VOLATILE_WRITE) | KIND_BIT(ATOMIC_WRITE) |
                               KIND_BIT(BLOCK_ATOMIC_WRITE)},
    [KIND_VOLATILE_READ] = {"volatile read", KIND_BIT(WRITE) | KIND_BIT(VOLATILE_WRITE)},
    [KIND_ATOMIC_READ] = {"synchronising read", KIND_BIT(WRITE)},
    [KIND_WRITE] = {"write", ALL_KINDS},
    [KIND_VOLATILE_WRITE] = {"volatile write", KIND_BIT(READ) | KIND_BIT(VOLATILE_READ) |
                                                   KIND_BIT(WRITE) | KIND_BIT(VOLATILE_WRITE)},
    [KIND_ATOMIC_WRITE] = {"atomic write", KIND_BIT(READ) | KIND_BIT(WRITE)},
    [KIND_BLOCK_ATOMIC_WRITE] = {"block-scoped atomic write", KIND_BIT(READ) | KIND_BIT(WRITE)},
    [KIND_COMPARE_AND_SWAP] = {"compare-and-swap", KIND_BIT(WRITE)},
};

/* The fields of a shadow_access's `details`. */
enum { THREAD_BITS = 10, KIND_SHIFT = THREAD_BITS, PLACE_SHIFT = 32 - SHADOW_PLACE_BITS };

typedef struct {
    const emu_place *place;
    uint32_t number;
    bool is_compare_and_swap;
    bool has_raced[2]; /* in shared memory, and in global */
} place_record;

typedef struct {
    uint64_t allocation; /* its serial */
    uint64_t index;
} page_address;

typedef struct {
    page_address address;
    shadow_page *page;
} page_record;

struct race_launch {
    reporter *reporter;
    shadow_pool *pages;
    const emu_launch_view *view;
    bool is_exhausted;
    order_launch order;
    arena memory;
    map page_by_address;
    page_record *recent_pages[64];
    map place_by_pointer;
    ARRAY(place_record *) places;
    race_block *spare_blocks;
};

struct race_block {
    race_launch *launch;
    race_block *next_spare;
    order_block order;
    size_t page_count;
    shadow_page *pages[]; /* of shared memory */
};

/* One lane's access, as it is compared and then remembered. */
typedef struct {
    race_block *block;
    const emu_access_event *event;
    unsigned lane;
    uint32_t thread;
    access_kind kind;
    shadow_access record;
} lane_access;

static uint32_t thread_of(shadow_access access) {
    return access.details & ((1U << THREAD_BITS) - 1);
}

static access_kind kind_of(shadow_access access) {
    return (access_kind)(access.details >> KIND_SHIFT & (KIND_COUNT - 1));
}

static bool writes(access_kind kind) {
    return kind >= KIND_WRITE;
}

static void exhaust(race_launch *launch) {
    launch->is_exhausted = true;
    report_exhaustion(launch->reporter, "race");
}

static place_record *record_place(race_launch *launch, const emu_place *place) {
    const map_entry *found =
        map_find(&launch->place_by_pointer, (const void *)&place, sizeof(void *));
    if (found)
        return found->pointer;
    place_record *record = arena_alloc(&launch->memory, 1, sizeof *record);
    if (!record || launch->places.count >> SHADOW_PLACE_BITS)
        return NULL;
    *record = (place_record){place, (uint32_t)launch->places.count,
                             strstr(place->instruction, ".cas") != NULL};
    map_entry *entry = array_push(&launch->places, record)
                           ? map_insert(&launch->place_by_pointer, (const void *)&record->place,
                                        sizeof(void *), NULL)
                           : NULL;
    if (entry)
        entry->pointer = record;
    return entry ? record : NULL;
}

static page_record *record_page(race_launch *launch, page_address address) {
    const map_entry *found = map_find(&launch->page_by_address, &address, sizeof address);
    if (found)
        return found->pointer;
    page_record *record =
        arena_copy(&launch->memory, &(page_record){address, NULL}, 1, sizeof *record);
    map_entry *entry =
        record ? map_insert(&launch->page_by_address, &record->address, sizeof address, NULL)
               : NULL;
    if (entry)
        entry->pointer = record;
    return entry ? record : NULL;
}

/* Where the page of that index is kept; NULL if memory ran out. */
static shadow_page **find_page(race_block *block, const emu_allocation *allocation,
                               uint64_t index) {
    if (!allocation)
        return index < block->page_count ? &block->pages[index] : NULL;
    race_launch *launch = block->launch;
    page_record **recent =
        &launch->recent_pages[(index + allocation->serial * 11) % COUNT_OF(launch->recent_pages)];
    if (!*recent || (*recent)->address.index != index ||
        (*recent)->address.allocation != allocation->serial)
        *recent = record_page(launch, (page_address){allocation->serial, index});
    return *recent ? &(*recent)->page : NULL;
}

static report_party party_of(const race_launch *launch, shadow_access access) {
    return (report_party){kind_table[kind_of(access)].action,
                          launch->places.items[access.details >> PLACE_SHIFT]->place,
                          access.block - 1, thread_of(access)};
}

static __attribute__((cold)) void report(const lane_access *access, shadow_access earlier) {
    race_launch *launch = access->block->launch;
    const emu_access_event *event = access->event;
    bool is_global = event->allocation != NULL;
    bool *here = &launch->places.items[access->record.details >> PLACE_SHIFT]->has_raced[is_global];
    bool *there = &launch->places.items[earlier.details >> PLACE_SHIFT]->has_raced[is_global];
    if (*here && *there)
        return;
    *here = *there = true;
    report_target target = {launch->view, event->allocation, event->offsets[access->lane],
                            event->size};
    report_party later_party = party_of(launch, access->record);
    report_party earlier_party = party_of(launch, earlier);
    report_race(launch->reporter, &target, &later_party, &earlier_party);
}

static inline bool is_ordered(const lane_access *access, shadow_access earlier) {
    return order_holds(&access->block->order, access->thread,
                       (order_stamp){earlier.block, thread_of(earlier), earlier.time});
}

static bool shares_warp(shadow_access a, shadow_access b) {
    return a.block == b.block && thread_of(a) / ORDER_LANES == thread_of(b) / ORDER_LANES;
}

/* A shuffle or a vote promises no order. Still, a read that was done before all the lanes met
 * cannot see a write that one of them makes afterwards. */
static bool read_before_exchange(const lane_access *access, shadow_access earlier) {
    return !writes(kind_of(earlier)) && shares_warp(access->record, earlier) &&
           earlier.time < access->block->order.warps[access->thread / ORDER_LANES].exchange_time;
}

static inline bool conflicts(const lane_access *access, shadow_access earlier) {
    access_kind kind = kind_of(earlier);
    return kind_table[access->kind].conflicts >> kind & 1 ||
           ((kind == KIND_BLOCK_ATOMIC_WRITE || access->kind == KIND_BLOCK_ATOMIC_WRITE) &&
            earlier.block != access->record.block);
}

static inline bool races(const lane_access *access, shadow_access earlier) {
    return earlier.block && conflicts(access, earlier) && !is_ordered(access, earlier) &&
           !read_before_exchange(access, earlier);
}

/* How much it would take to order two accesses: nothing, __syncwarp, __syncthreads, or more. */
static inline unsigned distance(const order_block *order, shadow_access now,
                                shadow_access earlier) {
    if (earlier.block != now.block)
        return earlier.block ? 3 : 0;
    uint32_t differing = thread_of(now) ^ thread_of(earlier);
    if (!differing || earlier.time < order->barrier_time)
        return 0;
    return differing < ORDER_LANES ? 1 : 2;
}

/* Any number of threads may read at once, and a cell holds two: the latest, and the one furthest
 * from it. Whatever barrier a writer has passed, it covers all the readers if it covers these. */
static inline void remember_concurrent(const lane_access *access, shadow_cell *cell) {
    const order_block *order = &access->block->order;
    shadow_access latest = cell->concurrent[0];
    unsigned kept = distance(order, access->record, cell->concurrent[1]);
    if (distance(order, access->record, latest) > kept ||
        (kept == 0 && kind_of(latest) != access->kind))
        cell->concurrent[1] = latest;
    cell->concurrent[0] = access->record;
}

static inline void check_cell(const lane_access *access, shadow_cell *cell) {
    bool is_exclusive = access->kind == KIND_WRITE || access->kind == KIND_VOLATILE_WRITE;
    if (races(access, cell->exclusive)) {
        /* Threads that all store the same value, such as a "changed" flag, agree in any order. */
        if (is_exclusive && access->event->unchanged >> access->lane & 1) {
            cell->exclusive = access->record;
            return;
        }
        report(access, cell->exclusive);
    }
    for (size_t i = 0; i < COUNT_OF(cell->concurrent); i++) {
        if (races(access, cell->concurrent[i]))
            report(access, cell->concurrent[i]);
    }
    if (is_exclusive)
        *cell = (shadow_cell){.exclusive = access->record};
    else
        remember_concurrent(access, cell);
}

static inline bool check_bytes(const lane_access *access, uint64_t offset, uint64_t size) {
    race_block *block = access->block;
    unsigned shift = (unsigned)__builtin_ctzll(offset | size | 1U << SHADOW_WIDEST_SHIFT);
    for (uint64_t end = offset + size; offset < end;) {
        shadow_page **slot =
            find_page(block, access->event->allocation, offset / SHADOW_PAGE_BYTES);
        if (!slot || ((!*slot || (*slot)->shift > shift) &&
                      !shadow_refine(block->launch->pages, slot, shift)))
            return false;
        shadow_page *page = *slot;
        do {
            check_cell(access, &page->cells[offset % SHADOW_PAGE_BYTES >> page->shift]);
            offset += 1U << page->shift;
        } while (offset < end && offset % SHADOW_PAGE_BYTES != 0);
    }
    return true;
}

static access_kind strong_kind(const lane_access *access, const place_record *place) {
    const emu_access_event *event = access->event;
    bool is_read = event->kind == EMU_ACCESS_READ || event->failed >> access->lane & 1;
    if (event->order == EMU_ORDER_VOLATILE && !(is_read && event->is_polled) &&
        !order_has_fenced(&access->block->order, access->thread))
        return is_read ? KIND_VOLATILE_READ : KIND_VOLATILE_WRITE;
    if (is_read)
        return KIND_ATOMIC_READ;
    if (event->scope == EMU_SCOPE_BLOCK && event->order != EMU_ORDER_VOLATILE && event->allocation)
        return place->is_compare_and_swap ? KIND_COMPARE_AND_SWAP : KIND_BLOCK_ATOMIC_WRITE;
    return place->is_compare_and_swap ? KIND_COMPARE_AND_SWAP : KIND_ATOMIC_WRITE;
}

static inline bool check_lane(lane_access *access, const place_record *place) {
    const order_block *order = &access->block->order;
    access->record = (shadow_access){order->number, order->time,
                                     access->thread | (uint32_t)access->kind << KIND_SHIFT |
                                         place->number << PLACE_SHIFT};
    return check_bytes(access, access->event->offsets[access->lane], access->event->size);
}

/* A volatile read that does not synchronise is compared before it acquires, so that it is seen to
 * race. A volatile write releases everything, since it cannot know whether it will be polled. */
static bool check_strong_lane(lane_access *access, const place_record *place) {
    const emu_access_event *event = access->event;
    order_block *order = &access->block->order;
    access->kind = strong_kind(access, place);
    if (event->kind != EMU_ACCESS_WRITE && access->kind != KIND_VOLATILE_READ)
        order_acquire(order, event, access->lane);
    bool succeeded = check_lane(access, place);
    if (access->kind == KIND_VOLATILE_READ)
        order_acquire(order, event, access->lane);
    if (writes(access->kind))
        order_release(order, event, access->lane,
                      event->order == EMU_ORDER_VOLATILE || event->order >= EMU_ORDER_RELEASE);
    return succeeded;
}

void race_check_access(race_block *block, const emu_access_event *event) {
    if (!block || block->launch->is_exhausted)
        return;
    const place_record *place = record_place(block->launch, event->actor.place);
    bool is_plain = event->order == EMU_ORDER_WEAK && event->kind != EMU_ACCESS_ATOMIC;
    lane_access access = {.block = block, .event = event};
    access.kind = event->kind == EMU_ACCESS_READ ? KIND_READ : KIND_WRITE;
    bool succeeded = place != NULL;
    for (uint32_t lanes = event->actor.lanes; lanes && succeeded; lanes &= lanes - 1) {
        access.lane = (unsigned)__builtin_ctz(lanes);
        access.thread = event->actor.warp * ORDER_LANES + access.lane;
        succeeded = is_plain ? check_lane(&access, place) : check_strong_lane(&access, place);
    }
    if (!succeeded || block->launch->order.clocks.failed)
        exhaust(block->launch);
}

void race_synchronise(race_block *block, const emu_sync_event *event) {
    if (!block || block->launch->is_exhausted)
        return;
    order_synchronise(&block->order, event);
    if (block->launch->order.clocks.failed)
        exhaust(block->launch);
}

race_launch *race_launch_start(reporter *r, shadow_pool *pages, const emu_launch_view *view) {
    race_launch *launch = calloc(1, sizeof *launch);
    if (!launch) {
        report_exhaustion(r, "race");
        return NULL;
    }
    launch->reporter = r;
    launch->pages = pages;
    launch->view = view;
    return launch;
}

void race_launch_end(race_launch *launch) {
    if (!launch)
        return;
    const map *pages = &launch->page_by_address;
    for (size_t i = 0; i < pages->capacity; i++) {
        if (pages->entries[i].key)
            shadow_recycle(launch->pages, ((page_record *)pages->entries[i].pointer)->page);
    }
    order_launch_end(&launch->order);
    map_free(&launch->page_by_address);
    map_free(&launch->place_by_pointer);
    array_free(&launch->places);
    arena_free(&launch->memory);
    free(launch);
}

/* All the blocks of a launch are of one size, so one that has ended serves the next. */
race_block *race_block_start(race_launch *launch, const emu_block_view *view) {
    if (!launch)
        return NULL;
    size_t page_count = view->shared_bytes / SHADOW_PAGE_BYTES + 1;
    race_block *block = launch->spare_blocks;
    if (block)
        launch->spare_blocks = block->next_spare;
    else
        block = arena_alloc(&launch->memory, 1, sizeof *block + page_count * sizeof(void *));
    if (!block) {
        exhaust(launch);
        return NULL;
    }
    block->launch = launch;
    block->page_count = page_count;
    order_block_start(&block->order, &launch->order, view);
    return block;
}

void race_block_end(race_block *block) {
    if (!block)
        return;
    order_block_end(&block->order);
    for (size_t i = 0; i < block->page_count; i++) {
        shadow_recycle(block->launch->pages, block->pages[i]);
        block->pages[i] = NULL;
    }
    block->next_spare = block->launch->spare_blocks;
    block->launch->spare_blocks = block;
}
