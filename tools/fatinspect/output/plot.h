/* A bar chart in characters, for document_verbatim(). */
#ifndef FATINSPECT_OUTPUT_PLOT_H
#define FATINSPECT_OUTPUT_PLOT_H

#include "base/text.h"

typedef struct {
    const double *values;
    size_t count;
    size_t bar_width;         /* characters */
    double top;               /* the value at the top of the chart */
    const char *unit;         /* after the numbers on the left: "%" or "" */
    const char *left, *right; /* under the ends of the axis */
    size_t marked;            /* the bar that `mark` points at */
    const char *mark;         /* may be NULL */
} plot;

void plot_draw(const plot *p, text *out);

#endif
