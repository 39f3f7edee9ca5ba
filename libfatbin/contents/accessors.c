/* The public view of an image's bytes and kernels. */
#include "contents/contents.h"

fatbin_error *fatbin_image_read(const fatbin_image *image, void **data, size_t *size) {
    image_reader reader = {0};
    text copy = {0};
    span bytes;
    fatbin_error *error = image_load(&reader, image, &bytes);
    if (!error)
        text_append(&copy, bytes.data, bytes.size);
    image_reader_free(&reader);
    *size = copy.size;
    *data = error ? NULL : text_take(&copy);
    return error || *data ? error : error_no_memory();
}

fatbin_error *fatbin_kernels_read(const fatbin_image *image, fatbin_kernels **out) {
    image_reader reader = {0};
    fatbin_error *error = contents_read(&reader, image, CONTENTS_DEMANGLED, out);
    image_reader_free(&reader);
    return error;
}

size_t fatbin_kernel_count(const fatbin_kernels *kernels) {
    return kernels->count;
}

const fatbin_kernel *fatbin_kernel_at(const fatbin_kernels *kernels, size_t index) {
    return index < kernels->count ? &kernels->kernels[index] : NULL;
}

const char *fatbin_kernel_name(const fatbin_kernel *kernel) {
    return kernel->name;
}

const char *fatbin_kernel_demangled(const fatbin_kernel *kernel) {
    return kernel->demangled;
}

int64_t fatbin_kernel_figure(const fatbin_kernel *kernel, fatbin_figure figure) {
    switch (figure) {
    case FATBIN_REGISTERS: return kernel->registers;
    case FATBIN_STACK_BYTES: return kernel->stack;
    case FATBIN_SHARED_BYTES: return kernel->shared;
    case FATBIN_BARRIERS: return kernel->barriers;
    case FATBIN_LAUNCH_BOUNDS: return kernel->launch_bounds;
    case FATBIN_CODE_BYTES: return kernel->code_bytes;
    case FATBIN_SPILL_INSTRUCTIONS: return kernel->spill_instructions;
    case FATBIN_PARAMETER_COUNT: return (int64_t)kernel->parameter_count;
    }
    return FATBIN_UNKNOWN;
}

int64_t fatbin_parameter_offset(const fatbin_kernel *kernel, size_t index) {
    return index < kernel->parameter_count ? (int64_t)kernel->parameters[index].offset
                                           : FATBIN_UNKNOWN;
}

int64_t fatbin_parameter_size(const fatbin_kernel *kernel, size_t index) {
    return index < kernel->parameter_count ? (int64_t)kernel->parameters[index].size
                                           : FATBIN_UNKNOWN;
}
