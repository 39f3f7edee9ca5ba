// Threads that wait for each other in ways that leave no trace of their ordering in machine code.
// With an argument it goes wrong: "never" waits for ever, and "deep" overflows its stack.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cstdio>
#include <cuda/atomic>

namespace cg = cooperative_groups;

__global__ void volatile_flag(int *out, bool is_set) {
    __shared__ int data;
    __shared__ volatile int flag;
    if (threadIdx.x == 0) flag = 0;
    __syncthreads();
    if (threadIdx.x == 300 && is_set) {
        data = 7;
        __threadfence_block();
        flag = 1;
    }
    if (threadIdx.x == 0) {
        while (!flag) {}
        __threadfence_block();
        *out = data;
    }
}

__device__ int word, data;

__global__ void flag_between_blocks(int *out) {
    cuda::atomic_ref<int, cuda::thread_scope_device> flag(word);
    if (blockIdx.x == 1) {
        data = 9;
        flag.store(1, cuda::memory_order_release);
    } else {
        while (!flag.load(cuda::memory_order_acquire)) {}
        *out = data;
    }
}

// A tile of two warps keeps its state in the shared memory that the driver reserves.
__global__ void large_tile(int *out) {
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    int sum = cg::reduce(tile, (int)threadIdx.x, cg::plus<int>());
    if (threadIdx.x == 64) *out = sum;
}

// Lanes leave the loop far apart in time, and the compiler puts a bare shuffle after it.
__global__ void long_loop(int *out, int laps) {
    unsigned x = threadIdx.x;
    for (int i = threadIdx.x % 2 * laps; i > 0; i--) x = x * 5 % 32 | 1;
    int odd = __shfl_xor_sync(0xffffffff, x % 2, 1);
    if (threadIdx.x == 0) *out = odd;
}

__device__ int depth(int n, volatile int *caller) {
    volatile int own[4] = {};
    return n ? depth(n - 1, own) + caller[n % 4] * 0 + 1 : 0;
}

__global__ void recurse(int *out, int n) { *out = depth(n, out); }

int main(int argc, char **argv) {
    char fault = argc > 1 ? argv[1][0] : 0;
    int *out;
    cudaMallocManaged(&out, 8 * sizeof *out);
    volatile_flag<<<1, 320>>>(out, fault != 'n');
    flag_between_blocks<<<2, 1>>>(out + 1);
    large_tile<<<1, 128>>>(out + 2);
    long_loop<<<1, 32>>>(out + 3, 2000000);
    recurse<<<1, 1>>>(out + 4, fault == 'd' ? 1000 : 5);
    cudaDeviceSynchronize();
    printf("%d %d %d %d %d\n", out[0], out[1], out[2], out[3], out[4]);
}
