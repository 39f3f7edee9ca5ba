// Prints the high halves of an mbarrier's tokens, which hold its phase and its counts.
#include <cstdio>

#define USE(text) asm volatile(text ::"r"(address) : "memory")
#define ARRIVE(text) asm volatile(text : "=l"(*tokens++) : "r"(address) : "memory")

__global__ void arrive(unsigned long long *tokens) {
    __shared__ unsigned long long gate;
    unsigned address = __cvta_generic_to_shared(&gate);
    USE("mbarrier.init.shared.b64 [%0], 5;");
    ARRIVE("mbarrier.arrive.shared.b64 %0, [%1];");
    USE("mbarrier.expect_tx.shared.b64 [%0], 48;");
    ARRIVE("mbarrier.arrive_drop.shared.b64 %0, [%1];");
    ARRIVE("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 2;");
    ARRIVE("mbarrier.arrive.expect_tx.shared.b64 %0, [%1], 16;");
    USE("mbarrier.complete_tx.shared.b64 [%0], 64;");
    USE("mbarrier.complete_tx.shared.b64 [%0], 16;");
    ARRIVE("mbarrier.arrive.shared.b64 %0, [%1];");
}

int main() {
    unsigned long long *tokens;
    cudaMallocManaged(&tokens, 5 * sizeof *tokens);
    arrive<<<1, 1>>>(tokens);
    cudaDeviceSynchronize();
    for (int i = 0; i < 5; i++) printf("%08llx\n", tokens[i] >> 32);
}
