/* Finds a call among the library's own symbols, whose names carry a revision: cuCtxCreate_v4. */
#include "libcuda/entry_points.h"

#include "core/api/call.h"
#include "core/device/device.h"

#include <dlfcn.h>
#include <stdio.h>

#define NEWEST_REVISION 4

/* The revisions that came after CUDA 11.3, which was the first to ask for calls by version. */
static const struct {
    const char *symbol;
    int since;
} revisions[] = {
    {"cuCtxCreate_v3", 11040},
    {"cuCtxCreate_v4", 12050},
    {"cuCtxGetDevice_v2", 13000},
    {"cuCtxSynchronize_v2", 13000},
    {"cuDeviceGetUuid_v2", 11040},
    {"cuEventElapsedTime_v2", 12080},
    {"cuGetProcAddress_v2", 12000},
    {"cuGraphAddDependencies_v2", 12030},
    {"cuGraphAddKernelNode_v2", 12000},
    {"cuGraphAddNode_v2", 12030},
    {"cuGraphAddNode_v3", 13040},
    {"cuGraphExecKernelNodeSetParams_v2", 12000},
    {"cuGraphExecUpdate_v2", 12000},
    {"cuGraphGetEdges_v2", 12030},
    {"cuGraphKernelNodeGetParams_v2", 12000},
    {"cuGraphKernelNodeSetParams_v2", 12000},
    {"cuGraphNodeGetDependencies_v2", 12030},
    {"cuGraphNodeGetDependentNodes_v2", 12030},
    {"cuGraphNodeSetParams_v2", 13040},
    {"cuGraphRemoveDependencies_v2", 12030},
    {"cuLaunchHostFunc_v2", 13010},
    {"cuMemAdvise_v2", 12020},
    {"cuMemPrefetchAsync_v2", 12020},
    {"cuMemcpy3DBatchAsync_v2", 13000},
    {"cuMemcpyBatchAsync_v2", 13000},
    {"cuMulticastBindAddr_v2", 13010},
    {"cuMulticastBindMem_v2", 13010},
    {"cuStreamGetCaptureInfo_v3", 12030},
    {"cuStreamGetCtx_v2", 12050},
    {"cuStreamUpdateCaptureDependencies_v2", 12030},
};

static bool is_known_to(const char *symbol, int version) {
    for (size_t i = 0; i < COUNT_OF(revisions); i++)
        if (strcmp(symbol, revisions[i].symbol) == 0)
            return version >= revisions[i].since;
    return true;
}

static void *find_revision(void *library, const char *name, int revision, int version,
                           bool per_thread) {
    static const char *const suffixes[] = {"_ptsz", "_ptds", ""};
    char symbol[128], suffixed[sizeof symbol + 8];
    if (revision > 1)
        snprintf(symbol, sizeof symbol, "%s_v%d", name, revision);
    else
        snprintf(symbol, sizeof symbol, "%s", name);
    void *found = NULL;
    for (size_t i = per_thread ? 0 : 2;
         i < COUNT_OF(suffixes) && !found && is_known_to(symbol, version); i++) {
        snprintf(suffixed, sizeof suffixed, "%s%s", symbol, suffixes[i]);
        found = dlsym(library, suffixed);
    }
    return found;
}

CUresult find_entry_point(const char *name, void **out, int version, uint64_t flags, int *outcome) {
    if (!name || !out || version > device_driver_version() ||
        flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    *out = NULL;
    bool is_plain = starts_with(name, "cu") && !strchr(name, '_');
    bool per_thread =
        flags ? flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : call_uses_thread_stream();
    core_suspend_lock();
    void *library = is_plain ? dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    for (int revision = NEWEST_REVISION; library && revision > 0 && !*out; revision--)
        *out = find_revision(library, name, revision, version, per_thread);
    if (library)
        dlclose(library);
    dlerror(); /* clears the error from revisions that were not found */
    core_resume_lock();
    return STORE_OPTIONAL(outcome, *out ? CU_GET_PROC_ADDRESS_SUCCESS
                                        : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}
