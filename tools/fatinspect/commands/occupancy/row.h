/* One row of `occupancy`, and the two things that may be done with it: gate it, and draw it. */
#ifndef FATINSPECT_COMMANDS_OCCUPANCY_ROW_H
#define FATINSPECT_COMMANDS_OCCUPANCY_ROW_H

#include "cli/inputs.h"
#include "occupancy/occupancy.h"

/* A kernel on a GPU. */
typedef struct {
    binary *binary;            /* NULL in the calculator */
    const fatbin_image *image; /* NULL in the calculator */
    const fatbin_kernel *kernel;
    gpu_choice on; /* `gpu` is NULL for a target that is no GPU of ours */
    bool estimated;
    bool has_occupancy; /* else the rest is not filled */
    occupancy_demand demand;
    occupancy result;
} occupancy_row;

#define GATE_OFF UINT64_MAX

typedef struct {
    double min_occupancy; /* negative: off */
    uint64_t max_registers, max_stack, max_spill_bytes;
    bool any;
    size_t passed, failed, unjudged;
} occupancy_gates;

/* Reads the gates' options. Returns false after wrong usage. */
bool occupancy_gates_parse(invocation *in, occupancy_gates *out);
void occupancy_gates_judge(invocation *in, occupancy_gates *gates, const occupancy_row *s);
/* Records that a kernel with no row could not be judged. */
void occupancy_gates_skip(invocation *in, occupancy_gates *gates, const occupancy_row *s,
                          const char *reason);
/* Reports the totals, and sets the exit code. */
void occupancy_gates_finish(invocation *in, const occupancy_gates *gates);

/* Draws occupancy over block size, and with `all` over registers and shared memory too. It uses
 * only the subject's GPU, demand and result. */
void draw_curves(document *d, const occupancy_row *s, bool all);

#endif
