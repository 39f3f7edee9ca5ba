/* Loads PTX, and carries out a launch that is given as data. */
#include "commands/run/program.h"
#include "emulator/ptx/front_end.h"

#include <inttypes.h>

enum { H100 = 90 };
#define GUESS_GROWTH_LIMIT (64 * MIB)

typedef struct {
    const emu_allocation *allocation;
    const uint8_t *initial;
} saved_variable;

struct program {
    ARRAY(ptx_module *) trees;
    ptxa_device *device;
    checker *checker;
    ptxa_module *module;

    bool has_run;
    ARRAY(saved_variable) variables;
    arena arena; /* their first values, and the tags that name buffers */

    /* The launch that is under way. */
    arena *results;
    const found **last_finding;
    bool lost_finding;
};

static const char *keep_string(program *p, const char *string) {
    const char *copy = string ? arena_strdup(p->results, string) : NULL;
    p->lost_finding |= string && !copy;
    return copy;
}

static void keep_finding(void *context, const verify_finding *finding) {
    program *p = context;
    found *kept = p->results ? arena_alloc(p->results, 1, sizeof *kept) : NULL;
    if (!kept) {
        p->lost_finding = true;
        return;
    }
    kept->finding = *finding;
    kept->finding.message = keep_string(p, finding->message);
    kept->finding.kernel = keep_string(p, finding->kernel);
    kept->finding.source = keep_string(p, finding->source);
    kept->finding.other_source = keep_string(p, finding->other_source);
    *p->last_finding = kept;
    p->last_finding = (const found **)&kept->next;
}

static host_site find_site(void *context, void *tag) {
    (void)context;
    return (host_site){.description = tag};
}

static uint32_t gpu_for(const image_list *images, const emulation_settings *settings) {
    if (settings->gpu.gpu)
        return settings->gpu.gpu->number;
    for (size_t i = 0; i < images->count; i++) {
        if (!target_runs_on(images->items[i]->target, H100))
            return images->items[i]->target.number;
    }
    return H100;
}

/* What we do not know of a GPU stays as an H100 has it. */
static void apply_limits(ptxa_device *device, uint32_t number) {
    emu_limits *limits = emu_device_limits(device);
    const gpu *known = gpu_find(number);
    limits->sm = number;
    if (!known || !known->limits)
        return;
    limits->threads_per_sm = known->limits->threads_per_sm;
    limits->blocks_per_sm = known->limits->blocks_per_sm;
    limits->shared_per_block = known->limits->shared_opt_in;
}

static fatbin_error *parse_image(program *p, image_reader *reader, const fatbin_image *image) {
    span source;
    fatbin_error *error = image_load(reader, image, &source);
    if (error)
        return error;
    ptx_module *tree;
    error = ptx_parse(source.data, source.size, PTX_PARSE_ALL, &tree);
    image_release(image);
    if (error)
        return image_error(image, error);
    if (array_push(&p->trees, tree))
        return NULL;
    ptx_module_free(tree);
    return error_no_memory();
}

static fatbin_error *load(program *p, const image_list *images,
                          const emulation_settings *settings) {
    image_reader reader = {0};
    fatbin_error *error = NULL;
    for (size_t i = 0; i < images->count && !error; i++)
        error = parse_image(p, &reader, images->items[i]);
    image_reader_free(&reader);
    if (!error)
        error = ptxa_device_create(&settings->device, &p->device);
    if (error)
        return error;
    apply_limits(p->device, gpu_for(images, settings));
    checker_options options = {settings->checks, p, keep_finding, find_site};
    error = checker_create(p->device, &options, &p->checker);
    return error ? error
                 : ptx_module_link(p->device, (const ptx_module *const *)p->trees.items,
                                   p->trees.count, &p->module);
}

fatbin_error *program_open(const image_list *images, const emulation_settings *settings,
                           program **out) {
    program *p = calloc(1, sizeof *p);
    fatbin_error *error = p ? load(p, images, settings) : error_no_memory();
    if (error)
        program_close(p);
    *out = error ? NULL : p;
    return error;
}

void program_close(program *p) {
    if (!p)
        return;
    ptxa_device_destroy(p->device);
    checker_destroy(p->checker);
    for (size_t i = 0; i < p->trees.count; i++)
        ptx_module_free(p->trees.items[i]);
    array_free(&p->trees);
    array_free(&p->variables);
    arena_free(&p->arena);
    free(p);
}

ptxa_module *program_module(const program *p) {
    return p->module;
}

ptxa_device_opts *program_options(const program *p) {
    return emu_device_options(p->device);
}

static fatbin_error *save_variables(program *p) {
    for (const emu_allocation *a = emu_next_allocation(p->device, 0); a;
         a = emu_next_allocation(p->device, a->address)) {
        const uint8_t *initial = arena_copy(&p->arena, a->bytes, a->size, 1);
        if (!initial || !array_push(&p->variables, (saved_variable){a, initial}))
            return error_no_memory();
    }
    p->has_run = true;
    return NULL;
}

/* The launch's own buffers have tags, and blocks from malloc in the kernel have none. */
static void free_buffers(program *p, bool frees_heap) {
    for (emu_allocation *a = emu_next_allocation(p->device, 0); a;) {
        uint64_t address = a->address;
        if (a->tag || (frees_heap && a->kind == EMU_MEMORY_HEAP))
            emu_free(p->device, a, NULL);
        a = emu_next_allocation(p->device, address);
    }
}

/* Leaves the device as it was after linking. What the kernel has not freed is a leak. */
static void clean_up(program *p, bool finished) {
    free_buffers(p, false);
    if (finished)
        checker_report_leaks(p->checker);
    free_buffers(p, true);
    for (size_t i = 0; i < p->variables.count; i++) {
        const saved_variable *saved = &p->variables.items[i];
        if (saved->allocation->size)
            memcpy(saved->allocation->bytes, saved->initial, saved->allocation->size);
    }
    checker_forget_reports(p->checker);
}

static fatbin_error *find_variable(program *p, const launch_value *value, emu_allocation **out) {
    *out = emu_find_variable(p->module, value->name);
    if (!*out)
        return error_new(FATBIN_ERR_NOT_FOUND, "the module has no variable %s", value->name);
    if (value->contents.size > (*out)->size)
        return error_new(FATBIN_ERR_ARGUMENT, "variable %s holds %" PRIu64 " bytes, not %" PRIu64,
                         value->name, (*out)->size, value->contents.size);
    return NULL;
}

static fatbin_error *allocate(program *p, const spec_launch *launch, size_t index,
                              emu_allocation **out) {
    const launch_value *value = &launch->values[index];
    if (value->role != VALUE_BUFFER)
        return value->role == VALUE_VARIABLE ? find_variable(p, value, out) : NULL;
    emu_allocation_request request = {
        .kind = value->is_heap ? EMU_MEMORY_HEAP : EMU_MEMORY_DEVICE,
        .size = value->contents.size,
        .tag = index < launch->argument_count ? arena_printf(&p->arena, "argument %zu", index)
                                              : arena_strdup(&p->arena, value->name),
        .growth_limit = value->is_guess ? GUESS_GROWTH_LIMIT : 0,
    };
    return request.tag ? emu_allocate(p->device, &request, out) : error_no_memory();
}

static void store_address(uint8_t *at, uint64_t address) {
    element_store(element_address(), at, 0, address);
}

/* Copies a value, with the addresses that it holds. */
static void place_value(uint8_t *to, const launch_value *value, const uint64_t *addresses) {
    if (value->contents.size)
        memcpy(to, value->contents.bytes, value->contents.size);
    for (const value_pointer *p = value->pointers; p < value->pointers + value->pointer_count; p++)
        store_address(to + p->at, addresses[p->target] + p->offset);
}

static fatbin_error *check_arguments(const ptx_function *kernel, const spec_launch *launch) {
    if (launch->argument_count != kernel->parameter_count)
        return error_new(FATBIN_ERR_ARGUMENT, "the kernel takes %u argument%s, not %zu",
                         kernel->parameter_count, plural(kernel->parameter_count),
                         launch->argument_count);
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const launch_value *value = &launch->values[i];
        bool is_buffer = value->role == VALUE_BUFFER;
        uint64_t size = is_buffer ? sizeof(uint64_t) : value->contents.size;
        if (size != kernel->parameters[i]->size)
            return error_new(FATBIN_ERR_ARGUMENT,
                             "argument %u is %s%" PRIu64 " byte%s, and the kernel takes %" PRIu64,
                             i, is_buffer ? "a buffer, whose address is " : "", size, plural(size),
                             kernel->parameters[i]->size);
    }
    return NULL;
}

static fatbin_error *set_up(program *p, const ptx_function *kernel, const spec_launch *launch,
                            uint64_t *addresses, uint8_t *parameters) {
    for (size_t i = 0; i < launch->value_count; i++) {
        emu_allocation *allocation = NULL;
        fatbin_error *error = allocate(p, launch, i, &allocation);
        if (error)
            return error;
        addresses[i] = allocation ? allocation->address : 0;
    }
    for (size_t i = 0; i < launch->value_count; i++) {
        const launch_value *value = &launch->values[i];
        uint8_t *parameter =
            i < launch->argument_count ? parameters + kernel->parameters[i]->offset : NULL;
        if (!addresses[i] && parameter)
            place_value(parameter, value, addresses);
        else if (parameter)
            store_address(parameter, addresses[i]);
        if (addresses[i] && value->contents.size && !value->is_undefined)
            place_value(emu_host_access(p->device, addresses[i], value->contents.size, true), value,
                        addresses);
    }
    return NULL;
}

static bool collect(program *p, const spec_launch *launch, const uint64_t *addresses,
                    outcome *out) {
    size_t size;
    const char *printed = ptxa_take_output(p->device, &size);
    out->output = (span){arena_copy(p->results, printed, size, 1), size};
    out->assertions = arena_strdup(p->results, emu_take_assertions(p->device, &size));
    out->results = arena_alloc(p->results, launch->value_count, sizeof *out->results);
    if (!out->output.data || !out->assertions || !out->results)
        return false;
    for (size_t i = 0; i < launch->value_count; i++) {
        element_array *result = &out->results[i];
        *result = launch->values[i].contents;
        const emu_allocation *allocation = emu_find_allocation(p->device, addresses[i]);
        if (!allocation || allocation->is_freed)
            continue;
        if (launch->values[i].is_guess)
            result->size = allocation->size - allocation->size % result->type->size;
        result->bytes = arena_copy(p->results, allocation->bytes, result->size, 1);
        if (!result->bytes)
            return false;
    }
    return true;
}

static fatbin_error *execute(program *p, ptxa_kernel *kernel, const spec_launch *launch,
                             outcome *out) {
    const ptx_function *declaration = ptx_kernel_syntax(kernel);
    uint64_t *addresses = arena_alloc(p->results, launch->value_count, sizeof *addresses);
    uint8_t *parameters = arena_alloc(p->results, declaration->parameter_bytes, 1);
    if (!addresses || !parameters)
        return error_no_memory();
    emu_launch *running = NULL;
    fatbin_error *error = set_up(p, declaration, launch, addresses, parameters);
    if (!error)
        error = emu_launch_create(kernel, &launch->shape, parameters, &running);
    if (error)
        return error;
    out->finished = emu_launch_finish(running) == EMU_LAUNCH_DONE;
    if (emu_launch_fault(running))
        checker_report_fault(p->checker, emu_launch_fault(running));
    emu_launch_destroy(running);
    return collect(p, launch, addresses, out) ? NULL : error_no_memory();
}

fatbin_error *program_run(program *p, ptxa_kernel *kernel, const spec_launch *launch, arena *a,
                          outcome *out) {
    *out = (outcome){0};
    fatbin_error *error = check_arguments(ptx_kernel_syntax(kernel), launch);
    if (!error && !p->has_run)
        error = save_variables(p);
    if (error)
        return error;
    p->results = a;
    p->last_finding = &out->findings;
    p->lost_finding = false;
    error = execute(p, kernel, launch, out);
    clean_up(p, out->finished);
    p->results = NULL;
    return !error && p->lost_finding ? error_no_memory() : error;
}

bool outcome_changed(const outcome *o, const spec_launch *launch, size_t index) {
    const element_array *before = &launch->values[index].contents;
    const element_array *after = &o->results[index];
    if (before->size && memcmp(before->bytes, after->bytes, before->size) != 0)
        return true;
    for (uint64_t i = before->size; i < after->size; i++) {
        if (after->bytes[i])
            return true;
    }
    return false;
}

const verify_finding *outcome_first(const outcome *o, verify_verdict verdict) {
    for (const found *f = o->findings; f; f = f->next) {
        if (f->finding.verdict == verdict)
            return &f->finding;
    }
    return NULL;
}
