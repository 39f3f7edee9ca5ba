/* A forward data-flow analysis that propagates what is known of each bit (bits.h) to a fixed point.
 * When a branch turns out to diverge, the registers that its paths write become varying where the
 * paths reconverge (joins.h). */
#include "flow/divergence.h"

#include "flow/bits.h"
#include "flow/joins.h"
#include "flow/liveness.h"
#include "gpus/gpu.h"

#define MAX_PASSES 300 /* a value moves one loop, or one register of a rotation, in each */
#define LANE_BITS (GPU_WARP_SIZE - 1)

/* We take it that a thread's index in the grid fits an int. Else `index / 32` could diverge, since
 * negative numbers round the other way. */
#define MAX_BLOCK_INDEX (INT32_MAX / (4 * GPU_THREADS_PER_BLOCK))

/* The lattice's bottom, for a register that no path has reached yet. No real value has a bit that
 * is both known and varying. */
static const warp_bits unset = {UINT64_MAX, 0, UINT64_MAX};

/* A register that was last set to `base` + `addend`, in this run of a block. */
typedef struct {
    warp_bits base;
    uint64_t addend;
    uint64_t run;
} recent_sum;

typedef struct {
    const flow_graph *graph;
    flow_liveness liveness;
    warp_bits *at_start; /* indexed like liveness.registers */
    warp_bits *now;      /* by register, inside the block being run */
    recent_sum *sums;    /* by register, inside the block being run */
    uint64_t run;        /* counts the runs of blocks */
    warp_bits thread_index[3], block_size[3];
    bool *is_dirty; /* by block */
    bool *diverges; /* by instruction */
    join_finder joins;
    bool is_conservative;
} analysis;

bool flow_is_conditional_branch(const flow_insn *insn) {
    return (insn->control == FLOW_BRANCHES || insn->control == FLOW_LEAVES) &&
           (insn->conditional || insn->target_count > 1);
}

static bool reads_y_or_z(const flow_program *p) {
    for (size_t i = 0; i < p->insns.count; i++) {
        const flow_source *source = &p->insns.items[i].formula.sources[0];
        if (source->kind == FLOW_SOURCE_THREAD_INDEX && source->value)
            return true;
    }
    return false;
}

/* Works out which bits of threadIdx vary within a warp, which is 32 consecutive threads, counting x
 * first. */
static void set_block_shape(analysis *a, const uint32_t shape[3]) {
    uint64_t stride = 1;
    for (size_t d = 0; d < 3; d++) {
        uint64_t varying = UINT64_MAX;
        bool is_last = d == 2 || (shape[2] == 1 && (d == 1 || shape[1] == 1));
        if (stride % GPU_WARP_SIZE == 0)
            varying = 0;
        else if (GPU_WARP_SIZE % stride == 0 && (is_last || stride * shape[d] % GPU_WARP_SIZE == 0))
            varying = GPU_WARP_SIZE / stride - 1;
        a->thread_index[d] = bits_up_to(shape[d] - 1, varying);
        a->block_size[d] = bits_constant(shape[d]);
        stride *= shape[d];
    }
}

static flow_shape choose_shape(analysis *a, const uint32_t given[3]) {
    const flow_program *p = a->graph->program;
    const uint32_t *shape = given[0] ? given : p->block;
    if (shape[0] && shape[1] && shape[2]) {
        set_block_shape(a, shape);
        return FLOW_SHAPE_GIVEN;
    }
    if (p->is_kernel && !reads_y_or_z(p)) {
        a->thread_index[0] = bits_up_to(GPU_THREADS_PER_BLOCK - 1, LANE_BITS);
        a->block_size[0] = bits_up_to(GPU_THREADS_PER_BLOCK, 0);
        a->block_size[0].known |= LANE_BITS;
        return FLOW_SHAPE_1D;
    }
    for (size_t d = 0; d < 3; d++)
        a->thread_index[d] = bits_unknown(true);
    return FLOW_SHAPE_UNKNOWN;
}

static warp_bits read_register(const analysis *a, uint32_t reg) {
    warp_bits value = a->now[reg];
    flow_file file = a->graph->program->registers.items[reg].file;
    if (file == FLOW_UNIFORM || file == FLOW_UNIFORM_PREDICATE)
        value.varying = 0; /* the warp has only one */
    return value;
}

static warp_bits read_source(const analysis *a, flow_source source, unsigned width,
                             bool is_signed) {
    warp_bits value = bits_unknown(source.kind == FLOW_SOURCE_VARYING);
    switch (source.kind) {
    case FLOW_SOURCE_CONSTANT: value = bits_constant(source.value); break;
    case FLOW_SOURCE_REGISTER: value = read_register(a, (uint32_t)source.value); break;
    case FLOW_SOURCE_THREAD_INDEX: value = a->thread_index[source.value]; break;
    case FLOW_SOURCE_BLOCK_SIZE: value = a->block_size[source.value]; break;
    case FLOW_SOURCE_BLOCK_INDEX: value = bits_up_to(MAX_BLOCK_INDEX, 0); break;
    case FLOW_SOURCE_LANE: value = bits_up_to(LANE_BITS, LANE_BITS); break;
    default: break;
    }
    if (source.negated || source.inverted)
        value = bits_add(bits_not(value), bits_constant(source.negated));
    return bits_extend(value, width, is_signed);
}

/* A shuffle within the whole warp, from one lane, gives all threads the same. */
static warp_bits broadcast(warp_bits value, warp_bits lane, warp_bits segments) {
    bool from_one_lane = !lane.varying && bits_equal(segments, bits_constant(LANE_BITS));
    if (from_one_lane)
        value.varying = 0;
    else
        value.varying = value.varying ? ~value.known : 0;
    return value;
}

/* Compilers turn a signed `tid / 32 == 0` into `tid + 31 < 63`. The sum varies in all its bits, so
 * the addend moves to the other side, where nothing can wrap. */
static void move_addend(const analysis *a, flow_source source, unsigned width, warp_bits *sum,
                        warp_bits *bound) {
    const recent_sum *recent = source.kind == FLOW_SOURCE_REGISTER ? &a->sums[source.value] : NULL;
    uint64_t small = (uint64_t)1 << (width - 2);
    if (!recent || recent->run != a->run || bound->known != UINT64_MAX || bound->ones >= small ||
        recent->addend > bound->ones || ~recent->base.known >= small || recent->base.ones >= small)
        return;
    *sum = recent->base;
    *bound = bits_constant(bound->ones - recent->addend);
}

static bool order_varies(const analysis *a, const flow_formula *f, warp_bits x, warp_bits y) {
    if (!bits_order_varies(x, y, f->width))
        return false;
    if (x.varying)
        move_addend(a, f->sources[0], f->width, &x, &y);
    else
        move_addend(a, f->sources[1], f->width, &y, &x);
    return bits_order_varies(x, y, f->width);
}

static recent_sum sum_of(const analysis *a, const flow_formula *f) {
    if (f->op != FLOW_OP_ADD || f->sources[1].kind != FLOW_SOURCE_CONSTANT ||
        f->sources[2].kind != FLOW_SOURCE_CONSTANT || f->sources[2].value)
        return (recent_sum){0};
    return (recent_sum){read_source(a, f->sources[0], f->width, false),
                        read_source(a, f->sources[1], f->width, false).ones, a->run};
}

static warp_bits evaluate(const analysis *a, const flow_formula *f) {
    warp_bits x = read_source(a, f->sources[0], f->width, f->is_signed);
    warp_bits y = read_source(a, f->sources[1], f->width, f->is_signed);
    warp_bits z = read_source(a, f->sources[2], f->result_width, false);
    switch (f->op) {
    case FLOW_OP_ADD: return bits_add(bits_add(x, y), z);
    case FLOW_OP_MULTIPLY_ADD: return bits_add(bits_multiply(x, y), z);
    case FLOW_OP_SHIFT_ADD: return bits_add(bits_shift_left(x, y), z);
    case FLOW_OP_SHIFT_RIGHT: return bits_add(bits_shift_right(x, y, f->is_signed), z);
    case FLOW_OP_DIVIDE: return bits_divide(x, y);
    case FLOW_OP_LOGIC: return bits_logic(x, y, z, f->truth_table);
    case FLOW_OP_LESS: return bits_unknown(order_varies(a, f, x, y));
    case FLOW_OP_BROADCAST: return broadcast(x, y, z);
    default: return x;
    }
}

/* These two count the registers read by the instruction, and the sources of its formula, that may
 * vary. */
static size_t varying_reads(const analysis *a, const flow_insn *insn) {
    const flow_access *accesses = flow_accesses(a->graph->program, insn);
    size_t count = 0;
    for (uint32_t i = 0; i < insn->access_count; i++)
        if ((accesses[i].role & SASS_READ) && (accesses[i].views & FLOW_VIEW_EXACT))
            count += read_register(a, accesses[i].reg).varying != 0;
    return count;
}

static size_t varying_sources(const analysis *a, const flow_formula *f, bool in_registers) {
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(f->sources); i++) {
        flow_source source = f->sources[i];
        if (source.kind == FLOW_SOURCE_REGISTER && in_registers)
            count += read_register(a, (uint32_t)source.value).varying != 0;
        else if (source.kind != FLOW_SOURCE_REGISTER && !in_registers)
            count += read_source(a, source, f->width, false).varying != 0;
    }
    return count;
}

/* Applies the instruction to the registers. Returns whether the threads may disagree on its guard,
 * or on where it branches. */
static bool run_insn(analysis *a, const flow_insn *insn) {
    const flow_formula *f = &insn->formula;
    size_t varying = varying_reads(a, insn);
    bool is_guarded = insn->guard != FLOW_NONE;
    bool guard_varies = is_guarded && read_register(a, insn->guard).varying;
    warp_bits others =
        bits_unknown(f->op == FLOW_OP_VARYING || (varying && f->op != FLOW_OP_UNIFORM));
    warp_bits result = others;
    recent_sum sum = {0};
    if (f->op > FLOW_OP_PURE) {
        others = bits_unknown(varying || varying_sources(a, f, false));
        if (varying <= varying_sources(a, f, true)) {
            result = bits_extend(evaluate(a, f), f->result_width, false);
            sum = sum_of(a, f);
        }
    }

    const flow_access *accesses = flow_accesses(a->graph->program, insn);
    for (uint32_t i = 0; i < insn->access_count; i++) {
        if (!(accesses[i].role & SASS_WRITE) || !(accesses[i].views & FLOW_VIEW_EXACT))
            continue;
        uint32_t reg = accesses[i].reg;
        warp_bits value = reg == f->result    ? result
                          : reg == f->nonzero ? bits_unknown(result.varying)
                                              : others;
        if (is_guarded)
            value = guard_varies ? bits_unknown(true) : bits_join(a->now[reg], value);
        a->now[reg] = value;
        a->sums[reg] = reg == f->result && !is_guarded ? sum : (recent_sum){0};
    }
    return flow_is_conditional_branch(insn) ? varying && f->op != FLOW_OP_UNIFORM : guard_varies;
}

static void merge_into_block(analysis *a, uint32_t block, uint32_t index, warp_bits value,
                             bool is_back_edge) {
    warp_bits *held = &a->at_start[a->liveness.starts[block] + index];
    if (!bits_equal(*held, unset))
        value = is_back_edge ? bits_widen(*held, value) : bits_join(*held, value);
    a->is_dirty[block] |= !bits_equal(*held, value);
    *held = value;
}

static void mark_varying_at_join(void *context, uint32_t block, const uint32_t *written,
                                 uint32_t stamp) {
    analysis *a = context;
    flow_list live = flow_live_at_start(&a->liveness, block);
    for (uint32_t i = 0; i < live.count; i++)
        if (!written || written[live.items[i]] == stamp)
            merge_into_block(a, block, i, bits_unknown(true), false);
}

/* Falls back on the conservative answer: every live register varies wherever paths meet. */
static void assume_all_joins_vary(analysis *a) {
    for (uint32_t b = 0; !a->is_conservative && b < a->graph->block_count; b++)
        if (a->graph->blocks[b].predecessors.count > 1)
            mark_varying_at_join(a, b, NULL, 0);
    a->is_conservative = true;
}

static void run_block(analysis *a, uint32_t b) {
    const flow_graph *g = a->graph;
    const flow_block *block = &g->blocks[b];
    a->run++;
    flow_list live = flow_live_at_start(&a->liveness, b);
    for (uint32_t i = 0; i < live.count; i++)
        a->now[live.items[i]] = a->at_start[a->liveness.starts[b] + i];
    for (uint32_t i = block->first; i < block->end; i++) {
        const flow_insn *insn = &g->program->insns.items[i];
        if (!run_insn(a, insn) || a->diverges[i])
            continue;
        a->diverges[i] = true;
        if (flow_is_conditional_branch(insn) && !a->is_conservative &&
            !join_finder_split(&a->joins, b))
            assume_all_joins_vary(a);
    }
    for (uint32_t i = 0; i < block->successors.count; i++) {
        uint32_t next = block->successors.items[i];
        live = flow_live_at_start(&a->liveness, next);
        for (uint32_t j = 0; j < live.count; j++)
            merge_into_block(a, next, j, a->now[live.items[j]],
                             g->blocks[next].rank <= block->rank);
    }
}

/* Sets the entry state. A kernel's registers start uniform, but other functions get arguments that
 * may vary. */
static void start(analysis *a) {
    const flow_graph *g = a->graph;
    for (uint32_t i = 0; i < a->liveness.starts[g->block_count]; i++)
        a->at_start[i] = unset;
    flow_list entries = g->blocks[FLOW_ROOT].successors;
    for (uint32_t i = 0; i < entries.count; i++) {
        uint32_t b = entries.items[i];
        bool has_arguments = !g->program->is_kernel || g->blocks[b].first;
        for (uint32_t j = 0; j < flow_live_at_start(&a->liveness, b).count; j++)
            merge_into_block(a, b, j, bits_unknown(has_arguments), false);
    }
    memset(a->is_dirty, true, g->block_count * sizeof *a->is_dirty);
}

static void run(analysis *a) {
    flow_list order = a->graph->order;
    bool ran = true;
    for (size_t pass = 0; ran; pass++) {
        if (pass == MAX_PASSES)
            assume_all_joins_vary(a);
        ran = false;
        for (uint32_t rank = 1; rank < order.count; rank++) {
            if (!a->is_dirty[order.items[rank]])
                continue;
            a->is_dirty[order.items[rank]] = false;
            run_block(a, order.items[rank]);
            ran = true;
        }
    }
}

fatbin_error *flow_divergence(const flow_graph *g, const uint32_t block[3], flow_shape *shape,
                              bool **out) {
    *out = NULL;
    analysis a = {.graph = g};
    fatbin_error *error = flow_liveness_find(g, FLOW_VIEW_EXACT, &a.liveness);
    if (error)
        return error;
    arena memory = {0};
    a.at_start = arena_alloc(&memory, a.liveness.starts[g->block_count], sizeof *a.at_start);
    a.now = arena_alloc(&memory, g->program->registers.count, sizeof *a.now);
    a.sums = arena_alloc(&memory, g->program->registers.count, sizeof *a.sums);
    a.is_dirty = arena_alloc(&memory, g->block_count, sizeof *a.is_dirty);
    if (a.at_start && a.now && a.sums && a.is_dirty &&
        join_finder_start(&a.joins, g, &memory, mark_varying_at_join, &a))
        *out = a.diverges = calloc(g->program->insns.count + 1, sizeof *a.diverges);
    if (*out) {
        *shape = choose_shape(&a, block);
        start(&a);
        run(&a);
    }
    arena_free(&memory);
    flow_liveness_free(&a.liveness);
    return *out ? NULL : error_no_memory();
}
