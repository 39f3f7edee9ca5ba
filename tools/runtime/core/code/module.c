/* Decides whether a module loads, parses its PTX, and places it on the device. */
#include "core/code/module.h"

#include "base/demangle.h"
#include "core/api/report.h"
#include "core/device/context.h"
#include "core/device/device.h"
#include "core/memory/memory.h"
#include "core/streams/queue.h"
#include "emulator/ptx/front_end.h"

#include <stdio.h>

/* A module on the device. It goes with the context, and a library is then placed anew. */
typedef struct placement {
    object object;
    CUmodule module;
    ptxa_module *linked;
    ARRAY(allocation *) variables;
} placement;

/* nvcc registers the last kernel of a file first. */
static const char *first_symbol(CUmodule module) {
    const char *name = NULL;
    for (size_t i = 0; i < module->symbols.count; i++)
        if (!name || module->symbols.items[i]->kind == SYMBOL_KERNEL)
            name = module->symbols.items[i]->name;
    return name;
}

/* A module has no name, so people know it by what it holds. */
static void add_readable(text *out, const char *before, const char *symbol) {
    arena scratch = {0};
    const char *demangled = demangle(&scratch, symbol);
    span name = demangled_without_template(demangled ? demangled : symbol);
    text_add(out, before);
    text_append(out, name.data, name.size);
    arena_free(&scratch);
}

static CUresult refuse(CUmodule module, const load_unit *unit, load_choice choice) {
    text_printf(&module->error_log, "on sm_%u, it ", device_sm());
    load_explain(&module->error_log, unit, device_platform(), choice);
    if (choice.outcome == LOAD_JIT_DISABLED)
        return CUDA_ERROR_JIT_COMPILATION_DISABLED;
    if (choice.outcome == LOAD_PTX_TOO_NEW)
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    bool is_bare_ptx = unit->module->file->format == FORMAT_PTX;
    return is_bare_ptx ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NO_BINARY_FOR_GPU;
}

static CUresult parse_image(CUmodule module, const fatbin_image *image) {
    image_reader reader = {0};
    span bytes;
    ptx_module *tree = NULL;
    fatbin_error *error = image_load(&reader, image, &bytes);
    if (!error)
        error = ptx_parse(bytes.data, bytes.size, PTX_PARSE_ALL, &tree);
    image_reader_free(&reader);
    if (!error && !array_push(&module->trees, tree)) {
        ptx_module_free(tree);
        error = error_no_memory();
    }
    module->ptx_number = image->target.number;
    if (!error)
        return CUDA_SUCCESS;
    /* PTX in a fatbin has been through NVIDIA's tools, so there the fault is more likely ours. */
    if (!image->module->bare || fatbin_error_code(error) != FATBIN_ERR_SYNTAX)
        return report_failure(error);
    text_add(&module->error_log, fatbin_error_message(error));
    fatbin_error_free(error);
    return CUDA_ERROR_INVALID_PTX;
}

static CUresult read_figures(CUmodule module, const fatbin_image *cubin) {
    image_reader reader = {0};
    fatbin_error *error = contents_read(&reader, cubin, 0, &module->figures);
    image_reader_free(&reader);
    for (size_t i = 0; !error && i < module->figures->count; i++) {
        fatbin_kernel *kernel = &module->figures->kernels[i];
        map_entry *entry =
            map_insert(&module->figures_by_name, kernel->name, strlen(kernel->name), NULL);
        if (entry)
            entry->pointer = kernel;
        else
            error = error_no_memory();
    }
    return error ? report_failure(error) : CUDA_SUCCESS;
}

static CUresult follow_plan(CUmodule module, const load_unit *unit, const run_plan *plan) {
    if (!load_works(plan->load))
        return refuse(module, unit, plan->load);
    CUresult status = CUDA_SUCCESS;
    for (size_t i = 0; i < plan->ptx.count && !status; i++)
        status = parse_image(module, plan->ptx.items[i]);
    if (plan->substitute && !status)
        report_note("the GPU would run the %s cubin, whose own PTX is not in the program; running "
                    "compute_%u instead",
                    plan->cubin->target_name.text, module->ptx_number);
    const fatbin_image *cubin =
        plan->cubin ? plan->cubin : nearest_older_cubin(unit->module, device_sm());
    module->binary_number = plan->cubin ? plan->cubin->target.number : device_sm();
    module->are_figures_exact = plan->cubin != NULL;
    if (!status && cubin && !module->figures)
        status = read_figures(module, cubin);
    if (!status && plan->cubin && module->figures->virtual_number)
        module->ptx_number = module->figures->virtual_number;
    return status;
}

static CUresult read_units(CUmodule module) {
    CUresult status = CUDA_SUCCESS;
    device_suit(module->units.items, module->units.count);
    for (size_t i = 0; i < module->units.count && !status; i++) {
        run_plan plan;
        fatbin_error *error = run_plan_make(&module->units.items[i], device_platform(), &plan);
        if (error)
            return report_failure(error);
        status = follow_plan(module, &module->units.items[i], &plan);
        run_plan_free(&plan);
    }
    if (!status)
        device_fix_gpu();
    return status;
}

/* The program gets its error, and many never look at it: so the user is told too. */
static CUresult explain(CUmodule module, CUresult status) {
    if (!module->error_log.size)
        return status;
    text name = {0};
    if (first_symbol(module))
        add_readable(&name, "the module with ", first_symbol(module));
    report_note("%s does not load: %s", name.size ? text_string(&name) : "a module",
                text_string(&module->error_log));
    text_free(&name);
    return status;
}

CUresult module_read(CUmodule module) {
    if (module->is_read)
        return module->verdict;
    /* Wait for the running kernel first: waiting drops the lock, and no thread may see a half-read
     * module. */
    emulator();
    if (!module->is_read && !module_open(module))
        module->verdict = read_units(module);
    module->is_read = true;
    return explain(module, module->verdict);
}

static bool is_defined(CUmodule module, const char *name) {
    static const char *const drivers_own[] = {"vprintf", "malloc", "free"};
    for (size_t i = 0; i < COUNT_OF(drivers_own); i++)
        if (strcmp(name, drivers_own[i]) == 0)
            return true;
    for (size_t i = 0; i < module->trees.count; i++) {
        const ptx_function *found = ptx_find_function(module->trees.items[i], name);
        if (found && (found->body != BODY_NONE || found->alias_of))
            return true;
    }
    return starts_with(name, "__") || starts_with(name, "cuda") || starts_with(name, "cnp");
}

static const char *first_undefined(CUmodule module, const ptx_module *tree) {
    for (size_t i = 0; i < tree->function_count; i++) {
        const ptx_function *caller = tree->functions[i];
        for (size_t j = 0; j < caller->used_function_count; j++)
            if (!is_defined(module, caller->used_functions[j]->name))
                return caller->used_functions[j]->name;
    }
    return NULL;
}

CUresult module_read_linked(CUmodule module) {
    CUresult status = module_read(module);
    /* An input with no PTX may hold the definition. */
    for (size_t i = 0;
         !status && i < module->trees.count && module->trees.count >= module->units.count; i++) {
        const char *name = first_undefined(module, module->trees.items[i]);
        if (!name)
            continue;
        text_printf(&module->error_log, "it calls %s, which is not defined", name);
        bool is_bare = module->units.items[0].module->bare;
        status = explain(module, is_bare ? CUDA_ERROR_INVALID_PTX : CUDA_ERROR_NOT_FOUND);
    }
    return status;
}

static void fill_log(jit_options options, int buffer_name, const char *message) {
    char *buffer = NULL;
    void **size = NULL;
    for (unsigned i = 0; i < options.count; i++) {
        buffer = options.names[i] == buffer_name ? options.values[i] : buffer;
        size = options.names[i] == buffer_name + 1 ? &options.values[i] : size;
    }
    if (buffer && size && (unsigned)(uintptr_t)*size)
        snprintf(buffer, (unsigned)(uintptr_t)*size, "%s", message);
}

void jit_report(jit_options options, const char *errors) {
    if (!options.names || !options.values)
        return;
    fill_log(options, CU_JIT_INFO_LOG_BUFFER, "");
    fill_log(options, CU_JIT_ERROR_LOG_BUFFER, errors);
    for (unsigned i = 0; i < options.count; i++)
        if (options.names[i] == CU_JIT_WALL_TIME)
            options.values[i] = NULL; /* a float, in place */
}

/* `bytes` is empty for a wrapper. */
static CUresult load(CUmodule *out, const void *wrapper, span bytes, CUcontext owner,
                     jit_options options) {
    CUmodule module = module_create(owner);
    if (!module)
        return CUDA_ERROR_OUT_OF_MEMORY;
    module->wrapper = wrapper;
    if (!wrapper)
        module->verdict = module_add_bytes(module, bytes);
    CUresult status = module_read_linked(module);
    jit_report(options, text_string(&module->error_log));
    if (status)
        object_close(module);
    else
        *out = module;
    return status;
}

CUresult module_load(CUmodule *out, const void *image, CUcontext owner, jit_options options) {
    if (!out || !image)
        return CUDA_ERROR_INVALID_VALUE;
    return is_wrapper(image) ? load(out, image, (span){0}, owner, options)
                             : load(out, NULL, (span){image, image_size(image)}, owner, options);
}

CUresult module_load_file(CUmodule *out, const char *path, CUcontext owner, jit_options options) {
    if (!out || !path)
        return CUDA_ERROR_INVALID_VALUE;
    mapping file = {0};
    fatbin_error *error = mapping_open(path, &file);
    CUresult status =
        error ? CUDA_ERROR_FILE_NOT_FOUND : load(out, NULL, file.bytes, owner, options);
    fatbin_error_free(error);
    mapping_close(&file);
    return status;
}

CUresult module_unload(CUmodule module) {
    if (module->symbols.count)
        return CUDA_ERROR_NOT_PERMITTED; /* it is the runtime's */
    object_retain(module);
    queue_wait_for_context(NULL);
    object_close(module);
    object_release(module);
    return CUDA_SUCCESS;
}

/* Of several, the oldest; 0 if it has none. */
static uint32_t newer_ptx_number(const fatbin_module *module) {
    uint32_t oldest = 0;
    for (size_t i = 0; i < module->image_count; i++) {
        target own = module->images[i].target;
        if (own.kind == FATBIN_PTX && own.number > device_sm() && (!oldest || own.number < oldest))
            oldest = own.number;
    }
    return oldest;
}

CUresult module_report_no_ptx(CUmodule module, const char *name) {
    text targets = {0}, readable = {0}, fix = {0};
    add_readable(&readable, "", name);
    load_describe_targets(&targets, &module->units.items[0]);
    if (module->units.items[0].module->bare)
        text_add(&fix, "load PTX in place of the cubin, from nvcc -ptx or nvrtcGetPTX");
    else
        text_printf(&fix, "add -gencode arch=compute_%u,code=compute_%u, or build with -arch=sm_%u",
                    module->ptx_number, module->ptx_number, module->binary_number);
    uint32_t newer = newer_ptx_number(module->units.items[0].module);
    if (newer)
        text_printf(&fix, "; or run the PTX that it has, with --gpu sm_%u", newer);
    report_problem(VERIFY_UNJUDGED, "no-ptx",
                   "there is no PTX to run for %s: its module has %s\nfix: %s",
                   text_string(&readable), text_string(&targets), text_string(&fix));
    text_free(&fix);
    text_free(&targets);
    text_free(&readable);
    return CUDA_ERROR_NOT_SUPPORTED;
}

static void free_placement(void *self) {
    placement *placed = self;
    emulator();
    for (size_t i = 0; i < placed->variables.count; i++)
        object_close(placed->variables.items[i]);
    array_free(&placed->variables);
    ptxa_module_unload(placed->linked);
    placed->module->placement = NULL;
}

void module_remove_from_device(CUmodule module) {
    object_close(module->placement);
}

static CUresult enter_variables(placement *placed, const ptx_module *tree) {
    for (size_t i = 0; i < tree->variable_count; i++) {
        const emu_allocation *variable =
            emu_find_variable(placed->linked, tree->variables[i]->name);
        if (!variable || memory_find(variable->address))
            continue;
        allocation *entry = allocation_of_variable(variable, tree->variables[i]->is_managed);
        if (!entry || !array_push(&placed->variables, entry)) {
            object_close(entry);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    return CUDA_SUCCESS;
}

/* The host reaches a managed variable through a pointer of its own. */
static void aim_managed_pointers(CUmodule module) {
    for (size_t i = 0; i < module->symbols.count; i++) {
        const host_symbol *symbol = module->symbols.items[i];
        const emu_allocation *variable =
            symbol->kind == SYMBOL_MANAGED
                ? emu_find_variable(module->placement->linked, symbol->name)
                : NULL;
        if (variable)
            *(void **)symbol->host = (void *)variable->address;
    }
}

static CUresult place(CUmodule module, CUcontext context) {
    CUcontext owner = module->object.owner ? module->object.owner : context;
    placement *placed = object_create(OBJECT_INTERNAL, sizeof *placed, owner, free_placement);
    if (!placed)
        return CUDA_ERROR_OUT_OF_MEMORY;
    placed->module = module;
    module->placement = placed;
    fatbin_error *error =
        ptx_module_link(emulator(), (const ptx_module *const *)module->trees.items,
                        module->trees.count, &placed->linked);
    CUresult status = error ? report_failure(error) : CUDA_SUCCESS;
    for (size_t i = 0; i < module->trees.count && !status; i++)
        status = enter_variables(placed, module->trees.items[i]);
    if (status)
        object_close(placed);
    else
        aim_managed_pointers(module);
    return status;
}

CUresult module_place(CUmodule module, CUcontext context, ptxa_module **out) {
    CUresult status = module_read(module);
    if (!status && !module->trees.count)
        status = module_report_no_ptx(module,
                                      first_symbol(module) ? first_symbol(module) : "a variable");
    emulator();
    if (!status && !module->placement)
        status = place(module, context);
    return status ? status : STORE_OPTIONAL(out, module->placement->linked);
}

CUresult module_variable(CUmodule module, const char *name, CUdeviceptr *address, size_t *size) {
    ptxa_module *linked = module->placement ? module->placement->linked : NULL;
    if (!name)
        return CUDA_ERROR_INVALID_VALUE;
    CUresult status = linked ? CUDA_SUCCESS : module_place(module, current_context(), &linked);
    if (status)
        return status;
    const emu_allocation *variable = emu_find_variable(linked, name);
    if (!variable)
        return CUDA_ERROR_NOT_FOUND;
    STORE_OPTIONAL(address, variable->address);
    return STORE_OPTIONAL(size, variable->size);
}
