// Atomics, collectives and packed arithmetic that ptxas rewrites, each checked on the host.
// With an argument, a kernel reads a shared sum before it is complete.
#include <cmath>
#include <cstdio>
#include <cuda_fp16.h>

enum { THREADS = 256, BLOCKS = 4 };
__managed__ int data[BLOCKS * THREADS];
__managed__ unsigned packed[THREADS][4];
__managed__ unsigned long long wide;
__managed__ double total;
__managed__ float extremes[THREADS][4];
__device__ unsigned tickets, flag;

// In shared memory, each of these types gets a loop of swaps.
template <typename T> __global__ void shared_sum(bool waits) {
    __shared__ T sums[2]; // A half is updated together with its neighbour.
    T &sum = sums[0];
    if (threadIdx.x < 2)
        sums[threadIdx.x] = T(0);
    __syncthreads();
    T before = atomicAdd(&sum, T(threadIdx.x % 2 + 1));
    if (waits)
        __syncthreads();
    data[threadIdx.x] = int(before) + threadIdx.x % 2 + 1;
    if (threadIdx.x == 0)
        total = double(sum);
}

// The warp's atomics are merged into one, which must still order every lane's store.
__global__ void last_thread() {
    data[blockIdx.x * THREADS + threadIdx.x] = 2;
    __threadfence();
    if (atomicAdd(&tickets, 1) == BLOCKS * THREADS - 1)
        for (int i = 0; i < BLOCKS * THREADS; i++)
            total += data[i];
}

// One lane sees the flag, and a shuffle tells the others.
__global__ void hand_over() {
    if (blockIdx.x == 0) {
        data[threadIdx.x] = 7;
        __syncthreads();
        __threadfence();
        if (threadIdx.x == 0)
            atomicExch(&flag, 1);
        return;
    }
    while (!__shfl_sync(~0u, threadIdx.x == 0 ? atomicAdd(&flag, 0) : 0, 0)) {
    }
    __threadfence();
    if (threadIdx.x == 9)
        total = data[3];
}

__global__ void any_space(int space) {
    __shared__ unsigned long long shared;
    unsigned long long local = 0;
    if (threadIdx.x == 0)
        shared = 0;
    __syncthreads();
    unsigned long long *volatile cell = space == 0 ? &wide : space == 1 ? &shared : &local;
    atomicAdd(cell, threadIdx.x);
    __syncthreads();
    if (threadIdx.x == 9)
        total = *cell;
}

// Each quarter of a warp gives a mask of its own.
__global__ void quarters() {
    data[threadIdx.x] = __all_sync(0xffu << (threadIdx.x & 24), threadIdx.x % 24 != 0);
}

__host__ __device__ void pack(unsigned seed, unsigned *out) {
    unsigned a = seed * 0x9e3779b9, b = seed % 4 ? a * a : a ^ 0x10000, c = a * b;
    bool high, low;
    out[0] = __vibmin_s16x2(a, b, &high, &low);
    out[1] = 2 * high + low;
    out[2] = __viaddmax_s16x2_relu(a, b, c);
    out[3] = __vimin3_u16x2(a, b, c);
}

__global__ void pack_all() { pack(threadIdx.x, packed[threadIdx.x]); }

// Warp w has the numbers from -5w up, and from the second warp on one is a NaN.
__global__ void float_extremes() {
#ifdef __CUDA_ARCH_FEAT_SM100_ALL
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    float x = warp && lane == 20 ? NAN : lane - 5 * warp, *out = extremes[threadIdx.x];
    asm("redux.sync.min.f32 %0, %1, -1;" : "=f"(out[0]) : "f"(x));
    asm("redux.sync.max.f32 %0, %1, -1;" : "=f"(out[1]) : "f"(x));
    asm("redux.sync.max.abs.f32 %0, %1, -1;" : "=f"(out[2]) : "f"(x));
    asm("redux.sync.min.NaN.f32 %0, %1, -1;" : "=f"(out[3]) : "f"(x));
    if (threadIdx.x == 0)
        total = 1;
#endif
}

static void check(const char *name, bool is_right) {
    printf("%s %s\n", name, is_right ? "ok" : "WRONG");
    total = 0;
}

static double finished() { return cudaDeviceSynchronize() == cudaSuccess ? total : -1; }

template <typename T> static void check_shared_sum(const char *name) {
    shared_sum<T><<<1, THREADS>>>(true);
    bool is_right = finished() == THREADS * 3 / 2, is_seen[2 * THREADS] = {};
    // Each thread saw a different partial sum.
    for (int i = 0; i < THREADS; i++) {
        is_right &= !is_seen[data[i] % (2 * THREADS)];
        is_seen[data[i] % (2 * THREADS)] = true;
    }
    check(name, is_right);
}

int main(int argc, char **) {
    if (argc > 1) {
        shared_sum<float><<<1, THREADS>>>(false);
        return finished() < 0;
    }
    check_shared_sum<float>("f32");
    check_shared_sum<double>("f64");
    check_shared_sum<unsigned long long>("u64");
    check_shared_sum<__half>("f16");
    last_thread<<<BLOCKS, THREADS>>>();
    check("last_thread", finished() == 2 * BLOCKS * THREADS);
    hand_over<<<2, 32>>>();
    check("hand_over", finished() == 7);
    for (int space = 0; space < 3; space++) {
        any_space<<<1, 64>>>(space);
        check("any_space", finished() == (space < 2 ? 63 * 64 / 2 : 9));
    }

    quarters<<<1, THREADS>>>();
    bool is_right = finished() == 0;
    for (int i = 0; i < THREADS; i++)
        is_right &= data[i] == (i / 8 % 3 != 0);
    check("quarters", is_right);

    pack_all<<<1, THREADS>>>();
    is_right = finished() == 0;
    for (unsigned i = 0, wanted[4]; i < THREADS; i++) {
        pack(i, wanted);
        is_right &= memcmp(wanted, packed[i], sizeof wanted) == 0;
    }
    check("packed", is_right);

    float_extremes<<<1, THREADS>>>();
    if (finished() == 0)
        return 0;
    is_right = true;
    for (int i = 0; i < THREADS; i++) {
        float least = -5 * (i / 32), *got = extremes[i];
        is_right &= got[0] == least && got[1] == least + 31 &&
                    got[2] == fmaxf(-least, least + 31) && (i < 32 ? got[3] == 0 : isnan(got[3]));
    }
    check("float_extremes", is_right);
}
