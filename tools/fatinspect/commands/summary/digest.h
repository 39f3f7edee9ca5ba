/* What `summary` has to say of one binary. Its strings last as long as the document. */
#ifndef FATINSPECT_COMMANDS_SUMMARY_DIGEST_H
#define FATINSPECT_COMMANDS_SUMMARY_DIGEST_H

#include "cli/overview.h"
#include "compat/totals.h"

typedef struct {
    const char *label;
    const char *toolkit; /* "13.0" or "12.4 to 13.0"; NULL if unknown */
    binary_totals totals;
    const char *notes, *warnings; /* lines, or NULL */
} digest;

/* Fills all but the label and the warnings. `matrix` is from verdict_matrix(). */
MUST_USE fatbin_error *digest_of(document *d, const survey *s, const verdict *matrix, digest *out);
void digest_show(document *d, const digest *summed);

#endif
