/* The wording of findings. */
#include "checkers/report.h"

#include "base/demangle.h"

#include <inttypes.h>

enum {
    WARP_SIZE = 32,
    LONGEST_NAME = 160, /* beyond it, template arguments are left out */
};

/* With line information a place is a line of source, however often it was inlined or unrolled. */
static text key_of(const char *kind, const emu_place *place) {
    text key = {0};
    if (place->source)
        text_printf(&key, "%s %u %s", kind, place->source_line, place->source);
    else
        text_printf(&key, "%s %u in %s", kind, place->ptx_line,
                    place->function ? place->function : "");
    return key;
}

static bool is_new_place(reporter *r, const char *kind, const emu_place *place) {
    text key = key_of(kind, place);
    bool is_new = key.failed || !map_find(&r->reported, key.data, key.size);
    const char *kept = is_new && !key.failed ? arena_strdup(&r->keys, key.data) : NULL;
    if (kept && !map_insert(&r->reported, kept, key.size, NULL))
        is_new = true; /* without memory, a finding may be repeated but is not lost */
    text_free(&key);
    return is_new;
}

static void add_function(text *out, const char *mangled) {
    arena names = {0};
    const char *name = demangle(&names, mangled);
    span shown = demangled_without_signature(name ? name : mangled);
    if (shown.size > LONGEST_NAME && name) {
        shown = demangled_without_template(name);
        text_printf(out, "%.*s<...>", (int)min_u64(shown.size, KIB), (const char *)shown.data);
    } else {
        text_append(out, shown.data, shown.size);
    }
    arena_free(&names);
}

static void add_place(text *out, const emu_place *place, const char *kernel) {
    if (place->source) {
        text_printf(out, "%s:%u", place->source, place->source_line);
        return;
    }
    text_printf(out, "PTX line %u", place->ptx_line);
    if (place->instruction)
        text_printf(out, " (%s)", place->instruction);
    if (place->function && kernel && strcmp(place->function, kernel) != 0) {
        text_add(out, " in ");
        add_function(out, place->function);
    }
}

static void add_thread(text *out, const uint32_t thread[3], const uint32_t block[3]) {
    text_printf(out, "thread (%u,%u,%u) of block (%u,%u,%u)", thread[0], thread[1], thread[2],
                block[0], block[1], block[2]);
}

static void add_kernel(text *out, const char *kernel) {
    text_add(out, "\nin kernel ");
    add_function(out, kernel);
}

static host_site site_of(const reporter *r, void *tag) {
    return tag && r->options.find_site ? r->options.find_site(r->options.context, tag)
                                       : (host_site){0};
}

void report_add_site(const reporter *r, text *out, void *tag) {
    host_site site = site_of(r, tag);
    if (site.source)
        text_printf(out, "%s:%u", site.source, site.line);
    else
        text_add(out, site.description ? site.description : "an unknown place");
}

static void add_allocation(const reporter *r, text *out, const emu_allocation *allocation) {
    text_add_char(out, '\n');
    if (allocation->name) {
        text_add(out, "the variable is ");
        add_function(out, allocation->name);
        text_printf(out, ", of %" PRIu64 " byte%s", allocation->size, plural(allocation->size));
        return;
    }
    text_printf(out, "the allocation, of %" PRIu64 " byte%s, ", allocation->size,
                plural(allocation->size));
    if (allocation->kind == EMU_MEMORY_HEAP) {
        text_add(out, "was made by malloc in a kernel");
    } else {
        text_add(out, "comes from ");
        report_add_site(r, out, allocation->tag);
    }
    if (allocation->is_freed && allocation->free_tag) {
        text_add(out, ", and was freed at ");
        report_add_site(r, out, allocation->free_tag);
    }
}

static uint32_t line_of(const emu_place *place) {
    return place->source ? place->source_line : place->ptx_line;
}

/* Consumes the message. Either place may be NULL. */
static void deliver(const reporter *r, verify_finding finding, text *message,
                    const emu_place *place, const emu_place *other) {
    finding.message = message->failed ? "memory ran out for the details" : text_string(message);
    if (place) {
        finding.source = place->source;
        finding.line = line_of(place);
    }
    if (other) {
        finding.other_source = other->source;
        finding.other_line = line_of(other);
    }
    r->options.report(r->options.context, &finding);
    text_free(message);
}

static verify_verdict verdict_of(emu_fault_kind kind) {
    bool is_ours = kind == EMU_FAULT_MAX_STEPS || kind == EMU_FAULT_UNSUPPORTED ||
                   kind == EMU_FAULT_OUT_OF_MEMORY;
    return is_ours ? VERIFY_UNJUDGED : VERIFY_FAULT;
}

void report_fault(reporter *r, const emu_fault *fault) {
    const char *kind = emu_fault_kind_name(fault->kind);
    if (!is_new_place(r, kind, &fault->place))
        return;
    text message = {0};
    text_add(&message, fault->message);
    if (fault->place.ptx_line) {
        text_add(&message, "\nby ");
        add_thread(&message, fault->thread, fault->block);
        text_add(&message, " at ");
        add_place(&message, &fault->place, fault->kernel);
    }
    const emu_place *other = fault->other_place.ptx_line ? &fault->other_place : NULL;
    if (other) {
        text_add(&message, "\nother threads are at ");
        add_place(&message, other, fault->kernel);
    }
    if (fault->kernel)
        add_kernel(&message, fault->kernel);
    if (fault->allocation)
        add_allocation(r, &message, fault->allocation);
    verify_finding finding = {.verdict = verdict_of(fault->kind), .kind = kind};
    finding.kernel = fault->kernel;
    deliver(r, finding, &message, &fault->place, other);
}

static void index_of(uint64_t number, const uint32_t shape[3], uint32_t index[3]) {
    for (size_t axis = 0; axis < 3; axis++) {
        uint64_t extent = max_u64(shape[axis], 1);
        index[axis] = (uint32_t)(number % extent);
        number /= extent;
    }
}

static const char *kernel_of(const report_target *target) {
    return emu_kernel_declaration(target->launch->kernel)->name;
}

report_party report_lane(const char *action, const emu_actor *actor, unsigned lane) {
    return (report_party){action, actor->place, actor->block->number,
                          actor->warp * WARP_SIZE + lane};
}

static void add_party(text *out, const report_target *target, const report_party *party) {
    uint32_t thread[3];
    uint32_t block[3];
    index_of(party->thread, target->launch->block, thread);
    index_of(party->block, target->launch->grid, block);
    text_printf(out, "\n%s by ", party->action);
    add_thread(out, thread, block);
    text_add(out, " at ");
    add_place(out, party->place, kernel_of(target));
}

static void add_target(text *out, const report_target *target) {
    const char *memory = "shared memory";
    if (target->allocation)
        memory = target->allocation->name ? "a variable" : "an allocation";
    text_printf(out, "%u byte%s at offset %" PRIu64 " of %s", target->size, plural(target->size),
                target->offset, memory);
}

/* `other` may be NULL. */
static verify_finding describe_parties(const reporter *r, const char *kind, text *message,
                                       const report_target *target, const report_party *party,
                                       const report_party *other) {
    add_party(message, target, party);
    if (other)
        add_party(message, target, other);
    add_kernel(message, kernel_of(target));
    if (target->allocation)
        add_allocation(r, message, target->allocation);
    return (verify_finding){.kind = kind, .kernel = kernel_of(target)};
}

static const char *race_kind_of(const report_target *target) {
    return target->allocation ? "global-race" : "shared-race";
}

static const char *missing_order(const report_party *a, const report_party *b) {
    if (a->block != b->block)
        return "threads of different blocks";
    return a->thread / WARP_SIZE == b->thread / WARP_SIZE
               ? "threads of one warp, with no __syncwarp() between"
               : "threads of one block, with no __syncthreads() between";
}

void report_race(reporter *r, const report_target *target, const report_party *later,
                 const report_party *earlier) {
    const char *kind = race_kind_of(target);
    bool is_later_new = is_new_place(r, kind, later->place);
    bool is_earlier_new = is_new_place(r, kind, earlier->place);
    /* With no source lines, one unrolled loop has many places, which race in many pairs. */
    bool needs_both = !later->place->source && later->place->ptx_line != earlier->place->ptx_line;
    if (needs_both ? !is_later_new || !is_earlier_new : !is_later_new && !is_earlier_new)
        return;
    text message = {0};
    text_printf(&message, "%s and %s of ", later->action, earlier->action);
    add_target(&message, target);
    text_printf(&message, ", by %s", missing_order(later, earlier));
    verify_finding finding = describe_parties(r, kind, &message, target, later, earlier);
    deliver(r, finding, &message, later->place, earlier->place);
}

void report_uninitialised(reporter *r, const report_target *target, const report_party *reader) {
    const char *kind = target->allocation ? "uninitialised-global" : "uninitialised-shared";
    if (!is_new_place(r, kind, reader->place))
        return;
    text message = {0};
    text_printf(&message, "%s of ", reader->action);
    add_target(&message, target);
    text_add(&message, ", which nothing has written");
    verify_finding finding = describe_parties(r, kind, &message, target, reader, NULL);
    held_finding held = {finding, message, race_kind_of(target), reader->place};
    if (!(r->options.checks & CHECK_RACE) || !array_push(&r->held, held))
        deliver(r, finding, &message, reader->place, NULL);
}

void report_release(reporter *r) {
    for (size_t i = 0; i < r->held.count; i++) {
        held_finding *held = &r->held.items[i];
        text key = key_of(held->race_kind, held->place);
        if (key.failed || !map_find(&r->reported, key.data, key.size))
            deliver(r, held->finding, &held->message, held->place, NULL);
        text_free(&held->message);
        text_free(&key);
    }
    array_free(&r->held);
}

void report_divergence(reporter *r, const emu_actor *first, const emu_actor *second) {
    const char *kind = emu_fault_kind_name(EMU_FAULT_DIVERGENT_BARRIER);
    bool is_first_new = is_new_place(r, kind, first->place);
    if (!is_new_place(r, kind, second->place) || !is_first_new)
        return;
    report_party one = report_lane("wait", first, (unsigned)__builtin_ctz(first->lanes));
    report_party other = report_lane("wait", second, (unsigned)__builtin_ctz(second->lanes));
    text message = {0};
    text_printf(&message, "warps %u and %u of a block wait at different __syncthreads()",
                first->warp, second->warp);
    report_target target = {.launch = first->block->launch};
    verify_finding finding = describe_parties(r, kind, &message, &target, &one, &other);
    deliver(r, finding, &message, one.place, other.place);
}

void report_leak(reporter *r, const emu_allocation *first, uint64_t count, uint64_t bytes) {
    text message = {0};
    text_printf(&message, "%" PRIu64 " byte%s in %" PRIu64 " allocation%s, never freed\n", bytes,
                plural(bytes), count, plural(count));
    if (first->kind == EMU_MEMORY_HEAP) {
        text_add(&message, "allocated by malloc in a kernel");
    } else {
        text_add(&message, "allocated at ");
        report_add_site(r, &message, first->tag);
    }
    host_site site = site_of(r, first->tag);
    verify_finding finding = {.kind = "leak", .source = site.source};
    finding.line = site.source ? site.line : 0;
    deliver(r, finding, &message, NULL, NULL);
}

void report_exhaustion(reporter *r, const char *check) {
    const char *kind = emu_fault_kind_name(EMU_FAULT_OUT_OF_MEMORY);
    if (!is_new_place(r, kind, &(emu_place){.source = check}))
        return;
    text message = {0};
    text_printf(&message, "the %s check ran out of memory, and is incomplete; use smaller inputs",
                check);
    deliver(r, (verify_finding){.verdict = VERIFY_UNJUDGED, .kind = kind}, &message, NULL, NULL);
}

void reporter_free(reporter *r) {
    map_free(&r->reported);
    arena_free(&r->keys);
}
