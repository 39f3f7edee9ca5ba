// nvcc -O1 -cudart none -cudadevrt none --no-device-link driver_api.cpp -lcuda -o driver_api -Xlinker -s
// The driver API at its edges: contexts, modules, the linker, virtual memory and entry points.
#include <cuda.h>

#include <cstdlib>

#include "probe.h"

#define HEADER ".version 7.0\n.target sm_75\n.address_size 64\n"

static const char store_ptx[] = HEADER R"(
.visible .global .u32 bias = 100;
.visible .entry store(.param .u64 out, .param .u32 value) {
    .reg .b64 %p; .reg .b32 %v, %b;
    ld.param.u64 %p, [out]; ld.param.u32 %v, [value]; ld.global.u32 %b, [bias];
    add.u32 %v, %v, %b; st.u32 [%p], %v; ret;
})";
static const char caller_ptx[] = HEADER R"(
.extern .func (.param .u32 r) answer();
.visible .entry caller(.param .u64 out) {
    .reg .b64 %p; .reg .b32 %v; .param .u32 r;
    call (r), answer, (); ld.param.u32 %v, [r]; ld.param.u64 %p, [out]; st.u32 [%p], %v; ret;
})";
static const char answer_ptx[] = HEADER ".visible .func (.param .u32 r) answer() { st.param.u32 [r], 42; ret; }";

static CUcontext start() {
    CUcontext context;
    cuInit(0), cuDevicePrimaryCtxRetain(&context, 0), cuCtxSetCurrent(context);
    return context;
}

static int read(CUdeviceptr p) {
    int value = -1;
    cuMemcpyDtoH(&value, p, 4);
    return value;
}

static void contexts() {
    int n;
    unsigned flags;
    CUdeviceptr p;
    CUcontext a, b, got;
    SHOW(cuDeviceGetCount(&n));
    SHOW(cuCtxGetCurrent(&got));
    SHOW(cuDriverGetVersion(&n));
    SHOW(cuInit(1));
    SHOW(cuInit(0));
    SHOW(cuDeviceGet(&n, 1));
    SHOW(cuMemAlloc(&p, 4));
    SHOW(cuCtxSynchronize());
    SHOW(cuCtxPopCurrent(&got));
    SHOW((cuDevicePrimaryCtxGetState(0, &flags, &n), n));
    SHOW(cuDevicePrimaryCtxRelease(0));
    cuCtxCreate(&a, nullptr, 0, 0), cuMemAlloc(&p, 4), cuCtxCreate(&b, nullptr, 0, 0);
    SHOW((cuCtxGetApiVersion(a, &flags), flags));
    SHOW((cuCtxPopCurrent(&got), got == b));
    SHOW((cuCtxGetCurrent(&got), got == a));
    SHOW(cuMemAlloc(&p, 0));
    SHOW(cuMemFree(0));
    SHOW(cuCtxDestroy(a));
    SHOW((cuCtxGetCurrent(&got), got == nullptr));
    SHOW(cuCtxPushCurrent(b));
    SHOW(cuMemFree(p));
    got = start();
    SHOW((cuDevicePrimaryCtxGetState(0, &flags, &n), n));
    SHOW(cuDevicePrimaryCtxRelease(0));
    SHOW(cuMemAlloc(&p, 4));
}

static void modules() {
    start();
    CUmodule module;
    CUfunction function;
    CUdeviceptr out, bias;
    size_t size;
    int value = 1;
    char log[256] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log}, *arguments[] = {&out, &value}, *image;
    cuMemAlloc(&out, 4);
    SHOW(cuModuleLoad(&module, "no such file"));
    SHOW(cuModuleLoadData(&module, "not PTX"));
    SHOW(cuModuleLoadDataEx(&module, HEADER ".entry k() { add.u32 }", 2, options, values));
    SHOW(log[0] != 0);
    SHOW(cuModuleLoadData(&module, ".version 9.9\n.target sm_75\n.address_size 64\n"));
    SHOW(cuModuleLoadData(&module, caller_ptx));
    SHOW(cuModuleLoadData(&module, store_ptx));
    SHOW(cuModuleLoadData(&module, ".version 8.7\n.target sm_120\n.address_size 64\n.entry k() { ret; }"));
    cuModuleLoadData(&module, store_ptx);
    SHOW(cuModuleGetFunction(&function, module, "other"));
    SHOW(cuModuleGetGlobal(&bias, &size, module, "other"));
    SHOW((cuModuleGetGlobal(&bias, &size, module, "bias"), size));
    cuModuleGetFunction(&function, module, "store");
    SHOW(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, nullptr));
    SHOW((cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr), read(out)));
    struct { CUdeviceptr out; int value; } packed = {out, 2};
    size = 12;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    cuMemsetD32(bias, 200, 1);
    SHOW((cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra), read(out)));
    size = sizeof packed;
    SHOW(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra));
    SHOW(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, arguments, extra));
    SHOW(cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr));
    SHOW(cuModuleUnload(module));
    CUlibrary library;
    CUkernel kernel;
    SHOW(cuLibraryLoadData(&library, store_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    SHOW(cuLibraryGetKernel(&kernel, library, "store"));
    SHOW((cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr), read(out)));
    SHOW(cuLibraryUnload(library));
    CUlinkState link;
    cuLinkCreate(0, nullptr, nullptr, &link);
    SHOW(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)caller_ptx, sizeof caller_ptx, "a", 0, nullptr, nullptr));
    SHOW(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)answer_ptx, sizeof answer_ptx, "b", 0, nullptr, nullptr));
    SHOW(cuLinkComplete(link, &image, &size));
    SHOW(cuModuleLoadData(&module, image));
    cuLinkDestroy(link), cuModuleGetFunction(&function, module, "caller");
    SHOW((cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr), read(out)));
}

static void memory() {
    start();
    CUdeviceptr p, base;
    size_t size;
    unsigned type;
    CUstream waiting, writing;
    cuMemAlloc(&p, 100);
    SHOW((cuMemGetAddressRange(&base, &size, p + 50), base == p ? size : 0));
    SHOW(cuMemGetAddressRange(&base, &size, 64));
    SHOW((cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, p), type));
    SHOW(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)&type));
    SHOW(cuMemsetD32(p + 1, 0, 1));
    SHOW((cuMemsetD16(p, 0x102, 2), read(p)));
    SHOW(cuMemAllocPitch(&base, &size, 10, 10, 3));
    cuStreamCreate(&waiting, 1), cuStreamCreate(&writing, 1);
    SHOW(cuStreamWriteValue32(writing, p, 9, 0));
    SHOW(cuStreamWaitValue32(waiting, p, 9, CU_STREAM_WAIT_VALUE_EQ));
    SHOW((cuStreamSynchronize(waiting), read(p)));
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle first, second;
    SHOW((cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM), size));
    SHOW(cuMemCreate(&first, 100, &properties, 0));
    cuMemCreate(&first, size, &properties, 0), cuMemCreate(&second, size, &properties, 0);
    SHOW(cuMemAddressReserve(&base, 2 * size, 0, 0, 0));
    SHOW(cuMemMap(base, size, 0, first, 0));
    SHOW(cuMemMap(base + size, size, 0, second, 0));
    SHOW(cuMemRelease(second));
    SHOW(cuMemSetAccess(base, 2 * size, &access, 1));
    SHOW((cuMemsetD32(base + size - 4, 77, 2), read(base + size)));
    SHOW(cuMemUnmap(base, 2 * size));
    cuMemMap(base + size, size, 0, first, 0), cuMemSetAccess(base + size, size, &access, 1);
    SHOW(read(base + 2 * size - 4));
    SHOW(cuMemUnmap(base + size, size));
    SHOW(cuMemAddressFree(base, 2 * size));
}

static void entry_points() {
    void *found;
    CUdriverProcAddressQueryResult why;
    SHOW((cuGetProcAddress("cuMemAlloc", &found, 12000, 0, &why), found == cuMemAlloc));
    SHOW((cuGetProcAddress("cuCtxCreate", &found, 13000, 0, &why), found == cuCtxCreate));
    SHOW((cuGetProcAddress("cuCtxCreate", &found, 11000, 0, &why), found == cuCtxCreate));
    SHOW((cuGetProcAddress("cuLaunchKernel", &found, 12000, 2, &why), found == cuLaunchKernel));
    SHOW(cuGetProcAddress("cuNothing", &found, 12000, 0, &why));
    SHOW(why);
    SHOW(cuGetProcAddress("cuMemAlloc_v2", &found, 12000, 0, &why));
    SHOW(why);
    SHOW(cuGetProcAddress("cuInit", &found, 99000, 0, &why));
}

static void errors() {
    for (int code = 0; code < 1000; code++) {
        const char *name, *text;
        if (!cuGetErrorName(CUresult(code), &name) && !cuGetErrorString(CUresult(code), &text))
            printf("%d %s %s\n", code, name, text);
    }
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"contexts", contexts}, {"modules", modules}, {"memory", memory},
                                  {"entry_points", entry_points}, {"errors", errors}};
    return run_scenario(scenarios, argc, argv);
}
