/* The checkers of one device, and the one place where findings are worded. Each place in the code
 * is reported once for each kind, however many threads and launches go wrong there.
 *
 * Like its device, a checker is used by one thread at a time. */
#ifndef PTXA_CHECKERS_CHECKER_H
#define PTXA_CHECKERS_CHECKER_H

#include "base/error.h"
#include "checkers/finding.h"
#include "emulator/core/emulator.h"

typedef enum {
    CHECK_RACE = 1,
    CHECK_INIT = 2,
    CHECK_LEAK = 4,
    CHECK_ALL = CHECK_RACE | CHECK_INIT | CHECK_LEAK,
} check_set;

/* Adds the checks of "race,init", "all" or "none" to `*checks`. */
MUST_USE fatbin_error *check_set_parse(const char *list, unsigned *checks);

/* Where the host made or freed an allocation. The strings must last until the next call. */
typedef struct {
    const char *source; /* with `line`, where debug information tells; else NULL */
    uint32_t line;
    const char *description; /* used without a source: "main+0x4c", "argument 2"; may be NULL */
} host_site;

typedef struct {
    unsigned checks; /* with none, the device is not observed, and only faults are reported */
    void *context;
    void (*report)(void *context, const verify_finding *finding);
    /* Explains an allocation's `tag` or `free_tag`, which is not NULL. May be NULL. */
    host_site (*find_site)(void *context, void *tag);
} checker_options;

typedef struct checker checker;

/* Starts to observe the device. Call it before anything is allocated or linked there. */
MUST_USE fatbin_error *checker_create(ptxa_device *device, const checker_options *options,
                                      checker **out);
/* Call it after the device is destroyed. Takes NULL too. */
void checker_destroy(checker *c);

/* Reports the fault that ended a launch, unless that place has had the same before. */
void checker_report_fault(checker *c, const emu_fault *fault);

/* With CHECK_LEAK, reports the device, managed, pinned and heap allocations that are still live,
 * once for each call site. Call it when the program ends. */
void checker_report_leaks(checker *c);

/* Lets every place be reported again, for a caller whose launches are separate experiments. */
void checker_forget_reports(checker *c);

/* A host call site, as findings word it, for the caller's own findings: "app.cu:9". */
void checker_describe_site(checker *c, text *out, void *tag);

#endif
