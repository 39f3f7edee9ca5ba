/* Specs, their elements, .npy files and signatures. Floats' bits are those of IEEE 754, and .npy
 * files are laid out as numpy.lib.format describes. The tests run in a folder of their own. */
#include "support.h"

#include "base/common.h"
#include "emulator/core/emulator.h"
#include "runner/signature.h"
#include "spec/spec.h"

#include <ftw.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = P_tmpdir "/test_spec.XXXXXX";
static arena memory;
static spec opened; /* A launch's names borrow from it. */

static int set_up(void **state) {
    (void)state;
    return !mkdtemp(folder) || chdir(folder);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int tear_down(void **state) {
    (void)state;
    spec_close(&opened);
    arena_free(&memory);
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static const element_type *type(const char *name) {
    return element_type_named(name, strlen(name));
}

static void write_file(const char *path, const void *bytes, size_t size) {
    FILE *stream = fopen(path, "wb");
    assert_int_equal(fwrite(bytes, 1, size, stream), size);
    assert_int_equal(fclose(stream), 0);
}

static fatbin_error *read_spec(spec_launch *out) {
    spec_close(&opened);
    fatbin_error *error = spec_open("spec.json", &opened);
    return error ? error : spec_launch_read(&opened, 0, &memory, out);
}

static void write_spec(const spec_launch *launch) {
    json_t *object;
    assert_ok(spec_launch_write(launch, "spec.json", &object));
    json_t *launches = json_pack("[o]", object);
    FILE *stream = fopen("spec.json", "w");
    assert_ok(spec_print(stream, launches));
    assert_int_equal(fclose(stream), 0);
    json_decref(launches);
}

static uint64_t below(uint64_t *seed, uint64_t limit) {
    return next_random(seed) % limit;
}

/* Zeros, short lists and long ones are each written in their own way. */
static element_array random_array(uint64_t *seed, const element_type *of, uint64_t count) {
    element_array array;
    assert_ok(element_array_create(&memory, of, count, &array));
    for (uint64_t i = below(seed, 4) ? 0 : count; i < count; i++) {
        uint64_t edges[] = {0, UINT64_MAX, (uint64_t)1 << (8 * of->size - 1)};
        element_store(of, array.bytes, i, below(seed, 8) ? next_random(seed) : edges[i % 3]);
    }
    return array;
}

static launch_value random_value(uint64_t *seed, value_role role, const char *name) {
    static const char *const types[] = {"u8",  "s8",  "u16", "s16",  "u32", "s32",
                                        "u64", "s64", "f16", "bf16", "f32", "f64"};
    const element_type *of = type(types[below(seed, COUNT_OF(types))]);
    uint64_t count = role == VALUE_BY_VALUE ? 1 + below(seed, 3) : below(seed, 24);
    launch_value value = {name, role, random_array(seed, of, count)};
    /* A lone scalar is always spelt out, and the spelling of a NaN has no sign or payload. */
    if (role == VALUE_BY_VALUE && count == 1 &&
        isnan(element_as_double(of, element_load(of, value.contents.bytes, 0))))
        assert_ok(element_fill(of, "nan", 0, value.contents.bytes, 1));
    if (role != VALUE_BY_VALUE && below(seed, 2))
        value.expected = random_array(seed, of, count).bytes;
    value.is_heap = role == VALUE_BUFFER && below(seed, 2);
    value.expects_addresses = value.expected && below(seed, 2);
    return value;
}

static void assert_same_value(const launch_value *a, const launch_value *b) {
    assert_string_equal(a->name, b->name);
    assert_int_equal(a->role, b->role);
    assert_ptr_equal(a->contents.type, b->contents.type);
    assert_int_equal(a->contents.size, b->contents.size);
    assert_memory_equal(a->contents.bytes, b->contents.bytes, a->contents.size);
    assert_int_equal(!a->expected, !b->expected);
    assert_memory_equal(a->expected, b->expected, a->expected ? a->contents.size : 0);
    assert_true(a->is_heap == b->is_heap && a->expects_addresses == b->expects_addresses);
    assert_int_equal(a->pointer_count, b->pointer_count);
    assert_memory_equal(a->pointers, b->pointers, a->pointer_count * sizeof *a->pointers);
}

static void test_a_launch_is_read_back_as_it_was_written(void **state) {
    (void)state;
    static const char *const names[] = {"a", "b\"\\", "\xc3\xa9", "d", "buffer", "variable"};
    enum { VALUES = COUNT_OF(names), ARGUMENTS = VALUES - 2 };
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        launch_value values[VALUES];
        value_pointer pointers[VALUES];
        for (size_t i = 0; i < VALUES; i++) {
            value_role role = i < ARGUMENTS && below(&seed, 2) ? VALUE_BY_VALUE : VALUE_BUFFER;
            values[i] = random_value(&seed, i == VALUES - 1 ? VALUE_VARIABLE : role, names[i]);
            pointers[i] = (value_pointer){values[i].contents.size - 8, ARGUMENTS + below(&seed, 2),
                                          below(&seed, 99)};
            values[i].pointers = &pointers[i];
            values[i].pointer_count = values[i].contents.size >= 8 && below(&seed, 2);
        }
        spec_launch written = {"_Z1kv", {sizeof written.shape}, values, ARGUMENTS, VALUES}, read;
        for (size_t axis = 0; axis < 3; axis++) {
            written.shape.grid[axis] = 1 + below(&seed, INT32_MAX);
            written.shape.block[axis] = 1 + below(&seed, 1024);
        }
        written.shape.dynamic_shared = below(&seed, 99999);
        written.shape.cooperative = below(&seed, 2);
        write_spec(&written);
        assert_ok(read_spec(&read));
        assert_string_equal(read.entry, written.entry);
        assert_memory_equal(&read.shape, &written.shape, sizeof read.shape);
        assert_true(read.argument_count == ARGUMENTS && read.value_count == VALUES);
        for (size_t i = 0; i < VALUES; i++)
            assert_same_value(&values[i], &read.values[i]);
    }
}

/* These specs are typed with ' for ". */
static fatbin_error *read_typed(const char *typed, size_t length, spec_launch *out) {
    char *json = arena_strndup(&memory, typed, length);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    write_file("spec.json", json, length);
    return read_spec(out);
}

#define WITH(value) "{'entry': 'k', 'arguments': [{" value "}]}"

static void test_an_output_starts_as_zeros_and_any_cut_of_its_spec_is_an_error(void **state) {
    (void)state;
    static const char typed[] =
        WITH("'kind': 'output', 'type': 's16', 'values': [[1], [-2]], 'relative': 0.5");
    spec_launch launch;
    for (size_t length = 0; length < strlen(typed); length++)
        assert_error(read_typed(typed, length, &launch), FATBIN_ERR_SYNTAX, "spec.json: line 1");
    assert_ok(read_typed(typed, strlen(typed), &launch));
    assert_memory_equal(launch.values->contents.bytes, "\0\0\0\0", 4);
    assert_memory_equal(launch.values->expected, "\1\0\xfe\xff", 4);
    assert_true(launch.values->relative == 0.5 && launch.values->absolute == 0);
}

static void test_a_wrong_spec_says_what_is_wrong(void **state) {
    (void)state;
    static const char *const specs[][2] = {
        {"[]", "no spec"},
        {"{'schema': 2, 'launches': []}", "\"schema\" is not 1"},
        {"{'schema': 1, 'launches': [{}]}", "launch 0: \"entry\""},
        {"{'entry': 'k', 'blocks': 1}", "did you mean \"block\""},
        {"{'entry': 'k', 'grid': [1, 0]}", "\"grid\" must be"},
        {"{'entry': 'k', 'grid': [1, 1, 1, 1]}", "\"grid\" must be"},
        {WITH("'type': 'f8', 'count': 1"), "argument 0: \"type\" must be"},
        {WITH("'type': 'u8', 'fill': 1"), "size is missing"},
        {WITH("'type': 'u8', 'values': [1, 256]"), "element 1: 256 does not fit"},
        {WITH("'type': 'u8', 'values': [1], 'fill': 1"), "only one of"},
        {WITH("'type': 'u8', 'count': 2, 'expected': [1]"), "1 elements, where 2"},
        {WITH("'type': 'u16', 'count': 2, 'bytes': 2"), "disagree"},
        {WITH("'type': 'u64', 'count': 1, 'pointers': [{'to': 'x'}]"), "\"to\" must name"},
        {WITH("'name': 'x', 'type': 'u64', 'count': 1, 'pointers': [{'at': 1, 'to': 'x'}]"),
         "no 8 bytes at 1"},
    };
    spec_launch launch;
    for (size_t i = 0; i < COUNT_OF(specs); i++)
        assert_error(read_typed(specs[i][0], strlen(specs[i][0]), &launch), FATBIN_ERR_ARGUMENT,
                     specs[i][1]);
    static const char lost[] = WITH("'file': 'lost.bin'");
    assert_error(read_typed(lost, strlen(lost), &launch), FATBIN_ERR_IO, "lost.bin");
}

static void test_elements_are_parsed_and_spelt(void **state) {
    (void)state;
    static const struct {
        const char *type, *typed;
        uint64_t bits;
        const char *spelt;
    } elements[] = {
        {"s8", "-128", 0x80, "-128"},
        {"i32", "0xffffffff", 0xffffffff, "-1"},
        {"b16", "1e3", 1000, "1000"},
        {"u64", "18446744073709551615", UINT64_MAX, "18446744073709551615"},
        {"f16", "65504", 0x7bff, "65504"},
        {"f16", "2049", 0x6800, "2048"}, /* A tie goes to the even neighbour. */
        {"f16", "6e-8", 0x0001, "6e-08"},
        {"bf16", "3.14159", 0x4049, "3.14"},
        {"f32", "0.1", 0x3dcccccd, "0.1"},
        {"f32", "-inf", 0xff800000, "-inf"},
        {"f64", "-0.0", 0x8000000000000000, "-0"},
    };
    uint64_t bits;
    for (size_t i = 0; i < COUNT_OF(elements); i++) {
        text spelt = {0};
        assert_ok(element_parse(type(elements[i].type), elements[i].typed, &bits));
        assert_int_equal(bits, elements[i].bits);
        element_spell(&spelt, type(elements[i].type), bits);
        assert_string_equal(text_string(&spelt), elements[i].spelt);
        text_free(&spelt);
    }
    static const char *const misfits[][2] = {{"s8", "128"},    {"u32", "-1"},
                                             {"s32", "1.5"},   {"u64", "18446744073709551616"},
                                             {"f16", "65520"}, {"f64", "1e309"}};
    for (size_t i = 0; i < COUNT_OF(misfits); i++)
        assert_error(element_parse(type(misfits[i][0]), misfits[i][1], &bits), FATBIN_ERR_ARGUMENT,
                     "does not fit");
    assert_error(element_parse(type("f32"), "1x", &bits), FATBIN_ERR_ARGUMENT, "not a number");
}

#define HEADER(descr, order, shape) \
    "{'descr': '" descr "', 'fortran_order': " order ", 'shape': " shape ", }"

enum { NPY_DATA = 128, NPY_SIZE = NPY_DATA + 4 };

/* Lays out a file of that version with four bytes of data. */
static char *npy(int version, const char *header, const char *data) {
    int start = version == 1 ? 10 : 12;
    char *file = arena_alloc(&memory, NPY_SIZE, 1);
    snprintf(file, NPY_SIZE, "\x93NUMPY%c%c%c", version, 0, NPY_DATA - start);
    snprintf(file + start, NPY_SIZE - start, "%-*s\n", NPY_DATA - start - 1, header);
    memcpy(file + NPY_DATA, data, 4); // NOLINT(bugprone-not-null-terminated-result)
    return file;
}

static fatbin_error *read_npy(const char *file, size_t size, const char *as, element_array *out) {
    write_file("array.npy", file, size);
    return array_read_file(&memory, "array.npy", as ? type(as) : NULL, out);
}

static void test_npy_files_are_read_and_written_as_numpy_lays_them_out(void **state) {
    (void)state;
    const struct {
        const char *file, *as, *written;
    } files[] = {
        {npy(1, HEADER("<f2", "False", "(1, 2)"), "abcd")},
        {npy(1, HEADER("|u1", "False", "(4,)"), "abcd")},
        {npy(1, HEADER("<u4", "False", "()"), "abcd")},
        {npy(2, HEADER(">i2", "True", "(2,)"), "abcd"), NULL,
         npy(1, HEADER("<i2", "False", "(2,)"), "badc")},
        {npy(3, HEADER("<i4", "False", "(1,)"), "\xfe\xff\xff\xff"), "bf16",
         npy(1, HEADER("<f4", "False", "(1,)"), "\0\0\0\xc0")},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        element_array array;
        char written[2 * NPY_SIZE];
        assert_ok(read_npy(files[i].file, NPY_SIZE, files[i].as, &array));
        FILE *stream = fmemopen(written, sizeof written, "w");
        array_write_npy(stream, &array);
        assert_int_equal(ftell(stream), NPY_SIZE);
        assert_int_equal(fclose(stream), 0);
        assert_memory_equal(written, files[i].written ? files[i].written : files[i].file, NPY_SIZE);
    }
}

static void test_a_damaged_or_unsuitable_npy_file_is_an_error(void **state) {
    (void)state;
    static const struct {
        const char *header;
        fatbin_errc code;
        const char *part;
    } files[] = {
        {HEADER("<c8", "False", "(0,)"), FATBIN_ERR_UNSUPPORTED, "dtype '<c8'"},
        {HEADER("|u1", "True", "(2, 2)"), FATBIN_ERR_UNSUPPORTED, "Fortran order"},
        {HEADER("|u1", "False", "(-1,)"), FATBIN_ERR_DAMAGED, "no valid shape"},
        {HEADER("|u1", "False", "(4294967296, 4294967296)"), FATBIN_ERR_DAMAGED, "too large"},
        {HEADER("<u2", "False", "(2,)"), FATBIN_ERR_ARGUMENT, "25185 does not fit in u8"},
    };
    element_array array;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_error(read_npy(npy(1, files[i].header, "abcd"), NPY_SIZE, "u8", &array),
                     files[i].code, files[i].part);
    const char *whole = npy(1, HEADER("<u2", "False", "(2,)"), "abcd");
    for (size_t size = 0; size < NPY_SIZE; size++)
        assert_error(read_npy(whole, size, NULL, &array),
                     size < strlen("\x93NUMPY") ? FATBIN_ERR_FOREIGN : FATBIN_ERR_TRUNCATED,
                     "array.npy");
}

/* Each field is wanted as parameter+offset:type, with a star for a pointer. */
static signature assert_fields(const char *entry, const char *body, const char *wanted) {
    const char *ptx = arena_printf(&memory,
                                   ".version 8.0\n.target sm_80\n.address_size 64\n.entry %s {"
                                   ".reg .b64 %%x<4>; .reg .b32 %%r; .reg .f32 %%f; %s }",
                                   entry, body);
    ptxa_device *device;
    ptxa_module *module;
    signature s;
    text found = {0};
    assert_ok(ptxa_device_create(NULL, &device));
    assert_ok(ptxa_module_load(device, ptx, strlen(ptx), &module));
    assert_ok(signature_of_kernel(&memory, emu_kernel_at(module, 0), &s));
    for (const signature_field *f = s.fields; f < s.fields + s.field_count; f++)
        text_printf(&found, "%u+%u:%s%s ", f->parameter, (unsigned)f->offset, f->type->name,
                    f->is_pointer ? "*" : "");
    assert_string_equal(text_string(&found), wanted);
    text_free(&found);
    ptxa_device_destroy(device);
    return s;
}

static void test_a_signature_comes_from_the_cpp_name_or_else_from_the_code(void **state) {
    (void)state;
    signature s = assert_fields(
        "_Z1kiPKdmP6__half(.param .u32 a, .param .u64 b, .param .u64 c, .param .u64 d)", "",
        "0+0:s32 1+0:f64* 2+0:u64 3+0:f16* ");
    assert_string_equal(s.spellings[1], "double const*");
    assert_true(s.block_rank == 0 && !s.reads_clock);
    assert_fields("k(.param .u64 a, .param .u64 b)",
                  "ld.param.u64 %x0, [a]; ld.param.u64 %x1, [b]; shl.b64 %x2, %x0, 1;"
                  "add.u64 %x3, %x2, %x1; ld.global.s16 %r, [%x3];",
                  "0+0:u64 1+0:s16* ");
    s = assert_fields("k(.param .align 8 .b8 a[16])",
                      "ld.param.u64 %x0, [a+8]; ld.param.f32 %f, [a+4]; st.f32 [%x0], %f;"
                      "mov.u32 %r, %tid.y; mov.u32 %r, %ctaid.z; mov.u32 %r, %clock;",
                      "0+4:f32 0+8:f32* ");
    assert_true(s.block_rank == 2 && s.grid_rank == 3 && s.reads_clock);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_launch_is_read_back_as_it_was_written),
        cmocka_unit_test(test_an_output_starts_as_zeros_and_any_cut_of_its_spec_is_an_error),
        cmocka_unit_test(test_a_wrong_spec_says_what_is_wrong),
        cmocka_unit_test(test_elements_are_parsed_and_spelt),
        cmocka_unit_test(test_npy_files_are_read_and_written_as_numpy_lays_them_out),
        cmocka_unit_test(test_a_damaged_or_unsuitable_npy_file_is_an_error),
        cmocka_unit_test(test_a_signature_comes_from_the_cpp_name_or_else_from_the_code),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
