/* Prints the kernels of each cubin in a binary, with their registers: list_kernels FILE */
#include <fatbin/fatbin.h>
#include <stdio.h>

static fatbin_error *list_image(const fatbin_image *image) {
    fatbin_kernels *kernels;
    fatbin_error *error = fatbin_kernels_read(image, &kernels);
    for (size_t i = 0; !error && i < fatbin_kernel_count(kernels); i++) {
        const fatbin_kernel *kernel = fatbin_kernel_at(kernels, i);
        printf("%s %3d %s\n", fatbin_image_target(image),
               (int)fatbin_kernel_figure(kernel, FATBIN_REGISTERS),
               fatbin_kernel_demangled(kernel));
    }
    fatbin_kernels_free(kernels);
    return error;
}

int main(int argc, char **argv) {
    fatbin_file *file;
    fatbin_error *error = fatbin_open(argc > 1 ? argv[1] : "a.out", NULL, &file);
    for (size_t m = 0; !error && m < fatbin_module_count(file); m++) {
        const fatbin_module *module = fatbin_module_at(file, m);
        if (fatbin_module_linked_into(module))
            continue; /* its kernels are in another module too */
        for (size_t i = 0; !error && i < fatbin_image_count(module); i++)
            if (fatbin_image_kind(fatbin_image_at(module, i)) == FATBIN_CUBIN)
                error = list_image(fatbin_image_at(module, i));
    }
    const fatbin_error *problem = error ? error : fatbin_problem_at(file, 0);
    int status = problem != NULL;
    if (problem)
        fprintf(stderr, "%s\n", fatbin_error_message(problem));
    fatbin_error_free(error);
    fatbin_close(file);
    return status;
}
