#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define DEFAULT_AHEAD 64
#define WORKER_STACK (8 * MIB) /* parsers and the demangler recurse; some C libraries give less */

typedef struct {
    void *result;
    bool ready;
} slot;

typedef struct {
    const pool_job *job;
    pthread_mutex_t lock;
    pthread_cond_t room;
    slot *slots; /* a ring over the items from `consumed` to `started` */
    size_t window, started, consumed;
    bool consuming, stopped;
} pool;

typedef struct {
    pool *pool;
    unsigned number;
    pthread_t thread;
} worker;

unsigned pool_thread_count(unsigned threads) {
    cpu_set_t cores;
    if (!threads)
        threads = sched_getaffinity(0, sizeof cores, &cores) ? 1 : (unsigned)CPU_COUNT(&cores);
    return (unsigned)min_u64(threads, POOL_MAX_THREADS);
}

static bool consume(const pool_job *job, size_t index, void *result) {
    return !job->consume || job->consume(job->context, index, result);
}

/* Called with the lock held. Whoever finds the next result ready consumes it. */
static void consume_ready(pool *p) {
    while (!p->consuming && p->slots[p->consumed % p->window].ready) {
        size_t index = p->consumed;
        slot *next = &p->slots[index % p->window];
        p->consuming = true;
        pthread_mutex_unlock(&p->lock);
        bool go_on = consume(p->job, index, next->result);
        pthread_mutex_lock(&p->lock);
        p->consuming = next->ready = false;
        p->stopped |= !go_on;
        p->consumed++;
        pthread_cond_broadcast(&p->room);
    }
}

static void *work(void *argument) {
    const worker *self = argument;
    pool *p = self->pool;
    pthread_mutex_lock(&p->lock);
    while (!p->stopped && p->started < p->job->count) {
        if (p->started - p->consumed == p->window) {
            pthread_cond_wait(&p->room, &p->lock);
            continue;
        }
        size_t index = p->started++;
        pthread_mutex_unlock(&p->lock);
        void *result = p->job->produce(p->job->context, index, self->number);
        pthread_mutex_lock(&p->lock);
        p->slots[index % p->window] = (slot){result, true};
        consume_ready(p);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

static void run_on_threads(pool *p, unsigned threads) {
    worker workers[POOL_MAX_THREADS] = {{.pool = p}};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK);
    unsigned running = 1;
    for (; running < threads; running++) {
        workers[running] = (worker){.pool = p, .number = running};
        if (pthread_create(&workers[running].thread, &attributes, work, &workers[running]))
            break;
    }
    pthread_attr_destroy(&attributes);
    work(&workers[0]);
    for (unsigned i = 1; i < running; i++)
        pthread_join(workers[i].thread, NULL);
}

void pool_run(const pool_job *job) {
    unsigned threads =
        job->count > 1 ? (unsigned)min_u64(pool_thread_count(job->threads), job->count) : 1;
    pool p = {.job = job,
              .lock = PTHREAD_MUTEX_INITIALIZER,
              .room = PTHREAD_COND_INITIALIZER,
              .window = threads * (job->ahead ? job->ahead : DEFAULT_AHEAD)};
    p.slots = threads > 1 ? calloc(p.window, sizeof *p.slots) : NULL;
    if (p.slots) {
        run_on_threads(&p, threads);
        free(p.slots);
        return;
    }
    for (size_t i = 0; i < job->count; i++)
        if (!consume(job, i, job->produce(job->context, i, 0)))
            break;
}
