// Sound kernels whose cubins may give other bits than their PTX, each for a reason of its own.
#include <cuda_fp16.h>
#include <mma.h>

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

// It needs a whole warp, and rows that are aligned.
KERNEL product(const __half *a, const __half *b, float *c, int stride) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, __half, row_major> left;
    fragment<matrix_b, 16, 16, 16, __half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    load_matrix_sync(left, a, stride);
    load_matrix_sync(right, b, stride);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(c + 256 * (threadIdx.x / 32), sum, 16, mem_row_major);
}

// An index that is far too large may land in the other array.
__constant__ int one[4] = {1, 2, 3, 4}, other[4] = {5, 6, 7, 8};

KERNEL overrun(unsigned at, int *out) {
    out[threadIdx.x] = one[(at & 3) * 768] + other[threadIdx.x & 3];
}

KERNEL shared_overrun(unsigned at, int *out) {
    __shared__ volatile int first[32], second[32];
    if (threadIdx.x == 0) {
        first[0] = 1, second[0] = 2;
        out[0] = first[(at & 1) * 1056] + second[0];
    }
}

KERNEL stopwatch(long long *out) {
    out[threadIdx.x] = clock64();
}

// ptxas works out the first result itself, and the GPU computes the same one for the second.
KERNEL folded_and_computed(const int *x, float *folded, float *computed) {
    folded[threadIdx.x] = tanhf(truncf(1.f));
    computed[threadIdx.x] = tanhf(x[threadIdx.x] & 3);
}
