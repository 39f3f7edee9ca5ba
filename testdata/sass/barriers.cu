// Exchanges data through cuda::barrier, cuda::pipeline and cuda::memcpy_async. With an
// argument, it reads before it waits.
#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cstdio>
#include <cstring>
namespace cg = cooperative_groups;
using barrier = cuda::barrier<cuda::thread_scope_block>;
#pragma nv_diag_suppress static_var_with_dynamic_init
constexpr int N = 96;

__global__ void phases(const int *in, int *out, bool waits) {
    __shared__ barrier gate;
    __shared__ int slots[N];
    int t = threadIdx.x, sum = 0;
    if (t == 0) init(&gate, N);
    __syncthreads();
    for (int i = 0; i < 3; i++) {
        slots[t] = in[i * N + t];
        auto token = gate.arrive();
        if (waits) gate.wait(std::move(token));
        sum += slots[N - 1 - t];
        if (!waits) gate.wait(std::move(token));
        gate.arrive_and_wait();
    }
    out[t] = sum;
}

__global__ void counts(const int *in, int *out) {
    __shared__ barrier gate;
    __shared__ int slots[N];
    int t = threadIdx.x;
    if (t == 0) init(&gate, 3 * N);
    __syncthreads();
    slots[t] = in[t];
    gate.wait(gate.arrive(3));
    out[t] = slots[N - 1 - t];
}

__global__ void drops(const int *in, int *out) {
    __shared__ barrier gate;
    __shared__ int slots[2][N];
    int t = threadIdx.x;
    if (t == 0) init(&gate, N);
    __syncthreads();
    slots[0][t] = in[t];
    if (t % 2) { gate.arrive_and_drop(); return; }
    gate.arrive_and_wait();
    slots[1][t] = slots[0][N - 1 - t];
    gate.arrive_and_wait();
    out[t] = slots[1][N - 2 - t];
}

template <int Align> __global__ void copies(const int *in, int *out) {
    __shared__ barrier gate;
    __shared__ alignas(16) int slots[N];
    auto block = cg::this_thread_block();
    int t = threadIdx.x, sum = 0;
    if (t == 0) init(&gate, N);
    block.sync();
    for (int i = 0; i < 3; i++) {
        cuda::memcpy_async(block, slots, in + i * N, cuda::aligned_size_t<Align>(sizeof slots), gate);
        gate.arrive_and_wait();
        sum += slots[N - 1 - t];
        gate.arrive_and_wait();
    }
    out[t] = sum;
}

__global__ void own_copies(const int *in, int *out) {
    __shared__ barrier gate;
    __shared__ alignas(16) int slots[4 * N];
    int t = threadIdx.x;
    if (t == 0) init(&gate, N);
    __syncthreads();
    cuda::memcpy_async(slots + 4 * t, in + 4 * t, cuda::aligned_size_t<16>(16), gate);
    gate.arrive_and_wait();
    out[t] = slots[4 * N - 1 - 3 * t];
}

__global__ void stages(const int *in, int *out, bool is_split) {
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    __shared__ alignas(16) int slots[2][N];
    auto block = cg::this_thread_block();
    int t = threadIdx.x, sum = 0;
    if (is_split) {
        bool produces = t < 8;
        auto pipe = cuda::make_pipeline(block, &state, produces ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer);
        for (int i = 0; i < 4; i++) {
            if (produces) {
                pipe.producer_acquire();
                for (int k = t; k < N; k += 8) cuda::memcpy_async(&slots[i % 2][k], in + i * N + k, sizeof(int), pipe);
                pipe.producer_commit();
            } else {
                pipe.consumer_wait();
                sum += slots[i % 2][N - 1 - t];
                pipe.consumer_release();
            }
        }
    } else {
        auto pipe = cuda::make_pipeline(block, &state);
        for (int i = 0, fetched = 0; i < 4; i++) {
            for (; fetched < 4 && fetched < i + 2; fetched++) {
                pipe.producer_acquire();
                cuda::memcpy_async(block, slots[fetched % 2], in + fetched * N, sizeof slots[0], pipe);
                pipe.producer_commit();
            }
            pipe.consumer_wait();
            sum += slots[i % 2][N - 1 - t];
            pipe.consumer_release();
        }
    }
    out[t] = sum;
}

int main(int argc, char **argv) {
    int *in, *out;
    cudaMallocManaged(&in, 4 * N * sizeof(int));
    cudaMallocManaged(&out, N * sizeof(int));
    for (int i = 0; i < 4 * N; i++) in[i] = i * i + 1;
    auto report = [&](const char *name) {
        cudaError_t status = cudaDeviceSynchronize();
        unsigned hash = 0;
        for (int i = 0; i < N; i++) hash = hash * 31 + out[i], out[i] = 0;
        printf("%s %s %08x\n", name, cudaGetErrorName(status), hash);
    };
    if (argc > 1) { phases<<<1, N>>>(in, out, false); return cudaDeviceSynchronize(); }
    phases<<<1, N>>>(in, out, true); report("phases");
    counts<<<1, N>>>(in, out); report("counts");
    drops<<<1, N>>>(in, out); report("drops");
    copies<4><<<1, N>>>(in, out); report("copies 4");
    copies<16><<<1, N>>>(in, out); report("copies 16");
    own_copies<<<1, N>>>(in, out); report("own copies");
    stages<<<1, N>>>(in, out, false); report("stages");
    stages<<<1, N>>>(in, out, true); report("split stages");
    cudaFree(in); cudaFree(out);
}
