/* Occupancy: how many blocks of a kernel one SM of a GPU holds at a time.
 *
 *     ptxa_occupancy_query query = {.size = sizeof query, .registers = 64, .block = 256};
 *     ptxa_occupancy_result result = {.size = sizeof result};
 *     fatbin_error *error = ptxa_occupancy("RTX 4070", &query, &result);
 */
#ifndef PTXA_OCCUPANCY_H
#define PTXA_OCCUPANCY_H

#include <fatbin/fatbin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What keeps one more block off the SM. */
typedef enum {
    PTXA_LIMITED_BY_LAUNCH_BOUNDS, /* the kernel does not launch with such a block */
    PTXA_LIMITED_BY_WARPS,         /* too few of the SM's warps are left, or none */
    PTXA_LIMITED_BY_BLOCKS,        /* the SM holds as many blocks as it can */
    PTXA_LIMITED_BY_REGISTERS,
    PTXA_LIMITED_BY_SHARED,
    PTXA_LIMITED_BY_BARRIERS,
} ptxa_limiter;

/* The first four figures are those of fatbin_kernel_figure(). */
typedef struct {
    size_t size; /* sizeof this struct; new fields go last, and 0 means the default */
    uint32_t registers;
    uint32_t shared_bytes;
    uint32_t barriers;
    uint32_t launch_bounds;
    uint32_t block;                /* threads; default: the launch bounds, else the best size */
    uint32_t dynamic_shared_bytes; /* beyond 48 KiB in all, the kernel is taken to opt in */
    uint32_t has_carveout;         /* non-zero if the kernel prefers a carve-out ... */
    uint32_t carveout_percent;     /* ... of this share of the SM's shared memory */
} ptxa_occupancy_query;

typedef struct {
    size_t size; /* set it to sizeof this struct before the call */
    double percent;
    uint32_t block;         /* the block size that the figures are for */
    uint32_t blocks_per_sm; /* 0 if the launch would fail */
    uint32_t warps_per_sm;
    uint32_t limiter;     /* a ptxa_limiter */
    uint32_t best_block;  /* the largest block with the most threads on an SM; 0 if none fits */
    uint32_t max_threads; /* the largest block that launches */
} ptxa_occupancy_result;

/* `gpu_name` is "sm_89", "8.9", "RTX 4070" or what nvidia-smi prints. Fails with
 * FATBIN_ERR_NOT_FOUND for an unknown GPU, and FATBIN_ERR_UNSUPPORTED for one whose limits are not
 * known. Any thread may call it. */
FATBIN_API fatbin_error *ptxa_occupancy(const char *gpu_name, const ptxa_occupancy_query *query,
                                        ptxa_occupancy_result *result);

#ifdef __cplusplus
}
#endif

#endif
