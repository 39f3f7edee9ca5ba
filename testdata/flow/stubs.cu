// nvcc -fatbin -gencode arch=compute_75,code=sm_75 -gencode arch=compute_120,code=sm_120 -Xfatbin -compress-all stubs.cu -o stubs.fatbin
// Each name starts with what the kernel comes to.
#include <cassert>
#include <cstdio>

extern "C" __global__ void empty(int *) {}
extern "C" __global__ void traps(int *) { __trap(); }
extern "C" __global__ void traps_by_assertion(int *) { assert(!"not for this GPU"); }
extern "C" __global__ void traps_after_a_message(int *) {
    if (threadIdx.x == 0) printf("block %d: not for this GPU\n", blockIdx.x);
    __trap();
}
extern "C" __global__ void works(int *value) { *value = 1; }
extern "C" __global__ void works_by_printing(int *) { printf("hello\n"); }
extern "C" __global__ void works_as_a_check(int *value) { assert(*value); }
extern "C" __global__ void works_as_a_guard(int *value) { if (*value) __trap(); }
extern "C" __global__ void works_then_traps(int *value) { *value = 1; __trap(); }
extern "C" __global__ void works_as_a_delay(int *) { __nanosleep(1000); }
