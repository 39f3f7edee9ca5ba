/* Says why a module that loads has nothing to run, and what to do about it. */
#include "loader/loader.h"
#include "sass/sass.h"

/* Returns the newest target of that kind among the module's own images, or zeros. */
static target newest_of_kind(const fatbin_module *module, fatbin_kind kind) {
    target newest = {0};
    for (size_t i = 0; i < module->image_count; i++) {
        target own = module->images[i].target;
        if (own.kind == kind && own.number >= newest.number)
            newest = own;
    }
    return newest;
}

static void advise_on_ptx(text *out, const load_unit *unit, load_choice choice) {
    target built = choice.image->target;
    target_spelling ptx = target_name((target){FATBIN_PTX, built.number, built.suffix});
    if (loader_driver_cubin(unit, choice) && sass_isa_of(built.number, &(sass_isa){0}))
        text_add(out, "run the cubin, with --code cubin; or ");
    if (unit->module->bare)
        text_add(out, "load PTX, from nvcc -ptx or nvrtcGetPTX");
    else
        text_printf(out, "build with -gencode arch=%s,code=%s too", ptx.text, ptx.text);
    target other = newest_of_kind(unit->module, FATBIN_PTX);
    if (other.number > built.number)
        text_printf(out, "; or run the PTX that it has, with --gpu sm_%u", other.number);
}

static void advise_on_cubin(text *out, const load_unit *unit, platform on, load_choice choice) {
    if (choice.outcome == LOAD_JIT)
        text_add(out, "run the PTX, with --code ptx; or ");
    if (unit->module->bare)
        text_printf(out, "assemble it, with ptxas -arch=sm_%u", on.gpu);
    else
        text_printf(out, "build with -gencode arch=compute_%u,code=sm_%u too", on.gpu, on.gpu);
    target other = newest_of_kind(unit->module, FATBIN_CUBIN);
    if (other.number && !on.force_jit)
        text_printf(out, "; or run a cubin that it has, with --gpu sm_%u", other.number);
}

const char *loader_explain_missing(text *out, const load_unit *unit, platform on,
                                   code_choice code) {
    static const char *const wanted[] = {
        [CODE_AUTO] = "PTX or linked cubin", [CODE_PTX] = "PTX", [CODE_CUBIN] = "cubin"};
    load_choice choice = load_linked(unit, on);
    text_printf(out, "there is no %s for it on sm_%u: its module has ", wanted[code], on.gpu);
    load_describe_targets(out, unit);
    text_add(out, "\nfix: ");
    if (code == CODE_CUBIN)
        advise_on_cubin(out, unit, on, choice);
    else
        advise_on_ptx(out, unit, choice);
    return code == CODE_CUBIN ? "no-cubin" : "no-ptx";
}
