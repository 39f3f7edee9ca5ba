// Compiled twice for each library: with -DNAME=first and with -DNAME=second.
#define PASTE(a, b) a##b
#define TRY(name) PASTE(try_, name)

#ifdef VARIABLE
__device__ int NAME;

extern "C" const char *TRY(NAME)()
{
    int value = 1;
    return cudaGetErrorName(cudaMemcpyToSymbol(NAME, &value, sizeof value));
}
#else
extern "C" __global__ void NAME(int *out) { *out = 7; }

extern "C" const char *TRY(NAME)()
{
    int *out = nullptr;
    cudaMallocHost(&out, sizeof *out);
    cudaGetLastError();
    NAME<<<1, 1>>>(out);
    cudaError_t error = cudaGetLastError();
    if (error == cudaSuccess)
        error = cudaDeviceSynchronize();
    return error == cudaSuccess && *out != 7 ? "wrong" : cudaGetErrorName(error);
}
#endif
