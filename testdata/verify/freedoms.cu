// Sound kernels whose cubins may give other bits than their PTX, each for a reason of its own.
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void

// ptxas makes one multiply of the two, which does not round a product that underflows.
KERNEL scaled(const float *x, const float *y, float *out) {
    out[threadIdx.x] = x[threadIdx.x] * y[threadIdx.x] * 4;
}

// ptxas works out the sine itself, and more exactly than the GPU would.
KERNEL folded(const float *x, float *out) {
    float sine;
    asm("sin.approx.f32 %0, 7.3;" : "=f"(sine));
    out[threadIdx.x] = x[threadIdx.x] * sine;
}

KERNEL fused_halves(const __half2 *x, const __half2 *y, __half2 *out) {
    out[threadIdx.x] = x[threadIdx.x] * y[threadIdx.x] - out[threadIdx.x] * x[threadIdx.x];
}

// Which of two NaNs a sum keeps depends on the order of its operands.
KERNEL nan_sign(const double *x, const double *y, double *out) {
    out[threadIdx.x] = copysign(1.0, x[threadIdx.x] + y[threadIdx.x] * out[threadIdx.x]);
}

KERNEL quotient(const long long *x, const long long *y, long long *out) {
    out[threadIdx.x] = x[threadIdx.x] / y[threadIdx.x] + (short)x[threadIdx.x] % (short)y[0];
}

KERNEL unwritten(const int *x, int *out) {
    int value;
    asm("{ .reg .pred p; .reg .b32 t; setp.gt.s32 p, %1, 5; @p add.s32 t, %1, 1; add.s32 %0, t, %1; }"
        : "=r"(value)
        : "r"(x[threadIdx.x]));
    out[threadIdx.x] = value;
}

// With a stride of 0, the later read-only loads may miss the earlier stores.
KERNEL stale(int stride, int *x) {
    int *own = x + 1024 * threadIdx.x;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        int value;
        asm volatile("ld.global.nc.s32 %0, [%1];" : "=r"(value) : "l"(own + i * (stride & 3)));
        own[i * (stride & 3)] = 3 * value + 1;
    }
}

KERNEL addresses(unsigned *narrow, void **wide) {
    __shared__ int first[32], second[32];
    if (threadIdx.x == 0) {
        narrow[0] = __cvta_generic_to_shared(first);
        narrow[1] = __cvta_generic_to_shared(second);
        wide[0] = second;
        wide[1] = narrow;
    }
}

KERNEL stopwatch(long long *out) {
    out[threadIdx.x] = clock64();
}
