/* What `summary` has to say of one binary. Its strings last as long as the document. */
#ifndef FATINSPECT_COMMANDS_SUMMARY_DIGEST_H
#define FATINSPECT_COMMANDS_SUMMARY_DIGEST_H

#include "cli/overview.h"

typedef struct {
    target target;
    size_t modules;
    int64_t kernels; /* FATBIN_UNKNOWN unless all its images were opened */
    uint64_t bytes, stored_bytes;
} target_total;

typedef struct {
    const char *label;
    const char *format;
    const char *toolkit; /* "13.0" or "12.4 to 13.0"; NULL if unknown */
    size_t modules;      /* that have a say */
    bool embedded;       /* these are embedded ones */
    int64_t kernels;     /* FATBIN_UNKNOWN unless all those modules were opened */
    target_total *targets;
    size_t target_count;
    reach reach;
    const char *notes, *warnings; /* lines, or NULL */
} digest;

/* Opens all the images, or else one of each module, if that is within `budget` bytes. Then the
 * digest has kernel counts. */
MUST_USE fatbin_error *digest_prepare(survey *s, uint64_t budget);
/* All but the label and the warnings. `matrix` is from verdict_matrix(). */
digest digest_of(document *d, const survey *s, const verdict *matrix);
void digest_show(document *d, const digest *summed);

#endif
