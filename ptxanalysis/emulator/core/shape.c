/* Checks the shape of a launch against the limits of the GPU and of its kernel. */
#include "emulator/core/shape.h"

#include "base/error.h"
#include "emulator/core/module.h"
#include "emulator/core/stack.h"

#include <inttypes.h>

/* How many blocks of that shape the whole GPU holds at once, going by threads alone. */
static uint64_t resident_limit(const emu_limits *limits, const ptxa_launch_opts *shape) {
    uint64_t threads = align_up(emu_volume(shape->block), EMU_LANES);
    uint64_t per_sm = min_u64(limits->blocks_per_sm, limits->threads_per_sm / threads);
    return max_u64(per_sm * limits->multiprocessors, EMU_SHUFFLE_WINDOW);
}

fatbin_error *emu_check_shape(const emu_limits *limits, const emu_kernel_info *kernel,
                              uint32_t static_shared, const ptxa_launch_opts *shape) {
    static const uint32_t max_grid[] = {INT32_MAX, 65535, 65535}, max_block[] = {1024, 1024, 64};
    const uint32_t *required = kernel->required_block;
    bool is_as_required = true;
    for (int axis = 0; axis < 3; axis++) {
        if (shape->grid[axis] > max_grid[axis] || shape->block[axis] > max_block[axis])
            return error_new(FATBIN_ERR_ARGUMENT,
                             "in %c a grid may have %u blocks, and a block %u threads", 'x' + axis,
                             max_grid[axis], max_block[axis]);
        is_as_required &= !required[0] || required[axis] == max_u64(shape->block[axis], 1);
    }
    uint64_t threads = emu_volume(shape->block);
    uint64_t shared = (uint64_t)static_shared + shape->dynamic_shared;
    if (threads > EMU_MAX_THREADS)
        return error_new(FATBIN_ERR_ARGUMENT, "a block may have %d threads, not %" PRIu64,
                         EMU_MAX_THREADS, threads);
    if (kernel->max_threads && threads > kernel->max_threads)
        return error_new(FATBIN_ERR_ARGUMENT,
                         "its launch bounds allow %" PRIu64 " threads, not %" PRIu64,
                         kernel->max_threads, threads);
    if (!is_as_required)
        return error_new(FATBIN_ERR_ARGUMENT, "it requires a block of %u,%u,%u threads",
                         required[0], required[1], required[2]);
    if (shared > limits->shared_per_block)
        return error_new(FATBIN_ERR_ARGUMENT,
                         "it needs %" PRIu64 " bytes of shared memory, and a block may have %u",
                         shared, limits->shared_per_block);
    return NULL;
}

fatbin_error *emu_set_launch_shape(emu_launch *launch, const ptxa_launch_opts *opts) {
    const emu_limits *limits = &launch->device->limits;
    const emu_kernel_info *kernel = &launch->view.kernel->info;
    fatbin_error *error =
        emu_check_shape(limits, kernel, launch->program->resources.static_shared, opts);
    if (error)
        return error;
    for (int axis = 0; axis < 3; axis++) {
        launch->view.grid[axis] = (uint32_t)max_u64(opts->grid[axis], 1);
        launch->view.block[axis] = (uint32_t)max_u64(opts->block[axis], 1);
    }
    launch->block_count = emu_volume(opts->grid);
    launch->thread_count = (uint32_t)emu_volume(opts->block);
    launch->dynamic_shared = opts->dynamic_shared;
    launch->resident_limit = resident_limit(limits, opts);
    launch->resident_target = opts->cooperative ? launch->block_count : 1;
    if (launch->resident_target > launch->resident_limit)
        return error_new(FATBIN_ERR_ARGUMENT,
                         "a cooperative launch may have %" PRIu64 " such blocks, not %" PRIu64,
                         launch->resident_limit, launch->block_count);
    if (emu_volume(kernel->required_cluster) > 1)
        return error_new(FATBIN_ERR_UNSUPPORTED, "cannot emulate clusters of several blocks");
    if (launch->program->kernel_frame > EMU_MAX_STACK)
        return error_new(FATBIN_ERR_LIMIT, "it needs more than 512 KiB of local memory a thread");
    return NULL;
}
