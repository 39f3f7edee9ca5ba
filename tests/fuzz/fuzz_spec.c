/* Specs and .npy files. Each input is tried as both. */
#include "fuzz.h"

#include "spec/array.h"
#include "spec/spec.h"

#include <sys/mman.h>
#include <unistd.h>

static void read_spec(const char *path) {
    spec s;
    if (!succeeded(spec_open(path, &s)))
        return;
    for (size_t i = 0; i < spec_launch_count(&s); i++) {
        arena memory = {0};
        spec_launch launch;
        require(spec_launch_entry(&s, i) != NULL);
        succeeded(spec_launch_read(&s, i, &memory, &launch));
        arena_free(&memory);
    }
    spec_close(&s);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* A spec names other files, and only a path with a slash in it could reach a real one. */
    bool names_paths = size && (memchr(data, '/', size) || memmem(data, size, "\\u", 2));
    int descriptor = memfd_create("input", 0);
    require(descriptor >= 0 && write(descriptor, data, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    if (!names_paths)
        read_spec(path);

    arena memory = {0};
    element_array array;
    succeeded(array_read_file(&memory, path, NULL, &array));
    succeeded(array_read_file(&memory, path, element_type_of(ELEMENT_FLOAT, 2), &array));
    arena_free(&memory);
    close(descriptor);
    return 0;
}
