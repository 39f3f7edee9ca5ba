/* Where a binary runs, as a few ranges of GPUs. */
#ifndef FATINSPECT_CLI_OVERVIEW_H
#define FATINSPECT_CLI_OVERVIEW_H

#include "compat/verdict.h"
#include "output/document.h"

/* By status. Each is NULL where no GPU has that status. */
typedef struct {
    const char *gpus[PTXA_FAILS + 1];    /* "sm_80 to sm_89" */
    const char *remarks[PTXA_FAILS + 1]; /* "A100, RTX 30 (driver 580 or later)" */
} reach;

/* `matrix` is from verdict_matrix(). The strings last as long as the document. */
reach reach_of(document *d, const verdict *matrix);
/* Adds a line for each status. */
void reach_show(document *d, const reach *r);

/* Up to this many binaries are each shown in full. */
#define FEW_BINARIES 3

typedef struct {
    const char *label;
    size_t modules;
    const char *toolkit; /* or NULL */
    const reach *reach;
} overview_row;

/* Adds a line for each of many binaries. `rows` is NULL if memory ran out. */
void reach_show_overview(document *d, const overview_row *rows, size_t count);

/* The folder or package that some labels all start with. Zero has seen none. */
typedef struct {
    const char *label;
    size_t length;   /* to skip in each label */
    int name_length; /* the same without the comma after a package */
} shared_place;

void shared_place_add(shared_place *place, const char *label);

tone status_tone(ptxa_status status);

#endif
