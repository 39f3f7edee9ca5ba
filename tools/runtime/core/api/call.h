/* The core's one lock, and what is known about the API call that this thread is in. */
#ifndef RUNTIME_CORE_API_CALL_H
#define RUNTIME_CORE_API_CALL_H

#include "core/bridge.h"

#include <pthread.h>

/* They nest. API calls take the lock by themselves. */
void core_lock(void);
void core_unlock(void);
/* Gives up the lock until `condition` is signalled or, if it is not 0, `seconds` have passed. */
void core_wait(pthread_cond_t *condition, double seconds);
/* Brackets a use of the dynamic loader, and leaves the core open to other threads meanwhile. A
 * library's constructor holds the loader's lock as it calls CUDA, so ours must never come first. */
void core_step_out(void);
void core_step_in(void);
/* On a clock that only goes forward. */
double seconds_now(void);

/* The outermost call's name. */
const char *current_call(void);
bool call_uses_thread_stream(void);
/* Runs the program's own code. Its calls to CUDA are refused: they could wait for themselves. */
void call_back(CUhostFn function, void *data);
/* A forked child shares nothing with its parent's device, and cannot use CUDA if the parent had. */
void note_fork(void);
bool is_forked_child(void);

#endif
