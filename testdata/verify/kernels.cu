// Kernels for the tests of `run` and `verify`. It is built for two PTX targets.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cassert>

struct View {
    int count;
    float scale;
    const float *in;
    float *out;
};

__constant__ int offset = 5;
__device__ int launches;

template <class T>
__global__ void fill(T *out, T value) { out[threadIdx.x] = value; }
template __global__ void fill(signed char *, signed char);
template __global__ void fill(long long *, long long);
template __global__ void fill(double *, double);
template __global__ void fill(__half *, __half);
template __global__ void fill(__nv_bfloat16 *, __nv_bfloat16);

__global__ void scale(View view) {
    if (threadIdx.x < view.count) view.out[threadIdx.x] = view.scale * view.in[threadIdx.x];
}

__global__ void copy(const float *in, float *out) { out[threadIdx.x] = in[threadIdx.x]; }

__global__ void count_launches(int *out) { *out = offset + ++launches; }

__global__ void far_apart(float *out) { out[100000 + threadIdx.x] = 1; }

__global__ void chase(int **table) { *table[threadIdx.x] = 1; }

__global__ void take_tickets(int *next, int *tickets) {
    tickets[blockIdx.x * blockDim.x + threadIdx.x] = atomicAdd(next, 1);
}

__global__ void positive(int n) { assert(n > 0); }

__global__ void endless(volatile int *out) {
    for (;;) *out += 1;
}

__global__ void by_target(int *out) {
#ifdef __CUDA_ARCH__
    out[threadIdx.x] = __CUDA_ARCH__ < 800 ? 1 : 2;
#endif
}

// As when one target rounds packed halves otherwise than the other.
__global__ void packed(unsigned *out, __half2 factor) {
#ifdef __CUDA_ARCH__
    __half2 product = __hmul2(factor, factor) + __floats2half2_rn(1, __CUDA_ARCH__ < 800 ? 1.001f : 1);
    out[threadIdx.x] = *(unsigned *)&product;
#endif
}

// The size of its tile depends on the target, and the host must launch it to match.
__global__ void tuned(int *out) {
#ifdef __CUDA_ARCH__
    __shared__ int tile[__CUDA_ARCH__];
    tile[threadIdx.x] = __CUDA_ARCH__ * blockIdx.x;
    __syncthreads();
    out[blockIdx.x * blockDim.x + threadIdx.x] = tile[0];
#endif
}
