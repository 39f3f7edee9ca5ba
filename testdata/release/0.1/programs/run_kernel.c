/* Runs a PTX kernel on the CPU, and prints what it computed. */
#include <ptxa/emulator.h>
#include <stdio.h>

static const char ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n"
                          ".visible .entry square(.param .u64 values) {\n"
                          "  .reg .u32 %t, %v; .reg .u64 %p;\n"
                          "  ld.param.u64 %p, [values]; mov.u32 %t, %tid.x;\n"
                          "  mad.wide.u32 %p, %t, 4, %p; ld.u32 %v, [%p];\n"
                          "  mul.lo.u32 %v, %v, %v; st.u32 [%p], %v;\n}";

int main(void) {
    unsigned values[4] = {1, 2, 3, 4};
    ptxa_device *device = NULL;
    ptxa_module *module = NULL;
    ptxa_kernel *kernel = NULL;
    ptxa_address buffer = 0;
    ptxa_launch_opts shape = {.size = sizeof shape, .block = {4}};
    fatbin_error *error = ptxa_device_create(NULL, &device);
    error = error ? error : ptxa_module_load(device, ptx, sizeof ptx, &module);
    error = error ? error : ptxa_module_kernel(module, "square", &kernel);
    error = error ? error : ptxa_alloc(device, sizeof values, values, &buffer);
    error = error ? error : ptxa_launch(kernel, &shape, (void *[]){&buffer});
    error = error ? error : ptxa_read(device, values, buffer, sizeof values);
    if (error)
        (void)fprintf(stderr, "%s\n", fatbin_error_message(error));
    else
        printf("%u %u %u %u\n", values[0], values[1], values[2], values[3]);
    int status = error != NULL;
    fatbin_error_free(error);
    ptxa_device_destroy(device);
    return status;
}
