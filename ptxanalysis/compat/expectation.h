/* Was every module built as meant? */
#ifndef PTXA_COMPAT_EXPECTATION_H
#define PTXA_COMPAT_EXPECTATION_H

#include "compat/survey.h"
#include "compat/target_set.h"

typedef struct {
    target_set wanted;
    bool exact; /* other targets are refused */
} expectation;

typedef struct {
    target_set missing, extra;
} shortfall;

/* Whether the unit is held to the expectation. Unlike a verdict, that takes in the modules that
 * hold only device functions, since whoever links them needs their targets. */
bool expectation_covers(const survey *s, const load_unit *unit);
shortfall expectation_of_unit(const survey *s, const expectation *e, const load_unit *unit);

typedef struct {
    size_t modules; /* that were held to it; with none, nothing was judged */
    size_t failing;
    shortfall all; /* what any of them lacks, or has too much */
} expectation_result;

/* Adds lines on the modules that fall short to `details`. Embedded modules, where they decide, are
 * alternatives to each other, so their targets are added up. */
expectation_result expectation_of_binary(const survey *s, const expectation *e, text *details);

/* Adds "lacks sm_120", "has sm_75 as well", or both. */
void describe_shortfall(text *out, const shortfall *gap);

#endif
