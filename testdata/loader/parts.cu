// Two units for the device linker. Only the one with the kernel is built with PTX.
#ifdef CALLEE
__device__ int twice(int x) { return 2 * x; }
#else
__device__ int twice(int x);
__global__ void call(int *out) { *out = twice(21); }
#endif
