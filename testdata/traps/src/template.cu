// Compiled twice, with -DLAUNCH=one and -DLAUNCH=two, so that both objects hold fill<int>.
template <typename T> __global__ void fill(T *out, T value) { out[threadIdx.x] = value; }

void LAUNCH(int *out) { fill<<<1, 32>>>(out, 1); }
