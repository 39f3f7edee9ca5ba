/* Containers: entry headers, decompression, and the kernels of what comes out. */
#include "fuzz.h"

static void read_image(const fatbin_image *image) {
    void *bytes;
    size_t size;
    if (!succeeded(fatbin_image_read(image, &bytes, &size)))
        return;
    require(((const char *)bytes)[size] == '\0');
    free(bytes);
    fatbin_kernels *kernels;
    if (succeeded(fatbin_kernels_read(image, &kernels)))
        fatbin_kernels_free(kernels);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fatbin_file *file;
    if (size < 4 || memcmp(data, "\x50\xed\x55\xba", 4) != 0 ||
        !open_for_fuzzing(data, size, &file))
        return 0;
    for (size_t i = 0; i < fatbin_module_count(file); i++)
        for (size_t j = 0; j < fatbin_image_count(fatbin_module_at(file, i)); j++)
            read_image(fatbin_image_at(fatbin_module_at(file, i), j));
    fatbin_close(file);
    return 0;
}
