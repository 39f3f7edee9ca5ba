/* Hangs the checkers on a device's events, and looks for leaks. */
#include "checkers/checker.h"

#include "base/array.h"
#include "checkers/convergence.h"
#include "checkers/race.h"
#include "checkers/uninitialised.h"

struct checker {
    ptxa_device *device;
    emu_observer observer;
    reporter reporter;
    shadow_pool pages;
    use_cache uses; /* emptied when a launch ends, since its module may then go */
};

typedef struct {
    race_block *race;
    written_bytes *written;
    convergence convergence;
} block_checks;

static bool is_on(const checker *c, check_set check) {
    return c->reporter.options.checks & check;
}

static written_bytes *watch_writes(checker *c, uint64_t size) {
    if (!is_on(c, CHECK_INIT) || size == 0)
        return NULL;
    written_bytes *written = written_create(size);
    if (!written)
        report_exhaustion(&c->reporter, "init");
    return written;
}

/* The host writes managed and pinned memory unseen, so only these two kinds can be followed. */
static void on_allocated(void *context, emu_allocation *allocation) {
    if (allocation->kind == EMU_MEMORY_DEVICE || allocation->kind == EMU_MEMORY_HEAP)
        allocation->shadow = watch_writes(context, allocation->size);
}

static void on_freed(void *context, emu_allocation *allocation) {
    (void)context;
    free(allocation->shadow);
    allocation->shadow = NULL;
}

static void on_host_access(void *context, emu_allocation *allocation, uint64_t offset,
                           uint64_t size, bool is_write) {
    (void)context;
    if (is_write && allocation->shadow)
        written_mark(allocation->shadow, offset, size);
}

static void on_launch_started(void *context, emu_launch_view *launch) {
    checker *c = context;
    launch->shadow =
        is_on(c, CHECK_RACE) ? race_launch_start(&c->reporter, &c->pages, launch) : NULL;
}

static void on_launch_ended(void *context, emu_launch_view *launch) {
    checker *c = context;
    report_release(&c->reporter);
    use_cache_free(&c->uses);
    race_launch_end(launch->shadow);
    launch->shadow = NULL;
}

/* CUB and Thrust read past the end of a tile on purpose, and drop the value. No caller can give
 * their kernels' shared memory a first value, so there is nothing for a user to mend. */
static void on_block_started(void *context, emu_block_view *block) {
    checker *c = context;
    block_checks *checks = malloc(sizeof *checks);
    if (checks)
        *checks = (block_checks){
            race_block_start(block->launch->shadow, block),
            watch_writes(c, is_library_kernel(block->launch) ? 0 : block->shared_bytes)};
    else
        report_exhaustion(&c->reporter, is_on(c, CHECK_RACE) ? "race" : "init");
    block->shadow = checks;
}

static void on_block_ended(void *context, emu_block_view *block) {
    (void)context;
    block_checks *checks = block->shadow;
    if (!checks)
        return;
    race_block_end(checks->race);
    free(checks->written);
    free(checks);
    block->shadow = NULL;
}

static void on_accessed(void *context, const emu_access_event *event) {
    checker *c = context;
    const block_checks *checks = event->actor.block->shadow;
    if (!checks || (event->allocation && event->allocation->kind == EMU_MEMORY_CONSTANT))
        return;
    race_check_access(checks->race, event);
    written_bytes *written = event->allocation ? event->allocation->shadow : checks->written;
    if (written)
        written_check_access(written, &c->uses, &c->reporter, event);
}

static void on_synchronised(void *context, const emu_sync_event *event) {
    checker *c = context;
    block_checks *checks = event->actor.block->shadow;
    if (!checks)
        return;
    if (is_on(c, CHECK_RACE))
        convergence_check(&checks->convergence, &c->reporter, event);
    race_synchronise(checks->race, event);
    if (event->kind == EMU_SYNC_MBARRIER_INIT && checks->written)
        written_mark(checks->written, event->object, sizeof(uint64_t));
}

fatbin_error *checker_create(ptxa_device *device, const checker_options *options, checker **out) {
    checker *c = calloc(1, sizeof *c);
    if (!c)
        return error_no_memory();
    c->device = device;
    c->reporter.options = *options;
    c->observer = (emu_observer){
        .context = c,
        .allocated = on_allocated,
        .freed = on_freed,
        .host_access = on_host_access,
        .launch_started = on_launch_started,
        .launch_ended = on_launch_ended,
        .block_started = on_block_started,
        .block_ended = on_block_ended,
        .accessed = on_accessed,
        .synchronised = on_synchronised,
    };
    if (is_on(c, CHECK_RACE | CHECK_INIT))
        emu_device_observe(device, &c->observer);
    *out = c;
    return NULL;
}

void checker_destroy(checker *c) {
    if (!c)
        return;
    shadow_pool_free(&c->pages);
    reporter_free(&c->reporter);
    free(c);
}

void checker_report_fault(checker *c, const emu_fault *fault) {
    report_fault(&c->reporter, fault);
}

void checker_forget_reports(checker *c) {
    reporter_free(&c->reporter);
}

void checker_describe_site(checker *c, text *out, void *tag) {
    report_add_site(&c->reporter, out, tag);
}

typedef struct {
    const emu_allocation *first;
    uint64_t count, bytes;
} leak;

typedef struct {
    ARRAY(leak) caches;
    map index_by_site; /* keyed by how the site is worded, since two calls may share a line */
    arena keys;
} leak_list;

static bool can_leak(emu_memory_kind kind) {
    return kind == EMU_MEMORY_DEVICE || kind == EMU_MEMORY_HEAP || kind == EMU_MEMORY_MANAGED ||
           kind == EMU_MEMORY_PINNED;
}

static bool add_leak(const checker *c, leak_list *leaks, const emu_allocation *allocation) {
    text site = {0};
    report_add_site(&c->reporter, &site, allocation->tag);
    const char *key = site.failed ? NULL : arena_strdup(&leaks->keys, text_string(&site));
    text_free(&site);
    bool is_new;
    map_entry *entry = key ? map_insert(&leaks->index_by_site, key, strlen(key), &is_new) : NULL;
    if (!entry || (is_new && !array_push(&leaks->caches, (leak){allocation, 0, 0})))
        return false;
    if (is_new)
        entry->number = leaks->caches.count - 1;
    leak *same = &leaks->caches.items[entry->number];
    if (allocation->serial < same->first->serial)
        same->first = allocation;
    same->count++;
    same->bytes += allocation->size;
    return true;
}

static int compare_by_age(const void *left, const void *right) {
    uint64_t a = ((const leak *)left)->first->serial;
    uint64_t b = ((const leak *)right)->first->serial;
    return (a > b) - (a < b);
}

void checker_report_leaks(checker *c) {
    if (!is_on(c, CHECK_LEAK))
        return;
    leak_list leaks = {0};
    for (const emu_allocation *allocation = emu_next_allocation(c->device, 0); allocation;
         allocation = emu_next_allocation(c->device, allocation->address)) {
        if (can_leak(allocation->kind) && !add_leak(c, &leaks, allocation)) {
            report_exhaustion(&c->reporter, "leak");
            break;
        }
    }
    array_sort(&leaks.caches, compare_by_age);
    for (size_t i = 0; i < leaks.caches.count; i++) {
        const leak *site = &leaks.caches.items[i];
        report_leak(&c->reporter, site->first, site->count, site->bytes);
    }
    array_free(&leaks.caches);
    map_free(&leaks.index_by_site);
    arena_free(&leaks.keys);
}
