// nvcc -arch=sm_80
// What the compilers do behind the source: alloca, aligned malloc, tiles of several warps in
// reserved shared memory, and the choice of multiplies and adds to fuse.
#include <alloca.h>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "common.h"

namespace cg = cooperative_groups;

enum { THREADS = 128, RESULTS = 9 };

__noinline__ __device__ unsigned on_the_stack(int count, unsigned seed) {
    unsigned *words = (unsigned *)alloca(count * sizeof(unsigned));
    for (int i = 0; i < count; i++) words[i] = seed * i;
    unsigned hash = size_t(words) % 8;
    for (int i = 0; i < count; i++) hash = hash * 7 + words[(i * 5 + seed) % count];
    return count > 4 ? hash + on_the_stack(count / 2, hash) + words[1] : hash;
}

__global__ void habits(const float *in, unsigned *out) {
    int t = threadIdx.x;
    float a = in[t], b = in[t + 1], c = in[t + 2], d = in[t + 3];
    auto put = [&](int result, float value) { out[result * THREADS + t] = __float_as_uint(value); };

    out[t] = on_the_stack(1 + t % 12, __float_as_uint(a));

    void *aligned = __nv_aligned_device_malloc(10, 4096);
    out[THREADS + t] = aligned && size_t(aligned) % 4096 == 0;
    free(aligned);

    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    out[2 * THREADS + t] = cg::reduce(tile, __float_as_uint(b), cg::plus<unsigned>());

    float twice_used = a * b;
    put(3, twice_used - c * d);
    put(4, d - twice_used);
    put(5, a * c - b * (1 / d));
    put(6, __fdividef(a, d) - b);
    put(7, __fdividef(c, 7.0f) - a);
    float scaled = b * 0.3f, sum = 0;
    for (int i = 0; i < t % 3; i++) sum = in[i] - scaled - sum * sum;
    put(8, sum);
}

int main() {
    std::vector<float> values(THREADS + 3);
    for (size_t i = 0; i < values.size(); i++) values[i] = float(i * 7919 % 1000 + 1) / 333;
    float *in;
    unsigned *out;
    CHECK(cudaMallocManaged(&in, values.size() * sizeof(float)));
    CHECK(cudaMallocManaged(&out, RESULTS * THREADS * sizeof(unsigned)));
    memcpy(in, values.data(), values.size() * sizeof(float));
    habits<<<1, THREADS>>>(in, out);
    wait_for_device();
    for (int result = 0; result < RESULTS; result++) {
        unsigned hash = 0;
        for (int t = 0; t < THREADS; t++) hash = hash * 31 + out[result * THREADS + t];
        printf("result %d: %08x\n", result, hash);
    }
    CHECK(cudaFree(in));
    CHECK(cudaFree(out));
}
