/* Stream capture: while it lasts, a stream's operations become nodes of a graph, and events carry
 * dependencies from one stream to another. A call that cannot be captured spoils the capture. */
#ifndef RUNTIME_CORE_GRAPHS_CAPTURE_H
#define RUNTIME_CORE_GRAPHS_CAPTURE_H

#include "core/streams/stream.h"

/* `graph` may be NULL, for a new one. */
CUresult capture_begin(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                       const CUgraphNode *after, size_t count);
CUresult capture_end(CUstream stream, CUgraph *out);
CUresult capture_describe(CUstream stream, CUstreamCaptureStatus *status, uint64_t *id,
                          CUgraph *graph, const CUgraphNode **after, const CUgraphEdgeData **edges,
                          size_t *count);
/* Adds to, or replaces, what the stream's next node depends on. */
CUresult capture_follow(CUstream stream, const CUgraphNode *after, size_t count, unsigned flags);
CUresult capture_exchange_mode(CUstreamCaptureMode *mode);

/* For a stream that is capturing: an operation, and an event's record. */
CUresult capture_add(CUstream stream, const operation *op);
CUresult capture_mark(CUstream stream, CUevent event);
/* For a captured event: makes the stream wait for it, and so take part. */
CUresult capture_join(CUstream stream, CUevent event);
void capture_forget_stream(CUstream stream);

/* Returns `reason`. */
CUresult capture_spoil(struct capture *capture, CUresult reason);
/* Each of these succeeds unless a capture forbids what it names, which then spoils that capture. */
CUresult capture_check_unsafe_call(void);
CUresult capture_check_idle(CUstream stream); /* for work that no node can stand for */
CUresult capture_check_context_wait(CUcontext context);
CUresult capture_check_implicit_wait(CUstream stream, bool spoils);

#endif
