/* "Did you mean ...?": the nearest right spelling of a word. */
#ifndef FATBIN_BASE_SPELLING_H
#define FATBIN_BASE_SPELLING_H

#include "base/common.h"

/* Set `typed`, call spelling_consider() for each candidate, and then read `best`. It is NULL if no
 * candidate was close. */
typedef struct {
    const char *typed;
    const char *best;
    size_t distance;
} spelling;

/* Case is ignored. Of equally near candidates the first is kept; it must outlive `s`. */
void spelling_consider(spelling *s, const char *candidate);

#endif
