// A module whose images disagree, through code that depends on the target.
#if __CUDA_ARCH__ < 800
typedef float real;
#else
typedef double real;
#endif

extern "C" __global__ void halve(real *out, real value) { *out = value / 2; }
