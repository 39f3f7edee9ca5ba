// nvcc -arch=sm_80 -lineinfo -cudart shared
// Its launches use every key that a recording can hold.
struct View {
    int count;
    float *values;
};

__constant__ float factor = 2;
__device__ int launches;

__global__ void scale(View view) {
    extern __shared__ float staged[];
    staged[threadIdx.x] = view.values[threadIdx.x];
    if (threadIdx.x < view.count) view.values[threadIdx.x] = factor * staged[threadIdx.x];
    if (threadIdx.x == 0) launches++;
}

__global__ void take(int **slot) { *(*slot = (int *)malloc(sizeof(int))) = 7; }

__global__ void give_back(int **slot, int *out) { *out = **slot, free(*slot); }

__global__ void __launch_bounds__(64) copy(const int *in, int *out) { out[threadIdx.x] = in[threadIdx.x]; }

int main() {
    View view = {24};
    int **slot, *out;
    cudaMallocManaged(&view.values, 32 * sizeof(float));
    cudaMallocManaged(&slot, sizeof *slot);
    cudaMallocManaged(&out, sizeof *out);
    for (int i = 0; i < 32; i++) view.values[i] = i;
    void *arguments[] = {&view};
    cudaLaunchCooperativeKernel((void *)scale, 1, 32, arguments, 32 * sizeof(float));
    take<<<1, 1>>>(slot);
    give_back<<<1, 1>>>(slot, out);
    return cudaDeviceSynchronize();
}
