/* Builds and runs kernels through a front end of this file's own, so no PTX is involved. */
#include "support.h"

#include "emulator/build/builder.h"
#include "emulator/core/module.h"

#include <string.h>

/* A kernel is its control flow graph, and a function that emits each block. */
typedef struct {
    emu_graph flow;
    bool (*emit_block)(emu_builder *builder, uint32_t node, emu_reg *values);
} recipe;

static fatbin_error *lower(const ptxa_kernel *kernel, emu_program *program) {
    const recipe *code = kernel->code;
    emu_builder builder;
    emu_reg values[2];
    emu_builder_init(&builder, program, kernel->module->device);
    assert_true(emu_add_function(&builder, code) && emu_order_functions(&builder));
    assert_ok(emu_finish_shared_layout(&builder, 0));
    assert_true(emu_begin_function(&builder, builder.functions.items, code->flow));
    for (uint32_t i = 0; i < builder.block_order.count; i++) {
        uint32_t node = builder.block_order.nodes[i];
        emu_code_location location = {kernel->module->front_end, "k", "step", .position = node};
        assert_true(emu_begin_block(&builder, node) && emu_begin_instruction(&builder, &location));
        bool falls_through = code->emit_block(&builder, node, values);
        emu_end_instruction(&builder, "step");
        emu_end_block(&builder, node, falls_through);
    }
    emu_end_function(&builder);
    fatbin_error *error = emu_builder_finish(&builder);
    emu_builder_free(&builder);
    return error;
}

static void describe_position(text *out, uint32_t position) {
    text_printf(out, "block %u", position);
}

static ptxa_kernel *load(ptxa_device *device, const recipe *code) {
    static const emu_front_end front_end = {.lower = lower, .describe_position = describe_position};
    static const emu_parameter pointer = {0, 8, 8};
    ptxa_module *module = emu_module_create(device, &front_end);
    assert_non_null(module);
    emu_kernel_info info = {"k", .parameters = &pointer, .parameter_count = 1,
                            .parameter_bytes = 8};
    ptxa_kernel *kernel = emu_add_kernel(module, &info, code);
    assert_non_null(kernel);
    return kernel;
}

/* Thread t stores 0 + 1 + ... + t, from a loop that each lane leaves at another time. */
static bool emit_triangle(emu_builder *builder, uint32_t node, emu_reg *values) {
    emu_reg *sum = &values[0], *i = &values[1];
    emu_reg thread = emu_special_value(builder, EMU_NARROW, EMU_SPECIAL_THREAD, 0);
    if (node == 0) {
        emu_emit_entry(builder, 0, 0, false);
        for (int k = 0; k < 2; k++) {
            values[k] = emu_new_value(builder, EMU_NARROW);
            emu_emit_move(builder, values[k], emu_constant(builder, EMU_NARROW, 0));
        }
    } else if (node == 1) {
        emu_emit_step(builder, (emu_step){EMU_OP_ADD_32, *sum, *sum, *i});
        emu_emit_step(builder,
                      (emu_step){EMU_OP_ADD_32, *i, *i, emu_constant(builder, EMU_NARROW, 1)});
        emu_reg repeats = emu_temporary(builder, EMU_PREDICATE);
        emu_emit_comparison(builder, EMU_IF_LESS | EMU_IF_EQUAL, EMU_TYPE_U32, repeats, *i, thread);
        emu_set_guard(builder, repeats, false);
        emu_emit(builder, (emu_op){EMU_OP_BRANCH, .target = builder->block_numbers[1]}, NULL, 0,
                 NULL, 0);
    } else {
        emu_reg out = emu_parameter_value(builder, EMU_WIDE, EMU_TYPE_U64, 0);
        emu_address element = {{.base = out.offset, .index = thread.offset, .shift = 2},
                               EMU_SPACE_GLOBAL};
        emu_memory_op store = {.kind = EMU_ACCESS_WRITE, .type = EMU_TYPE_U32, .parts = 1};
        emu_emit_access(builder, store, element, NULL, 0, sum, 1);
        emu_emit_return(builder);
    }
    return node < 2;
}

static const recipe triangle = {{3, (const uint32_t[]){0, 1, 3, 3}, (const uint32_t[]){1, 2, 1}},
                                emit_triangle};

static bool emit_wrong_width(emu_builder *builder, uint32_t node, emu_reg *values) {
    (void)node;
    values[0] = emu_constant(builder, EMU_NARROW, 1);
    emu_emit_step(builder, (emu_step){EMU_OP_ADD_64, .a = values[0], .b = values[0]});
    emu_emit_return(builder);
    return false;
}

enum { THREADS = 70 };

static fatbin_error *launch(ptxa_device *device, ptxa_kernel *kernel, size_t size, uint32_t *out) {
    ptxa_address buffer;
    assert_ok(ptxa_alloc(device, size, NULL, &buffer));
    ptxa_launch_opts shape = {sizeof shape, .block = {THREADS}};
    fatbin_error *error = ptxa_launch(kernel, &shape, (void *[]){&buffer});
    assert_ok(ptxa_read(device, out, buffer, size));
    return error;
}

static void a_kernel_with_a_divergent_loop_runs(void **state) {
    uint32_t sums[THREADS];
    assert_ok(launch(*state, load(*state, &triangle), sizeof sums, sums));
    for (uint32_t t = 0; t < THREADS; t++)
        assert_int_equal(sums[t], t * (t + 1) / 2);
}

static void expect_error(fatbin_error *error, fatbin_errc code, const char *words) {
    assert_non_null(error);
    assert_int_equal(fatbin_error_code(error), code);
    assert_non_null(strstr(fatbin_error_message(error), words));
    fatbin_error_free(error);
}

static void a_fault_is_located_in_the_front_ends_words(void **state) {
    uint32_t sums[THREADS - 1];
    expect_error(launch(*state, load(*state, &triangle), sizeof sums, sums), FATBIN_ERR_FAULT,
                 "thread (69,0,0): block 2: global-out-of-bounds");
}

static void operands_of_the_wrong_width_never_reach_a_handler(void **state) {
    const recipe wrong = {{1, (const uint32_t[]){0, 0}}, emit_wrong_width};
    uint32_t unused;
    expect_error(launch(*state, load(*state, &wrong), sizeof unused, &unused),
                 FATBIN_ERR_UNSUPPORTED, "operands that do not fit the operation ADD_64");
}

static void the_dump_lists_each_operation(void **state) {
    ptxa_kernel *kernel = load(*state, &triangle);
    const emu_kernel_resources *resources;
    assert_ok(emu_kernel_lower(kernel, &resources));
    text dump = {0};
    emu_dump_program(&dump, kernel->program);
    const char *at = text_string(&dump);
    const char *const names[] = {"ADD_32", "ADD_32", "LESS_U32", "BRANCH", "STORE_WORD", "EXIT"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        at = strstr(at + 1, names[i]);
        assert_non_null(at);
    }
    text_free(&dump);
}

static int create_device(void **state) {
    assert_ok(ptxa_device_create(NULL, (ptxa_device **)state));
    return 0;
}

static int destroy_device(void **state) {
    ptxa_device_destroy(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_with_a_divergent_loop_runs),
        cmocka_unit_test(a_fault_is_located_in_the_front_ends_words),
        cmocka_unit_test(operands_of_the_wrong_width_never_reach_a_handler),
        cmocka_unit_test(the_dump_lists_each_operation),
    };
    return cmocka_run_group_tests(tests, create_device, destroy_device);
}
