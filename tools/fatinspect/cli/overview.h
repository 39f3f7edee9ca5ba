/* The tables in which `summary` and `check` show people where binaries run. */
#ifndef FATINSPECT_CLI_OVERVIEW_H
#define FATINSPECT_CLI_OVERVIEW_H

#include "compat/gpu_ranges.h"
#include "output/document.h"

/* Adds a line for each status. */
void gpu_ranges_show(document *d, const gpu_ranges *r);

/* Up to this many binaries are each shown in full. */
#define FEW_BINARIES 3

typedef struct {
    const char *label;
    size_t modules;
    const char *toolkit; /* or NULL */
    const gpu_ranges *ranges;
} overview_row;

/* Adds a line for each of many binaries. `rows` is NULL if memory ran out. */
void overview_show(document *d, const overview_row *rows, size_t count);

/* The folder or package that a set of labels all start with. A zeroed struct has no labels yet. */
typedef struct {
    const char *label;
    size_t length;   /* to skip in each label */
    int name_length; /* the same without the comma after a package */
} common_prefix;

void common_prefix_add(common_prefix *place, const char *label);

tone status_tone(ptxa_status status);

#endif
