// nvcc -O1 -arch=sm_90 -cudart shared -cudadevrt none runtime_api.cu -o runtime_api -Xlinker -s
// The runtime API at its edges: refusals, ordering, capture, and what survives a reset.
#include <cuda.h>
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "probe.h"

__device__ int counter = 7;
__constant__ int table[4] = {1, 2, 3, 4};
__managed__ int shared_total = 5;

__global__ void add(int *p, int n) { atomicAdd(p, n); }
__global__ void twice(int *p) { *p *= 2; }
__global__ void count() { counter += table[1], shared_total++; }
__global__ void say(int n) { printf("kernel says %d\n", n); }
__global__ void await(volatile int *flag, int *out) {
    while (!*flag) {}
    *out = *flag;
}
__global__ void __launch_bounds__(128) staged(int *p) {
    __shared__ int tile[256];
    extern __shared__ int more[];
    tile[threadIdx.x] = more[threadIdx.x] = *p;
    __syncthreads();
    p[1] = tile[0] + more[0];
}
__global__ void fetch3d(cudaTextureObject_t t, float *out) { *out = tex3D<float>(t, 1.5f, 2.5f, 1.5f); }
__global__ void store2d(cudaSurfaceObject_t s) { surf2Dwrite(42.0f, s, 4, 1); }

static int read(const int *p) {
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

static void devices() {
    int n, m;
    unsigned flags;
    size_t limit;
    cudaDeviceProp p;
    cudaGetDeviceProperties(&p, 0);
    printf("%s %d.%d %d %zu %zu %zu %d %d %d\n", p.name, p.major, p.minor, p.multiProcessorCount, p.totalGlobalMem,
           p.sharedMemPerBlockOptin, p.reservedSharedMemPerBlock, p.maxTexture3D[2], p.clusterLaunch, p.l2CacheSize);
    SHOW(cudaGetDeviceProperties(&p, 1));
    SHOW(cudaGetDeviceProperties(nullptr, 0));
    SHOW(cudaDeviceGetAttribute(&n, cudaDeviceAttr(999), 0));
    SHOW(cudaDeviceGetAttribute(&n, cudaDevAttrWarpSize, -1));
    SHOW((cudaGetDeviceFlags(&flags), flags));
    SHOW(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    SHOW((cudaGetDeviceFlags(&flags), flags));
    SHOW(cudaSetDeviceFlags(0x10000));
    for (int i = 0; i < 8; i++) {
        limit = 0;
        int status = cudaDeviceGetLimit(&limit, cudaLimit(i));
        printf("limit %d: %d %zu\n", i, status, limit);
    }
    SHOW(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    SHOW((cudaDeviceGetLimit(&limit, cudaLimitStackSize), limit));
    SHOW((cudaDeviceGetStreamPriorityRange(&n, &m), 100 * n + m));
    SHOW(cudaDeviceCanAccessPeer(&n, 0, 0));
    SHOW(n);
    SHOW(cudaDeviceCanAccessPeer(&n, 0, 1));
    SHOW(cudaDeviceEnablePeerAccess(0, 0));
    SHOW(cudaDeviceDisablePeerAccess(0));
    SHOW((cudaRuntimeGetVersion(&n), n));
    SHOW((cudaDriverGetVersion(&n), n));
    SHOW(cudaGetLastError());
    std::thread([] { SHOW(cudaSetDevice(5)); }).join();
    SHOW(cudaGetLastError());
    puts(cudaGetErrorName(cudaError_t(12345)));
    puts(cudaGetErrorString(cudaError_t(12345)));
}

static void describe(const char *what, const void *p) {
    cudaPointerAttributes a;
    int status = cudaPointerGetAttributes(&a, p);
    printf("%s: %d type %d device %d, device pointer %d, host pointer %d\n", what, status, a.type, a.device,
           a.devicePointer == p, a.hostPointer == p);
}

static void memory() {
    int *device = zeroed(16), *pinned, *managed, *plain = (int *)calloc(4096, 4);
    void *p = &p;
    size_t pitch;
    unsigned flags;
    cudaMallocHost(&pinned, 64);
    cudaMallocManaged(&managed, 64);
    describe("device", device + 1), describe("pinned", pinned), describe("managed", managed);
    describe("plain", plain), describe("null", nullptr);
    SHOW(size_t(device) % 256 + size_t(pinned) % 256 + size_t(managed) % 256);
    SHOW(cudaMalloc(nullptr, 4));
    SHOW((cudaMalloc(&p, 0), p == nullptr));
    SHOW(cudaMallocManaged(&p, 0));
    SHOW(cudaMallocManaged(&p, 4, 0));
    SHOW(cudaMallocHost(&p, 0));
    SHOW(cudaHostAlloc(&p, 4, 0x100));
    SHOW(cudaFree(device + 1));
    SHOW(cudaFree(pinned));
    SHOW(cudaFreeHost(device));
    SHOW(cudaFreeHost(plain));
    SHOW(cudaFreeHost(nullptr));
    SHOW((cudaHostGetFlags(&flags, pinned), flags));
    SHOW(cudaHostGetDevicePointer(&p, plain, 0));
    SHOW(cudaHostRegister(plain, 4096, 0));
    SHOW(cudaHostRegister(plain + 1, 16, 0));
    describe("registered", plain);
    add<<<1, 3>>>(plain, 2);
    SHOW((cudaDeviceSynchronize(), *plain));
    SHOW(cudaHostUnregister(plain + 1));
    SHOW(cudaHostUnregister(plain));
    SHOW(cudaHostUnregister(plain));
    SHOW(cudaMemcpy(plain, device, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, plain, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, plain, 4, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(device, device + 1, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, device + 1, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, plain, 4, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(plain, plain + 1, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(plain, plain + 1, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(pinned, plain, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(pinned, plain, 128, cudaMemcpyDefault));
    SHOW(cudaMemcpy(plain, plain + 1, 4, cudaMemcpyDefault));
    SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, nullptr, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(plain, 0, 4));
    SHOW(cudaMemset(pinned, 1, 4));
    SHOW(*pinned);
    SHOW(cudaMemset(device, 0, 65));
    SHOW(cudaMemset(nullptr, 0, 0));
    SHOW((cudaMallocPitch(&p, &pitch, 513, 3), pitch));
    SHOW(cudaMemcpy2D(p, pitch, plain, 8, 16, 3, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(p, pitch, plain, 16, 16, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemset2D(p, 8, 0, 16, 2));
    SHOW((cudaMallocPitch(&p, &pitch, 0, 3), pitch));
    cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0};
    SHOW(cudaMemPrefetchAsync(managed, 64, gpu, 0));
    SHOW(cudaMemPrefetchAsync(device, 64, gpu, 0));
    SHOW(cudaMemAdvise(managed, 64, cudaMemAdviseSetReadMostly, gpu));
    SHOW((cudaMemRangeGetAttribute(&flags, 4, cudaMemRangeAttributeReadMostly, managed, 64), flags));
    SHOW(cudaMemAdvise(device, 64, cudaMemAdviseSetReadMostly, gpu));
    cudaMemPool_t pool;
    uint64_t used;
    cudaDeviceGetDefaultMemPool(&pool, 0);
    SHOW(cudaMallocAsync(&p, 1000, 0));
    SHOW((cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used), used));
    SHOW(cudaFreeAsync(p, 0));
    SHOW(cudaFreeAsync(nullptr, 0));
    SHOW(cudaFreeAsync(device, 0));
    SHOW(cudaMemPoolDestroy(pool));
    SHOW(cudaDeviceSynchronize());
}

static void arrays() {
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>(), odd = {32, 32, 32, 0, cudaChannelFormatKindFloat};
    cudaArray_t volume, image, level;
    float host[2][3][4], back[12] = {}, *out = (float *)zeroed();
    for (int i = 0; i < 24; i++) (&host[0][0][0])[i] = i;
    SHOW(cudaMallocArray(&image, &odd, 4, 4));
    SHOW(cudaMallocArray(&image, &format, 0, 4));
    SHOW(cudaMallocArray(&image, &format, 1 << 20, 4));
    SHOW(cudaMallocArray(&image, &format, 4, 3, cudaArraySurfaceLoadStore));
    SHOW(cudaMalloc3DArray(&volume, &format, {4, 3, 2}));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = {host, 16, 4, 3}, copy.dstArray = volume, copy.extent = {4, 3, 2}, copy.kind = cudaMemcpyHostToDevice;
    SHOW(cudaMemcpy3D(&copy));
    copy.dstPos.x = 1;
    SHOW(cudaMemcpy3D(&copy));
    cudaResourceDesc resource = {};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t texture;
    resource.res.array.array = volume;
    SHOW(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    fetch3d<<<1, 1>>>(texture, out);
    SHOW((cudaMemcpy(back, out, 4, cudaMemcpyDefault), back[0]));
    SHOW((cudaGetTextureObjectResourceDesc(&resource, texture), resource.res.array.array == volume));
    SHOW(cudaDestroyTextureObject(texture));
    SHOW(cudaDestroyTextureObject(0));
    sampling.readMode = cudaReadModeNormalizedFloat;
    SHOW(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    cudaSurfaceObject_t surface;
    resource.res.array.array = image;
    SHOW(cudaMemcpyToArray(image, 0, 0, host, 48, cudaMemcpyHostToDevice));
    SHOW(cudaCreateSurfaceObject(&surface, &resource));
    store2d<<<1, 1>>>(surface);
    SHOW(cudaMemcpy2DFromArray(back, 16, image, 0, 0, 16, 3, cudaMemcpyDeviceToHost));
    SHOW(back[5] + back[11]);
    SHOW(cudaMemcpy2DFromArray(back, 16, image, 4, 0, 16, 3, cudaMemcpyDeviceToHost));
    cudaChannelFormatDesc whole = cudaCreateChannelDesc<int>();
    cudaMallocArray(&resource.res.array.array, &whole, 4, 4);
    sampling = {}, sampling.filterMode = cudaFilterModeLinear;
    SHOW(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    cudaMipmappedArray_t pyramid;
    cudaExtent extent;
    SHOW(cudaMallocMipmappedArray(&pyramid, &format, {16, 4, 0}, 99));
    SHOW(cudaGetMipmappedArrayLevel(&level, pyramid, 3));
    SHOW((cudaArrayGetInfo(&odd, &extent, nullptr, level), 100 * extent.width + 10 * extent.height + extent.depth));
    SHOW(cudaGetMipmappedArrayLevel(&level, pyramid, 5));
    SHOW(cudaFreeMipmappedArray(pyramid));
    SHOW(cudaFreeArray(nullptr));
}

static void streams() {
    int *flag, *out = zeroed(2), n;
    float ms;
    cudaStream_t a, b;
    cudaEvent_t start, stop, untimed;
    cudaMallocHost(&flag, 4);
    *flag = 1;
    // The first launch of a kernel loads it, which waits for the device.
    await<<<1, 1>>>(flag, out), twice<<<1, 1>>>(out), cudaDeviceSynchronize();
    *flag = 0;
    SHOW(cudaStreamCreateWithFlags(&a, 7));
    cudaStreamCreateWithPriority(&a, cudaStreamNonBlocking, -100), cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking);
    SHOW((cudaStreamGetPriority(a, &n), n));
    cudaEventCreate(&start), cudaEventCreate(&stop), cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    SHOW(cudaEventCreateWithFlags(&untimed, 64));
    SHOW(cudaEventQuery(start));
    SHOW(cudaEventElapsedTime(&ms, start, stop));
    SHOW(cudaEventRecord(nullptr));
    cudaGetLastError();
    cudaEventRecord(start, a);
    await<<<1, 1, 0, a>>>(flag, out);
    cudaEventRecord(stop, a), cudaEventRecord(untimed, a);
    SHOW(cudaStreamQuery(a));
    SHOW(cudaEventQuery(stop));
    SHOW(cudaEventElapsedTime(&ms, start, stop));
    SHOW(cudaGetLastError());
    cudaStreamWaitEvent(b, stop);
    twice<<<1, 1, 0, b>>>(out);
    SHOW(cudaStreamDestroy(a));
    *(volatile int *)flag = 21;
    SHOW(cudaStreamSynchronize(b));
    SHOW(read(out));
    SHOW(cudaEventElapsedTime(&ms, start, stop));
    SHOW(cudaEventElapsedTime(&ms, start, untimed));
    cudaStreamAddCallback(b, [](cudaStream_t, cudaError_t e, void *p) { *(int *)p = 50 + e; }, flag, 0);
    cudaLaunchHostFunc(b, [](void *p) { *(int *)p += 1; }, flag);
    cudaStreamSynchronize(b);
    SHOW(*flag);
    SHOW(cudaStreamDestroy(0));
    SHOW(cudaStreamDestroy(cudaStreamPerThread));
    std::thread others[4];
    for (std::thread &other : others)
        other = std::thread([=] {
            for (int i = 0; i < 50; i++) add<<<1, 2, 0, cudaStreamPerThread>>>(out + 1, 1);
            cudaStreamSynchronize(cudaStreamPerThread);
        });
    for (std::thread &other : others) other.join();
    SHOW(read(out + 1));
}

static void launches() {
    int *p = zeroed(2), n, one = 1;
    size_t offset, size;
    void *arguments[] = {&p, &one};
    const char *name;
    cudaFuncAttributes a;
    cudaFuncGetAttributes(&a, staged);
    printf("%zu %zu %zu %d %d %d %d %d %d\n", a.sharedSizeBytes, a.constSizeBytes, a.localSizeBytes,
           a.maxThreadsPerBlock, a.numRegs, a.ptxVersion, a.binaryVersion, a.maxDynamicSharedSizeBytes,
           a.preferredShmemCarveout);
    SHOW(cudaFuncGetAttributes(&a, (void *)launches));
    SHOW(cudaLaunchKernel((void *)launches, 1, 1, arguments, 0, 0));
    SHOW(cudaLaunchKernel((void *)nullptr, 1, 1, arguments, 0, 0));
    SHOW(cudaLaunchKernel((void *)staged, 1, 32, arguments, 48 << 10, 0));
    SHOW(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 227 << 10));
    SHOW(cudaFuncSetAttribute(staged, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10));
    SHOW(cudaFuncSetAttribute(staged, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    SHOW(cudaLaunchKernel((void *)staged, 1, 1, arguments, 100 << 10, 0));
    SHOW((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, staged, 64, 30000), n));
    SHOW((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, staged, 256, 0), n));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, staged, 0, 0));
    SHOW((cudaOccupancyAvailableDynamicSMemPerBlock(&size, staged, 4, 64), size));
    SHOW(cudaLaunchCooperativeKernel((void *)add, 132 * 32 + 1, 32, arguments));
    SHOW(cudaLaunchCooperativeKernel((void *)add, 3, 32, arguments));
    cudaLaunchAttribute priority = {cudaLaunchAttributePriority};
    cudaLaunchConfig_t config = {2, 2, 0, 0, &priority, 1};
    SHOW(cudaLaunchKernelEx(&config, add, p, 100));
    SHOW(read(p));
    SHOW((cudaFuncGetParamInfo((void *)add, 1, &offset, &size), 100 * offset + size));
    SHOW(cudaFuncGetParamInfo((void *)add, 2, &offset, &size));
    cudaFuncGetName(&name, (void *)add), puts(name);
    CUresult (*launch)(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream,
                       void **, void **);
    cudaDriverEntryPointQueryResult found;
    cudaFunction_t function;
    SHOW(cudaGetDriverEntryPointByVersion("cuNothing", (void **)&launch, 12000, 0, &found));
    SHOW(found);
    SHOW(cudaGetDriverEntryPointByVersion("cuLaunchKernel", (void **)&launch, 12000, 0, &found));
    SHOW(cudaGetFuncBySymbol(&function, (void *)twice));
    SHOW(launch(function, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr));
    SHOW(read(p));
}

static void reset() {
    int value, *p = zeroed();
    count<<<1, 1>>>();
    SHOW((cudaMemcpyFromSymbol(&value, counter, 4), value));
    SHOW(shared_total);
    SHOW(cudaMemcpyToSymbol(table, &value, 4, 16));
    SHOW(cudaMemcpyToSymbol(table, &value, 4, 0, cudaMemcpyDeviceToHost));
    SHOW((cudaMemcpyFromSymbol(&value, shared_total, 4), value));
    SHOW((cudaGetSymbolAddress((void **)&p, counter), cudaFree(p)));
    p = zeroed();
    say<<<1, 1>>>(1);
    puts("resetting");
    SHOW(cudaDeviceReset());
    SHOW(cudaFree(p));
    SHOW((cudaMemcpyFromSymbol(&value, counter, 4), value));
    say<<<1, 1>>>(2);
    SHOW(cudaDeviceSynchronize());
    fflush(stdout);
    if (fork() == 0) {
        SHOW(cudaMalloc(&p, 4));
        fflush(stdout), _exit(0);
    }
    wait(nullptr);
}

static void printing() {
    cudaEvent_t event;
    cudaEventCreate(&event);
    int *p = zeroed();
    say<<<1, 1>>>(1), puts("copy"), read(p);
    say<<<1, 1>>>(2), puts("event"), cudaEventRecord(event), cudaEventSynchronize(event);
    say<<<1, 1>>>(3), puts("stream"), cudaStreamSynchronize(0);
    say<<<1, 1>>>(4), puts("free"), cudaFree(p);
    puts("device"), cudaDeviceSynchronize();
    say<<<1, 1>>>(5), puts("exit");
}

static void capture() {
    int *p = zeroed(), *scratch;
    size_t n;
    cudaStream_t a, b;
    cudaEvent_t fork, join;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaStreamCaptureStatus status;
    cudaStreamCreate(&a), cudaStreamCreate(&b), cudaEventCreate(&fork), cudaEventCreate(&join);
    SHOW(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    SHOW(cudaStreamEndCapture(a, &graph));
    SHOW(cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal));
    SHOW(cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal));
    add<<<1, 1, 0, a>>>(p, 3);
    cudaEventRecord(fork, a), cudaStreamWaitEvent(b, fork);
    SHOW((cudaStreamIsCapturing(b, &status), status));
    SHOW(cudaStreamIsCapturing(0, &status));
    add<<<1, 1, 0, a>>>(p, 1), add<<<1, 1, 0, b>>>(p, 2);
    cudaEventRecord(join, b), cudaStreamWaitEvent(a, join);
    cudaMallocAsync(&scratch, 4, a), cudaMemcpyAsync(scratch, p, 4, cudaMemcpyDefault, a);
    twice<<<1, 1, 0, a>>>(scratch);
    cudaMemcpyAsync(p, scratch, 4, cudaMemcpyDefault, a), cudaFreeAsync(scratch, a);
    SHOW(cudaStreamEndCapture(a, &graph));
    SHOW((cudaGraphGetNodes(graph, nullptr, &n), n));
    SHOW((cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &n), n));
    SHOW(cudaGraphInstantiate(&exec, graph));
    cudaGraphDestroy(graph), cudaGraphLaunch(exec, a), cudaGraphLaunch(exec, 0);
    SHOW(read(p));
    auto attempt = [&](const char *what, cudaStreamCaptureMode mode, auto call) {
        cudaStreamBeginCapture(a, mode);
        int during = call();
        cudaStreamIsCapturing(a, &status);
        int after = cudaMemsetAsync(p, 0, 4, a), end = cudaStreamEndCapture(a, &graph);
        printf("%s: %d, status %d, next %d, end %d, graph %d\n", what, during, status, after, end, graph != nullptr);
    };
    auto global = cudaStreamCaptureModeGlobal, relaxed = cudaStreamCaptureModeRelaxed;
    attempt("stream wait", global, [&] { return cudaStreamSynchronize(a); });
    attempt("stream query", global, [&] { return cudaStreamQuery(a); });
    attempt("other stream wait", global, [&] { return cudaStreamSynchronize(b); });
    attempt("other stream wait, relaxed", relaxed, [&] { return cudaStreamSynchronize(b); });
    attempt("device wait", relaxed, [&] { return cudaDeviceSynchronize(); });
    attempt("malloc", global, [&] { return cudaMalloc(&scratch, 4); });
    attempt("malloc, relaxed", relaxed, [&] { return cudaMalloc(&scratch, 4); });
    attempt("free", global, [&] { return cudaFree(scratch); });
    attempt("default stream", relaxed, [&] { return cudaMemset(p, 0, 4); });
    attempt("event wait", global, [&] { return cudaEventRecord(fork, a), cudaEventSynchronize(fork); });
    attempt("unjoined", global, [&] {
        return cudaEventRecord(fork, a), cudaStreamWaitEvent(b, fork), cudaMemsetAsync(p, 0, 4, b);
    });
}

static void graphs() {
    int *p = zeroed(), amount = 5, host = 0, calls = 0;
    size_t n;
    void *arguments[] = {&p, &amount};
    cudaGraph_t graph, clone, parent;
    cudaGraphNode_t clear, first, second, copy, call, child, nodes[8];
    cudaGraphExec_t exec;
    cudaGraphCreate(&graph, 0);
    cudaMemsetParams fill = {p, 0, 1, 4, 1, 1};
    cudaKernelNodeParams adding = {(void *)add, 1, 1, 0, arguments}, doubling = {(void *)twice, 1, 1, 0, arguments};
    cudaHostNodeParams counting = {[](void *p) { ++*(int *)p; }, &calls};
    cudaGraphAddKernelNode(&second, graph, nullptr, 0, &doubling);
    cudaGraphAddMemsetNode(&clear, graph, nullptr, 0, &fill);
    cudaGraphAddKernelNode(&first, graph, &clear, 1, &adding);
    SHOW(cudaGraphAddDependencies(graph, &first, &second, nullptr, 1));
    SHOW(cudaGraphAddDependencies(graph, &first, &second, nullptr, 1));
    cudaGraphAddMemcpyNode1D(&copy, graph, &second, 1, &host, p, 4, cudaMemcpyDeviceToHost);
    cudaGraphAddHostNode(&call, graph, &copy, 1, &counting);
    auto run = [&] { return cudaGraphLaunch(exec, 0), cudaDeviceSynchronize(), 100 * calls + host; };
    SHOW((n = 8, cudaGraphGetRootNodes(graph, nodes, &n), n == 1 && nodes[0] == clear));
    cudaGraphInstantiate(&exec, graph);
    amount = 10;
    SHOW(run());
    SHOW(cudaGraphExecKernelNodeSetParams(exec, first, &adding));
    SHOW(run());
    SHOW(cudaGraphExecKernelNodeSetParams(exec, clear, &adding));
    SHOW(cudaGraphNodeSetEnabled(exec, second, 0));
    SHOW(run());
    cudaGraphExecUpdateResultInfo info;
    SHOW(cudaGraphExecUpdate(exec, graph, &info));
    SHOW(run());
    cudaKernelNodeParams got;
    SHOW((cudaGraphKernelNodeGetParams(first, &got), got.func == add && *(int *)got.kernelParams[1] == 5));
    cudaGraphClone(&clone, graph);
    cudaGraphNodeFindInClone(&child, call, clone), cudaGraphDestroyNode(child);
    SHOW(cudaGraphExecUpdate(exec, clone, &info));
    SHOW(info.result);
    cudaGraphCreate(&parent, 0);
    SHOW(cudaGraphAddEmptyNode(&child, parent, &first, 1));
    SHOW(cudaGraphAddChildGraphNode(&child, parent, nullptr, 0, clone));
    cudaGraphInstantiate(&exec, parent);
    SHOW(run());
    SHOW(cudaGraphAddDependencies(graph, &call, &clear, nullptr, 1));
    SHOW(cudaGraphInstantiate(&exec, graph));
    adding.blockDim = 4096;
    SHOW(cudaGraphAddKernelNode(&child, parent, nullptr, 0, &adding));
}

static void sticky() {
    int n;
    cudaStream_t stream;
    cudaEvent_t event;
    cudaDeviceProp properties;
    cudaStreamCreate(&stream), cudaEventCreate(&event);
    twice<<<1, 1>>>(nullptr);
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaGetLastError());
    SHOW(cudaGetLastError());
    SHOW(cudaPeekAtLastError());
    SHOW(cudaGetDevice(&n));
    SHOW(cudaGetDeviceProperties(&properties, 0));
    SHOW(cudaSetDevice(0));
    SHOW(cudaStreamQuery(stream));
    SHOW(cudaEventDestroy(event));
    SHOW(cudaStreamDestroy(stream));
    SHOW(cudaFree(nullptr));
    std::thread([] { SHOW(cudaGetLastError()); }).join();
    SHOW(cudaDeviceReset());
    SHOW(cudaGetLastError());
}

static void oddities() {
    int n, *p = zeroed(1024), *pinned, host[4] = {};
    size_t size;
    void *mapped;
    cudaStream_t stream;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaStreamCreate(&stream), cudaEventCreate(&event), cudaMallocHost(&pinned, 64);
    SHOW(cudaMemcpy2D(p, 8, host, 8, 16, 1, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(pinned, host, 4, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(p, pinned, 4, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(p, host, 0, cudaMemcpyKind(9)));
    SHOW(cudaMemcpyToSymbol(table, host, 0, 100));
    SHOW(cudaMemcpyToSymbol("table", host, 4));
    SHOW(cudaHostRegister(pinned, 64, 0));
    SHOW(cudaHostGetDevicePointer(&mapped, p, 0));
    SHOW(cudaGetSymbolSize(&size, host));
    SHOW(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20));
    SHOW((cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize), size));
    say<<<1, 1>>>(1), cudaDeviceSynchronize();
    SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 64 << 20));
    SHOW((cudaOccupancyAvailableDynamicSMemPerBlock(&size, staged, 8, 64), size));
    SHOW((cudaOccupancyAvailableDynamicSMemPerBlock(&size, staged, 7, 64), size));
    SHOW((cudaOccupancyAvailableDynamicSMemPerBlock(&size, staged, 1, 64), size));
    SHOW((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&n, add, 2048, 0), n));
    say<<<1, 1, 0, stream>>>(2);
    cudaLaunchHostFunc(stream, [](void *) { puts("the host function"); }, nullptr);
    cudaStreamSynchronize(stream);
    say<<<1, 1, 0, stream>>>(3);
    while (cudaStreamQuery(stream) == cudaErrorNotReady) {}
    puts("polled");
    cudaDeviceSynchronize();
    say<<<1, 1>>>(4), cudaMemcpy(p, host, 4, cudaMemcpyHostToDevice), puts("copied in");
    cudaDeviceSynchronize();
    say<<<1, 1>>>(5), cudaMemcpy(p, p + 1, 4, cudaMemcpyDeviceToDevice), cudaMemset(p, 0, 4), puts("on the device");
    cudaDeviceSynchronize();
    say<<<1, 1>>>(6), cudaMemcpyAsync(host, p, 4, cudaMemcpyDeviceToHost), puts("copied out");
    cudaDeviceSynchronize();
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t texture;
    for (int offset : {1, 4, 8, 64, 128}) {
        resource.res.linear = {p + offset, cudaCreateChannelDesc<int>(), 64};
        printf("a texture %d bytes in: %d\n", 4 * offset, cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    }
    say<<<1, 1>>>(7), cudaDestroyTextureObject(texture), puts("destroyed a texture");
    cudaDeviceSynchronize();
    sampling.filterMode = cudaFilterModeLinear;
    SHOW(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    auto attempt = [&](const char *what, auto call) {
        cudaEventRecord(event, stream), cudaStreamSynchronize(stream);
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        int during = call();
        printf("%s: %d, end %d\n", what, during, cudaStreamEndCapture(stream, &graph));
    };
    attempt("an earlier event", [&] { return cudaStreamWaitEvent(stream, event); });
    attempt("a query of it", [&] { return cudaEventQuery(event); });
    attempt("freeing null", [&] { return cudaFree(nullptr); });
    attempt("a refused launch", [&] { return cudaGetLastError(), twice<<<0, 1, 0, stream>>>(p), cudaGetLastError(); });
    attempt("a pageable copy", [&] { return cudaMemcpyAsync(p, host, 4, cudaMemcpyHostToDevice, stream); });
    host[0] = 8;
    cudaGraphInstantiate(&exec, graph), cudaGraphLaunch(exec, stream);
    SHOW(read(p));
    SHOW(cudaGraphExecDestroy(nullptr));
    SHOW(cudaGraphLaunch(nullptr, stream));
    SHOW(cudaEventDestroy(nullptr));
}

int main(int argc, char **argv) {
    const Scenario scenarios[] = {{"devices", devices},   {"memory", memory},     {"arrays", arrays},
                                  {"streams", streams},   {"launches", launches}, {"reset", reset},
                                  {"printing", printing}, {"capture", capture},   {"graphs", graphs},
                                  {"sticky", sticky},     {"oddities", oddities}};
    return run_scenario(scenarios, argc, argv);
}
