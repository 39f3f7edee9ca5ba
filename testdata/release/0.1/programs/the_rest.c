/* Calls the public functions that the examples leave out, and prints their answers: the_rest FILE */
#include <assert.h>
#include <ptxa/compat.h>
#include <ptxa/emulator.h>
#include <ptxa/occupancy.h>
#include <stdio.h>
#include <stdlib.h>

#define SHOW(number) printf("%s = %lld\n", #number, (long long)(number))

static void show_image(const fatbin_image *image) {
    void *bytes;
    size_t size;
    fatbin_file *file;
    fatbin_kernels *kernels;
    SHOW(fatbin_image_offset(image));
    SHOW(fatbin_image_stored_size(image));
    assert(!fatbin_image_read(image, &bytes, &size));
    SHOW(size);
    fatbin_open_opts opts = {sizeof opts, .max_image_size = 1 << 20, .threads = 1};
    assert(!fatbin_open_memory(bytes, size, &opts, &file));
    SHOW(fatbin_problem_count(file));
    assert(!fatbin_kernels_read(fatbin_image_at(fatbin_module_at(file, 0), 0), &kernels));
    for (size_t i = 0; i < fatbin_kernel_count(kernels); i++) {
        const fatbin_kernel *kernel = fatbin_kernel_at(kernels, i);
        printf("%s", fatbin_kernel_name(kernel));
        for (int figure = FATBIN_REGISTERS; figure <= FATBIN_PARAMETER_COUNT; figure++)
            printf(" %d", (int)fatbin_kernel_figure(kernel, figure));
        printf(", %d at %d\n", (int)fatbin_parameter_size(kernel, 1),
               (int)fatbin_parameter_offset(kernel, 1));
    }
    fatbin_kernels_free(kernels);
    fatbin_close(file);
    free(bytes);
}

static void show_verdict(const fatbin_file *file, const char *gpu, ptxa_check_opts opts) {
    ptxa_verdict *verdict;
    opts.size = sizeof opts;
    assert(!ptxa_check(file, gpu, &opts, &verdict));
    const char *driver = ptxa_verdict_min_driver(verdict);
    printf("%s: status %d, reason %d, fix %d, driver %s\n", gpu, ptxa_verdict_status(verdict),
           !!ptxa_verdict_reason(verdict), !!ptxa_verdict_fix(verdict), driver ? driver : "none");
    ptxa_verdict_free(verdict);
}

static void show_error(fatbin_error *error) {
    SHOW(fatbin_error_code(error));
    fatbin_error_free(error);
}

static void show_emulator(void) {
    static const char ptx[] =
        ".version 8.0\n.target sm_80\n.address_size 64\n"
        ".extern .func (.param .b32 r) vprintf(.param .b64 format, .param .b64 values);\n"
        ".global .b8 format[4];\n"
        ".entry say() { .reg .b64 %f; .reg .b32 %r; cvta.global.u64 %f, format;\n"
        "  call (%r), vprintf, (%f, 0); }\n"
        ".entry stop() { trap; }";
    ptxa_device *device;
    ptxa_module *module;
    ptxa_kernel *kernel;
    ptxa_address address;
    size_t size;
    ptxa_device_opts opts = {sizeof opts, PTXA_DEVICE_SHUFFLE, 1, .seed = 1, .max_steps = 1000};
    ptxa_launch_opts shape = {sizeof shape, {1, 2}, {1, 1, 3}, 16, .cooperative = 1};
    assert(!ptxa_device_create(&opts, &device));
    assert(!ptxa_module_load(device, ptx, sizeof ptx, &module));
    assert(!ptxa_module_variable(module, "format", &address, &size));
    assert(!ptxa_write(device, address, "ok\n", size));
    assert(!ptxa_module_kernel(module, "say", &kernel) && !ptxa_launch(kernel, &shape, NULL));
    printf("%s", ptxa_take_output(device, NULL));
    assert(!ptxa_module_kernel(module, "stop", &kernel));
    show_error(ptxa_launch(kernel, &shape, NULL));
    show_error(ptxa_module_kernel(module, "absent", &kernel));
    assert(!ptxa_alloc(device, 4, NULL, &address) && !ptxa_free(device, address));
    show_error(ptxa_free(device, address));
    ptxa_module_unload(module);
    ptxa_device_destroy(device);
}

int main(int argc, char **argv) {
    fatbin_file *file;
    assert(argc == 2 && *fatbin_version() && !fatbin_open(argv[1], NULL, &file));
    const fatbin_module *module = fatbin_module_at(file, 0);
    SHOW(fatbin_module_origin(module));
    SHOW(fatbin_module_section(module) || fatbin_module_member(module));
    show_image(fatbin_image_at(module, 0));
    show_verdict(file, "A100", (ptxa_check_opts){0});
    show_verdict(file, "H100", (ptxa_check_opts){.driver = "580"});
    show_verdict(file, "H100", (ptxa_check_opts){.no_jit = 1});
    fatbin_close(file);

    ptxa_occupancy_query query = {sizeof query, 64, 4096, 1, 512, 256, 8192, 1, 25};
    ptxa_occupancy_result r = {sizeof r};
    assert(!ptxa_occupancy("H100", &query, &r));
    printf("%g%%: %u %u %u %u %u %u\n", r.percent, r.block, r.blocks_per_sm, r.warps_per_sm,
           r.limiter, r.best_block, r.max_threads);
    show_emulator();
}
