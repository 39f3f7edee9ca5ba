// Kernels that plain made-up launches do not suit, or do not cover.
#define KERNEL extern "C" __global__ void

// Each block of 64 threads works out a tile of 128 by 128, so smaller matrices make tiles overlap.
KERNEL tiled(int n, const float *a, const float *b, float *c) {
    __shared__ float row[128], column[128];
    a += blockIdx.y * 128 * n, b += blockIdx.x * 128, c += blockIdx.y * 128 * n + blockIdx.x * 128;
    for (int i = 2 * threadIdx.x; i < 2 * threadIdx.x + 2; i++)
        row[i] = b[i], column[i] = a[i * n];
    __syncthreads();
    for (int y = 0; y < 128; y++)
        for (int x = 2 * threadIdx.x; x < 2 * threadIdx.x + 2; x++)
            c[y * n + x] += row[x] * column[y];
}

// It does nothing if its arguments are equal.
KERNEL range(int start, int end, int *out) {
    for (int i = start + threadIdx.x; i < end; i += blockDim.x)
        out[i - start] = i;
}

KERNEL rare(const int *x, const float *y, volatile int *out) {
    int i = threadIdx.x;
    out[i] = 1;
    if (x[i] == 0x1badcafe)
        for (int k = 0; k < (x[0] & 3) + 1; k++)
            out[i] = k;
    if (isnan(y[i]))
        for (int k = 0; k < (x[1] & 3) + 1; k++)
            out[i] = -k;
}

struct Matrix {
    int width;
    const float *from;
    float *to;
};

KERNEL members(Matrix m) {
    if (threadIdx.x < m.width)
        m.to[threadIdx.y * m.width + threadIdx.x] = 2 * m.from[threadIdx.x];
}

__constant__ float weights[3];

KERNEL weighted(const float *x, float *out) {
    if (weights[0] != 0)
        out[threadIdx.x] = weights[1] * x[threadIdx.x];
}
