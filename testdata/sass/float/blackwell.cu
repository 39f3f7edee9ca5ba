// Compares floating-point instructions that an H100 lacks with the same arithmetic on the host. For
// the small formats, that is the code which CUDA's headers compile for the host.
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include <cmath>
#include <cstdio>
#include <cstring>

enum { COUNT = 1 << 16, RESULTS = 32 };

template <typename To, typename From> __host__ __device__ To as(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// The host and the GPU make different NaNs.
__host__ __device__ unsigned bits(float x) {
    return x != x ? 0x7fffffff : as<unsigned>(x);
}

__host__ __device__ float2 fma2(float2 a, float2 b, float2 c) {
#ifdef __CUDA_ARCH__
    return __ffma2_rn(a, b, c);
#else
    return {fmaf(a.x, b.x, c.x), fmaf(a.y, b.y, c.y)};
#endif
}

__host__ __device__ float2 add2(float2 a, float2 b) {
#ifdef __CUDA_ARCH__
    return __fadd2_rn(a, b);
#else
    return {a.x + b.x, a.y + b.y};
#endif
}

__host__ __device__ float2 multiply2(float2 a, float2 b) {
#ifdef __CUDA_ARCH__
    return __fmul2_rn(a, b);
#else
    return {a.x * b.x, a.y * b.y};
#endif
}

__host__ __device__ float fma_f16(unsigned short a, unsigned short b, float c) {
#ifdef __CUDA_ARCH__
    asm("fma.rn.f32.f16 %0, %1, %2, %0;" : "+f"(c) : "h"(a), "h"(b));
    return c;
#else
    return fmaf(as<__half>(a), as<__half>(b), c);
#endif
}

__host__ __device__ float subtract_from_bf16(unsigned short a, float c) {
#ifdef __CUDA_ARCH__
    asm("sub.f32.bf16 %0, %1, %0;" : "+f"(c) : "h"(a));
    return c;
#else
    return as<float>((unsigned)a << 16) - c;
#endif
}

__host__ __device__ float greatest_size(float a, float b, float c) {
#ifdef __CUDA_ARCH__
    asm("max.abs.f32 %0, %1, %2, %0;" : "+f"(c) : "f"(a), "f"(b));
    return c;
#else
    auto greater = [](float x, float y) { return x != x || y > x ? y : x; };
    return greater(greater(fabsf(a), fabsf(b)), fabsf(c));
#endif
}

// The first operand takes every value of a bf16, and the second is close to that.
__host__ __device__ void compute(unsigned index, unsigned *out) {
    unsigned noise = index * 0x9e3779b9u;
    float a = as<float>(index << 16), b = as<float>((index << 16) ^ noise >> 7);
    float c = as<float>((index << 16) ^ noise >> 6);
    float2 pair = {a, b};
    for (auto format : {__NV_E2M3, __NV_E3M2}) {
        *out++ = __nv_cvt_float2_to_fp6x2(pair, format, cudaRoundNearest);
        *out++ = as<unsigned>(__nv_cvt_fp6x2_to_halfraw2(index & 0x3f3f, format));
    }
    *out++ = __nv_cvt_float2_to_fp4x2(pair, __NV_E2M1, cudaRoundNearest);
    *out++ = as<unsigned>(__nv_cvt_fp4x2_to_halfraw2(index >> 8, __NV_E2M1));
    for (auto saturation : {__NV_NOSAT, __NV_SATFINITE}) {
        for (auto rounding : {cudaRoundZero, cudaRoundPosInf}) {
            *out++ = __nv_cvt_float2_to_e8m0x2(pair, saturation, rounding);
            *out++ = __nv_cvt_bfloat162raw_to_e8m0x2(as<__nv_bfloat162_raw>(noise << 16 | index),
                                                     saturation, rounding);
        }
    }
    *out++ = as<unsigned>(__nv_cvt_e8m0x2_to_bf162raw(index));
    float2 pairs[] = {add2({-a, b}, {c, c}), add2({b, c}, {-a, -b}), multiply2({a, -b}, {b, c}),
                      fma2({b, -a}, {c, b}, {-b, -c}), fma2({-b, a}, {3, 3}, {c, -c})};
    for (float2 result : pairs) {
        *out++ = bits(result.x);
        *out++ = bits(result.y);
    }
    *out++ = bits(fma_f16(index, noise >> 16, b));
    *out++ = bits(subtract_from_bf16(index, c));
    *out++ = bits(greatest_size(a, b, c));
}

__global__ void compute_all(unsigned *results) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    compute(index, results + index * RESULTS);
}

int main() {
    unsigned *results, differences = 0;
    cudaMallocManaged(&results, sizeof *results * COUNT * RESULTS);
    cudaMemset(results, 0, sizeof *results * COUNT * RESULTS);
    compute_all<<<COUNT / 256, 256>>>(results);
    cudaDeviceSynchronize();
    for (unsigned index = 0; index < COUNT; index++) {
        unsigned wanted[RESULTS] = {}, *got = results + index * RESULTS;
        compute(index, wanted);
        for (int i = 0; i < RESULTS; i++)
            if (got[i] != wanted[i] && differences++ < 10)
                printf("input %#x, result %d: wanted %#x, got %#x\n", index, i, wanted[i], got[i]);
    }
    printf("%u differences\n", differences);
}
