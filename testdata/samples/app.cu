// nvcc -gencode arch=compute_80,code=sm_80 -gencode arch=compute_89,code=compute_89 -cudart shared -cudadevrt none -lineinfo app.cu -o app
// Three small kernels, for the tour and the examples in the manual.
#include <cstdio>

__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void block_sum(const float *in, float *total) {
    __shared__ float partial[1024];
    partial[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}

// Each thread keeps a window of the signal in registers, which limits occupancy.
__global__ void smooth(const float *in, float *out, int passes) {
    const int size = 40;
    int first = (blockIdx.x * blockDim.x + threadIdx.x) * size;
    float window[size];
#pragma unroll
    for (int i = 0; i < size; i++) window[i] = in[first + i];
#pragma unroll 1
    for (int pass = 0; pass < passes; pass++) {
#pragma unroll
        for (int i = 0; i < size; i++) window[i] = (window[i] + window[(i + 1) % size]) / 2;
    }
#pragma unroll
    for (int i = 0; i < size; i++) out[first + i] = window[i];
}

int main() {
    const int n = 1024;
    float *x, *y, *total;
    cudaMallocManaged(&x, n * sizeof *x);
    cudaMallocManaged(&y, n * sizeof *y);
    cudaMallocManaged(&total, sizeof *total);
    for (int i = 0; i < n; i++) x[i] = i, y[i] = 1;
    *total = 0;
    saxpy<<<n / 256, 256>>>(n, 2, x, y);
    block_sum<<<n / 256, 256>>>(y, total);
    cudaDeviceSynchronize();
    printf("the first %d odd numbers add up to %.0f\n", n, *total);
    cudaFree(x);
    cudaFree(y);
    cudaFree(total);
}
