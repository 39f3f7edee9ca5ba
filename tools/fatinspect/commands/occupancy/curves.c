/* Occupancy as one figure changes and the others stay. */
#include "commands/occupancy/row.h"
#include "output/plot.h"

#include <inttypes.h>
#include <stdio.h>

#define BARS 32

typedef enum { OVER_BLOCK, OVER_REGISTERS, OVER_SHARED, AXIS_COUNT } axis;

typedef struct {
    uint64_t now, most;
    const char *unit;
} axis_range;

static double percent_at(const occupancy_row *s, axis over, uint64_t value) {
    occupancy_demand demand = s->demand;
    if (over == OVER_REGISTERS)
        demand.registers = (uint32_t)value;
    if (over == OVER_SHARED) {
        demand.shared = 0;
        demand.dynamic_shared = value;
    }
    uint32_t threads = over == OVER_BLOCK ? (uint32_t)value : s->result.block;
    return occupancy_at(s->on.gpu, &demand, threads).percent;
}

static void draw_curve(const occupancy_row *s, axis over, axis_range range, text *out) {
    uint64_t step = align_up(range.most, BARS) / BARS;
    double values[BARS];
    for (size_t i = 0; i < BARS; i++)
        values[i] = percent_at(s, over, min_u64((i + 1) * step, range.most));
    size_t marked = range.now ? min_u64((range.now - 1) / step, BARS - 1) : 0;
    values[marked] = s->result.percent;

    char left[24];
    char right[64];
    char mark[24];
    snprintf(left, sizeof left, "%" PRIu64, step);
    snprintf(right, sizeof right, "%s: %" PRIu64, range.unit, range.most);
    snprintf(mark, sizeof mark, "%" PRIu64, range.now);
    plot_draw(&(plot){values, BARS, 2, 100, "%", left, right, marked, mark}, out);
}

void draw_curves(document *d, const occupancy_row *s, bool all) {
    const axis_range ranges[AXIS_COUNT] = {
        [OVER_BLOCK] = {s->result.block, GPU_THREADS_PER_BLOCK, "threads a block"},
        [OVER_REGISTERS] = {s->demand.registers, GPU_REGISTERS_PER_THREAD, "registers a thread"},
        [OVER_SHARED] = {s->demand.shared + s->demand.dynamic_shared,
                         s->on.gpu->limits->shared_opt_in, "bytes of shared memory a block"},
    };
    text drawing = {0};
    for (axis over = OVER_BLOCK; over < (all ? AXIS_COUNT : OVER_REGISTERS); over++) {
        text_separate(&drawing, "\n");
        draw_curve(s, over, ranges[over], &drawing);
    }
    document_verbatim(d, text_string(&drawing));
    d->failed |= drawing.failed;
    text_free(&drawing);
}
