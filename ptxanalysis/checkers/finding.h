/* What the checkers report. docs/reference/findings.md lists the kinds. */
#ifndef PTXA_CHECKERS_FINDING_H
#define PTXA_CHECKERS_FINDING_H

#include "base/text.h"

typedef enum {
    VERIFY_FAULT,    /* the program is wrong */
    VERIFY_UNJUDGED, /* the launch could not be finished: unsupported, max-steps, out-of-memory */
} verify_verdict;

/* Its strings are borrowed for the call that hands it over. */
typedef struct {
    verify_verdict verdict;
    const char *kind;    /* "shared-race" */
    const char *message; /* a sentence that says what happened, then lines that say who and where */
    const char *kernel;  /* mangled; NULL for a leak of the host's */
    const char *source;  /* the file, with -lineinfo (for a leak, with -g); else NULL */
    uint32_t line;       /* in `source`; with none, in the PTX; 0 if unknown */
    const char *other_source; /* the other party of a race or a barrier, in the same way */
    uint32_t other_line;
} verify_finding;

/* For people: "app.cu:14: shared-race: ...", and the further lines indented. It ends in a newline,
 * and holds no other control character. */
void verify_finding_describe(text *out, const verify_finding *finding);

#endif
