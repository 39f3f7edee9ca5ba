/* Launches. Blocks run one after another, each to its end, unless they wait: then more are made
 * resident, as many as the GPU would hold, and all take turns. */
#include "emulator/core/launch.h"

#include "base/error.h"
#include "emulator/core/module.h"
#include "emulator/core/stack.h"
#include "emulator/core/workers.h"

#include <fenv.h>
#include <inttypes.h>

#define MIN_SPARE_STACK (64 * KIB) /* our frames are not the GPU's, so the limit is generous */
#define WORKSPACE_BYTES 64
#define SHUFFLE_WINDOW 8 /* blocks that poll may wait for earlier ones, so they stay close */
#define ROUNDS_BEFORE_MORE_BLOCKS 64 /* rounds of waiting, before more blocks are made resident */
#define FIRST_WATCHED_ROUND 8        /* and then each power of two */
#define WATCHED_ROUNDS 7
#define LONGEST_TIMEOUT (10 * UINT64_C(1000000000)) /* cycles, of a nanosecond each */
#define STEPS_BEFORE_YIELDING (1u << 20)
#define STEPS_WORTH_THREADS 30000 /* waking a thread takes about as long as these */
#define MAX_SPARE_BLOCKS 64

/* Shapes */

static fatbin_error *check_bounds(const emu_launch *launch, const ptx_function *kernel) {
    const uint32_t *block = launch->view.block, *required = kernel->directives.required_threads;
    const uint32_t *cluster = kernel->directives.required_cluster;
    uint64_t most = ptx_max_threads(kernel);
    if (most && launch->thread_count > most)
        return error_new(FATBIN_ERR_ARGUMENT, "its launch bounds allow %" PRIu64 " threads, not %u",
                         most, launch->thread_count);
    if (required[0] && memcmp(block, required, sizeof launch->view.block) != 0)
        return error_new(FATBIN_ERR_ARGUMENT, "it requires a block of %u,%u,%u threads",
                         required[0], required[1], required[2]);
    if ((uint64_t)cluster[0] * cluster[1] * cluster[2] > 1)
        return error_new(FATBIN_ERR_UNSUPPORTED, "cannot emulate clusters of several blocks");
    uint64_t shared = (uint64_t)launch->program->facts.static_shared + launch->dynamic_shared;
    if (shared > launch->device->limits.shared_per_block)
        return error_new(FATBIN_ERR_ARGUMENT,
                         "it needs %" PRIu64 " bytes of shared memory, and a block may have %u",
                         shared, launch->device->limits.shared_per_block);
    if (launch->program->kernel_frame > EMU_MAX_STACK)
        return error_new(FATBIN_ERR_LIMIT, "it needs more than 512 KiB of local memory a thread");
    return NULL;
}

static fatbin_error *set_shape(emu_launch *launch, const ptxa_launch_opts *opts) {
    static const uint32_t max_grid[] = {INT32_MAX, 65535, 65535}, max_block[] = {1024, 1024, 64};
    uint64_t threads = 1;
    launch->block_count = 1;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t grid = launch->view.grid[axis] = (uint32_t)max_u64(opts->grid[axis], 1);
        uint32_t block = launch->view.block[axis] = (uint32_t)max_u64(opts->block[axis], 1);
        if (grid > max_grid[axis] || block > max_block[axis])
            return error_new(FATBIN_ERR_ARGUMENT,
                             "in %c a grid may have %u blocks, and a block %u threads", 'x' + axis,
                             max_grid[axis], max_block[axis]);
        launch->block_count *= grid;
        threads *= block;
    }
    if (threads > EMU_MAX_THREADS)
        return error_new(FATBIN_ERR_ARGUMENT, "a block may have %d threads, not %" PRIu64,
                         EMU_MAX_THREADS, threads);
    launch->thread_count = (uint32_t)threads;
    launch->dynamic_shared = opts->dynamic_shared;
    const emu_limits *limits = &launch->device->limits;
    uint64_t per_sm =
        min_u64(limits->blocks_per_sm, limits->threads_per_sm / align_up(threads, EMU_LANES));
    launch->resident_limit = max_u64(per_sm * limits->multiprocessors, SHUFFLE_WINDOW);
    launch->resident_target = opts->cooperative ? launch->block_count : 1;
    if (launch->resident_target > launch->resident_limit)
        return error_new(FATBIN_ERR_ARGUMENT,
                         "a cooperative launch may have %" PRIu64 " such blocks, not %" PRIu64,
                         launch->resident_limit, launch->block_count);
    return check_bounds(launch, emu_kernel_declaration(launch->view.kernel));
}

static uint64_t common_divisor(uint64_t a, uint64_t b) {
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static void choose_schedule(emu_launch *launch, bool is_cooperative) {
    const ptxa_device *device = launch->device;
    const emu_program *program = launch->program;
    bool shuffles = device->options.flags & PTXA_DEVICE_SHUFFLE;
    launch->warp_set_size = shuffles ? 1 : EMU_SET_WARPS;
    if (shuffles) {
        launch->shuffle_start = emu_mix(device->options.seed);
        launch->shuffle_step = emu_mix(launch->shuffle_start) % launch->block_count + 1;
        while (common_divisor(launch->shuffle_step, launch->block_count) != 1)
            launch->shuffle_step++;
    }
    launch->may_use_threads =
        !shuffles && !is_cooperative && !device->observer && device->options.threads != 1 &&
        !program->needs_one_thread &&
        (!program->is_serial || (device->options.flags & PTXA_DEVICE_UNORDERED));
    uint64_t spare = max_u64(MIN_SPARE_STACK, 8 * (uint64_t)device->limits.stack_bytes);
    launch->stack_limit = (uint32_t)min_u64(program->facts.local_bytes + spare, EMU_MAX_STACK);
}

uint64_t emu_block_number(const emu_launch *launch, uint64_t position) {
    if (!launch->shuffle_step)
        return position;
    if (launch->program->polls) {
        bool is_whole = (position | (SHUFFLE_WINDOW - 1)) < launch->block_count;
        return is_whole ? position ^ launch->shuffle_start % SHUFFLE_WINDOW : position;
    }
    __extension__ typedef unsigned __int128 product;
    return (uint64_t)(((product)position * launch->shuffle_step + launch->shuffle_start) %
                      launch->block_count);
}

static fatbin_error *prepare(emu_launch *launch, const ptxa_launch_opts *given,
                             const void *parameters) {
    ptxa_launch_opts opts;
    fatbin_error *error = options_copy(&opts, sizeof opts, given);
    if (!error)
        error = set_shape(launch, &opts);
    if (error)
        return error;
    choose_schedule(launch, opts.cooperative);
    size_t size = emu_kernel_declaration(launch->view.kernel)->parameter_bytes;
    size_t padded = align_up(size, EMU_PARAMETER_PADDING);
    launch->parameters = (emu_region){EMU_PARAMETER_WINDOW, padded, calloc(1, padded + 1)};
    if (!launch->parameters.bytes)
        return error_no_memory();
    if (size)
        memcpy(launch->parameters.bytes, parameters, size);
    if (!opts.cooperative)
        return NULL;
    emu_allocation_request request = {.kind = EMU_MEMORY_INTERNAL, .size = WORKSPACE_BYTES};
    error = emu_allocate(launch->device, &request, &launch->workspace);
    if (!error)
        emu_host_access(launch->device, launch->workspace->address, WORKSPACE_BYTES, true);
    return error;
}

fatbin_error *emu_launch_create(ptxa_kernel *kernel, const ptxa_launch_opts *opts,
                                const void *parameters, emu_launch **out) {
    *out = NULL;
    const emu_kernel_resources *facts;
    fatbin_error *error = emu_kernel_lower(kernel, &facts);
    if (error)
        return error;
    emu_launch *launch = calloc(1, sizeof *launch);
    if (!launch)
        return error_no_memory();
    launch->device = kernel->module->device;
    launch->program = kernel->program;
    launch->program->launch_count++;
    launch->view.kernel = kernel;
    launch->number = ++launch->device->launch_count;
    error = prepare(launch, opts, parameters);
    if (error) {
        emu_launch_destroy(launch);
        return error_wrap(error, "kernel %s", emu_kernel_declaration(kernel)->name);
    }
    *out = launch;
    return NULL;
}

/* Blocks */

emu_block *emu_take_block(emu_launch *launch) {
    ptxa_device *device = launch->device;
    if (launch->idle.count)
        return launch->idle.items[--launch->idle.count];
    emu_block *block = device->spare_blocks.count
                           ? device->spare_blocks.items[--device->spare_blocks.count]
                           : emu_block_create();
    if (block && emu_block_bind(block, launch))
        return block;
    emu_block_destroy(block);
    return NULL;
}

void emu_give_block(emu_launch *launch, emu_block *block) {
    if (!array_push(&launch->idle, block))
        emu_block_destroy(block);
}

static void end_block(emu_launch *launch, emu_block *block) {
    if (block->observer && block->observer->block_ended)
        block->observer->block_ended(block->observer->context, &block->view);
    emu_give_block(launch, block);
}

void emu_count_steps(emu_block *block) {
    emu_launch *launch = block->launch;
    uint64_t limit = launch->device->options.max_steps, more = block->steps - block->counted_steps;
    block->counted_steps = block->steps;
    block->step_limit = UINT64_MAX;
    if (limit) {
        uint64_t total = __atomic_add_fetch(&launch->steps, more, __ATOMIC_RELAXED);
        block->step_limit = total < limit ? block->steps + (limit - total) : 0;
    } else if (launch->is_on_threads) {
        block->own_steps += more;
    } else {
        launch->steps += more;
    }
}

void emu_propagate_fault(emu_launch *launch, emu_block *block) {
    launch->fault = block->fault;
    launch->has_faulted = true;
    text_append(emu_stream_text(&launch->device->assertions), text_string(&block->assertions),
                block->assertions.size);
    text_clear(&block->assertions);
}

static void run_out_of_memory(emu_launch *launch) {
    const ptx_function *kernel = emu_kernel_declaration(launch->view.kernel);
    launch->fault = (emu_fault){.kind = EMU_FAULT_OUT_OF_MEMORY,
                                .kernel = kernel->name,
                                .location = {kernel->name, "", .ptx_line = kernel->line},
                                .message = "no memory for another block"};
    launch->has_faulted = true;
}

static void admit_blocks(emu_launch *launch) {
    while (launch->resident.count < launch->resident_target &&
           launch->next_block < launch->block_count) {
        emu_block *block = array_reserve(&launch->resident, launch->resident.count + 1)
                               ? emu_take_block(launch)
                               : NULL;
        if (!block) {
            run_out_of_memory(launch);
            return;
        }
        launch->resident.items[launch->resident.count++] = block;
        emu_block_start(block, emu_block_number(launch, launch->next_block++));
        emu_count_steps(block);
    }
}

/* Waiting */

/* Hashing a block is slow, so it is done for a few rounds, ever more rarely. */
static bool is_watched_round(uint64_t round) {
    return round >= FIRST_WATCHED_ROUND &&
           round - (UINT64_C(1) << (63 - __builtin_clzll(round))) <= WATCHED_ROUNDS;
}

/* A wait that backs off by the clock never comes back to the same state. So once it has outlasted
 * any timeout, the clock stops for the watched rounds. A loop that reads no memory only sleeps. */
static void prepare_watch(emu_block *block, uint64_t round) {
    if (round == 1)
        block->wait_began = emu_block_clock(block);
    if (round == 1 || is_watched_round(round))
        block->waits_on_memory = round > 1 && block->seen;
    if (!is_watched_round(round))
        block->stopped_clock = emu_block_clock(block);
    block->is_watched = is_watched_round(round + 1);
    block->is_clock_stopped = block->is_watched && block->waits_on_memory &&
                              block->stopped_clock - block->wait_began > LONGEST_TIMEOUT;
}

bool emu_detect_livelock(emu_livelock_detector *watch, emu_block *const *blocks, size_t count) {
    uint64_t round = ++watch->rounds, signature = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_watched_round(round))
            signature = emu_mix(signature ^ emu_block_state_hash(blocks[i]));
        prepare_watch(blocks[i], round);
    }
    if (!is_watched_round(round))
        return false;
    if (round & (round - 1))
        return signature == watch->signature;
    watch->signature = signature;
    return false;
}

/* Gives each resident block a turn. Returns the flags of their polls, if all of them polled. */
static uint32_t run_round(emu_launch *launch) {
    size_t kept = 0;
    uint32_t polls = 0;
    bool all_poll = true;
    for (size_t i = 0; i < launch->resident.count; i++) {
        emu_block *block = launch->resident.items[i];
        emu_block_state state = launch->has_faulted ? EMU_BLOCK_YIELDED : emu_run_counted(block);
        if (state == EMU_BLOCK_FAULTED)
            emu_propagate_fault(launch, block);
        all_poll &= state == EMU_BLOCK_YIELDED && block->polls;
        polls |= block->polls;
        if (state == EMU_BLOCK_DONE)
            end_block(launch, block);
        else
            launch->resident.items[kept++] = block;
    }
    launch->resident.count = kept;
    return all_poll ? polls : 0;
}

emu_block_state emu_run_counted(emu_block *block) {
    emu_block_state state = emu_block_run(block);
    block->is_clock_stopped = false;
    emu_count_steps(block);
    uint64_t limit = block->launch->device->options.max_steps;
    if (state == EMU_BLOCK_FAULTED || block->step_limit ||
        __atomic_load_n(&block->launch->steps, __ATOMIC_RELAXED) <= limit)
        return state;
    emu_raise_max_steps(block);
    return EMU_BLOCK_FAULTED;
}

static bool make_room_for_more(emu_launch *launch) {
    if (launch->next_block == launch->block_count ||
        launch->resident.count >= launch->resident_limit)
        return false;
    launch->resident_target = min_u64(2 * launch->resident.count, launch->resident_limit);
    launch->waiting_rounds = launch->watch.rounds = 0;
    return true;
}

static bool is_worth_threads(const emu_launch *launch) {
    uint64_t left = launch->block_count - launch->next_block;
    if (!launch->may_use_threads || launch->resident.count || left < 2 ||
        launch->device->allocations.growable_count)
        return false;
    /* How long a block takes is known from this launch, or else guessed from the last one. */
    uint64_t per_block =
        launch->next_block ? launch->steps / launch->next_block : launch->program->steps_per_block;
    return per_block >= STEPS_WORTH_THREADS / left + 1;
}

static emu_launch_state run_blocks(emu_launch *launch) {
    uint64_t yield_at = launch->steps + STEPS_BEFORE_YIELDING;
    while (!launch->has_faulted &&
           (launch->resident.count || launch->next_block < launch->block_count)) {
        if (is_worth_threads(launch)) {
            emu_run_on_threads(launch);
            continue;
        }
        admit_blocks(launch);
        uint32_t polls = run_round(launch);
        if (!polls || launch->has_faulted) {
            launch->waiting_rounds = launch->watch.rounds = 0;
            continue;
        }
        bool is_stuck =
            emu_detect_livelock(&launch->watch, launch->resident.items, launch->resident.count);
        bool waits_for_others = polls & EMU_SERIAL;
        if (waits_for_others &&
            (is_stuck || ++launch->waiting_rounds >= ROUNDS_BEFORE_MORE_BLOCKS) &&
            make_room_for_more(launch))
            continue;
        if (is_stuck)
            launch->watch.rounds = 0;
        if (is_stuck && !waits_for_others)
            emu_launch_give_up(launch);
        else if (is_stuck)
            return EMU_LAUNCH_STUCK;
        else if (waits_for_others && launch->steps >= yield_at)
            return EMU_LAUNCH_WAITING;
    }
    return launch->has_faulted ? EMU_LAUNCH_FAULTED : EMU_LAUNCH_DONE;
}

static void end_launch(emu_launch *launch) {
    const emu_observer *observer = launch->device->observer;
    for (size_t i = 0; i < launch->resident.count; i++)
        end_block(launch, launch->resident.items[i]);
    launch->resident.count = 0;
    if (launch->has_started && !launch->has_ended && observer && observer->launch_ended)
        observer->launch_ended(observer->context, &launch->view);
    launch->has_ended = true;
}

emu_launch_state emu_launch_run(emu_launch *launch) {
    const emu_observer *observer = launch->device->observer;
    if (!launch->has_started && observer && observer->launch_started)
        observer->launch_started(observer->context, &launch->view);
    launch->has_started = true;
    /* The program may have changed the rounding, or turned flushing to zero on. */
    fenv_t environment;
    (void)fegetenv(&environment);
    (void)fesetenv(FE_DFL_ENV);
    emu_launch_state state = run_blocks(launch);
    (void)fesetenv(&environment);
    if (state == EMU_LAUNCH_DONE)
        launch->program->steps_per_block = launch->steps / launch->block_count;
    if (state == EMU_LAUNCH_DONE || state == EMU_LAUNCH_FAULTED)
        end_launch(launch);
    return state;
}

void emu_launch_give_up(emu_launch *launch) {
    if (launch->has_faulted || !launch->resident.count)
        return;
    emu_raise_deadlock(launch->resident.items[0], launch->resident.count - 1);
    emu_propagate_fault(launch, launch->resident.items[0]);
}

emu_launch_state emu_launch_finish(emu_launch *launch) {
    for (;;) {
        emu_launch_state state = emu_launch_run(launch);
        if (state == EMU_LAUNCH_STUCK)
            emu_launch_give_up(launch);
        else if (state != EMU_LAUNCH_WAITING)
            return state;
    }
}

const emu_fault *emu_launch_fault(const emu_launch *launch) {
    return launch->has_faulted ? &launch->fault : NULL;
}

void emu_launch_destroy(emu_launch *launch) {
    if (!launch)
        return;
    ptxa_device *device = launch->device;
    end_launch(launch);
    for (size_t i = 0; i < launch->idle.count; i++) {
        text_clear(&launch->idle.items[i]->assertions);
        if (device->spare_blocks.count >= MAX_SPARE_BLOCKS ||
            !array_push(&device->spare_blocks, launch->idle.items[i]))
            emu_block_destroy(launch->idle.items[i]);
    }
    if (launch->workspace)
        emu_free(device, launch->workspace, NULL);
    launch->program->launch_count--;
    array_free(&launch->resident);
    array_free(&launch->idle);
    free(launch->parameters.bytes);
    free(launch);
}
