__device__ __forceinline__ float twice(float x) { return 2 * x; }

extern "C" __global__ void inlines(float *data) { data[threadIdx.x] = twice(data[threadIdx.x]); }
