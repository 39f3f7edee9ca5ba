/* What the fuzz targets share. Each fuzz_NAME.c defines libFuzzer's entry point. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <fatbin/fatbin.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A broken promise is a finding, like a crash. */
static inline void require(bool holds) {
    if (!holds)
        abort();
}

/* Bad input may fail, but must say why. Consumes `error`. */
static inline bool succeeded(fatbin_error *error) {
    require(!error || fatbin_error_message(error)[0] != '\0');
    fatbin_error_free(error);
    return !error;
}

/* Small images keep the runs quick. */
static inline bool open_for_fuzzing(const uint8_t *data, size_t size, fatbin_file **out) {
    fatbin_open_opts opts = {.size = sizeof opts, .max_image_size = 4 << 20, .threads = 1};
    return succeeded(fatbin_open_memory(data, size, &opts, out));
}

#endif
