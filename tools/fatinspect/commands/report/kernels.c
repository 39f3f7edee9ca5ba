/* The rows of the kernel table. */
#include "cli/selection.h"
#include "commands/report/report.h"
#include "occupancy/occupancy.h"
#include "sass/sass.h"

typedef struct {
    int64_t gpu, block, warps, limiter, advice;
} own_occupancy;

static int64_t gpu_place(const gpu *g) {
    int64_t place = 0;
    while (gpu_at((size_t)place) != g)
        place++;
    return place;
}

/* Returns the occupancy on the cubin's own target, as `occupancy` gives it with no options. */
static own_occupancy occupancy_of(report *r, target t, const fatbin_kernel *kernel) {
    const gpu *g = gpu_find(t.number);
    occupancy_demand demand;
    if (!g || !g->limits || !occupancy_demand_of(kernel, &demand))
        return (own_occupancy){-1, -1, -1, -1, -1};
    occupancy found = occupancy_by_default(g, &demand);
    occupancy_change change;
    text advice = {0};
    if (occupancy_nearest_change(g, &demand, found.block, &change))
        occupancy_describe_change(&change, &advice);
    own_occupancy own = {gpu_place(g), found.block, found.warps_per_sm};
    own.limiter = string_number(r, occupancy_limiter_name(found.limiter));
    own.advice = string_number(r, advice.size ? text_string(&advice) : NULL);
    text_free(&advice);
    return own;
}

static void add_row(report *r, const fatbin_image *image, const fatbin_kernel *k) {
    int64_t target_number = string_number(r, image->target_name.text);
    int64_t name = string_number(r, k->name);
    int64_t demangled = string_number(r, k->demangled);
    own_occupancy own = occupancy_of(r, image->target, k);
    int64_t numbers[] = {
        (int64_t)r->binary_count,
        (int64_t)image->module->index,
        target_number,
        name,
        demangled,
        k->registers,
        k->stack,
        k->shared,
        k->barriers,
        k->launch_bounds,
        k->required_block[0] != 0,
        k->code_bytes,
        k->spill_instructions,
        k->spill_stores,
        k->spill_loads,
        own.gpu,
        own.block,
        own.warps,
        own.limiter,
        own.advice,
    };
    write_numbers(&r->kernels, numbers, COUNT_OF(numbers));
}

static void add_image(invocation *in, binary *b, const fatbin_image *image,
                      const fatbin_kernels *contents, void *context) {
    report *r = context;
    (void)b;
    for (size_t i = 0; i < contents->count; i++) {
        const fatbin_kernel *k = &contents->kernels[i];
        if (!filter_keeps_kernel(&in->filter, k->name, k->demangled))
            continue;
        add_row(r, image, k);
        code_view view = {.row = r->kernel_count++,
                          .image = image,
                          .ordinal = i,
                          .spills = k->spill_instructions > 0 ? k->spill_instructions : 0,
                          .registers = k->registers,
                          .instructions = (uint64_t)k->code_bytes / SASS_WORD_BYTES};
        if (can_show_code(image->target))
            r->failed |= !array_push(&r->views, view);
    }
}

void report_add_kernels(report *r, binary *b) {
    image_list images = select_images(r->in, b, SELECT_KERNELS);
    visit_contents(r->in, b, &images, add_image, r);
    array_free(&images);
}
