// Ways to synchronise, right and wrong. Each kernel is launched as 2 blocks of 64 threads, with two
// buffers of 256 zeros. A line where a checker must report something ends in the finding's kind.
#define KERNEL(name) extern "C" __global__ void name(int *data, int *flags)
#define T threadIdx.x
#define MINE (blockIdx.x * 64 + threadIdx.x)

KERNEL(barrier) {
    __shared__ int tile[64];
    tile[T] = T;
    __syncthreads();
    data[MINE] = tile[63 - T];
}

KERNEL(no_barrier_before_reuse) {
    __shared__ int tile[64];
    tile[T] = T;
    __syncthreads();
    data[MINE] = tile[63 - T];
    tile[T] = 100 + T;  // shared-race
    __syncthreads();
    flags[MINE] = tile[T ^ 1];
}

KERNEL(warp_barrier) {
    __shared__ int tile[64];
    tile[T] = T;
    __syncwarp();
    data[MINE] = tile[T ^ 1];
}

KERNEL(warp_barrier_across_warps) {
    __shared__ int tile[64];
    tile[T] = -1;
    __syncthreads();
    tile[T] = T;
    __syncwarp();
    data[MINE] = tile[T ^ 32];  // shared-race
}

KERNEL(half_warp_barrier) {
    __shared__ int tile[64];
    tile[T] = T;
    __syncwarp(T & 16 ? 0xffff0000 : 0xffff);
    data[MINE] = tile[T ^ 15];
}

KERNEL(half_warp_barrier_across_halves) {
    __shared__ int tile[64];
    tile[T] = -1;
    __syncthreads();
    tile[T] = T;
    __syncwarp(T & 16 ? 0xffff0000 : 0xffff);
    data[MINE] = tile[T ^ 16];  // shared-race
}

KERNEL(shuffle_is_no_barrier) {
    __shared__ int tile[64];
    tile[T] = -1;
    __syncthreads();
    tile[T] = T;
    int other = __shfl_xor_sync(~0u, T, 1);
    data[MINE] = tile[other];  // shared-race
}

KERNEL(producer_and_consumer) {
    __shared__ int tile[32];
    if (T < 32) {
        tile[T] = T;
        asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        data[MINE] = tile[T - 32];
    }
}

KERNEL(write_after_arriving) {
    __shared__ int tile[32];
    if (T < 32) {
        tile[T] = -1;
        asm volatile("bar.arrive 1, 64;" ::: "memory");
        tile[T] = T;
    } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        data[MINE] = tile[T - 32];  // shared-race
    }
}

KERNEL(neighbouring_bytes) {
    data[64 + MINE] = 1;
    ((char *)data)[MINE] = T + 1;
}

KERNEL(byte_inside_a_word) {
    if (MINE == 0) data[0] = -1;
    if (MINE == 64) ((char *)data)[2] = 5;  // global-race
}

KERNEL(same_value_from_all) { flags[0] = 1; }

KERNEL(different_values_from_all) {
    flags[0] = MINE + 1;  // global-race
}

KERNEL(atomics) { atomicAdd(data, T); }

KERNEL(atomics_of_block_scope) {
    atomicAdd_block(data, T);  // global-race
}

KERNEL(atomics_after_a_plain_write) {
    __shared__ int total;
    if (T == 0) total = 0;
    atomicAdd(&total, 1);  // shared-race
    __syncthreads();
    data[MINE] = total;
}

KERNEL(read_among_atomics) {
    atomicAdd(flags, 1);
    if (MINE == 127) data[0] = flags[0];  // global-race
}

KERNEL(compare_and_swap_loop) {
    int old = *data, assumed;
    do {
        assumed = old;
        old = atomicCAS(data, assumed, assumed + 3);
    } while (old != assumed);
}

template <int FENCE>
__device__ __forceinline__ bool is_last_block(int *data, int *flags) {
    __shared__ bool is_last;
    data[MINE] = MINE + 1;
    if (FENCE == 1) __threadfence_block();
    if (FENCE == 2) __threadfence();
    __syncthreads();
    if (T == 0) is_last = atomicAdd(flags, 1) == gridDim.x - 1;
    __syncthreads();
    return is_last;
}

KERNEL(last_block) {
    if (is_last_block<2>(data, flags)) data[128 + T] = data[T] + data[64 + T];
}

KERNEL(last_block_resets_the_count) {
    if (is_last_block<2>(data, flags) && T == 0) flags[0] = 0;
}

KERNEL(last_block_with_a_narrow_fence) {
    if (is_last_block<1>(data, flags)) data[128 + T] = data[T] + data[64 + T];  // global-race
}

KERNEL(last_block_with_no_fence) {
    if (is_last_block<0>(data, flags)) data[128 + T] = data[T] + data[64 + T];  // global-race
}

KERNEL(lock) {
    while (atomicCAS(flags, 0, 1) != 0) {}
    __threadfence();
    data[0] += 1;
    __threadfence();
    atomicExch(flags, 0);
}

KERNEL(write_after_unlocking) {
    while (atomicCAS(flags, 0, 1) != 0) {}
    __threadfence();
    atomicExch(flags, 0);
    data[0] += 1;  // global-race
}

KERNEL(polled_flag) {
    volatile int *flag = flags;
    if (MINE == 0) {
        data[0] = 42;
        __threadfence();
        *flag = 1;
    } else if (MINE == 64) {
        while (*flag == 0) {}
        data[1] = data[0];
    }
}

KERNEL(volatile_read_once) {
    volatile int *flag = flags;
    if (MINE == 0) *flag = 1;
    if (MINE == 64) data[0] = *flag;  // global-race
}

KERNEL(release_and_acquire) {
    int seen = 0;
    if (MINE == 64) {
        data[0] = 42;
        asm volatile("st.release.gpu.u32 [%0], 1;" ::"l"(flags) : "memory");
    } else if (MINE == 0) {
        while (!seen) asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(flags) : "memory");
        data[1] = data[0];
    }
}

KERNEL(in_place_after_a_relaxed_flag) {
    int seen = 0, value = data[MINE];
    if (blockIdx.x == 0) flags[64 + T] = value + 1;
    __syncthreads();
    if (MINE == 0) asm volatile("st.relaxed.gpu.u32 [%0], 1;" ::"l"(flags) : "memory");
    if (blockIdx.x == 0) return;
    while (!seen) asm volatile("ld.relaxed.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(flags) : "memory");
    data[T] = value + 1;
    data[128 + T] = flags[64 + T];  // global-race
}

KERNEL(half_written_tile) {
    __shared__ int tile[64];
    if (T < 32) tile[T] = T;
    __syncthreads();
    data[MINE] = tile[63 - T];  // uninitialised-shared
}

KERNEL(unwritten_heap) {
    if (MINE != 0) return;
    volatile int *scratch = (int *)malloc(8);
    scratch[0] = 1;
    data[0] = scratch[0];
    data[1] = scratch[1];  // uninitialised-global
    free((void *)scratch);
}

struct Padded {
    char tag;
    double value;
    int count;
};

KERNEL(padding_in_copies) {
    __shared__ Padded tile[64];
    tile[T].tag = T;
    tile[T].value = T;
    tile[T].count = T;
    __syncthreads();
    if (T < 16) ((Padded *)data)[blockIdx.x * 16 + T] = tile[63 - T];
    if (T < 16) memcpy((Padded *)flags + blockIdx.x * 16 + T, &tile[T], sizeof(Padded));
}

KERNEL(three_floats_of_four) {
    __shared__ float4 tile[64];
    tile[T].x = tile[T].y = tile[T].z = T;
    __syncthreads();
    data[MINE] = tile[63 - T].x + tile[63 - T].y + tile[63 - T].z;
}

KERNEL(unwritten_member) {
    __shared__ float4 tile[64];
    tile[T].x = tile[T].y = tile[T].z = T;
    __syncthreads();
    float4 v = tile[63 - T];  // uninitialised-shared
    data[MINE] = v.x + v.y + v.z + v.w;
}

KERNEL(last_byte_unwritten) {
    __shared__ char tile[64];
    if (T < 63) tile[T] = T;
    __syncthreads();
    ((char *)data)[MINE] = tile[63 - T];  // uninitialised-shared
}

KERNEL(variable_that_is_not_chosen) {
    __shared__ int value;
    if (flags[0] && T == 0) value = flags[1];
    __syncthreads();
    data[MINE] = flags[0] ? value : 7;
}

KERNEL(read_that_comes_before_its_write) {
    __shared__ int tile[64];
    data[MINE] = tile[63 - T];  // shared-race
    tile[T] = T;
    __syncthreads();
    flags[MINE] = tile[T ^ 1];
}

KERNEL(volatile_after_an_old_fence) {
    __shared__ volatile int tile[64];
    tile[T] = T;
    __threadfence();
    __syncthreads();
    tile[T] += tile[T ^ 1];  // shared-race
}

KERNEL(a_barrier_for_each_warp) {
    if (T < 32) {
        data[MINE] = 1;
        __syncthreads();  // divergent-barrier
        flags[MINE] = data[MINE + 32];
    } else {
        data[MINE] = flags[128 + T];
        __syncthreads();
    }
}

KERNEL(specialised_warps) {
    if (T < 32) {
        asm volatile("bar.sync 0, 64;" ::: "memory");
        flags[MINE] = data[MINE + 32];
    } else {
        data[MINE] = 1;
        asm volatile("bar.sync 0, 64; // the other side" ::: "memory");
    }
}

// Named as Thrust's kernels are. In place, its `unique` stores elements over themselves.
KERNEL(_ZN6thrust6uniqueEPiS0_) {
    if (MINE == 0) data[0] = flags[0];
    if (MINE == 64) flags[1] = data[0];
}

KERNEL(last_block_behind_a_named_barrier) {
    if (T < 32) {
        data[MINE] = MINE + 1;
        __threadfence();
        asm volatile("bar.sync 1, 32;" ::: "memory");
    }
    if (T == 0 && atomicAdd(flags, 1) == 1) data[128] = data[5] + data[69];
    __syncthreads();
}

KERNEL(barrier_bits_that_are_cleared) {
    __shared__ unsigned bits;
    asm volatile("red.and.relaxed.cta.b32 [%0], 0;" ::"l"(&bits) : "memory");
    __syncthreads();
    data[MINE] = bits;
}
