// nvcc -arch=sm_80 -O2
// Times LAUNCHES launches of BLOCKS blocks each. The kernel's memory does not grow with its grid.
#include <chrono>
#include <cstdio>
#include <cstdlib>

__device__ unsigned found;

__global__ void search(unsigned wanted) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i * 2654435761u == wanted) found = i;
}

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: grid BLOCKS LAUNCHES\n"), 2;
  unsigned blocks = atoi(argv[1]), launches = atoi(argv[2]), last = blocks * 128 - 1, got = 0;
  search<<<1, 128>>>(0);
  cudaDeviceSynchronize();
  auto start = std::chrono::steady_clock::now();
  for (unsigned i = 0; i < launches; i++) search<<<blocks, 128>>>(last * 2654435761u);
  cudaDeviceSynchronize();
  std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  if (cudaMemcpyFromSymbol(&got, found, sizeof got) != cudaSuccess || got != last) return 1;
  printf("grid kernel_s=%.6f\n", taken.count());
}
