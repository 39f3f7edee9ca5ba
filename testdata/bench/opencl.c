/* cc -O2 opencl.c -lOpenCL && ./a.out < opencl.cl
 * Times the kernels of the six main programs on an OpenCL device, such as PoCL's, at the same sizes
 * and after the same warm-up. It does not check their results. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WORDS = 1 << 20 };

static const struct {
    const char *name;
    size_t global[2], local[2];
    int n, passes, has_floats;
} programs[] = {
    {"saxpy", {WORDS, 1}, {256, 1}, WORDS, 128, 1},
    {"matmul", {512, 512}, {16, 16}, 512, 1, 1},
    {"reduce", {WORDS / 8, 1}, {256, 1}, WORDS, 128, 0},
    {"mandelbrot", {768, 512}, {32, 8}, 256, 1, 0},
    {"histogram", {128 * 256, 1}, {256, 1}, 4 * WORDS, 32, 0},
    {"nbody", {5120, 1}, {256, 1}, 5120, 1, 1},
};

static void check(cl_int error) {
    if (error) {
        fprintf(stderr, "OpenCL error %d\n", error);
        exit(2);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static cl_mem random_buffer(cl_context context, int has_floats) {
    static union {
        unsigned word;
        float number;
    } values[WORDS];
    unsigned state = 1;
    for (size_t i = 0; i < WORDS; i++) {
        state = state * 1664525u + 1013904223u;
        values[i].word = state ^ state >> 16;
        if (has_floats)
            values[i].number = state >> 24;
    }
    cl_int error;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, &error);
    check(error);
    return buffer;
}

int main(void) {
    static char text[1 << 16];
    const char *source = text;
    size_t size = fread(text, 1, sizeof text, stdin);
    cl_platform_id platform;
    cl_device_id device;
    cl_int error;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    check(error);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error);
    check(error);
    cl_program program = clCreateProgramWithSource(context, 1, &source, &size, &error);
    check(error);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL));
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
        cl_kernel kernel = clCreateKernel(program, programs[i].name, &error);
        check(error);
        for (cl_uint argument = 0; argument < 2; argument++) {
            cl_mem buffer = random_buffer(context, programs[i].has_floats);
            check(clSetKernelArg(kernel, argument, sizeof buffer, &buffer));
        }
        check(clSetKernelArg(kernel, 2, sizeof(int), &programs[i].n));
        double start = 0;
        for (int pass = -1; pass < programs[i].passes; pass++) {
            check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, programs[i].global,
                                         programs[i].local, 0, NULL, NULL));
            if (pass < 0) {
                check(clFinish(queue));
                start = now();
            }
        }
        check(clFinish(queue));
        printf("%s kernel_s=%.6f\n", programs[i].name, now() - start);
    }
}
