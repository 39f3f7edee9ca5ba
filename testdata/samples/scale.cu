// nvcc -arch=sm_80 -cudart shared -cudadevrt none -lineinfo -g scale.cu -o scale
// Doubles 1,000 numbers. It has a bug that a GPU lets pass: the answer is right.
#include <cstdio>

__global__ void scale(float *values, int n, float factor) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= n) values[i] *= factor;
}

int main() {
    const int n = 1000;
    float host[n], *values;
    for (int i = 0; i < n; i++) host[i] = i;
    cudaMalloc((void **)&values, sizeof host);
    cudaMemcpy(values, host, sizeof host, cudaMemcpyHostToDevice);
    scale<<<(n + 255) / 256, 256>>>(values, n, 2);
    cudaError_t status = cudaMemcpy(host, values, sizeof host, cudaMemcpyDeviceToHost);
    if (status == cudaSuccess) printf("the last is %g\n", host[n - 1]);
    else printf("%s\n", cudaGetErrorString(status));
    cudaFree(values);
}
