// The kernel whose code each probe replaces. It is long enough, and has enough registers.
extern "C" __global__ void probe(volatile int *in, volatile int *out) {
    extern __shared__ int shared[];
    int values[20];
    for (int i = 0; i < 20; i++)
        values[i] = in[i];
    for (int i = 0; i < 20; i++)
        out[i] = values[i] + shared[i];
}
