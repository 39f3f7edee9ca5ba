/* The device's queue. One thread serves all streams in the order of submission, and moves on to a
 * later stream only while the work before it is waiting: so a kernel may poll the host or another
 * kernel. It gives up the core's lock while a kernel runs. Host functions have a second thread. */
#ifndef RUNTIME_CORE_STREAMS_QUEUE_H
#define RUNTIME_CORE_STREAMS_QUEUE_H

#include "base/text.h"
#include "core/streams/stream.h"

/* Queues a copy of `op`, which is no graph. `point` is what a record reaches, or a wait awaits. */
CUresult queue_submit(CUstream stream, const operation *op, marker *point);

/* Whether new work on the stream could start at once. */
bool queue_is_clear(CUstream stream);
/* These wait for the work that was submitted before the call. NULL is every context. */
void queue_wait_for_stream(CUstream stream);
void queue_wait_for_context(CUcontext context);
void queue_wait_for_marker(const marker *point);
/* The host asked whether work was done, and it was not. */
void queue_note_poll(void);

/* Returns when no kernel is running, though some may be suspended. */
void queue_await_pause(void);
/* For the end of the process: lets the work finish that can. False if a kernel is still running
 * after some seconds, and then the emulator is out of reach. */
bool queue_drain(void);
bool queue_is_empty(void);
/* Whether this thread is inside a host function, which then holds up its own stream. */
bool queue_is_calling_host(void);

/* What kernels have printed, or their failed assertions, for the caller to show and clear. */
text *queue_output(bool assertions);

#endif
