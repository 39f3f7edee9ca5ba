/* The loader's choice of GPU and of images. cli/test_loader.py covers its check of launches. */
#include "loader/loader.h"
#include "support.h"

static void plans_what_to_emulate(void **state) {
    (void)state;
    static const struct {
        const char *file;
        uint32_t gpu;
        const char *ptx;
        bool cubin, substitute;
    } cases[] = {
        {TESTDATA "/compat/h100/both-like-arch-sm_90a.fatbin", 90, "compute_90a", true, false},
        {TESTDATA "/compat/h100/compress-none.fatbin", 90, "compute_80", true, true},
        {TESTDATA "/compat/h100/cubin-89.fatbin", 89, NULL, true, false},
        {TESTDATA "/compat/h100/both-100.fatbin", 100, "compute_100", true, false},
        {TESTDATA "/traps/rdc.so", 90, "compute_80", false, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fatbin_file *file;
        assert_ok(fatbin_open(cases[i].file, NULL, &file));
        load_unit_list units;
        assert_ok(load_units(file, &units));
        assert_int_equal(loader_choose_gpu(units.items, units.count, CODE_AUTO), cases[i].gpu);
        load_plan plan;
        assert_ok(loader_plan(&units.items[0], (platform){.gpu = cases[i].gpu}, CODE_AUTO, &plan));
        assert_int_equal(plan.ptx.count, cases[i].ptx != NULL);
        if (cases[i].ptx)
            assert_string_equal(plan.ptx.items[0]->target_name.text, cases[i].ptx);
        assert_int_equal(plan.cubin != NULL, cases[i].cubin);
        assert_int_equal(plan.is_substitute, cases[i].substitute);
        load_plan_free(&plan);
        load_units_free(&units);
        fatbin_close(file);
    }
}

static void plans_one_ptx_target(void **state) {
    (void)state;
    static const struct {
        const char *file;
        uint32_t ptx, named_gpu, gpu;
        bool is_exact;
    } cases[] = {
        {TESTDATA "/compat/h100/both-100.fatbin", 100, 0, 100, true},
        {TESTDATA "/compat/h100/both-100.fatbin", 100, 120, 120, false},
        /* An H100 would run a cubin that was built from other PTX. */
        {TESTDATA "/compat/h100/compress-none.fatbin", 80, 0, 90, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fatbin_file *file;
        assert_ok(fatbin_open(cases[i].file, NULL, &file));
        load_unit unit = {file->modules.items[0]};
        target ptx = {FATBIN_PTX, cases[i].ptx};
        load_plan plan;
        assert_ok(loader_plan_target(&unit, ptx, gpu_find(cases[i].named_gpu), &plan));
        assert_int_equal(plan.gpu, cases[i].gpu);
        assert_int_equal(plan.ptx.count, 1);
        assert_true(target_equal(plan.ptx.items[0]->target, ptx));
        module_code code = {0};
        assert_ok(loader_load(&plan, &code));
        assert_non_null(code.compiled);
        assert_int_equal(code.is_usage_exact, cases[i].is_exact);
        kernel_code kernel;
        assert_error(loader_find_kernel(&code, "absent", &(arena){0}, &kernel),
                     FATBIN_ERR_NOT_FOUND, "absent");
        module_code_free(&code);
        load_plan_free(&plan);
        fatbin_close(file);
    }
}

static void the_public_api_loads_a_cubin(void **state) {
    (void)state;
    fatbin_file *file;
    assert_ok(fatbin_open(TESTDATA "/loader/code.fatbin", NULL, &file));
    const fatbin_module *images = file->modules.items[0];
    const fatbin_image *newest = &images->images[images->image_count - 1];
    image_reader reader = {0};
    span bytes;
    ptxa_device *device;
    ptxa_module *module, *damaged;
    assert_ok(image_load(&reader, newest, &bytes));
    assert_ok(ptxa_device_create(NULL, &device));
    assert_ok(ptxa_module_load(device, bytes.data, bytes.size, &module));
    assert_error(ptxa_module_load(device, bytes.data, bytes.size / 2, &damaged),
                 FATBIN_ERR_TRUNCATED, "");
    image_reader_free(&reader); /* The module keeps none of the caller's bytes. */
    fatbin_close(file);

    ptxa_kernel *kernel;
    ptxa_address first, second, out;
    size_t size;
    int32_t values[4] = {10, 20, 30, 40};
    assert_ok(ptxa_module_kernel(module, "_Z9variablesPKiPi", &kernel));
    assert_ok(ptxa_module_variable(module, "first_table", &first, NULL));
    assert_ok(ptxa_module_variable(module, "second_table", &second, &size));
    assert_int_equal(size, sizeof values);
    assert_ok(ptxa_write(device, second, values, sizeof values));
    assert_ok(ptxa_alloc(device, sizeof values, NULL, &out));
    ptxa_launch_opts shape = {.size = sizeof shape, .block = {4}};
    assert_ok(ptxa_launch(kernel, &shape, (void *[]){&first, &out}));
    assert_ok(ptxa_read(device, values, out, sizeof values));
    assert_memory_equal(values, ((int32_t[]){20, 30, 40, 50}), sizeof values);
    ptxa_device_destroy(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans_what_to_emulate),
        cmocka_unit_test(plans_one_ptx_target),
        cmocka_unit_test(the_public_api_loads_a_cubin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
