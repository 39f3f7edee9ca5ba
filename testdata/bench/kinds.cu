// nvcc -arch=sm_80 -O2
// One small kernel for each kind of operation that the six main programs leave out. Each prints
// the same line as they do. Name kinds as arguments to run only those.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include <cuda_fp16.h>
#include <mma.h>

#define BOTH __host__ __device__
#define SCALAR __attribute__((noinline, optimize("no-tree-vectorize", "fp-contract=off")))

const int N = 1 << 18, BLOCK = 256;

static void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "CUDA error %d\n", (int)error);
  exit(2);
}

static double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Each kind computes one word from an index and a table of random words.

struct Doubles {
  static BOTH unsigned compute(int i, const unsigned *table) {
    double x = 1 + table[i] % 1024, root = x;
    for (int k = 0; k < 12; k++) root = 0.5 * (root + x / root);
    return (unsigned)(root * 4096);
  }
};

struct Integers64 {
  static BOTH unsigned compute(int i, const unsigned *table) {
    unsigned long long x = table[i];
    for (int k = 0; k < 24; k++) x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9ull + k;
    return (unsigned)(x >> 32);
  }
};

struct Conversions {
  static BOTH unsigned compute(int i, const unsigned *table) {
    int value = table[i] & 0xffff, sum = 0;
    for (int k = 0; k < 24; k++) sum += (short)(int)((double)((float)(value + k) * 0.75f) * 1.5);
    return sum;
  }
};

struct Gathers {
  static BOTH unsigned compute(int i, const unsigned *table) {
    unsigned sum = 0, start = table[i];
    for (int k = 0; k < 32; k++) sum += table[(start + k * 977) % 8192];
    return sum;
  }
};

struct Divergence {
  static BOTH unsigned compute(int i, const unsigned *table) {
    unsigned steps = 0;
    for (unsigned x = table[i] % 4096 + 1; x != 1; steps++) x = x % 2 ? 3 * x + 1 : x / 2;
    return steps;
  }
};

BOTH __noinline__ unsigned mix(unsigned a, unsigned b) { return (a ^ b >> 7) * 2654435761u + b; }

struct Calls {
  static BOTH unsigned compute(int i, const unsigned *table) {
    unsigned x = table[i];
    for (int k = 0; k < 32; k++) x = mix(x, x + k);
    return x;
  }
};

BOTH __noinline__ unsigned tree(unsigned x, int depth) {
  return depth == 0 ? x : tree(x * 3, depth - 1) ^ tree(x + depth, depth - 1) * 5;
}

struct Recursion {
  static BOTH unsigned compute(int i, const unsigned *table) { return tree(table[i], 3 + i / N); }
};

struct Local {
  static BOTH unsigned compute(int i, const unsigned *table) {
    unsigned counts[16] = {}, x = table[i], sum = 0;
    for (int k = 0; k < 24; k++) counts[(x = x * 1664525u + 1013904223u) >> 28] += k;
    for (int k = 0; k < 16; k++) sum = sum * 7 + counts[k];
    return sum;
  }
};

// Whole numbers below 2048, so that half and float give the same.
struct Halves {
  static BOTH unsigned compute(int i, const unsigned *table) {
#ifdef __CUDA_ARCH__
    __half2 step = __floats2half2_rn(table[i] % 16, i % 16), sum = step;
    for (int k = 0; k < 48; k++) sum = __hfma2(sum, __float2half2_rn(-1), __hadd2(step, step));
    return __low2float(sum) * 64 + __high2float(sum);
#else
    float a = table[i] % 16, b = i % 16, low = a, high = b;
    for (int k = 0; k < 48; k++) low = (a + a) - low, high = (b + b) - high;
    return low * 64 + high;
#endif
  }
};

template <class Kind> __global__ void each(const unsigned *table, unsigned *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = Kind::compute(i, table);
}

template <class Kind> SCALAR void each_natively(const unsigned *table, unsigned *out) {
  for (int i = 0; i < N; i++) out[i] = Kind::compute(i, table);
}

// A product of 512 by 128 and 128 by 512, on tensor cores. Each warp makes one tile.

const int SIDE = 512, DEPTH = 128, TILE = 16;

__global__ void tensor(const unsigned *table, unsigned *out) {
  using namespace nvcuda::wmma;
  const __half *halves = (const __half *)(table + N);
  int tile = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  if (tile >= N / (TILE * TILE)) return;
  int row = tile / (SIDE / TILE) * TILE, column = tile % (SIDE / TILE) * TILE;
  fragment<matrix_a, TILE, TILE, TILE, __half, row_major> a;
  fragment<matrix_b, TILE, TILE, TILE, __half, col_major> b;
  fragment<accumulator, TILE, TILE, TILE, float> sum;
  fill_fragment(sum, 0);
  for (int k = 0; k < DEPTH; k += TILE) {
    load_matrix_sync(a, halves + row * DEPTH + k, DEPTH);
    load_matrix_sync(b, halves + column * DEPTH + k, DEPTH);
    mma_sync(sum, a, b, sum);
  }
  store_matrix_sync((float *)out + row * SIDE + column, sum, SIDE, mem_row_major);
}

SCALAR void tensor_natively(const unsigned *table, unsigned *out) {
  for (int row = 0; row < SIDE; row++)
    for (int column = 0; column < SIDE; column++) {
      float sum = 0;
      for (int k = 0; k < DEPTH; k++)
        sum += (float)(int)(table[row * DEPTH + k] % 8) * (int)(table[column * DEPTH + k] % 8);
      memcpy(&out[row * SIDE + column], &sum, sizeof sum);
    }
}

struct Benchmark {
  const char *name;
  void (*kernel)(const unsigned *, unsigned *), (*native)(const unsigned *, unsigned *);
};

template <class Kind> Benchmark benchmark(const char *name) {
  return {name, each<Kind>, each_natively<Kind>};
}

static bool run(const Benchmark &b, const std::vector<unsigned> &table, unsigned *device_table) {
  std::vector<unsigned> got(N), wanted(N);
  unsigned *out;
  check(cudaMalloc(&out, N * sizeof(unsigned)));
  double kernel_s = 1e9, native_s = 1e9;
  for (int pass = 0; pass < 3; pass++) {
    double start = now();
    b.kernel<<<N / BLOCK, BLOCK>>>(device_table, out);
    check(cudaDeviceSynchronize());
    double middle = now();
    b.native(table.data(), wanted.data());
    kernel_s = fmin(kernel_s, middle - start), native_s = fmin(native_s, now() - middle);
  }
  check(cudaMemcpy(got.data(), out, N * sizeof(unsigned), cudaMemcpyDeviceToHost));
  check(cudaFree(out));
  if (got != wanted) return fprintf(stderr, "%s: the results differ\n", b.name), false;
  printf("%s kernel_s=%.6f native_s=%.6f ratio=%.3f\n", b.name, kernel_s, native_s, kernel_s / native_s);
  return true;
}

int main(int argc, char **argv) {
  // The random words, and then the first of them again as small halves.
  std::vector<unsigned> table(N + SIDE * DEPTH / 2);
  unsigned state = 1, *device_table;
  for (int i = 0; i < N; i++) table[i] = (state = state * 1664525u + 1013904223u) >> 8;
  for (int i = 0; i < SIDE * DEPTH; i++) ((__half *)&table[N])[i] = __float2half(table[i] % 8);
  check(cudaMalloc(&device_table, table.size() * sizeof(unsigned)));
  check(cudaMemcpy(device_table, table.data(), table.size() * sizeof(unsigned), cudaMemcpyHostToDevice));

  const Benchmark all[] = {
      benchmark<Doubles>("doubles"),         benchmark<Integers64>("integers64"),
      benchmark<Conversions>("conversions"), benchmark<Gathers>("gathers"),
      benchmark<Divergence>("divergence"),   benchmark<Calls>("calls"),
      benchmark<Recursion>("recursion"),     benchmark<Local>("local"),
      benchmark<Halves>("halves"),           {"tensor", tensor, tensor_natively}};
  for (const Benchmark &b : all) {
    bool is_chosen = argc == 1;
    for (int i = 1; i < argc; i++) is_chosen |= strcmp(argv[i], b.name) == 0;
    if (is_chosen && !run(b, table, device_table)) return 1;
  }
  check(cudaFree(device_table));
}
