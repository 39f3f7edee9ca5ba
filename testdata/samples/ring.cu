// This kernel is correct, and so is its PTX. The cubin that CUDA 13.0.88 makes of it is not.
extern "C" __global__ void ring(const int *x, const int *y, int *out) {
    int i = threadIdx.x;
    int across = x[i] - i;
    out[i] = max(max(across, -across), y[i]);
}
