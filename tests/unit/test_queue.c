/* The order of work in the stand-in driver, as CUDA's documentation of streams gives it.
 *
 * Each piece of work adds its digit to one number, which then shows the order in which they ran.
 * A stream is held by a host function until the test lets it go, so nothing depends on timing. */
#include "support.h"

#include "cuda/driver.h"

#include <semaphore.h>

#define assert_done(call) assert_int_equal(call, CUDA_SUCCESS)
/* The host shares these words with a running kernel on purpose. */
#define RACES __attribute__((no_sanitize("thread")))

static const char ptx[] =
    ".version 8.0\n.target sm_80\n.address_size 64\n"
    ".entry add_digit(.param .u64 number, .param .u32 digit) {\n"
    "  .reg .b64 %a; .reg .b32 %n, %d; ld.param.u64 %a, [number]; ld.param.u32 %d, [digit];\n"
    "  ld.volatile.u32 %n, [%a]; mad.lo.u32 %n, %n, 10, %d; st.volatile.u32 [%a], %n; }\n"
    ".entry await(.param .u64 number, .param .u32 wanted) {\n"
    "  .reg .b64 %a; .reg .b32 %n, %w; .reg .pred %p;\n"
    "  ld.param.u64 %a, [number]; ld.param.u32 %w, [wanted]; st.volatile.u32 [%a+4], 1;\n"
    "  L: ld.volatile.u32 %n, [%a]; setp.ne.u32 %p, %n, %w; @%p bra L; }";

static CUcontext context;
static CUfunction adding, awaiting;
static CUstream blocking, other_blocking, non_blocking, other_non_blocking;
static CUevent event;
static CUdeviceptr address;
static volatile struct { uint32_t number, is_awaited; } * pinned;
static sem_t gate;

static int set_up(void **state) {
    (void)state;
    CUmodule module;
    assert_done(cuInit(0));
    assert_done(cuCtxCreate_v2(&context, 0, 0));
    assert_done(cuModuleLoadData(&module, ptx));
    assert_done(cuModuleGetFunction(&adding, module, "add_digit"));
    assert_done(cuModuleGetFunction(&awaiting, module, "await"));
    assert_done(cuStreamCreate(&blocking, 0));
    assert_done(cuStreamCreate(&other_blocking, 0));
    assert_done(cuStreamCreate(&non_blocking, CU_STREAM_NON_BLOCKING));
    assert_done(cuStreamCreate(&other_non_blocking, CU_STREAM_NON_BLOCKING));
    assert_done(cuEventCreate(&event, 0));
    assert_done(cuMemAllocHost_v2(&address, 64));
    pinned = (void *)address;
    pinned->number = pinned->is_awaited = 0;
    return sem_init(&gate, 0, 0);
}

static int tear_down(void **state) {
    (void)state;
    sem_post(&gate); /* A test that failed may have left a stream held. */
    assert_done(cuCtxDestroy_v2(context));
    return sem_destroy(&gate);
}

static void launch(CUstream stream, CUfunction kernel, CUdeviceptr at, uint32_t value) {
    assert_done(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&at, &value}, NULL));
}

static void add_digit(CUstream stream, uint32_t digit) {
    launch(stream, adding, address, digit);
}

RACES static void add_digit_on_host(void *digit) {
    pinned->number = pinned->number * 10 + (uint32_t)(uintptr_t)digit;
}

static void wait_at_gate(void *unused) {
    (void)unused;
    sem_wait(&gate);
}

static void hold(CUstream stream) {
    assert_done(cuLaunchHostFunc(stream, wait_at_gate, NULL));
}

/* Runs a kernel to its end past the held work, by when any work that was free to start has run. */
static void overtake(CUstream stream, uint32_t digit) {
    add_digit(stream, digit);
    assert_done(cuStreamSynchronize(stream));
}

static void release_and_expect(uint32_t number) {
    sem_post(&gate);
    assert_done(cuCtxSynchronize());
    assert_int_equal(pinned->number, number);
}

static void test_a_stream_runs_work_of_every_kind_in_order(void **state) {
    (void)state;
    hold(blocking);
    assert_done(cuMemsetD32Async(address, 1, 1, blocking));
    add_digit(blocking, 2);
    assert_done(cuLaunchHostFunc(blocking, add_digit_on_host, (void *)3));
    assert_done(cuMemcpyAsync(address + 8, address, 4, blocking));
    add_digit(blocking, 4);
    assert_int_equal(cuStreamQuery(blocking), CUDA_ERROR_NOT_READY);
    assert_int_equal(pinned->number, 0);
    release_and_expect(1234);
    assert_int_equal(pinned[1].number, 123);
    assert_done(cuStreamQuery(blocking));
}

static void test_streams_do_not_wait_for_each_other(void **state) {
    (void)state;
    hold(blocking);
    add_digit(blocking, 3);
    overtake(other_blocking, 1);
    overtake(CU_STREAM_PER_THREAD, 2);
    release_and_expect(123);
}

static void test_a_destroyed_stream_finishes_its_work(void **state) {
    (void)state;
    hold(blocking);
    add_digit(blocking, 1);
    assert_done(cuStreamDestroy_v2(blocking));
    release_and_expect(1);
}

static void test_an_event_orders_two_streams(void **state) {
    (void)state;
    assert_done(cuStreamWaitEvent(non_blocking, event, 0)); /* It has no record to wait for yet. */
    hold(blocking);
    add_digit(blocking, 3);
    assert_done(cuEventRecord(event, blocking));
    overtake(non_blocking, 1);
    assert_done(cuStreamWaitEvent(non_blocking, event, 0));
    add_digit(non_blocking, 4);
    overtake(other_non_blocking, 2);
    assert_int_equal(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    release_and_expect(1234);
    assert_done(cuEventQuery(event));
}

static void test_a_wait_keeps_the_record_that_it_saw(void **state) {
    (void)state;
    hold(blocking);
    add_digit(blocking, 3);
    assert_done(cuEventRecord(event, blocking));
    assert_done(cuStreamWaitEvent(non_blocking, event, 0));
    add_digit(non_blocking, 4);
    add_digit(other_non_blocking, 1);
    assert_done(cuEventRecord(event, other_non_blocking));
    assert_done(cuEventSynchronize(event));
    assert_int_equal(pinned->number, 1);
    overtake(other_non_blocking, 2);
    release_and_expect(1234);
}

static void test_the_legacy_stream_waits_for_blocking_streams(void **state) {
    (void)state;
    hold(blocking);
    add_digit(blocking, 2);
    assert_int_equal(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
    add_digit(NULL, 3);
    add_digit(other_blocking, 4);
    overtake(non_blocking, 1);
    release_and_expect(1234);
}

static void test_blocking_streams_wait_for_the_legacy_stream(void **state) {
    (void)state;
    hold(CU_STREAM_LEGACY);
    add_digit(blocking, 2);
    add_digit(NULL, 3);
    add_digit(CU_STREAM_PER_THREAD, 4);
    overtake(non_blocking, 1);
    release_and_expect(1234);
}

static void test_the_legacy_stream_does_not_wait_for_other_streams(void **state) {
    (void)state;
    hold(non_blocking);
    add_digit(non_blocking, 2);
    overtake(NULL, 1);
    release_and_expect(12);
}

static void test_a_kernel_or_a_stream_may_wait_for_a_later_kernel(void **state) {
    (void)state;
    launch(blocking, awaiting, address, 12);
    add_digit(blocking, 3);
    assert_done(cuStreamWaitValue32_v2(non_blocking, address, 1, CU_STREAM_WAIT_VALUE_EQ));
    add_digit(non_blocking, 2);
    add_digit(other_blocking, 1);
    release_and_expect(123);
}

RACES static void test_a_kernel_may_wait_for_the_host(void **state) {
    (void)state;
    launch(blocking, awaiting, address, 1);
    add_digit(blocking, 2);
    do
        assert_int_equal(cuStreamQuery(blocking), CUDA_ERROR_NOT_READY);
    while (!pinned->is_awaited);
    add_digit_on_host((void *)1);
    release_and_expect(12);
}

static void try_to_synchronise(void *result) {
    *(CUresult *)result = cuCtxSynchronize();
}

static void test_a_host_function_may_not_call_cuda(void **state) {
    (void)state;
    CUresult result = CUDA_SUCCESS;
    assert_done(cuLaunchHostFunc(blocking, try_to_synchronise, &result));
    assert_done(cuStreamSynchronize(blocking));
    assert_int_equal(result, CUDA_ERROR_NOT_PERMITTED);
}

static void keep_status(CUstream stream, CUresult status, void *kept) {
    (void)stream;
    *(CUresult *)kept = status;
}

/* After an error a callback is still called, and is told of it, but a host function is not. */
static void test_a_fault_stops_later_work_and_sticks(void **state) {
    (void)state;
    CUresult before = CUDA_ERROR_NOT_READY, after = CUDA_ERROR_NOT_READY;
    hold(blocking);
    add_digit(blocking, 1);
    assert_done(cuStreamAddCallback(blocking, keep_status, &before, 0));
    launch(blocking, adding, 0, 0);
    add_digit(blocking, 2);
    assert_done(cuMemsetD32Async(address, 3, 1, blocking));
    assert_done(cuLaunchHostFunc(blocking, add_digit_on_host, (void *)4));
    assert_done(cuStreamAddCallback(blocking, keep_status, &after, 0));
    sem_post(&gate);
    assert_int_equal(cuStreamSynchronize(blocking), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_int_equal(pinned->number, 1);
    assert_done(before);
    assert_int_equal(after, CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_int_equal(cuStreamQuery(non_blocking), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_int_equal(cuMemAlloc_v2(&address, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
}

#define IN_CONTEXT(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_CONTEXT(test_a_stream_runs_work_of_every_kind_in_order),
        IN_CONTEXT(test_streams_do_not_wait_for_each_other),
        IN_CONTEXT(test_a_destroyed_stream_finishes_its_work),
        IN_CONTEXT(test_an_event_orders_two_streams),
        IN_CONTEXT(test_a_wait_keeps_the_record_that_it_saw),
        IN_CONTEXT(test_the_legacy_stream_waits_for_blocking_streams),
        IN_CONTEXT(test_blocking_streams_wait_for_the_legacy_stream),
        IN_CONTEXT(test_the_legacy_stream_does_not_wait_for_other_streams),
        IN_CONTEXT(test_a_kernel_or_a_stream_may_wait_for_a_later_kernel),
        IN_CONTEXT(test_a_kernel_may_wait_for_the_host),
        IN_CONTEXT(test_a_host_function_may_not_call_cuda),
        IN_CONTEXT(test_a_fault_stops_later_work_and_sticks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
