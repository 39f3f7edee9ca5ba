// nvcc -fatbin -lineinfo -gencode arch=compute_80,code=[sm_80,compute_80] -gencode arch=compute_120,code=sm_120 -Xfatbin -compress-all branches.cu -o branches.fatbin
// In each kernel but the last few, the name says whether its one condition can split a warp of a
// 1D block. The loop in the body keeps the compiler from turning the branch into predicates.
#define BODY                                      \
    _Pragma("unroll 1") for (int i = 0; i < n; i++) out[i] = i
#define KERNEL(name, condition)                                                      \
    extern "C" __global__ void name(volatile int *out, const int *in, int n) {       \
        int tid = threadIdx.x;                                                       \
        unsigned global = blockIdx.x * blockDim.x + threadIdx.x;                     \
        if (condition) { BODY; }                                                     \
        out[-1] = global;                                                            \
    }

KERNEL(splits_odd, tid % 2)
KERNEL(splits_half_warp, tid / 16 == n)
KERNEL(splits_below_48, tid < 48)
KERNEL(splits_up_to_32, tid <= 32)
KERNEL(splits_bound, global < n)
KERNEL(splits_shifted, (tid + 1) / 32 == n)
KERNEL(splits_data, in[tid])
KERNEL(splits_atomic, atomicAdd((int *)in, 1))
KERNEL(splits_shuffle, __shfl_down_sync(~0u, in[tid], 1))
KERNEL(whole_warp, tid / 32)
KERNEL(whole_warp_number, tid / 32 == n)
KERNEL(whole_odd_warp, tid / 32 % 2)
KERNEL(whole_warp_size, tid / warpSize == 2)
KERNEL(whole_below_64, tid < 64)
KERNEL(whole_global_warp, global / 32 == n)
KERNEL(whole_signed_global, (int)global / 32 % 2)
KERNEL(whole_block, blockIdx.x % 3 == 1)
KERNEL(whole_data, in[blockIdx.x] > in[tid / 32])
KERNEL(whole_vote, __any_sync(~0u, in[tid]))
KERNEL(whole_broadcast, __shfl_sync(~0u, in[tid], 0))
KERNEL(rows, threadIdx.y == n)

extern "C" __global__ void slip(float *data) { data[threadIdx.x] = data[threadIdx.x] * 0.1 + 1; }

extern "C" __global__ void vectors(float4 *data, float *scale) {
    float4 value = data[threadIdx.x];
    scale[0] *= value.x + value.y + value.z + value.w;
}
