extern "C" __global__ void tile(char *data)
{
    __shared__ char bytes[45568];
    bytes[data[0] * threadIdx.x] = data[1];
    __syncthreads();
    data[threadIdx.x] = bytes[threadIdx.x];
}
