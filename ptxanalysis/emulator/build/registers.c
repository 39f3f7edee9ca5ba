/* Giving values registers. The fewer there are, the more warps fit the host's first cache.
 *
 * A region is straight-line code in which a group of lanes cannot stop or split. A value that lives
 * in one region is transient: no other group of the warp can be using its register, so all 32 lanes
 * may be written. The other values are persistent, and each lane of their registers belongs to that
 * lane alone. Both kinds are assigned by a linear scan, and a function's persistent registers come
 * after those of all that it calls. */
#include "emulator/build/passes.h"

#include "base/error.h"

#define MAX_WARP_BYTES (64 * MIB)
#define MAX_WALKED_EDGES (32 * MIB) /* in a function, since values times blocks can be vast */
#define CACHE_LINE 64
#define NONE UINT32_MAX

typedef enum {
    AREA_UNUSED,
    AREA_TRANSIENT,
    AREA_PERSISTENT,
    AREA_FIXED,
    AREA_COMMON,
    AREA_COUNT
} area;
enum { WIDTHS = 3 };

typedef struct {
    uint32_t counts[AREA_COUNT][WIDTHS];
    uint32_t starts[AREA_COUNT][WIDTHS];
} layout;

static size_t pool_of(const emu_value *value) {
    return value->width / EMU_NARROW;
}

static uint32_t slot_bytes(size_t pool) {
    return pool ? (uint32_t)pool * EMU_NARROW * EMU_LANES : sizeof(uint32_t);
}

/* Liveness. Operation i reads at position 2i, and writes at 2i + 1. */

typedef struct {
    uint32_t start, end;
    uint32_t region;               /* the one in which it appears; NONE if there are several */
    uint32_t latest_block;         /* that reads or writes it, from 1 */
    uint32_t latest_kill;          /* that overwrites it, from 1 */
    uint32_t exposed, killed;      /* lists of blocks that read it first, or overwrite it */
    uint32_t next_start, next_end; /* lists of values, from 1 */
    bool appears, needs_clearing;
} lifetime;

typedef struct {
    uint32_t block, next; /* links count from 1 */
} block_link;

typedef struct {
    emu_builder *builder;
    emu_function *function;
    arena memory;
    lifetime *lifetimes; /* by value, from the function's first */
    ARRAY(block_link) links;
    uint32_t block, region;
    uint32_t *first_predecessor, *predecessors; /* blocks count from the function's first */
    uint32_t *live_in, *kills;                  /* by block: the latest value that it holds for */
    uint32_t *pending;
    uint64_t walked_edges;
} allocator;

static lifetime *lifetime_of(const allocator *a, emu_reg reg) {
    const emu_value *value = emu_value_of(a->builder, reg);
    bool is_own = reg.offset >= a->function->first_value && reg.offset < a->function->end_value;
    if (!is_own || value->level != EMU_VARYING || value->is_transfer)
        return NULL;
    return &a->lifetimes[reg.offset - a->function->first_value];
}

static void extend(lifetime *life, uint32_t position) {
    life->start = life->appears && life->start < position ? life->start : position;
    life->end = life->end > position ? life->end : position;
    life->appears = true;
}

static void link_block(allocator *a, uint32_t *list) {
    if (emu_check_memory(a->builder, array_push(&a->links, (block_link){a->block, *list})))
        *list = (uint32_t)a->links.count;
}

static void note(allocator *a, emu_reg reg, uint32_t position, bool overwrites) {
    lifetime *life = lifetime_of(a, reg);
    if (!life)
        return;
    life->region = life->appears && life->region != a->region ? NONE : a->region;
    extend(life, position);
    if (!overwrites && life->latest_block != a->block + 1) {
        link_block(a, &life->exposed);
        life->region = NONE;
    }
    if (overwrites && life->latest_kill != a->block + 1) {
        link_block(a, &life->killed);
        life->latest_kill = a->block + 1;
    }
    life->latest_block = a->block + 1;
}

static void note_op(allocator *a, const emu_op *op, uint32_t position) {
    bool may_stop = (op->flags & (EMU_MEMBERS | EMU_ALIGNED)) ||
                    ((op->flags & EMU_CONTROL) && !emu_is_branch(op));
    bool is_guarded = op->flags & EMU_GUARDED;
    a->region += may_stop;
    if (is_guarded)
        note(a, op->guard, position, false);
    for (unsigned i = 0; i < op->src_count; i++)
        note(a, op->src[i], position, false);
    /* Only the simplest operations have their result put over one of their sources. */
    bool is_simple = op->dst_count == 1 && !(op->flags & EMU_EFFECT);
    for (unsigned i = 0; i < op->dst_count; i++) {
        bool overwrites = !is_guarded || emu_value_of(a->builder, op->dst[i])->is_scratch;
        note(a, op->dst[i], position + is_simple, overwrites);
    }
    a->region += may_stop;
}

static const emu_basic_block *block_at(const allocator *a, uint32_t block) {
    return &a->builder->blocks.items[a->function->first_block + block];
}

static bool find_predecessors(allocator *a, uint32_t count) {
    const uint32_t *edges = a->builder->edges.items;
    uint32_t first_edge = block_at(a, 0)->first_edge, end_edge = block_at(a, count - 1)->end_edge;
    a->first_predecessor = arena_alloc(&a->memory, count + 2, sizeof(uint32_t));
    a->predecessors = arena_alloc(&a->memory, end_edge - first_edge, sizeof(uint32_t));
    if (!a->first_predecessor || !a->predecessors)
        return false;
    uint32_t *next = a->first_predecessor + 1;
    for (uint32_t i = first_edge; i < end_edge; i++)
        next[edges[i] - a->function->first_block + 1]++;
    for (uint32_t block = 0; block < count; block++)
        next[block + 1] += next[block];
    for (uint32_t block = 0; block < count; block++)
        for (uint32_t i = block_at(a, block)->first_edge; i < block_at(a, block)->end_edge; i++)
            a->predecessors[next[edges[i] - a->function->first_block]++] = block;
    return true;
}

/* Walks back from each block that reads the value first, to those that give it. */
static void extend_backwards(allocator *a, lifetime *life, uint32_t mark) {
    if (a->walked_edges > MAX_WALKED_EDGES) {
        /* It is always safe for a value to live throughout. */
        extend(life, 2 * block_at(a, 0)->first_op);
        extend(life, 2 * a->builder->blocks.items[a->function->end_block - 1].end_op);
        life->needs_clearing = true;
        return;
    }
    uint32_t pending_count = 0;
    for (uint32_t link = life->killed; link; link = a->links.items[link - 1].next)
        a->kills[a->links.items[link - 1].block] = mark;
    for (uint32_t link = life->exposed; link; link = a->links.items[link - 1].next) {
        a->pending[pending_count++] = a->links.items[link - 1].block;
        a->live_in[a->links.items[link - 1].block] = mark;
    }
    while (pending_count) {
        uint32_t block = a->pending[--pending_count];
        extend(life, 2 * block_at(a, block)->first_op);
        life->needs_clearing |= block == 0;
        for (uint32_t i = a->first_predecessor[block]; i < a->first_predecessor[block + 1]; i++) {
            uint32_t before = a->predecessors[i];
            a->walked_edges++;
            extend(life, 2 * block_at(a, before)->end_op);
            if (a->kills[before] != mark && a->live_in[before] != mark) {
                a->live_in[before] = mark;
                a->pending[pending_count++] = before;
            }
        }
    }
}

static bool find_lifetimes(allocator *a) {
    uint32_t block_count = a->function->end_block - a->function->first_block;
    uint32_t value_count = a->function->end_value - a->function->first_value;
    a->lifetimes = arena_alloc(&a->memory, value_count, sizeof *a->lifetimes);
    a->live_in = arena_alloc(&a->memory, block_count, sizeof(uint32_t));
    a->kills = arena_alloc(&a->memory, block_count, sizeof(uint32_t));
    a->pending = arena_alloc(&a->memory, block_count, sizeof(uint32_t));
    if (!a->lifetimes || !a->live_in || !a->kills || !a->pending ||
        !find_predecessors(a, block_count))
        return false;
    for (a->block = 0; a->block < block_count; a->block++, a->region++)
        for (uint32_t i = block_at(a, a->block)->first_op; i < block_at(a, a->block)->end_op; i++)
            if (!emu_is_dropped(&a->builder->ops.items[i]))
                note_op(a, &a->builder->ops.items[i], 2 * i);
    for (uint32_t i = 0; i < value_count && !a->builder->is_out_of_memory; i++)
        if (a->lifetimes[i].exposed)
            extend_backwards(a, &a->lifetimes[i], i + 1);
    return !a->builder->is_out_of_memory;
}

/* The scan */

typedef struct {
    uint32_t next;  /* slot that has never been used */
    uint32_t *free; /* the latest last, since that is still in the cache */
    uint32_t free_count;
} slot_pool;

typedef struct {
    uint32_t starting, ending;
} events;

static bool scan(allocator *a, slot_pool pools[][WIDTHS]) {
    const emu_function *function = a->function;
    uint32_t first = 2 * block_at(a, 0)->first_op;
    uint32_t count = 2 * a->builder->blocks.items[function->end_block - 1].end_op - first + 1;
    events *at = arena_alloc(&a->memory, count, sizeof *at);
    if (!at)
        return false;
    emu_value *values = a->builder->values.items + function->first_value;
    for (uint32_t i = 0; i < function->end_value - function->first_value; i++) {
        lifetime *life = &a->lifetimes[i];
        if (!life->appears)
            continue;
        values[i].area = life->region == NONE ? AREA_PERSISTENT : AREA_TRANSIENT;
        life->next_start = at[life->start - first].starting;
        life->next_end = at[life->end - first].ending;
        at[life->start - first].starting = at[life->end - first].ending = i + 1;
    }
    for (uint32_t position = 0; position < count; position++) {
        for (uint32_t i = at[position].starting; i; i = a->lifetimes[i - 1].next_start) {
            slot_pool *pool = &pools[values[i - 1].area][pool_of(&values[i - 1])];
            values[i - 1].slot = pool->free_count ? pool->free[--pool->free_count] : pool->next++;
        }
        for (uint32_t i = at[position].ending; i; i = a->lifetimes[i - 1].next_end) {
            slot_pool *pool = &pools[values[i - 1].area][pool_of(&values[i - 1])];
            pool->free[pool->free_count++] = values[i - 1].slot;
        }
    }
    return true;
}

/* The function that keeps the figures for all of a cycle. */
static emu_function *head_of(const emu_builder *builder, emu_function *function) {
    return function->cycle ? &builder->functions.items[function->cycle] : function;
}

/* A call within a cycle saves the caller's registers, so only other callees' are in the way. */
static uint32_t first_persistent_slot(const allocator *a, size_t pool) {
    uint64_t first = 0;
    for (uint32_t i = a->function->first_callee; i < a->function->end_callee; i++) {
        emu_function *callee = &a->builder->functions.items[a->builder->callees.items[i]];
        if (!callee->cycle || callee->cycle != a->function->cycle)
            first = max_u64(first, head_of(a->builder, callee)->slot_end[pool]);
    }
    return (uint32_t)first;
}

/* Lists the values that may be read before they are written, which are cleared so that runs repeat,
 * and one value in each persistent register, to be saved around recursive calls. */
static bool fill_lists(allocator *a, slot_pool *persistent) {
    emu_reg_list *cleared = a->function->cleared, *spilled = a->function->spilled;
    uint32_t count = a->function->end_value - a->function->first_value;
    emu_reg *found = arena_alloc(&a->memory, count, sizeof *found);
    bool *is_listed[WIDTHS];
    for (size_t pool = 0; pool < WIDTHS; pool++)
        if (!found ||
            !(is_listed[pool] = arena_alloc(&a->memory, persistent[pool].next, sizeof(bool))))
            return false;
    size_t cleared_count = 0, spilled_count = 0;
    for (uint32_t i = 0; cleared && i < count; i++)
        if (a->lifetimes[i].needs_clearing)
            found[cleared_count++] = emu_reg_of(a->builder, a->function->first_value + i);
    arena *memory = &a->builder->program->memory;
    if (cleared)
        *cleared =
            (emu_reg_list){cleared_count, arena_copy(memory, found, cleared_count, sizeof *found)};
    for (uint32_t i = 0; spilled && i < count; i++) {
        const emu_value *value = &a->builder->values.items[a->function->first_value + i];
        if (value->area == AREA_PERSISTENT && !is_listed[pool_of(value)][value->slot]) {
            is_listed[pool_of(value)][value->slot] = true;
            found[spilled_count++] = emu_reg_of(a->builder, a->function->first_value + i);
        }
    }
    if (spilled)
        *spilled =
            (emu_reg_list){spilled_count, arena_copy(memory, found, spilled_count, sizeof *found)};
    return (!cleared || cleared->regs) && (!spilled || spilled->regs);
}

static bool assign_function(allocator *a, layout *l) {
    slot_pool pools[AREA_PERSISTENT + 1][WIDTHS] = {0};
    for (size_t pool = 0; pool < WIDTHS; pool++) {
        pools[AREA_PERSISTENT][pool].next = first_persistent_slot(a, pool);
        for (area kind = AREA_TRANSIENT; kind <= AREA_PERSISTENT; kind++) {
            pools[kind][pool].free = arena_alloc(
                &a->memory, a->function->end_value - a->function->first_value, sizeof(uint32_t));
            if (!pools[kind][pool].free)
                return false;
        }
    }
    if (!find_lifetimes(a) || !scan(a, pools))
        return false;
    for (size_t pool = 0; pool < WIDTHS; pool++) {
        uint32_t *end = &head_of(a->builder, a->function)->slot_end[pool];
        *end = (uint32_t)max_u64(*end, pools[AREA_PERSISTENT][pool].next);
        for (area kind = AREA_TRANSIENT; kind <= AREA_PERSISTENT; kind++)
            l->counts[kind][pool] =
                (uint32_t)max_u64(l->counts[kind][pool], pools[kind][pool].next);
    }
    return fill_lists(a, pools[AREA_PERSISTENT]);
}

/* Offsets */

static void keep_for_launch(emu_builder *builder, layout *l, emu_reg reg) {
    emu_value *value = emu_value_of(builder, reg);
    if (value->area != AREA_UNUSED)
        return;
    value->area = value->level & EMU_BY_THREAD ? AREA_FIXED : AREA_COMMON;
    value->slot = l->counts[value->area][pool_of(value)]++;
}

static void keep_others_for_launch(emu_builder *builder, layout *l, const emu_op *ops,
                                   size_t count) {
    for (size_t index = 0; index < count; index++) {
        const emu_op *op = &ops[index];
        if (emu_is_dropped(op))
            continue;
        for (unsigned i = 0; i < op->dst_count; i++)
            keep_for_launch(builder, l, op->dst[i]);
        for (unsigned i = 0; i < op->src_count; i++)
            keep_for_launch(builder, l, op->src[i]);
        if (op->flags & EMU_GUARDED)
            keep_for_launch(builder, l, op->guard);
    }
}

static uint64_t lay_out(layout *l, area first, area last) {
    uint64_t bytes = 0;
    for (size_t pool = 0; pool < WIDTHS; pool++) {
        for (area kind = first; kind <= last; kind++) {
            l->starts[kind][pool] = (uint32_t)bytes;
            bytes += (uint64_t)l->counts[kind][pool] * slot_bytes(pool);
        }
        bytes = align_up(bytes, CACHE_LINE);
    }
    return bytes;
}

fatbin_error *emu_assign_registers(emu_builder *builder) {
    layout l = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < builder->functions.count; i++) {
        allocator a = {builder, &builder->functions.items[builder->function_order[i]]};
        ok = assign_function(&a, &l);
        array_free(&a.links);
        arena_free(&a.memory);
    }
    if (!ok)
        return error_no_memory();
    keep_others_for_launch(builder, &l, builder->ops.items, builder->ops.count);
    keep_others_for_launch(builder, &l, builder->hoisted.items, builder->hoisted.count);

    /* An odd number of lines, so that the warps' copies of a register fall in different sets. */
    uint64_t warp_bytes = lay_out(&l, AREA_TRANSIENT, AREA_FIXED) | CACHE_LINE;
    uint64_t common_bytes = lay_out(&l, AREA_COMMON, AREA_COMMON);
    if (max_u64(warp_bytes, common_bytes) > MAX_WARP_BYTES)
        return error_new(FATBIN_ERR_LIMIT, "its live registers take more than 64 MiB a warp");
    builder->program->warp_bytes = (uint32_t)warp_bytes;
    builder->program->common_bytes = (uint32_t)common_bytes;
    for (size_t i = 0; i < builder->values.count; i++) {
        emu_value *value = &builder->values.items[i];
        size_t pool = pool_of(value);
        value->slot = l.starts[value->area][pool] + value->slot * slot_bytes(pool);
    }
    return NULL;
}

bool emu_has_register(const emu_builder *builder, emu_reg value) {
    return emu_value_of(builder, value)->area != AREA_UNUSED;
}

bool emu_is_transient(const emu_builder *builder, emu_reg value) {
    return emu_value_of(builder, value)->area == AREA_TRANSIENT;
}

emu_reg emu_register_of(const emu_builder *builder, emu_reg reg) {
    const emu_value *value = emu_value_of(builder, reg);
    return (emu_reg){value->slot, value->area == AREA_COMMON ? 0 : -1, value->width};
}
