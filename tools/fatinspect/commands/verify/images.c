/* Checks that a module's images decode, and that its cubins and its PTX describe the same kernels.
 * The host passes one set of arguments, whichever image the driver picks. */
#include "commands/verify/unit.h"
#include "contents/contents.h"
#include "emulator/ptx/front_end.h"

typedef struct {
    verify_plan *plan;
    const load_unit *unit;
    const target_programs *targets;
    verdicts *verdicts;
    kernel_list *cubin_only;
    map cubin_only_names;
    image_reader reader;
} image_check;

/* The PTX that the cubin was built from; else the nearest older; else the oldest. */
static const target_program *ptx_for(const image_check *c, target cubin, uint32_t virtual_number) {
    const target_program *best = NULL;
    uint32_t number = virtual_number ? virtual_number : cubin.number;
    for (size_t i = 0; i < c->targets->count; i++) {
        const target_program *next = &c->targets->items[i];
        if (!best || best->target.number > number ||
            (next->target.number == number && next->target.suffix == cubin.suffix))
            best = next;
    }
    return best;
}

static void compare_parameters(const image_check *c, const char *cubin, const char *ptx,
                               const fatbin_kernel *compiled, const ptx_function *declared) {
    if (compiled->parameter_count != declared->parameter_count) {
        verdicts_add_problem(c->verdicts, SEVERITY_ERROR, "image-mismatch", compiled->name,
                             "it has %zu parameter%s in %s, and %u in %s",
                             compiled->parameter_count, plural(compiled->parameter_count), cubin,
                             declared->parameter_count, ptx);
        return;
    }
    for (uint32_t i = 0; i < declared->parameter_count; i++) {
        const kernel_parameter *ours = &compiled->parameters[i];
        const ptx_variable *theirs = declared->parameters[i];
        /* ptxas aligns a parameter within its constant bank, where the buffer starts at 16 bytes.
         */
        if (ours->size != theirs->size ||
            (ours->offset != theirs->offset && theirs->alignment <= 16)) {
            verdicts_add_problem(
                c->verdicts, SEVERITY_ERROR, "image-mismatch", compiled->name,
                "parameter %u is %u bytes at offset %u in %s, and %ju bytes at offset "
                "%ju in %s",
                i, ours->size, ours->offset, cubin, (uintmax_t)theirs->size,
                (uintmax_t)theirs->offset, ptx);
            return;
        }
        if (ours->offset != theirs->offset)
            return;
    }
}

/* Built from other PTX, a cubin may rightly have other kernels, for the host to choose among. */
static void report_missing(const image_check *c, bool is_source, const char *name,
                           const char *holder, const char *other) {
    if (c->unit->inputs.count == 0 && plan_keeps_kernel(c->plan, name)) /* linking drops and adds */
        verdicts_add_problem(c->verdicts, is_source ? SEVERITY_ERROR : SEVERITY_WARNING,
                             "image-mismatch", name, "it is in %s, and not in %s", holder, other);
}

static void compare_kernels(const image_check *c, const fatbin_image *image,
                            const fatbin_kernels *contents, const target_program *ptx) {
    ptxa_module *module = program_module(ptx->program);
    target_spelling ptx_name = target_name(ptx->target);
    const char *cubin_name = image->target_name.text;
    bool is_source = ptx->target.number ==
                     (contents->virtual_number ? contents->virtual_number : image->target.number);
    map compiled = {0};
    for (const fatbin_kernel *k = contents->kernels; k < contents->kernels + contents->count; k++) {
        const ptxa_kernel *same = emu_find_kernel(module, k->name);
        c->verdicts->failed |= !map_insert(&compiled, k->name, strlen(k->name), NULL);
        if (!same)
            report_missing(c, is_source, k->name, cubin_name, ptx_name.text);
        else if (plan_keeps_kernel(c->plan, k->name))
            compare_parameters(c, cubin_name, ptx_name.text, k, ptx_kernel_syntax(same));
    }
    for (size_t i = 0; i < emu_kernel_count(module); i++) {
        const char *name = ptx_kernel_syntax(emu_kernel_at(module, i))->name;
        if (!map_find(&compiled, name, strlen(name)))
            report_missing(c, is_source, name, ptx_name.text, cubin_name);
    }
    map_free(&compiled);
}

static void note_unrunnable(image_check *c, target t, const fatbin_kernels *contents) {
    for (const fatbin_kernel *k = contents->kernels; k < contents->kernels + contents->count; k++) {
        size_t newest = 0;
        size_t length = strlen(k->name);
        if (trial_find(c->targets, k->name, &newest) ||
            map_find(&c->cubin_only_names, k->name, length))
            continue;
        const char *name = arena_strdup(&c->verdicts->arena, k->name);
        c->verdicts->failed |= !name || !map_insert(&c->cubin_only_names, name, length, NULL) ||
                               !array_push(c->cubin_only, (run_verdict){t, name, -1});
    }
}

static bool is_loaded(const image_check *c, target t) {
    for (size_t i = 0; i < c->targets->count; i++) {
        if (target_equal(c->targets->items[i].target, t))
            return true;
    }
    return false;
}

/* PTX has been parsed when it was loaded, unless --gpu left it out. */
static bool is_listed(const image_check *c, const fatbin_image *image) {
    const gpu *named = c->plan->settings.gpu.gpu;
    if (image->target.kind == FATBIN_PTX)
        return named && !target_runs_on(image->target, named->number) &&
               !is_loaded(c, image->target);
    return image->target.kind == FATBIN_CUBIN;
}

static void check_image(image_check *c, const fatbin_image *image) {
    fatbin_kernels *contents = NULL;
    span bytes;
    if ((image->target.kind == FATBIN_PTX && !is_listed(c, image)) ||
        !plan_keeps_target(c->plan, image->target))
        return;
    if (image->opaque && image->target.kind != FATBIN_CUBIN)
        return;
    fatbin_error *error = is_listed(c, image) ? contents_read(&c->reader, image, 0, &contents)
                                              : image_load(&c->reader, image, &bytes);
    if (error) {
        verdicts_add_damage(c->verdicts, error);
        return;
    }
    c->verdicts->images_read++;
    if (contents && image->module == c->unit->module) {
        const target_program *ptx = ptx_for(c, image->target, contents->virtual_number);
        if (ptx && image->target.kind == FATBIN_CUBIN)
            compare_kernels(c, image, contents, ptx);
        note_unrunnable(c, image->target, contents);
    }
    fatbin_kernels_free(contents);
    image_release(image);
}

static void check_module(image_check *c, const fatbin_module *module) {
    for (size_t i = module->image_count; i-- > 0;)
        check_image(c, &module->images[i]);
}

void verify_images(verify_plan *plan, const load_unit *unit, const target_programs *targets,
                   verdicts *v, kernel_list *cubin_only) {
    image_check c = {plan, unit, targets, v, cubin_only};
    check_module(&c, unit->module);
    for (size_t i = 0; i < unit->inputs.count; i++)
        check_module(&c, unit->inputs.items[i]);
    map_free(&c.cubin_only_names);
    image_reader_free(&c.reader);
}
