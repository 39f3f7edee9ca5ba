/* Which bytes of an allocation, or of a block's shared memory, have been written. */
#ifndef PTXA_CHECKERS_UNINITIALISED_H
#define PTXA_CHECKERS_UNINITIALISED_H

#include "checkers/report.h"
#include "checkers/syntax.h"

typedef struct written_bytes written_bytes;

/* For free(). None is written yet. NULL if memory ran out. */
written_bytes *written_create(uint64_t size);
void written_mark(written_bytes *written, uint64_t offset, uint64_t size);

/* Reports a read of what is not written, and marks what the access writes. */
void written_check_access(written_bytes *written, use_cache *cache, reporter *r,
                          const emu_access_event *event);

#endif
