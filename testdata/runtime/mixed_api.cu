// nvcc -O1 -arch=sm_90 -cudart shared -cudadevrt none mixed_api.cu -lcuda -o mixed_api -Xlinker -s
// The two APIs in one program, and their rarer calls.
#include <cuda.h>
#include <cuda_runtime.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>

#include "probe.h"

__global__ void add(int *p, int n) { atomicAdd(p, n); }
__global__ void twice(int *p) { *p *= 2; }
__global__ void use_heap() { free(malloc(16)); }

static const cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0}, host = {cudaMemLocationTypeHost, 0};

static int read(const void *p) {
    int value = -1;
    cudaMemcpy(&value, p, 4, cudaMemcpyDefault);
    return value;
}

static int *zeroed(size_t count = 1) {
    int *p;
    cudaMalloc(&p, 4 * count);
    cudaMemset(p, 0, 4 * count);
    return p;
}

static cudaStream_t new_stream() {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    return stream;
}

static void contexts() {
    int n;
    unsigned flags;
    size_t size;
    CUcontext primary, first, second, got;
    auto active = [&] { return cuDevicePrimaryCtxGetState(0, &flags, &n), n; };
    SHOW((cudaGetDeviceCount(&n), cudaGetDevice(&n), active()));
    SHOW((cudaInitDevice(0, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid), active()));
    SHOW((cudaGetDeviceFlags(&flags), flags));
    SHOW((cuCtxGetCurrent(&got), got == nullptr));
    cuDevicePrimaryCtxRetain(&primary, 0);
    cuCtxCreate(&first, nullptr, CU_CTX_SCHED_SPIN, 0), cuCtxCreate(&second, nullptr, CU_CTX_SCHED_BLOCKING_SYNC, 0);
    SHOW((cudaGetDeviceFlags(&flags), flags));
    int *p = zeroed();
    SHOW((cuPointerGetAttribute(&got, CU_POINTER_ATTRIBUTE_CONTEXT, (CUdeviceptr)p), got == second));
    SHOW((add<<<1, 1>>>(p, 3), read(p)));
    cudaEvent_t event;
    cudaEventCreate(&event);
    cudaStream_t stream = new_stream();
    SHOW((cudaSetDevice(0), cuCtxGetCurrent(&got), got == primary));
    SHOW(cudaEventRecord(event));
    SHOW(cudaEventRecord(event, stream));
    SHOW(cudaStreamWaitEvent(0, event));
    SHOW((cuCtxPopCurrent(&got), cuCtxGetCurrent(&got), got == first));
    cuCtxSetCurrent(primary);
    cudaFuncAttributes attributes;
    cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10);
    cudaDeviceSetLimit(cudaLimitStackSize, 4096), cudaGetLastError();
    cudaDeviceReset();
    SHOW((cudaFuncGetAttributes(&attributes, add), attributes.maxDynamicSharedSizeBytes));
    SHOW((cudaDeviceGetLimit(&size, cudaLimitStackSize), size));
    SHOW((cudaDeviceSetLimit(cudaLimitStackSize, 1001), cudaDeviceGetLimit(&size, cudaLimitStackSize), size));
    SHOW((cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1000), cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize), size));
    SHOW(cudaDeviceSetLimit(cudaLimit(7), 1000));
    SHOW(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 256));
    SHOW(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 1 << 30));
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, size_t(1) << 40));
    SHOW(cudaSetDeviceFlags(cudaDeviceScheduleSpin | cudaDeviceScheduleYield));
    CUdevprop old;
    SHOW((cuDeviceGetProperties(&old, 0), old.maxThreadsDim[2] + old.SIMDWidth + old.textureAlign));
    char luid[8];
    SHOW(cuDeviceGetLuid(luid, &flags, 0));
    SHOW(cudaDeviceFlushGPUDirectRDMAWrites(cudaFlushGPUDirectRDMAWritesTargetCurrentDevice,
                                            cudaFlushGPUDirectRDMAWritesToOwner));
}

static void host_functions() {
    static int *p = zeroed();
    static cudaStream_t other = new_stream();
    static cudaEvent_t event;
    cudaEventCreate(&event);
    auto calls = [](void *) {
        int n;
        void *q;
        cudaStream_t stream;
        cudaPointerAttributes attributes;
        CUcontext context;
        SHOW(cudaGetDevice(&n));
        SHOW(cudaGetDeviceCount(&n));
        SHOW(cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, 0));
        SHOW(cudaRuntimeGetVersion(&n));
        SHOW(cuCtxGetCurrent(&context));
        SHOW(cuDeviceGetCount(&n));
        SHOW(cudaPointerGetAttributes(&attributes, p));
        SHOW(cudaMalloc(&q, 4));
        SHOW(cudaStreamCreate(&stream));
        SHOW(cudaStreamQuery(other));
        SHOW(cudaEventQuery(event));
        SHOW(cuEventQuery(event));
        SHOW(cudaMemsetAsync(p, 1, 4, other));
        SHOW(cudaGetLastError());
    };
    cudaLaunchHostFunc(new_stream(), calls, nullptr);
    SHOW(cudaDeviceSynchronize());
    static std::atomic<int> in_destructor{-1};
    cudaUserObject_t kept;
    cudaUserObjectCreate(&kept, nullptr, [](void *) { in_destructor = cudaStreamQuery(other); }, 1, cudaUserObjectNoDestructorSync);
    cudaUserObjectRelease(kept);
    for (int i = 0; i < 1000 && in_destructor < 0; i++) usleep(1000);
    SHOW(in_destructor);
}

static void graph_memory() {
    cudaStream_t stream = new_stream();
    cudaGraph_t graph, other;
    cudaGraphNode_t allocating, node;
    cudaGraphExec_t exec, second;
    cudaMemAllocNodeParams wanted = {};
    wanted.poolProps.allocType = cudaMemAllocationTypePinned, wanted.poolProps.location = gpu, wanted.bytesize = 64;
    cudaGraphCreate(&graph, 0);
    SHOW(cudaGraphAddMemAllocNode(&allocating, graph, nullptr, 0, &wanted));
    cudaMemsetParams fill = {wanted.dptr, 0, 7, 4, 1, 1};
    cudaGraphAddMemsetNode(&node, graph, &allocating, 1, &fill);
    SHOW(cudaGraphClone(&other, graph));
    SHOW(cudaGraphDestroyNode(node));
    cudaGraphCreate(&other, 0);
    SHOW(cudaGraphAddChildGraphNode(&node, other, nullptr, 0, graph));
    SHOW(cudaGraphInstantiate(&exec, graph));
    SHOW(cudaGraphInstantiate(&second, graph));
    SHOW(cudaGraphLaunch(exec, stream));
    SHOW(cudaGraphLaunch(exec, stream));
    SHOW(cudaFreeAsync(wanted.dptr, stream));
    SHOW(cudaGraphLaunch(exec, stream));
    SHOW((cudaStreamSynchronize(stream), read(wanted.dptr)));
    SHOW(cudaFree(wanted.dptr));
    SHOW(cudaFree(wanted.dptr));
    cudaGraphExecDestroy(exec);
    SHOW(cudaGraphInstantiate(&exec, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch));
    SHOW(cudaGraphLaunch(exec, stream));
    SHOW(cudaGraphLaunch(exec, stream));
    cudaStreamSynchronize(stream), cudaGraphExecDestroy(exec), cudaGraphDestroy(graph);
    SHOW(read(wanted.dptr));
    SHOW(cudaFree(wanted.dptr));
    SHOW(cudaGraphInstantiate(&exec, other, 1 << 20));
    size_t reserved;
    auto footprint = [&] { return cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemCurrent, &reserved), reserved; };
    SHOW(footprint());
    SHOW((cudaDeviceGraphMemTrim(0), footprint()));
}

static size_t count_nodes(cudaGraph_t graph) {
    size_t count = 0;
    return cudaGraphGetNodes(graph, nullptr, &count), count;
}

static void updates() {
    int *p = zeroed(1024), *managed, word;
    unsigned enabled;
    cudaMallocManaged(&managed, 4096);
    cudaStream_t stream = new_stream();
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaGraphExecUpdateResultInfo info;
    auto captured = [&](auto work) {
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        int during = work(), end = cudaStreamEndCapture(stream, &graph);
        printf("captured: %d, end %d, %d nodes\n", during, end, end ? 0 : int(count_nodes(graph)));
        return graph;
    };
    auto update = [&] { return cudaGraphExecUpdate(exec, graph, &info), info.result; };
    cudaGraphInstantiate(&exec, captured([&] { return add<<<1, 1, 0, stream>>>(p, 1), 0; }));
    SHOW((cudaGraphLaunch(exec, stream), cudaStreamSynchronize(stream), read(p)));
    captured([&] { return twice<<<1, 1, 0, stream>>>(p), 0; });
    SHOW(update());
    SHOW((cudaGraphLaunch(exec, stream), cudaStreamSynchronize(stream), read(p)));
    captured([&] { return cudaMemsetAsync(p, 0, 4, stream); });
    SHOW(update());
    captured([&] { return cudaGraphLaunch(exec, stream); });
    captured([&] { return cudaMemsetAsync(p, 0, 0, stream); });
    captured([&] { return cudaMemcpyAsync(p, p, 1 << 20, cudaMemcpyDefault, stream); });
    captured([&] { return cudaMemcpyAsync(&word, p, 4, cudaMemcpyDefault, stream); });
    captured([&] { return cudaMemcpy(&word, p, 4, cudaMemcpyDefault); });
    captured([&] { return cudaMemPrefetchAsync(managed, 4096, gpu, 0, stream); });
    captured([&] { return cudaStreamAttachMemAsync(stream, managed); });
    captured([&] { static char page[4096]; return cudaHostRegister(page, 4096, 0); });
    captured([&] { size_t a, b; return cudaMemGetInfo(&a, &b); });
    captured([&] { return cudaDeviceSetLimit(cudaLimitStackSize, 2048); });
    captured([&] { cudaArray_t a; auto format = cudaCreateChannelDesc<int>(); return cudaMallocArray(&a, &format, 4); });
    captured([&] { return cudaFreeAsync(p, stream); });
    captured([&] { cudaGraphExec_t e; cudaGraph_t g; return cudaGraphCreate(&g, 0), cudaGraphInstantiate(&e, g); });
    cudaGraphNode_t empty, kernel;
    void *arguments[] = {&p};
    cudaKernelNodeParams doubling = {(void *)twice, 1, 1, 0, arguments};
    cudaGraphCreate(&graph, 0), cudaGraphAddEmptyNode(&empty, graph, nullptr, 0);
    cudaGraphAddKernelNode(&kernel, graph, &empty, 1, &doubling), cudaGraphInstantiate(&exec, graph);
    SHOW(cudaGraphNodeSetEnabled(exec, empty, 0));
    SHOW(cudaGraphNodeGetEnabled(exec, empty, &enabled));
    cudaLaunchAttributeValue value = {};
    SHOW(cudaGraphKernelNodeGetAttribute(empty, cudaLaunchAttributePriority, &value));
    captured([&] { return cudaLaunchCooperativeKernel((void *)twice, 1, 1, arguments, 0, stream); });
    size_t one = 1;
    cudaGraphGetNodes(graph, &kernel, &one);
    SHOW((cudaGraphKernelNodeGetAttribute(kernel, cudaLaunchAttributeCooperative, &value), value.cooperative));
}

static void unsafe_calls() {
    int *p = zeroed(), *managed;
    static char plain[4096];
    cudaStream_t stream = new_stream(), other = new_stream();
    cudaGraph_t graph, empty;
    cudaGraphExec_t exec, made;
    cudaGraphExecUpdateResultInfo info;
    cudaArray_t array;
    cudaEvent_t event;
    cudaTextureObject_t texture;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    cudaTextureDesc sampling = {};
    resource.res.linear = {p, format, 4};
    cudaMallocManaged(&managed, 4096), cudaGraphCreate(&empty, 0), cudaGraphInstantiate(&exec, empty);
    for (auto mode : {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeRelaxed}) {
        auto attempt = [&](const char *what, auto call) {
            cudaStreamBeginCapture(stream, mode);
            int during = call();
            printf("mode %d, %s: %d, end %d\n", mode, what, during, cudaStreamEndCapture(stream, &graph));
        };
        attempt("prefetch", [&] { return cudaMemPrefetchAsync(managed, 4096, gpu, 0, stream); });
        attempt("prefetch elsewhere", [&] { return cudaMemPrefetchAsync(managed, 4096, gpu, 0, other); });
        attempt("graph launch", [&] { return cudaGraphLaunch(exec, stream); });
        attempt("graph launch elsewhere", [&] { return cudaGraphLaunch(exec, other); });
        attempt("instantiate", [&] { return cudaGraphInstantiate(&made, empty); });
        attempt("update", [&] { return cudaGraphExecUpdate(exec, empty, &info); });
        attempt("limit", [&] { return cudaDeviceSetLimit(cudaLimitStackSize, 2048); });
        attempt("event", [&] { return cudaEventCreate(&event); });
        attempt("pool elsewhere", [&] { void *q; return cudaMallocAsync(&q, 4, other); });
        attempt("texture", [&] { return cudaCreateTextureObject(&texture, &resource, &sampling, nullptr); });
        cudaCreateTextureObject(&texture, &resource, &sampling, nullptr);
        attempt("destroy texture", [&] { return cudaDestroyTextureObject(texture); });
        attempt("array", [&] { return cudaMallocArray(&array, &format, 4); });
        cudaMallocArray(&array, &format, 4);
        attempt("free array", [&] { return cudaFreeArray(array); });
        cudaHostRegister(plain, 4096, 0);
        attempt("unregister", [&] { return cudaHostUnregister(plain); });
    }
}

static void pools() {
    void *p, *q;
    uint64_t bytes;
    cudaMemPool_t pool, own, got;
    cudaMemLocation device = gpu, cpu = host;
    cudaPointerAttributes a;
    auto attribute = [&](cudaMemPoolAttr which) { return cudaMemPoolGetAttribute(pool, which, &bytes), bytes; };
    cudaDeviceGetDefaultMemPool(&pool, 0);
    SHOW((cudaMemGetDefaultMemPool(&got, &device, cudaMemAllocationTypePinned), got == pool));
    SHOW((cudaMemGetMemPool(&got, &device, cudaMemAllocationTypePinned), got == pool));
    SHOW(cudaMemGetDefaultMemPool(&got, &cpu, cudaMemAllocationTypePinned));
    SHOW((cudaMallocFromPoolAsync(&p, 64, got, 0), cudaPointerGetAttributes(&a, p), a.type));
    SHOW(cudaMemGetDefaultMemPool(&got, &device, cudaMemAllocationTypeManaged));
    SHOW((cudaMallocFromPoolAsync(&p, 64, got, 0), cudaPointerGetAttributes(&a, p), a.type));
    SHOW(cudaFreeAsync(p, 0));
    SHOW((cudaMallocAsync(&p, 1000, 0), attribute(cudaMemPoolAttrReservedMemCurrent)));
    SHOW((cudaMallocAsync(&q, 40 << 20, 0), attribute(cudaMemPoolAttrReservedMemCurrent)));
    SHOW((cudaFreeAsync(p, 0), cudaFreeAsync(q, 0), attribute(cudaMemPoolAttrUsedMemCurrent)));
    SHOW(attribute(cudaMemPoolAttrReservedMemCurrent));
    SHOW((cudaStreamSynchronize(0), attribute(cudaMemPoolAttrReservedMemCurrent)));
    SHOW(attribute(cudaMemPoolAttrReservedMemHigh));
    SHOW((bytes = 5, cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &bytes)));
    SHOW((bytes = 0, cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &bytes), attribute(cudaMemPoolAttrUsedMemHigh)));
    bytes = UINT64_MAX, cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes);
    cudaMallocAsync(&p, 1000, 0), cudaFreeAsync(p, 0), cudaDeviceSynchronize();
    SHOW(attribute(cudaMemPoolAttrReservedMemCurrent));
    SHOW((cudaMemPoolTrimTo(pool, 0), attribute(cudaMemPoolAttrReservedMemCurrent)));
    SHOW(cudaMallocAsync(&p, size_t(1) << 40, 0));
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned, properties.location = gpu;
    cudaMemPoolCreate(&own, &properties);
    SHOW(cudaMemSetMemPool(&device, cudaMemAllocationTypePinned, own));
    SHOW(cudaMemSetMemPool(&cpu, cudaMemAllocationTypePinned, own));
    SHOW((cudaDeviceGetMemPool(&got, 0), got == own));
    cudaMallocAsync(&p, 4, 0), cudaMemsetAsync(p, 1, 4);
    SHOW(cudaMemPoolDestroy(own));
    SHOW(read(p));
    SHOW(cudaFree(p));
    SHOW((cudaDeviceGetMemPool(&got, 0), got == pool));
    properties.maxSize = 2 << 20, cudaMemPoolCreate(&pool, &properties);
    for (int mebibytes : {1, 2, 20, 20}) SHOW(cudaMallocFromPoolAsync(&p, mebibytes << 20, pool, 0));
    SHOW((bytes = 0, cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &bytes), attribute(cudaMemPoolAttrUsedMemHigh)));
}

static void pointers() {
    int *device = zeroed(64), *managed, *pinned;
    cudaMallocManaged(&managed, 4096), cudaMallocHost(&pinned, 4096);
    for (int *p : {device, managed, pinned}) {
        for (int which : {6, 10, 12, 13, 14, 15, 16, 99}) {
            uint64_t value = 0;
            int status = cuPointerGetAttribute(&value, CUpointer_attribute(which), (CUdeviceptr)p);
            printf("%d: %d %d, ", which, status, int(value));
        }
        puts("");
    }
    auto ask = [&] {
        for (int which = 1; which < 10; which++) {
            int value = 99, status = cudaMemRangeGetAttribute(&value, 4, cudaMemRangeAttribute(which), managed, 4096);
            printf("%d: %d %d, ", which, status, value);
        }
        puts("");
    };
    cudaStream_t stream = new_stream();
    ask();
    cudaMemAdvise(managed, 4096, cudaMemAdviseSetPreferredLocation, host);
    cudaMemPrefetchAsync(managed, 4096, gpu, 0, stream), cudaStreamSynchronize(stream), ask();
    SHOW(cudaMemPrefetchAsync(managed, 0, gpu, 0, stream));
    SHOW(cudaMemPrefetchAsync(pinned, 4096, gpu, 0, stream));
    SHOW(cudaMemPrefetchAsync(managed, 4096, {cudaMemLocationTypeDevice, 1}, 0, stream));
    SHOW(cudaStreamAttachMemAsync(stream, managed + 1));
    SHOW(cudaStreamAttachMemAsync(stream, managed, 0, 99));
    SHOW(cudaStreamSynchronize(stream));
    SHOW(cudaFreeAsync(managed, stream));
    SHOW(cudaFreeHost(managed));
    SHOW(cudaMalloc(&device, SIZE_MAX));
}

static void copies() {
    int *from = zeroed(64), *to = zeroed(64), values[64], back[64] = {};
    for (int i = 0; i < 64; i++) values[i] = i;
    cudaMemcpy(from, values, sizeof values, cudaMemcpyDefault);
    cudaStream_t stream = new_stream();
    cudaMemcpy3DPeerParms peer = {};
    peer.srcPtr = {from, 16, 4, 4}, peer.dstPtr = {to, 16, 4, 4}, peer.srcPos = {4, 1, 1}, peer.extent = {8, 2, 2};
    SHOW(cudaMemcpy3DPeer(&peer));
    SHOW(read(to + 21));
    peer.dstDevice = 1;
    SHOW(cudaMemcpy3DPeerAsync(&peer, stream));
    cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    cudaArray_t line, other;
    cudaMallocArray(&line, &format, 64), cudaMallocArray(&other, &format, 64);
    cuMemcpyHtoA((CUarray)line, 0, values, sizeof values);
    SHOW(cuMemcpyAtoA((CUarray)other, 4, (CUarray)line, 40, 8));
    SHOW((cuMemcpyAtoH(back, (CUarray)other, 8, 4), back[0]));
    CUstreamBatchMemOpParams steps[3] = {};
    steps[0].writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, (CUdeviceptr)to, {5}};
    steps[1].waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, (CUdeviceptr)from + 4, {1}};
    steps[2].writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_64, (CUdeviceptr)to + 8};
    steps[2].writeValue.value64 = 7ull << 32;
    SHOW(cuStreamBatchMemOp(stream, 3, steps, 0));
    SHOW((cudaStreamSynchronize(stream), read(to) + read(to + 3)));
    cudaResourceDesc resource = {};
    cudaSurfaceObject_t surface;
    resource.res.array.array = line;
    SHOW(cudaCreateSurfaceObject(&surface, &resource));
    SHOW(cudaMemcpyPeer(values, 0, from, 0, 4));
}

static void attributes() {
    int *p = zeroed(), n;
    void *arguments[] = {&p};
    cudaStream_t stream;
    cudaStreamCreateWithPriority(&stream, 0, -2);
    cudaLaunchAttributeValue value = {};
    SHOW((cudaStreamGetAttribute(stream, cudaLaunchAttributePriority, &value), value.priority));
    SHOW(cudaStreamGetAttribute(stream, cudaLaunchAttributeCooperative, &value));
    value.priority = -3;
    SHOW(cudaStreamSetAttribute(stream, cudaLaunchAttributePriority, &value));
    SHOW((cudaStreamGetPriority(stream, &n), n));
    SHOW(cudaFuncSetCacheConfig(twice, cudaFuncCache(9)));
    SHOW(cudaFuncSetAttribute(twice, cudaFuncAttributeMaxDynamicSharedMemorySize, 1024));
    SHOW(cudaLaunchKernel((void *)twice, 1, 1, arguments, 2048, 0));
    SHOW(cudaLaunchKernel((void *)twice, 1, 1, nullptr, 0, 0));
    void *entry, *legacy, *own;
    cudaGetDriverEntryPointByVersion("cuMemcpy", &legacy, 12000, cudaEnableLegacyStream);
    cudaGetDriverEntryPointByVersion("cuMemcpy", &own, 12000, cudaEnablePerThreadDefaultStream);
    SHOW((cudaGetDriverEntryPointByVersion("cuMemcpy", &entry, 12000, 0), entry == legacy && entry != own));
    use_heap<<<1, 1>>>(), cudaDeviceSynchronize();
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20));
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"contexts", contexts}, {"host_functions", host_functions},
                                  {"graph_memory", graph_memory}, {"updates", updates},
                                  {"unsafe_calls", unsafe_calls}, {"pools", pools}, {"pointers", pointers},
                                  {"copies", copies}, {"attributes", attributes}};
    return run_scenario(scenarios, argc, argv);
}
