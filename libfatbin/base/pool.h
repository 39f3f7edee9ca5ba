/* Processes numbered items on several threads, and delivers their results in order. */
#ifndef FATBIN_BASE_POOL_H
#define FATBIN_BASE_POOL_H

#include "base/common.h"

#define POOL_MAX_THREADS 64

typedef struct {
    size_t count;
    unsigned threads; /* 0: one for each core */
    size_t ahead;     /* results that may wait, for each thread; 0: 64. Lower it for large ones. */
    void *context;
    /* Runs on any thread. `worker` is below POOL_MAX_THREADS, and picks per-thread state. */
    void *(*produce)(void *context, size_t index, unsigned worker);
    /* Runs once for each produced item, in order, one at a time, on any thread; may be NULL.
     * False stops new items from starting; those under way still come here, to be freed. */
    bool (*consume)(void *context, size_t index, void *result);
} pool_job;

/* Returns when the job is done. Without threads or memory, it does the work on this thread. */
void pool_run(const pool_job *job);
/* Returns the number of threads to use: `threads`, or the cores available to this process if it is
 * 0. */
unsigned pool_thread_count(unsigned threads);

#endif
