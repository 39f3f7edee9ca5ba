/* Implements the public calls that are thin wrappers around those of emulator.h. */
#include "base/error.h"
#include "base/text.h"
#include "emulator/core/module.h"

#include <inttypes.h>

fatbin_error *ptxa_module_kernel(ptxa_module *module, const char *name, ptxa_kernel **out) {
    *out = emu_find_kernel(module, name);
    return *out ? NULL : error_new(FATBIN_ERR_NOT_FOUND, "the module has no kernel %s", name);
}

fatbin_error *ptxa_module_variable(ptxa_module *module, const char *name, ptxa_address *address,
                                   size_t *size) {
    const emu_allocation *variable = emu_find_variable(module, name);
    if (!variable)
        return error_new(FATBIN_ERR_NOT_FOUND, "the module has no global or constant variable %s",
                         name);
    *address = variable->address;
    if (size)
        *size = variable->size;
    return NULL;
}

fatbin_error *ptxa_alloc(ptxa_device *device, size_t size, const void *contents,
                         ptxa_address *out) {
    emu_allocation *allocation = NULL;
    emu_allocation_request request = {.kind = EMU_MEMORY_DEVICE, .size = size};
    fatbin_error *error = emu_allocate(device, &request, &allocation);
    *out = error ? 0 : allocation->address;
    return error || !contents ? error : ptxa_write(device, *out, contents, size);
}

fatbin_error *ptxa_free(ptxa_device *device, ptxa_address address) {
    emu_allocation *allocation = emu_find_allocation(device, address);
    if (!allocation || allocation->address != address || allocation->is_freed ||
        allocation->kind != EMU_MEMORY_DEVICE)
        return error_new(FATBIN_ERR_ARGUMENT, "0x%" PRIx64 " is not a live allocation", address);
    emu_free(device, allocation, NULL);
    return NULL;
}

static fatbin_error *not_allocated(ptxa_address address, size_t size) {
    return error_new(FATBIN_ERR_ARGUMENT, "%zu bytes at 0x%" PRIx64 " are not in one allocation",
                     size, address);
}

fatbin_error *ptxa_write(ptxa_device *device, ptxa_address to, const void *from, size_t size) {
    if (!size)
        return NULL;
    uint8_t *bytes = emu_host_access(device, to, size, true);
    if (!bytes)
        return not_allocated(to, size);
    memcpy(bytes, from, size);
    return NULL;
}

fatbin_error *ptxa_read(ptxa_device *device, void *to, ptxa_address from, size_t size) {
    if (!size)
        return NULL;
    const uint8_t *bytes = emu_host_access(device, from, size, false);
    if (!bytes)
        return not_allocated(from, size);
    memcpy(to, bytes, size);
    return NULL;
}

static fatbin_errc code_of(emu_fault_kind kind) {
    switch (kind) {
    case EMU_FAULT_MAX_STEPS: return FATBIN_ERR_LIMIT;
    case EMU_FAULT_UNSUPPORTED: return FATBIN_ERR_UNSUPPORTED;
    case EMU_FAULT_OUT_OF_MEMORY: return FATBIN_ERR_NO_MEMORY;
    default: return FATBIN_ERR_FAULT;
    }
}

static fatbin_error *error_from_fault(const emu_fault *fault) {
    fatbin_error *error =
        error_new(code_of(fault->kind), "%s: %s", emu_fault_kind_name(fault->kind), fault->message);
    text where = {0};
    emu_describe_location(&where, &fault->location);
    error = error_wrap(error, "%s", text_string(&where));
    text_free(&where);
    return error_wrap(error, "%s, block (%u,%u,%u), thread (%u,%u,%u)", fault->kernel,
                      fault->block[0], fault->block[1], fault->block[2], fault->thread[0],
                      fault->thread[1], fault->thread[2]);
}

fatbin_error *ptxa_launch(ptxa_kernel *kernel, const ptxa_launch_opts *opts,
                          void *const *arguments) {
    const emu_kernel_info *info = &kernel->info;
    if (info->parameter_count && !arguments)
        return error_new(FATBIN_ERR_ARGUMENT, "%s takes %u argument%s", info->name,
                         info->parameter_count, plural(info->parameter_count));
    uint8_t *parameters = calloc(1, info->parameter_bytes + 1);
    if (!parameters)
        return error_no_memory();
    for (uint32_t i = 0; i < info->parameter_count; i++)
        memcpy(parameters + info->parameters[i].offset, arguments[i], info->parameters[i].size);
    emu_launch *launch = NULL;
    fatbin_error *error = emu_launch_create(kernel, opts, parameters, &launch);
    free(parameters);
    if (!error && emu_launch_finish(launch) == EMU_LAUNCH_FAULTED)
        error = error_from_fault(emu_launch_fault(launch));
    emu_launch_destroy(launch);
    return error;
}
