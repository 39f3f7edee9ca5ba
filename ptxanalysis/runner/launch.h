/* One launch as data: a kernel, its shape, its inputs, and what it should leave behind. It comes
 * from a spec, from the command line, from a guess or from a recording, and lives in an arena. */
#ifndef PTXA_RUNNER_LAUNCH_H
#define PTXA_RUNNER_LAUNCH_H

#include "runner/element.h"

#include <ptxa/emulator.h>

typedef enum {
    VALUE_BY_VALUE, /* a scalar or a struct, which is copied into the parameter */
    VALUE_BUFFER,   /* device memory; as an argument, its address is passed */
    VALUE_VARIABLE, /* the module's variable of that name */
} value_role;

/* Eight bytes inside a value that hold an address in another. */
typedef struct {
    uint64_t at;
    size_t target; /* an index into the launch's values */
    uint64_t offset;
} value_pointer;

typedef struct {
    const char *name;
    value_role role;
    element_array contents;
    const char *fill;     /* how the contents were made, if by element_fill(); else NULL */
    bool is_undefined;    /* the init check counts the contents as never written */
    bool is_heap;         /* it came from malloc in a kernel, so a kernel may free it */
    bool is_guess;        /* its size is, so it grows on demand */
    bool may_hold_halves; /* though its type is an integer */
    bool is_written;      /* the kernel is known to change it */
    value_pointer *pointers;
    size_t pointer_count;

    uint8_t *expected; /* as many bytes as the contents; NULL for no expectation */
    double absolute, relative;
    bool expects_addresses; /* which differ from run to run, so any device address will do */
} launch_value;

typedef struct {
    const char *entry;
    ptxa_launch_opts shape;
    launch_value *values; /* the arguments in order, then other buffers, and variables */
    size_t argument_count;
    size_t value_count;
} spec_launch;

#endif
