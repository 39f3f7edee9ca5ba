/* Maps host addresses to the kernels and variables that a program registers. Registering reads no
 * device code, because it happens for every module before main(). */
#include "core/code/registry.h"

#include "core/api/report.h"
#include "core/code/module.h"
#include "core/device/context.h"
#include "core/device/device.h"
#include "core/memory/memory.h"
#include "core/streams/queue.h"

#include <search.h>

static LIST_HEAD(, module) modules;
static void *symbols; /* a tree by host address, which keeps the first symbol of each address */

static int compare_hosts(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)((const host_symbol *)left)->host,
              b = (uintptr_t)((const host_symbol *)right)->host;
    return (a > b) - (a < b);
}

static host_symbol *find_symbol(const void *host) {
    host_symbol *const *found = tfind(&(host_symbol){host}, &symbols, compare_hosts);
    return found ? *found : NULL;
}

CUmodule fatinspect_register_module(const void *wrapper) {
    CUmodule module = module_create(NULL);
    if (!module) {
        report_failure(error_no_memory());
        return NULL;
    }
    module->wrapper = wrapper;
    LIST_INSERT_HEAD(&modules, module, registered);
    return module;
}

void fatinspect_register_symbol(CUmodule module, symbol_kind kind, void *host, const char *name) {
    host_symbol *symbol = module ? malloc(sizeof *symbol) : NULL;
    if (!symbol || !array_push(&module->symbols, symbol)) {
        free(symbol);
        report_failure(error_no_memory());
        return;
    }
    *symbol = (host_symbol){host, name, kind, module};
    if (!tsearch(symbol, &symbols, compare_hosts))
        report_failure(error_no_memory());
}

void fatinspect_unregister_module(CUmodule module) {
    if (!is_live(module, OBJECT_MODULE))
        return;
    bool is_idle = queue_drain() && queue_is_empty();
    for (size_t i = 0; i < module->symbols.count; i++) {
        host_symbol *symbol = module->symbols.items[i];
        if (find_symbol(symbol->host) == symbol)
            tdelete(symbol, &symbols, compare_hosts);
        free(symbol);
    }
    module->symbols.count = 0;
    LIST_REMOVE(module, registered);
    if (is_idle) /* otherwise one of its kernels may still be running */
        object_close(module);
}

void registry_choose_gpu(void) {
    load_unit_list units = {0}; /* The modules still own these. */
    for (CUmodule module = LIST_FIRST(&modules); module; module = LIST_NEXT(module, registered))
        if (module->symbols.count && !module_open(module) &&
            !array_push(&units, module->units.items[0]))
            break;
    choose_gpu_for_code(units.items, units.count);
    array_free(&units);
}

CUresult fatinspect_place_module(CUmodule module) {
    return is_live(module, OBJECT_MODULE) ? module_place(module, current_context(), NULL)
                                          : CUDA_ERROR_INVALID_HANDLE;
}

CUresult fatinspect_find_kernel(const void *host, CUfunction *out) {
    host_symbol *symbol = find_symbol(host);
    if (!symbol && is_live(host, OBJECT_FUNCTION))
        return STORE_REQUIRED(out, (CUfunction)host);
    if (!symbol || symbol->kind != SYMBOL_KERNEL)
        return host ? CUDA_ERROR_INVALID_HANDLE : cudaErrorInvalidDeviceFunction;
    CUresult status = symbol->function
                          ? CUDA_SUCCESS
                          : module_function(symbol->module, symbol->name, &symbol->function);
    if (status)
        return status;
    symbol->function->host = host;
    return STORE_REQUIRED(out, symbol->function);
}

void *fatinspect_kernel_symbol(CUfunction function) {
    return function->host ? (void *)function->host : function;
}

CUresult fatinspect_find_variable(const void *host, CUdeviceptr *address, size_t *size) {
    const host_symbol *symbol = find_symbol(host);
    if (symbol && symbol->kind != SYMBOL_KERNEL)
        return module_variable(symbol->module, symbol->name, address, size);
    /* A program names a managed variable by the address that it has on the device. */
    const allocation *managed = memory_find((uintptr_t)host);
    if (!managed || !managed->is_managed || !managed->is_private ||
        managed->address != (uintptr_t)host)
        return cudaErrorInvalidSymbol;
    return memory_range(managed->address, address, size);
}
