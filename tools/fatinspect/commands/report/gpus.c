/* The GPUs, and for each the blocks that one resource alone allows. The page only looks these up
 * and takes the least, so the occupancy rules stay in one place. */
#include "commands/report/report.h"
#include "compat/load.h"
#include "occupancy/occupancy.h"

#include <inttypes.h>

static uint32_t blocks_allowed(const gpu *g, ptxa_limiter resource, uint32_t amount,
                               uint32_t threads) {
    occupancy_demand demand = {
        .registers = resource == PTXA_LIMITED_BY_REGISTERS ? amount : 0,
        .shared = resource == PTXA_LIMITED_BY_SHARED ? amount : 0,
        .barriers = resource == PTXA_LIMITED_BY_BARRIERS ? amount : 0,
    };
    uint32_t blocks = occupancy_at(g, &demand, threads).allows[resource];
    /* One more than the SM holds, so that this resource is not taken for the limiter. */
    return (uint32_t)min_u64(blocks, g->limits->blocks_per_sm + 1);
}

/* Writes [[the largest amount, its blocks], ...]. Beyond the last amount, no block fits. */
static void write_steps(json_writer *w, const gpu *g, ptxa_limiter resource, uint32_t threads,
                        uint32_t unit, uint32_t most) {
    json_begin_array(w, JSON_LAYOUT_TIGHT);
    for (uint32_t amount = 0; amount <= most; amount += unit) {
        uint32_t blocks = blocks_allowed(g, resource, amount, threads);
        if (amount + unit > most || blocks_allowed(g, resource, amount + unit, threads) != blocks)
            write_numbers(w, (int64_t[]){amount, blocks}, 2);
    }
    json_end(w);
}

static void write_limits(json_writer *w, const gpu *g) {
    const gpu_limits *limits = g->limits;
    json_begin_object(w, JSON_LAYOUT_TIGHT);
    json_member_integer(w, "warps", limits->threads_per_sm / GPU_WARP_SIZE);
    json_member_integer(w, "blocks", limits->blocks_per_sm);
    json_write_key(w, "shared");
    write_steps(w, g, PTXA_LIMITED_BY_SHARED, GPU_WARP_SIZE, limits->shared_unit,
                limits->shared_opt_in);
    json_write_key(w, "barriers");
    write_steps(w, g, PTXA_LIMITED_BY_BARRIERS, GPU_WARP_SIZE, 1, GPU_BARRIERS_PER_BLOCK);
    json_write_key(w, "registers");
    json_begin_array(w, JSON_LAYOUT_TIGHT);
    for (uint32_t threads = GPU_WARP_SIZE; threads <= GPU_THREADS_PER_BLOCK;
         threads += GPU_WARP_SIZE)
        write_steps(w, g, PTXA_LIMITED_BY_REGISTERS, threads, 1, GPU_REGISTERS_PER_THREAD);
    json_end(w);
    json_end(w);
}

/* Writes the targets whose cubins run on the GPU. */
static void write_cubins(json_writer *w, const gpu *g) {
    static const char suffixes[] = {0, 'a', 'f'};
    json_begin_array(w, JSON_LAYOUT_TIGHT);
    for (uint32_t number = 0; (number = target_number_after(number));) {
        for (size_t j = 0; j < COUNT_OF(suffixes); j++) {
            target t = {FATBIN_CUBIN, number, suffixes[j]};
            if (target_toolkits(t).first && target_runs_on(t, g->number))
                json_write_string(w, target_name(t).text);
        }
    }
    json_end(w);
}

void report_write_gpus(json_writer *w) {
    json_write_key(w, "gpus");
    json_begin_array(w, JSON_LAYOUT_LINES);
    for (size_t i = 0; i < gpu_count(); i++) {
        const gpu *g = gpu_at(i);
        json_begin_object(w, JSON_LAYOUT_TIGHT);
        json_member_string(w, "name", gpu_name(g).text);
        json_member_string(w, "generation", g->generation);
        json_member_string(w, "examples", g->examples);
        json_write_key(w, "cubins");
        write_cubins(w, g);
        json_write_key(w, "limits");
        if (g->limits)
            write_limits(w, g);
        else
            json_write_string(w, NULL);
        json_end(w);
    }
    json_end(w);
}
