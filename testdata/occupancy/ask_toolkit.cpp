// Puts questions to the toolkit's cuda_occupancy.h, one a line, and prints the blocks on an SM and
// the best block size.
#include <cstdio>
#include <cuda_occupancy.h>

int main() {
    int sm, threads_per_sm, shared_kib, opt_in_kib, registers, shared, barriers, block, dynamic, carveout;
    while (std::scanf("%d %d %d %d %d %d %d %d %d %d", &sm, &threads_per_sm, &shared_kib, &opt_in_kib,
                      &registers, &shared, &barriers, &block, &dynamic, &carveout) == 10) {
        cudaOccDeviceProp gpu;
        gpu.computeMajor = sm / 10;
        gpu.computeMinor = sm % 10;
        gpu.maxThreadsPerBlock = 1024;
        gpu.maxThreadsPerMultiprocessor = threads_per_sm;
        gpu.regsPerBlock = sm == 62 ? 32768 : 65536;
        gpu.regsPerMultiprocessor = 65536;
        gpu.warpSize = 32;
        gpu.sharedMemPerBlock = 48 * 1024;
        gpu.sharedMemPerMultiprocessor = shared_kib * 1024;
        gpu.sharedMemPerBlockOptin = opt_in_kib * 1024;
        gpu.reservedSharedMemPerBlock = sm >= 80 ? 1024 : 0;
        gpu.numSms = 1;

        cudaOccFuncAttributes kernel;
        kernel.maxThreadsPerBlock = 1024;
        kernel.numRegs = registers;
        kernel.sharedSizeBytes = shared;
        kernel.numBlockBarriers = barriers;
        kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
        kernel.maxDynamicSharedSizeBytes = opt_in_kib * 1024 - shared;

        cudaOccDeviceState state;
        state.carveoutConfig = carveout;
        cudaOccResult result;
        int grid, best;
        if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, block, dynamic) ||
            cudaOccMaxPotentialOccupancyBlockSize(&grid, &best, &gpu, &kernel, &state, dynamic))
            return 1;
        std::printf("%d %d\n", result.activeBlocksPerMultiprocessor, best);
    }
}
