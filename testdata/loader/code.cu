// Kernels that show which image ran, and that use what a driver sets up for a cubin.
#include <cstdio>

struct Pair { int first, second; };
struct Holder { int *to; };
struct Span { const float *values; int count; };

__constant__ int first_table[3] = {1, 2, 3};
__constant__ int second_table[4];
__device__ int launches;
__managed__ int managed = 7;

__global__ void arch(int *out) {
#ifdef __CUDA_ARCH__
    *out = __CUDA_ARCH__;
#endif
}

__global__ void variables(const int *constant, int *out) {
    out[threadIdx.x] = second_table[threadIdx.x] + first_table[1] + managed + *constant;
    if (threadIdx.x == 0) launches++;
}

__global__ void structs(Pair pair, Holder holder, Span span, double scale) {
    *holder.to = pair.first - pair.second + span.values[span.count - 1] * scale;
}

extern "C" __global__ void plain(float *out, float x, int n) { out[n] = x; }

#if defined(NEWER) && __CUDA_ARCH__ >= 900
extern "C" __global__ void newer(int *out) { *out = 90; }
#endif

int main() {
    const int values[4] = {10, 20, 30, 40};
    int *out, *constant, count = 0;
    cudaMallocManaged(&out, sizeof values);
    arch<<<1, 1>>>(out);
    if (cudaDeviceSynchronize() || cudaGetLastError()) return 1;
    printf("arch %d\n", *out);

    managed = 100;
    cudaMemcpyToSymbol(second_table, values, sizeof values);
    printf("too much: %s\n", cudaGetErrorName(cudaMemcpyToSymbol(first_table, values, sizeof values)));
    cudaGetSymbolAddress((void **)&constant, first_table);
    variables<<<1, 4>>>(constant + 2, out);
    cudaMemcpyFromSymbol(&count, launches, sizeof count);
    printf("%d to %d after %d launch\n", out[0], out[3], count);

    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, variables);
    printf("%zu constant bytes\n", attributes.constSizeBytes);
}
