/* What NVIDIA's static runtime looks like from outside, on a machine with no driver: hidden
 * functions by the API's names, which fail. The tests link it into programs and libraries, to see
 * it replaced. Define OLDER for CUDA 12's names, and LIBRARY to leave out main(). */
#include <stdio.h>

#define API __attribute__((noinline, visibility("hidden"))) int

static volatile int failure = 35;

API __cudaRegisterFatBinary(void) { return failure + failure * failure; }
API __cudaGetKernel(void) { return failure - failure * failure; }
API cudaRuntimeGetVersion(int *version) { return *version = failure * 2; }
API cudaGetDeviceCount(int *count) { return *count = failure * 3; }
/* The program's own, though it is named like CUDA's. */
API cudaMyHelper(int *out) { return *out = failure; }
#ifdef OLDER
API cudaGetDeviceProperties_v2(void) { return failure * 5 + failure; }
#endif

/* Kernels are registered this early. */
__attribute__((constructor)) static void report(void) {
    int version, count, own;
    cudaRuntimeGetVersion(&version), cudaGetDeviceCount(&count), cudaMyHelper(&own);
    printf("CUDA %d, %d device, helper %d\n", version / 1000, count, own);
    fflush(stdout);
}

#ifndef LIBRARY
int main(void) { return 0; }
#endif
