/* libfatbin through its public header, on sound files and on seeded mutations of them. */
#include "support.h"

#include "base/mapping.h"

#include <glob.h>
#include <stdlib.h>

#define MUTATIONS_PER_FILE 40

static void a_kernel_shows_its_figures_and_parameters(void **state) {
    (void)state;
    fatbin_file *file;
    assert_ok(fatbin_open(TESTDATA "/corpus/cu129_sm90a.cubin", NULL, &file));
    const fatbin_image *image = fatbin_image_at(fatbin_module_at(file, 0), 0);
    assert_null(fatbin_module_at(file, 1));
    assert_string_equal(fatbin_image_target(image), "sm_90a");
    fatbin_kernels *kernels;
    assert_ok(fatbin_kernels_read(image, &kernels));
    fatbin_close(file); /* the kernels do not depend on it */

    const fatbin_kernel *mirror = fatbin_kernel_at(kernels, 0);
    assert_string_equal(fatbin_kernel_demangled(mirror), "mirror(int*)");
    assert_int_equal(fatbin_kernel_figure(mirror, FATBIN_SHARED_BYTES), 1024);
    const fatbin_kernel *scale = fatbin_kernel_at(kernels, 1); /* (float *, float, int) */
    assert_int_equal(fatbin_kernel_figure(scale, FATBIN_PARAMETER_COUNT), 3);
    assert_int_equal(fatbin_parameter_offset(scale, 2), 12);
    assert_int_equal(fatbin_parameter_size(scale, 2), 4);
    assert_int_equal(fatbin_parameter_size(scale, 3), FATBIN_UNKNOWN);
    fatbin_kernels_free(kernels);
}

/* Counts the link inputs that belong to a linked module, and those that stand alone. */
static void assert_links(const char *path, size_t linked, size_t alone) {
    fatbin_file *file;
    assert_ok(fatbin_open(path, NULL, &file));
    size_t counts[2] = {0};
    for (size_t i = 0; i < fatbin_module_count(file); i++) {
        const fatbin_module *module = fatbin_module_at(file, i);
        if (fatbin_module_origin(module) == FATBIN_LINK_INPUT)
            counts[fatbin_module_linked_into(module) == NULL]++;
    }
    fatbin_close(file);
    assert_int_equal(counts[0], linked);
    assert_int_equal(counts[1], alone);
}

static void link_inputs_find_their_module(void **state) {
    (void)state;
    assert_links(TESTDATA "/corpus/cu124_rdc.so", 2, 0);
    assert_links(TESTDATA "/corpus/cu130_rdc_program", 2, 0);
    assert_links(TESTDATA "/corpus/cu129_lto_linked.so", 2, 0);
    assert_links(TESTDATA "/corpus/cu124_rdc.a", 0, 2);
    assert_links(TESTDATA "/corpus/merged_12_and_13.o", 0, 1);
}

static void options_may_be_older_or_newer(void **state) {
    (void)state;
    const char *path = TESTDATA "/corpus/cu130_size.fatbin";
    struct {
        fatbin_open_opts known;
        uint64_t future;
    } opts = {.known = {.size = sizeof opts, .max_image_size = 100}};
    fatbin_file *file;
    assert_ok(fatbin_open(path, &opts.known, &file));
    void *data;
    size_t size;
    assert_error(fatbin_image_read(fatbin_image_at(fatbin_module_at(file, 0), 0), &data, &size),
                 FATBIN_ERR_LIMIT, "limit is 100");
    fatbin_close(file);

    opts.future = 1;
    assert_error(fatbin_open(path, &opts.known, &file), FATBIN_ERR_ARGUMENT, "this release lacks");
    assert_error(fatbin_open("/no/such/file", NULL, &file), FATBIN_ERR_IO, "/no/such/file");
}

static size_t count_error(fatbin_error *error) {
    if (!error)
        return 0;
    assert_true(strlen(fatbin_error_message(error)) > 0);
    fatbin_error_free(error);
    return 1;
}

/* Reads all that there is, and returns the number of complaints. */
static size_t read_everything(const uint8_t *data, size_t size) {
    fatbin_file *file;
    fatbin_open_opts opts = {.size = sizeof opts, .max_image_size = 16 * MIB, .threads = 1};
    if (count_error(fatbin_open_memory(data, size, &opts, &file)))
        return 1;
    size_t complaints = fatbin_problem_count(file);
    for (size_t i = 0; i < fatbin_module_count(file); i++) {
        const fatbin_module *module = fatbin_module_at(file, i);
        fatbin_module_linked_into(module);
        for (size_t j = 0; j < fatbin_image_count(module); j++) {
            const fatbin_image *image = fatbin_image_at(module, j);
            assert_true(fatbin_image_offset(image) <= size);
            if (fatbin_image_kind(image) == FATBIN_LTO)
                continue;
            fatbin_kernels *kernels;
            complaints += count_error(fatbin_kernels_read(image, &kernels));
            fatbin_kernels_free(kernels);
        }
    }
    fatbin_close(file);
    return complaints;
}

/* Works on an exact copy on the heap, where AddressSanitizer sees any read past the end. */
static size_t read_mutated(span bytes, uint64_t *seed) {
    size_t size = next_random(seed) % 4 ? bytes.size : 1 + next_random(seed) % bytes.size;
    uint8_t *copy = malloc(size);
    memcpy(copy, bytes.data, size);
    for (uint64_t edits = next_random(seed) % 24; edits; edits--) {
        size_t reach = next_random(seed) % 2 ? size : min_u64(size, 256); /* headers matter most */
        copy[next_random(seed) % reach] = next_random(seed) % 2 ? 0xff : (uint8_t)next_random(seed);
    }
    size_t complaints = read_everything(copy, size);
    free(copy);
    return complaints;
}

static void mutated_files_give_errors_and_no_crash(void **state) {
    (void)state;
    glob_t paths;
    assert_int_equal(glob(TESTDATA "/corpus/*_*", 0, NULL, &paths), 0);
    uint64_t seed = 2026;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        mapping original;
        assert_ok(mapping_open(paths.gl_pathv[i], &original));
        assert_int_equal(read_everything(original.bytes.data, original.bytes.size), 0);
        size_t complaints = 0;
        for (int n = 0; n < MUTATIONS_PER_FILE; n++)
            complaints += read_mutated(original.bytes, &seed);
        assert_true(complaints > 0);
        mapping_close(&original);
    }
    globfree(&paths);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_shows_its_figures_and_parameters),
        cmocka_unit_test(link_inputs_find_their_module),
        cmocka_unit_test(options_may_be_older_or_newer),
        cmocka_unit_test(mutated_files_give_errors_and_no_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
