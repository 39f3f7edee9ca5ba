#include "cli/selection.h"

static bool has_cubin(const fatbin_module *module) {
    for (size_t i = 0; i < module->image_count; i++)
        if (module->images[i].target.kind == FATBIN_CUBIN)
            return true;
    return false;
}

static bool names_ptx(const filter *f, target t) {
    for (size_t i = 0; i < f->targets.count; i++)
        if (!f->targets.items[i].any_kind && target_equal(f->targets.items[i].target, t))
            return true;
    return false;
}

static bool is_selected(invocation *in, const fatbin_image *image, selection which,
                        bool module_has_cubin) {
    target t = image->target;
    if (which == SELECT_ALL || (which == SELECT_PTX && t.kind == FATBIN_PTX))
        return filter_keeps_target(&in->filter, t);
    if (which == SELECT_PTX)
        return false;
    bool is_linked = fatbin_module_linked_into(image->module) != NULL;
    if (t.kind == FATBIN_CUBIN)
        return !is_linked && filter_keeps_target(&in->filter, t);
    if (t.kind != FATBIN_PTX || which != SELECT_KERNELS)
        return false;
    return (names_ptx(&in->filter, t) || (!module_has_cubin && !is_linked)) &&
           filter_keeps_target(&in->filter, t);
}

image_list select_images(invocation *in, binary *b, selection which) {
    image_list images = {0};
    for (size_t i = 0; i < b->file->modules.count; i++) {
        const fatbin_module *module = b->file->modules.items[i];
        bool module_has_cubin = has_cubin(module);
        for (size_t j = 0; j < module->image_count; j++) {
            const fatbin_image *image = &module->images[j];
            if (is_selected(in, image, which, module_has_cubin) && !array_push(&images, image)) {
                binary_fail(in, b, error_no_memory());
                return images;
            }
        }
    }
    return images;
}

typedef struct {
    invocation *in;
    binary *binary;
    selection_visitor *visit;
    void *context;
} visit_state;

static bool visit_or_report(void *context, const fatbin_image *image, fatbin_kernels *contents,
                            fatbin_error *error) {
    const visit_state *state = context;
    binary_progress(state->binary, image);
    if (error)
        binary_fail(state->in, state->binary, error);
    else
        state->visit(state->in, state->binary, image, contents, state->context);
    fatbin_kernels_free(contents);
    return true;
}

void visit_contents(invocation *in, binary *b, const image_list *images, selection_visitor *visit,
                    void *context) {
    visit_state state = {in, b, visit, context};
    contents_each(images, CONTENTS_DEMANGLED, in->threads, visit_or_report, &state);
}

static void keep_if_matching(invocation *in, binary *b, const fatbin_image *image,
                             const fatbin_kernels *contents, void *kept) {
    if (filter_keeps_any_kernel(&in->filter, contents) && !array_push((image_list *)kept, image))
        binary_fail(in, b, error_no_memory());
}

void select_by_kernel(invocation *in, binary *b, image_list *images) {
    if (!in->filter.kernels.count)
        return;
    size_t readable = 0;
    for (size_t i = 0; i < images->count; i++)
        if (image_is_readable(images->items[i]))
            images->items[readable++] = images->items[i];
    images->count = readable;
    image_list kept = {0};
    visit_contents(in, b, images, keep_if_matching, &kept);
    array_free(images);
    *images = kept;
}

void check_ptx_file(invocation *in, binary *b, const image_list *images) {
    if (b->file->format != FORMAT_PTX || !images->count || in->filter.kernels.count)
        return;
    fatbin_kernels *contents;
    fatbin_error *error = fatbin_kernels_read(images->items[0], &contents);
    if (error)
        binary_fail(in, b, error);
    fatbin_kernels_free(contents);
}

/* Returns the newest target that has kernels, else the newest of all. The link step adds an empty
 * cubin for nvcc's default target, which says nothing of how the code was built. */
static target newest_target(const fatbin_file *file) {
    target newest = {0};
    uint64_t best = 0;
    image_reader reader = {0};
    for (size_t i = 0; i < file->modules.count; i++) {
        const fatbin_module *module = file->modules.items[i];
        for (size_t j = 0; j < module->image_count; j++) {
            const fatbin_image *image = &module->images[j];
            uint64_t rank = image->target.number;
            uint64_t rank_with_kernels = rank + UINT32_MAX;
            if (rank_with_kernels <= best)
                continue;
            fatbin_kernels *contents;
            fatbin_error_free(contents_read(&reader, image, 0, &contents));
            rank = contents && contents->count ? rank_with_kernels : rank;
            fatbin_kernels_free(contents);
            if (rank > best) {
                best = rank;
                newest = image->target;
            }
        }
    }
    image_reader_free(&reader);
    return newest;
}

void explain_missing_ptx(const fatbin_file *file, text *out) {
    target built = newest_target(file);
    target_spelling ptx = target_name((target){FATBIN_PTX, built.number, built.suffix});
    text_add(out, "it holds no PTX");
    if (built.number)
        text_printf(out,
                    ", only code such as %s. To embed the PTX, build with -gencode arch=%s,code=%s "
                    "too, or with just -arch=%s",
                    target_name(built).text, ptx.text, ptx.text,
                    target_name((target){FATBIN_CUBIN, built.number, built.suffix}).text);
}
