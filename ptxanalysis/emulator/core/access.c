/* Accesses lane by lane: finding the memory behind an address, and the checks that are always on.
 */
#include "emulator/core/access.h"

#include "emulator/core/launch.h"
#include "emulator/core/stack.h"

#include <inttypes.h>

#define MAX_REACH (UINT64_C(1) << 29) /* of a site, each way, so that offsets fit 31 bits */
#define NEAR_MISS MIB                 /* beyond this from a host allocation, it is not named */

typedef struct {
    uint64_t address;
    uint32_t size, alignment;
    emu_access_kind kind;
    ptx_space space; /* that the instruction names */
} request;

static emu_region region_of(const emu_block *block, emu_allocation *allocation) {
    return (emu_region){allocation->address, allocation->size, allocation->bytes, allocation,
                        block->launch->is_on_threads || emu_is_host_visible(allocation)};
}

static bool is_allowed(const request *r, ptx_space actual) {
    if (actual == PTX_SPACE_CONST || actual == PTX_SPACE_PARAM)
        return r->kind == EMU_ACCESS_READ;
    if (actual == PTX_SPACE_LOCAL && r->kind == EMU_ACCESS_ATOMIC)
        return false;
    return r->space != PTX_SPACE_GLOBAL || actual == PTX_SPACE_GLOBAL;
}

/* False unless the access is to a region, and wholly in it. */
static bool find_region(const emu_block *block, const request *r, emu_region *out) {
    ptx_space space = emu_space_of(r->address);
    if (space == PTX_SPACE_LOCAL || !is_allowed(r, space))
        return false;
    if (space == PTX_SPACE_SHARED || space == PTX_SPACE_PARAM) {
        *out = space == PTX_SPACE_SHARED ? *emu_nearest_shared_array(block, r->address)
                                         : block->launch->parameters;
    } else {
        emu_allocation *allocation = emu_find_allocation(block->launch->device, r->address);
        if (!allocation || allocation->is_freed)
            return false;
        *out = region_of(block, allocation);
    }
    return emu_region_holds(out, r->address, r->size);
}

static request request_of(const emu_op *op) {
    const emu_memory_op *access = emu_memory_of(op);
    return (request){0, access->size, access->size, access->kind, access->space};
}

bool emu_fill_cache(const emu_op *op, const emu_warp *warp, emu_access_cache *cache) {
    const emu_memory_op *access = emu_memory_of(op);
    unsigned lane = emu_first_lane(warp->mask), shift = access->shift;
    request r = request_of(op);
    r.address = emu_lane_address(op, warp, lane);
    cache->origin = NULL;
    cache->checked_warps[0] = cache->checked_warps[1] = 0;
    /* An observer is told which lanes' writes changed anything, so those go lane by lane. */
    if ((warp->block->observer && r.kind != EMU_ACCESS_READ) || (r.address & (r.size - 1)))
        return false;
    if (!emu_region_holds(&cache->region, r.address, r.size) &&
        !find_region(warp->block, &r, &cache->region)) {
        cache->region.size = 0;
        return false;
    }
    uint64_t pointer = emu_get(warp, op->src[EMU_POINTER], lane);
    uint64_t offset = r.address - cache->region.start;
    uint64_t below = min_u64(offset, MAX_REACH);
    uint64_t above = min_u64(cache->region.size - r.size - offset, MAX_REACH);
    if (op->src[EMU_POINTER].width == EMU_NARROW) {
        /* The index must not wrap round within the span. */
        uint64_t rank =
            (uint32_t)(pointer + access->bias + (access->is_signed ? INT32_MAX + 1u : 0));
        below = min_u64(below, rank << shift);
        above = min_u64(above, (UINT32_MAX - rank) << shift);
    }
    below &= ~(max_u64(r.size, UINT64_C(1) << shift) - 1);
    cache->origin = cache->region.bytes + (offset - below);
    cache->base = *emu_lanes64(warp, op->src[EMU_BASE]);
    cache->first = pointer - (below >> shift);
    cache->span = (uint32_t)((below + above) >> shift);
    return true;
}

/* Faults */

static const char *noun_for(const emu_allocation *allocation) {
    static const char *const nouns[] = {[EMU_MEMORY_DEVICE] = "an allocation",
                                        [EMU_MEMORY_VARIABLE] = "a variable",
                                        [EMU_MEMORY_CONSTANT] = "a constant",
                                        [EMU_MEMORY_HEAP] = "a block from malloc",
                                        [EMU_MEMORY_INTERNAL] = "a driver's object",
                                        [EMU_MEMORY_MANAGED] = "a managed allocation",
                                        [EMU_MEMORY_PINNED] = "a pinned allocation",
                                        [EMU_MEMORY_REGISTERED] = "a registered range"};
    return allocation->name ? allocation->name : nouns[allocation->kind];
}

/* Says where an access is, next to `size` bytes at `start`, and returns its distance from them. */
static int64_t describe_miss(text *out, const request *r, uint64_t start, uint64_t size,
                             const char *noun) {
    int64_t offset = (int64_t)(r->address - start);
    uint64_t distance = offset < 0 ? start - r->address : r->address - start - size;
    bool is_inside = offset >= 0 && (uint64_t)offset < size;
    if (is_inside)
        text_printf(out, ", %" PRId64 " byte%s into", offset, plural((uint64_t)offset));
    else
        text_printf(out, ", %" PRIu64 " byte%s %s", distance, plural(distance),
                    offset < 0 ? "before" : "after");
    text_printf(out, " %s of %" PRIu64 " byte%s", noun, size, plural(size));
    return is_inside ? 0 : offset < 0 ? offset : (int64_t)distance;
}

static const emu_allocation *allocation_to_blame(const emu_block *block, uint64_t address) {
    const emu_allocation *nearest = emu_nearest_allocation(block->launch->device, address);
    if (nearest && !emu_is_device_address(address) &&
        address - nearest->address + NEAR_MISS > nearest->size + 2 * NEAR_MISS)
        return NULL;
    return nearest;
}

/* Fills in what is known of where the access fell, and returns the kind of being out of bounds. */
static emu_fault_kind describe_address(const emu_thread *thread, request r, text *out,
                                       emu_fault *details) {
    const emu_block *block = thread->warp->block;
    ptx_space space = emu_space_of(r.address);
    uint64_t window = emu_window_of(space);
    details->address = r.address - window;
    if (space != PTX_SPACE_GLOBAL)
        text_printf(out, "%s address ", ptx_space_name(space));
    text_printf(out, "0x%" PRIx64, details->address);
    if (space == PTX_SPACE_SHARED || space == PTX_SPACE_LOCAL || space == PTX_SPACE_PARAM)
        r.address = window + (uint64_t)(int32_t)details->address;
    if (space == PTX_SPACE_SHARED) {
        const emu_region *array = emu_nearest_shared_array(block, r.address);
        details->distance =
            describe_miss(out, &r, array->start, array->size,
                          block->shared.array_count > 1 ? "a shared array" : "shared memory");
        return EMU_FAULT_SHARED_BOUNDS;
    }
    if (space == PTX_SPACE_LOCAL || space == PTX_SPACE_PARAM) {
        bool is_local = space == PTX_SPACE_LOCAL;
        uint64_t size = is_local ? block->stacks[thread->warp->number].top[thread->lane]
                                 : block->launch->parameters.size;
        details->distance =
            describe_miss(out, &r, window, size, is_local ? "a stack" : "parameters");
        return EMU_FAULT_LOCAL_BOUNDS;
    }
    const emu_allocation *allocation = details->allocation = allocation_to_blame(block, r.address);
    if (!allocation) {
        text_add(out, r.address < MIB                    ? ", through a null pointer"
                      : emu_is_device_address(r.address) ? ", which is in no allocation"
                                                         : ", which is not the device's memory");
        return EMU_FAULT_GLOBAL_BOUNDS;
    }
    details->distance =
        describe_miss(out, &r, allocation->address, allocation->size, noun_for(allocation));
    text_add(out, allocation->is_freed ? " that was freed" : "");
    return allocation->is_freed && r.address - allocation->address < allocation->size
               ? EMU_FAULT_USE_AFTER_FREE
               : EMU_FAULT_GLOBAL_BOUNDS;
}

static bool raise_access(const emu_thread *thread, const request *r) {
    static const char *const verbs[] = {"read", "write", "atomic update"};
    emu_fault details = {0};
    text message = {0};
    text_printf(&message, "%s of %u byte%s at ", verbs[r->kind], r->size, plural(r->size));
    emu_fault_kind kind = describe_address(thread, *r, &message, &details);
    if (!is_allowed(r, emu_space_of(r->address))) {
        kind = EMU_FAULT_INVALID_ADDRESS_SPACE;
        text_printf(&message, ": %s cannot be used on that space",
                    thread->op->location->instruction);
    } else if (r->address & (r->alignment - 1)) {
        kind = EMU_FAULT_MISALIGNED;
        text_printf(&message, ", is not aligned to %u bytes", r->alignment);
    }
    emu_raise(thread->op, thread->warp, thread->lane, kind, "%s", text_string(&message));
    text_free(&message);
    emu_fault *fault = &thread->warp->block->fault;
    fault->address = details.address;
    fault->allocation = details.allocation;
    fault->distance = details.distance;
    fault->size = r->size;
    fault->is_write = r->kind != EMU_ACCESS_READ;
    return false;
}

/* Checks */

static bool grow_to_hold(emu_block *block, const request *r) {
    ptxa_device *device = block->launch->device;
    emu_allocation *below = emu_allocation_below(device, r->address);
    if (!below || !below->is_growable || r->address - below->address + r->size <= below->size ||
        !emu_grow_allocation(device, below, r->address - below->address + r->size))
        return false;
    emu_refresh_caches(block);
    return true;
}

/* Leaves the access's region in `region`, or faults. */
static bool check_region(const emu_thread *thread, const request *r, emu_region *region) {
    emu_block *block = thread->warp->block;
    if (!(r->address & (r->alignment - 1)) &&
        (find_region(block, r, region) ||
         (grow_to_hold(block, r) && find_region(block, r, region))))
        return true;
    return raise_access(thread, r);
}

/* Copies between `bytes` and the thread's stack. */
static bool access_stack(const emu_thread *thread, const request *r, uint8_t *bytes) {
    const emu_stack *stack = &thread->warp->block->stacks[thread->warp->number];
    uint64_t offset = r->address - EMU_LOCAL_WINDOW;
    if (!is_allowed(r, PTX_SPACE_LOCAL) || (offset & (r->alignment - 1)) ||
        offset + r->size > stack->top[thread->lane])
        return raise_access(thread, r);
    for (uint32_t done = 0; done < r->size; done += EMU_NARROW) {
        uint8_t *word = emu_stack_byte(stack, thread->lane, (uint32_t)offset + done);
        bool is_read = r->kind == EMU_ACCESS_READ;
        memcpy(is_read ? bytes + done : word, is_read ? word : bytes + done,
               min_u64(r->size, EMU_NARROW));
    }
    return true;
}

/* Gathers the lanes that use one region, to tell the observer of them together. */
typedef struct {
    emu_access_event event;
    uint64_t offsets[EMU_LANES];
} batch;

/* Where some of a region's bytes are, as an observer counts. */
static uint64_t observed_offset(const emu_block *block, const emu_region *region,
                                const uint8_t *bytes) {
    return (uintptr_t)bytes -
           (uintptr_t)(region->allocation ? region->bytes : block->shared.contents.bytes);
}

static void begin_batch(batch *b, const emu_op *op, const emu_warp *warp, const request *r) {
    b->event = (emu_access_event){.actor = {&warp->block->view, op->location, warp->number, 0},
                                  .kind = r->kind,
                                  .decides_loop = op->flags & EMU_DECIDES_LOOP,
                                  .size = r->size,
                                  .offsets = b->offsets};
}

static void flush_batch(batch *b, const emu_block *block, const emu_region *region) {
    b->event.allocation = region->allocation;
    if (b->event.actor.lanes && block->observer && block->observer->accessed &&
        region->start != EMU_PARAMETER_WINDOW)
        block->observer->accessed(block->observer->context, &b->event);
    b->event.actor.lanes = b->event.failed = b->event.unchanged = 0;
}

void emu_report_read(const emu_op *op, const emu_warp *warp, const emu_access_cache *cache,
                     const uint32_t *offsets) {
    request r = request_of(op);
    batch b;
    begin_batch(&b, op, warp, &r);
    b.event.order = emu_memory_of(op)->order;
    b.event.scope = emu_memory_of(op)->scope;
    b.event.actor.lanes = warp->mask;
    uint64_t start = observed_offset(warp->block, &cache->region, cache->origin);
    for (unsigned lane = 0; lane < EMU_LANES; lane++)
        b.offsets[lane] = start + offsets[lane];
    flush_batch(&b, warp->block, &cache->region);
}

static uint8_t *locate(const emu_thread *thread, const request *r, bool is_observed) {
    emu_region region = {0};
    if (!check_region(thread, r, &region))
        return NULL;
    uint8_t *bytes = region.bytes + (r->address - region.start);
    ptx_space space = emu_space_of(r->address);
    if (space == PTX_SPACE_SHARED ||
        space == PTX_SPACE_GLOBAL) /* which allow every kind of access */
        thread->warp->block->located[space == PTX_SPACE_SHARED] = region;
    if (is_observed && thread->warp->block->observer) {
        batch b;
        begin_batch(&b, thread->op, thread->warp, r);
        b.event.actor.lanes = 1u << thread->lane;
        b.offsets[thread->lane] = observed_offset(thread->warp->block, &region, bytes);
        flush_batch(&b, thread->warp->block, &region);
    }
    return bytes;
}

uint8_t *emu_locate_anew(const emu_op *op, const emu_warp *warp, unsigned lane,
                         const emu_access *access) {
    bool is_local = emu_space_of(access->address) == PTX_SPACE_LOCAL;
    request r = {access->address, access->size, access->alignment, access->kind,
                 is_local ? PTX_SPACE_GLOBAL : PTX_SPACE_GENERIC};
    return locate(&(emu_thread){op, warp, lane}, &r, !access->is_unobserved);
}

bool emu_shared_offset(const emu_warp *warp, uint64_t address, uint32_t *offset) {
    const emu_region *array = emu_nearest_shared_array(warp->block, address);
    *offset =
        (uint32_t)(observed_offset(warp->block, array, array->bytes) + address - array->start);
    return emu_space_of(address) == PTX_SPACE_SHARED;
}

bool emu_peek(const emu_thread *thread, uint64_t address, uint32_t size, void *out) {
    request r = {address, size, size, EMU_ACCESS_READ, PTX_SPACE_GENERIC};
    if (emu_space_of(address) == PTX_SPACE_LOCAL)
        return access_stack(thread, &r, out);
    const uint8_t *bytes = locate(thread, &r, true);
    return bytes && memcpy(out, bytes, size);
}

/* Moving values */

static void fill_registers(const emu_op *op, const emu_warp *warp, unsigned lane,
                           const uint8_t *bytes) {
    const emu_memory_op *access = emu_memory_of(op);
    size_t size = emu_type_bits(access->type) / 8;
    bool is_signed = emu_type_is_signed(access->type);
    for (unsigned i = 0; i < access->parts; i++, bytes += size) {
        if (size == 4)
            emu_lanes32(warp, op->dst[i])[lane] = *(const emu_lane32 *)bytes;
        else if (size == 8)
            emu_lanes64(warp, op->dst[i])[lane] = *(const emu_lane64 *)bytes;
        else if (size == 2)
            emu_lanes32(warp, op->dst[i])[lane] =
                is_signed ? (uint32_t)(int16_t) * (const emu_lane16 *)bytes
                          : *(const emu_lane16 *)bytes;
        else
            emu_lanes32(warp, op->dst[i])[lane] = is_signed ? (uint32_t)(int8_t)*bytes : *bytes;
    }
}

/* Returns whether the bytes were so already. */
static bool store_registers(const emu_op *op, const emu_warp *warp, unsigned lane, uint8_t *bytes) {
    const emu_memory_op *access = emu_memory_of(op);
    size_t size = emu_type_bits(access->type) / 8;
    bool is_same = true;
    for (unsigned i = 0; i < access->parts; i++, bytes += size) {
        uint64_t value = emu_get(warp, op->src[EMU_FIRST_VALUE + i], lane);
        if (size == 4) {
            is_same &= *(emu_lane32 *)bytes == value;
            *(emu_lane32 *)bytes = (uint32_t)value;
        } else if (size == 8) {
            is_same &= *(emu_lane64 *)bytes == value;
            *(emu_lane64 *)bytes = value;
        } else if (size == 2) {
            is_same &= *(emu_lane16 *)bytes == (uint16_t)value;
            *(emu_lane16 *)bytes = (uint16_t)value;
        } else {
            is_same &= *bytes == (uint8_t)value;
            *bytes = (uint8_t)value;
        }
    }
    return is_same;
}

static bool access_local(const emu_thread *thread, const request *r) {
    _Alignas(8) uint8_t bytes[EMU_MAX_ACCESS] = {0};
    if (r->kind == EMU_ACCESS_WRITE)
        store_registers(thread->op, thread->warp, thread->lane, bytes);
    if (!access_stack(thread, r, bytes))
        return false;
    if (r->kind == EMU_ACCESS_READ)
        fill_registers(thread->op, thread->warp, thread->lane, bytes);
    return true;
}

static void access_region(const emu_thread *thread, const request *r, const emu_region *region,
                          batch *b) {
    static const uint32_t no_offsets[EMU_LANES];
    uint32_t own = 1u << thread->lane;
    uint8_t *bytes = region->bytes + (r->address - region->start);
    b->offsets[thread->lane] = observed_offset(thread->warp->block, region, bytes);
    b->event.actor.lanes |= own;
    if (r->kind == EMU_ACCESS_READ) {
        fill_registers(thread->op, thread->warp, thread->lane, bytes);
    } else if (r->kind == EMU_ACCESS_WRITE) {
        b->event.unchanged |=
            store_registers(thread->op, thread->warp, thread->lane, bytes) ? own : 0;
    } else {
        emu_warp alone = *thread->warp;
        alone.mask = own;
        b->event.failed |= emu_update_lanes(thread->op, &alone, region, bytes, no_offsets);
    }
}

bool emu_access_lanes(const emu_op *op, const emu_warp *warp) {
    const emu_memory_op *access = emu_memory_of(op);
    request r = request_of(op);
    emu_region region = {0};
    batch b;
    begin_batch(&b, op, warp, &r);
    b.event.order = access->order;
    b.event.scope = access->scope;
    if (access->order >= EMU_ORDER_RELEASE)
        emu_fence_host();
    bool ok = true;
    for (uint32_t rest = warp->mask; ok && rest; rest &= rest - 1) {
        emu_thread thread = {op, warp, emu_first_lane(rest)};
        r.address = emu_lane_address(op, warp, thread.lane);
        if (!emu_region_holds(&region, r.address, r.size) || (r.address & (r.size - 1))) {
            if (emu_space_of(r.address) == PTX_SPACE_LOCAL) {
                ok = access_local(&thread, &r);
                continue;
            }
            flush_batch(&b, warp->block, &region);
            ok = check_region(&thread, &r, &region);
        }
        if (ok)
            access_region(&thread, &r, &region, &b);
    }
    flush_batch(&b, warp->block, &region);
    if (access->order == EMU_ORDER_ACQUIRE)
        emu_fence_host();
    return ok;
}
