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

/* Adds [[the largest amount, its blocks], ...]. Beyond the last amount, no block fits. */
static void add_steps(text *out, const gpu *g, ptxa_limiter resource, uint32_t threads,
                      uint32_t unit, uint32_t most) {
    const char *separator = "";
    text_add_char(out, '[');
    for (uint32_t amount = 0; amount <= most; amount += unit) {
        uint32_t blocks = blocks_allowed(g, resource, amount, threads);
        if (amount + unit > most || blocks_allowed(g, resource, amount + unit, threads) != blocks) {
            text_printf(out, "%s[%" PRIu32 ",%" PRIu32 "]", separator, amount, blocks);
            separator = ",";
        }
    }
    text_add_char(out, ']');
}

static void add_limits(text *out, const gpu *g) {
    const gpu_limits *limits = g->limits;
    text_printf(out, "{\"warps\":%" PRIu32 ",\"blocks\":%" PRIu32 ",\"shared\":",
                limits->threads_per_sm / GPU_WARP_SIZE, limits->blocks_per_sm);
    add_steps(out, g, PTXA_LIMITED_BY_SHARED, GPU_WARP_SIZE, limits->shared_unit,
              limits->shared_opt_in);
    text_add(out, ",\"barriers\":");
    add_steps(out, g, PTXA_LIMITED_BY_BARRIERS, GPU_WARP_SIZE, 1, GPU_BARRIERS_PER_BLOCK);
    text_add(out, ",\"registers\":[");
    for (uint32_t threads = GPU_WARP_SIZE; threads <= GPU_THREADS_PER_BLOCK;
         threads += GPU_WARP_SIZE) {
        text_add(out, threads > GPU_WARP_SIZE ? "," : "");
        add_steps(out, g, PTXA_LIMITED_BY_REGISTERS, threads, 1, GPU_REGISTERS_PER_THREAD);
    }
    text_add(out, "]}");
}

/* The targets whose cubins run on the GPU. */
static void add_cubins(text *out, const gpu *g) {
    static const char suffixes[] = {0, 'a', 'f'};
    const char *separator = "";
    text_add_char(out, '[');
    for (uint32_t number = 0; (number = target_number_after(number));) {
        for (size_t j = 0; j < COUNT_OF(suffixes); j++) {
            target t = {FATBIN_CUBIN, number, suffixes[j]};
            if (target_toolkits(t).first && target_runs_on(t, g->number)) {
                text_printf(out, "%s\"%s\"", separator, target_name(t).text);
                separator = ",";
            }
        }
    }
    text_add_char(out, ']');
}

void report_write_gpus(text *out) {
    text_add(out, "\"gpus\":[");
    for (size_t i = 0; i < gpu_count(); i++) {
        const gpu *g = gpu_at(i);
        text_printf(out, "%s{\"name\":\"%s\",\"generation\":", i ? ",\n" : "", gpu_name(g).text);
        add_string(out, g->generation);
        text_add(out, ",\"examples\":");
        add_string(out, g->examples);
        text_add(out, ",\"cubins\":");
        add_cubins(out, g);
        text_add(out, ",\"limits\":");
        if (g->limits)
            add_limits(out, g);
        else
            text_add(out, "null");
        text_add_char(out, '}');
    }
    text_add(out, "],\n");
}
