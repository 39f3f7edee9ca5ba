/* Words the checkers' findings, and drops those whose place has been reported. */
#ifndef PTXA_CHECKERS_REPORT_H
#define PTXA_CHECKERS_REPORT_H

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"
#include "checkers/checker.h"
#include "emulator/core/observer.h"

typedef struct {
    verify_finding finding;
    text message;
    const char *race_kind;
    const emu_code_location *location;
} held_finding;

typedef struct {
    checker_options options;
    map reported; /* kinds with their places */
    arena keys;
    ARRAY(held_finding) held;
} reporter;

/* One side of a bad access. */
typedef struct {
    const char *action; /* "read", "atomic update" */
    const emu_code_location *location;
    uint64_t block;
    uint32_t thread;
} report_access;

report_access report_lane(const char *action, const emu_actor *actor, unsigned lane);

/* Where in memory an access went. */
typedef struct {
    const emu_launch_view *launch;
    const emu_allocation *allocation; /* NULL for shared memory */
    uint64_t offset;
    uint32_t size;
} report_target;

void report_fault(reporter *r, const emu_fault *fault);
void report_race(reporter *r, const report_target *target, const report_access *later,
                 const report_access *earlier);
/* A read that races may just have come before its write. So under the race check it is held back
 * until report_release(), and is dropped if its place has raced by then. */
void report_uninitialised(reporter *r, const report_target *target, const report_access *reader);
/* Call it before a held finding's kernel is forgotten. */
void report_release(reporter *r);
/* Two warps of a block wait at different barriers. */
void report_divergence(reporter *r, const emu_actor *first, const emu_actor *second);
/* `first` stands for `count` allocations of its call site, which hold `bytes` in all. */
void report_leak(reporter *r, const emu_allocation *first, uint64_t count, uint64_t bytes);
/* Says, once, that a check had to stop for want of memory. */
void report_exhaustion(reporter *r, const char *check);

void report_add_site(const reporter *r, text *out, void *tag);
void reporter_free(reporter *r);

#endif
