// For sm_75, ptxas merges each conversion to float into the arithmetic before it.
#include <cuda_fp16.h>

extern "C" __global__ void widened(const __half *x, float *out) {
  const __half *own = x + 3 * threadIdx.x;
  out[3 * threadIdx.x] = own[0] + own[1];
  out[3 * threadIdx.x + 1] = own[0] * own[2];
  out[3 * threadIdx.x + 2] = own[0] * own[1] - own[2];
}
