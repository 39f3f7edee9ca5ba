// Kernels with many kinds of control flow and operands, for comparing with nvdisasm and ptxas.
#include <cstdio>
#include <cuda_fp16.h>
#include <mma.h>

__device__ __noinline__ float blend(float a, float b) { return a * b + __sinf(a); }

extern "C" __global__ void calls(float *data, double *wide, int n) {
    float sum = data[5];
#pragma unroll 1
    for (int i = 0; i < n; i++) {
        if (threadIdx.x & 1)
            sum += data[i] / sum;
        else
            data[i] = blend(sum, data[i + 1]);
    }
    if (n == 3) printf("%f\n", sum);
    wide[threadIdx.x] = sqrt(wide[0]) * sum;
}

extern "C" __global__ void switches(int *data, int n) {
    int value = data[1];
    switch (data[threadIdx.x]) {
    case 0: value = data[3] * 7; break;
    case 1: data[9] = value; break;
    case 2: data[19] = value + n; value = 4; break;
    case 3: __trap();
    case 4: value = data[value]; break;
    case 5: value = data[data[value]]; break;
    case 6: value = __shfl_xor_sync(__activemask(), value, 1); break;
    case 7: value = atomicAdd(data, 1); break;
    }
    data[0] = value;
}

extern "C" __global__ void tensor(const half *a, const half *b, float *c, int tiles) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
#pragma unroll 1
    for (int tile = 0; tile < tiles; tile++) {
        load_matrix_sync(left, a + 256 * tile, 16);
        load_matrix_sync(right, b + 256 * tile, 16);
        mma_sync(sum, left, right, sum);
    }
    store_matrix_sync(c, sum, 16, mem_row_major);
}

// Under a cap of 32 registers it spills values of 4 and of 8 bytes, beside a local array.
extern "C" __global__ void crowded(double *wide, const float4 *packed, int n) {
    double live[14];
    float4 four = packed[threadIdx.x];
    int table[16];
#pragma unroll
    for (int i = 0; i < 14; i++) live[i] = wide[i * n + threadIdx.x];
    for (int i = 0; i < 16; i++) table[i] = n >> i;
#pragma unroll 1
    for (int step = 0; step < n; step++) {
#pragma unroll
        for (int i = 0; i < 14; i++) live[i] = live[i] * live[(i + 5) % 14] + table[step & 15];
        four.x += four.y * four.z + four.w;
    }
#pragma unroll
    for (int i = 0; i < 14; i++) wide[i * n + threadIdx.x] = live[i] + four.x;
}

extern "C" __global__ void textures(cudaTextureObject_t texture, cudaSurfaceObject_t surface, float *out) {
    int i = threadIdx.x;
    out[0] = tex2D<float>(texture, i, 2 * i) + tex1Dfetch<float>(texture, i);
#if __CUDA_ARCH__ < 1000 // from there on, nvdisasm 13.2 misses the fourth register of a result
    float4 four = tex2Dgather<float4>(texture, i, 3 * i, 1);
    surf2Dwrite(four, surface, 16 * i, i + 5);
#endif
    surf1Dwrite(surf3Dread<float>(surface, 4 * i, i + 1, i + 2), surface, 4 * i);
}

// Its code ends in traps, just before the helper for the division.
extern "C" __global__ void ends_in_a_trap(float *values, float divisor, int count) {
    for (int i = 0; i < count; i++) {
        float value = values[i] / divisor;
        if (value == 7)
            __trap();
        values[i] = value;
    }
}

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
extern "C" __global__ void warpgroup(float4 *out, const uint4 *in, unsigned long long tile) {
    uint4 a = in[threadIdx.x];
    float4 d = out[threadIdx.x];
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, {%4,%5,%6,%7}, %8, 1, 1, 1, 0;"
                 "wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {%0,%1,%2,%3}, %8, %9, 0, 1, 1;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w)
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(tile), "l"(tile + 64));
    out[threadIdx.x] = d;
}
#endif

#if __CUDA_ARCH__ >= 890
extern "C" __global__ void narrow_floats(float4 *out, const uint4 *in) {
    uint4 a = in[threadIdx.x], b = in[threadIdx.x + 32];
    float4 d = out[threadIdx.x];
    asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
    out[threadIdx.x] = d;
}
#endif

struct Weights {
    double at[24];
};

// On sm_120 its helper for pow() gets uniform registers that the calling convention preserves.
extern "C" __global__ void many_uniform_values(double *values, const __grid_constant__ Weights w,
                                               int count) {
    for (int i = 0; i < count; i++) {
        double value = pow(values[i + threadIdx.x], w.at[0]);
#pragma unroll
        for (int k = 1; k < 24; k++)
            value = value * value + w.at[k];
        values[i + threadIdx.x] = value;
    }
}
