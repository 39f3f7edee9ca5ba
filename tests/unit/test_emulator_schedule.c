/* Forward progress, deadlock, suspending launches, and blocks on threads. */
#include "emulated.h"

#include "base/common.h"

#include <stdio.h>

static const ptxa_device_opts schedules[] = {
    {0},
    {.flags = PTXA_DEVICE_SHUFFLE, .seed = 7},
    {.flags = PTXA_DEVICE_UNORDERED, .threads = 3},
};

static void test_a_spin_lock_is_passed_between_lanes_warps_and_blocks(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(schedules); i++) {
        emulated e = emulate(schedules[i], "",
                             "L: atom.acquire.gpu.cas.b32 %r0, [%words], 0, 1;"
                             "setp.ne.u32 %p0, %r0, 0; @%p0 bra L;"
                             "ld.u32 %r1, [%words+4]; add.u32 %r1, %r1, %i; st.u32 [%words+4], %r1;"
                             "atom.release.gpu.exch.b32 %r0, [%words], 0;"
                             "shfl.sync.bfly.b32 %r2, %t, 1, 31, -1; st.u32 [%own+8], %r2;");
        assert_runs(&e, 6, 320);
        assert_int_equal(e.words[1], 1919 * 1920 / 2);
        assert_int_equal(e.words[2 + 321], 0);
        assert_int_equal(e.words[2 + 322], 3);
        emulated_free(&e);
    }
}

/* Each waits for the one after it, so no fixed order of lanes, warps or blocks would end. */
static void test_threads_take_turns_in_reverse(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(schedules); i++) {
        emulated e = emulate(schedules[i], "",
                             "sub.u32 %r1, 799, %i; L: ld.acquire.gpu.u32 %r0, [%words];"
                             "setp.ne.u32 %p0, %r0, %r1; @%p0 bra L;"
                             "red.release.gpu.add.u32 [%words], 1;");
        assert_runs(&e, 20, 40);
        assert_int_equal(e.words[0], 800);
        emulated_free(&e);
    }
}

static void test_a_wait_that_counts_its_laps_still_lets_later_blocks_run(void **state) {
    (void)state;
    emulated e = emulate(schedules[0], "",
                         "red.add.u32 [%words], 1; mov.u32 %r1, 0;"
                         "L: add.u32 %r1, %r1, 1; nanosleep.u32 %r1; ld.volatile.u32 %r0, [%words];"
                         "setp.lt.u32 %p0, %r0, 100; @%p0 bra L; st.u32 [%own+4], %r0;");
    assert_runs(&e, 100, 1);
    assert_int_equal(e.words[1], 100);
    emulated_free(&e);
}

static void test_a_kernel_may_wait_for_the_host(void **state) {
    (void)state;
    emulated e = emulate(schedules[0], "",
                         "L: ld.volatile.u32 %r0, [%words]; setp.eq.u32 %p0, %r0, 0; @%p0 bra L;"
                         "st.u32 [%own+4], %r0;");
    emu_launch *launch = emulated_launch(&e, (ptxa_launch_opts){.grid = {3}, .block = {64}});
    assert_int_equal(emu_launch_run(launch), EMU_LAUNCH_STUCK);
    assert_int_equal(emu_launch_run(launch), EMU_LAUNCH_STUCK);
    e.words[0] = 5;
    assert_int_equal(emu_launch_run(launch), EMU_LAUNCH_DONE);
    assert_int_equal(e.words[192], 5);
    emu_launch_destroy(launch);
    emulated_free(&e);
}

static void test_a_loop_that_polls_and_gets_somewhere_is_no_deadlock(void **state) {
    (void)state;
    emulated e = emulate(schedules[0], "",
                         "L: { .reg .b32 v; atom.add.u32 v, [%words], 1; shr.u32 v, v, 14;"
                         "setp.eq.u32 %p0, v, 0; } @%p0 bra L;");
    assert_runs(&e, 1, 1);
    assert_int_equal(e.words[0], (1 << 14) + 1);
    emulated_free(&e);
}

static void test_a_wait_by_the_clock_is_a_deadlock_only_if_it_never_times_out(void **state) {
    (void)state;
    static const struct {
        const char *poll, *seconds;
        bool ends;
    } cases[] = {
        {"ld.volatile.u32 %r0, [%words];", "9", true},
        {"ld.volatile.u32 %r0, [%words];", "1000000000", false},
        {"mov.u32 %r0, 0;", "100", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char body[256];
        snprintf(body, sizeof body,
                 ".reg .u64 now; L: %s nanosleep.u32 1000000; mov.u64 now, %%globaltimer;"
                 "setp.lt.u64 %%p0, now, %s000000000; setp.eq.and.u32 %%p0, %%r0, 0, %%p0;"
                 "@%%p0 bra L;",
                 cases[i].poll, cases[i].seconds);
        emulated e = emulate(schedules[0], "", body);
        if (cases[i].ends)
            assert_runs(&e, 2, 32);
        else
            assert_faults(&e, 2, 32, EMU_FAULT_DEADLOCK, "polling memory");
        emulated_free(&e);
    }
}

static void test_lanes_meet_at_different_shuffles(void **state) {
    (void)state;
    emulated e = emulate(schedules[0], "",
                         "setp.lt.u32 %p0, %t, 16; @%p0 bra LOW; add.u32 %r1, %t, 100;"
                         "shfl.sync.bfly.b32 %r2, %r1, 16, 31, -1; st.u32 [%own], %r2; ret;"
                         "LOW: shfl.sync.idx.b32 %r9, %t, 0, 31, 0xffff;"
                         "shfl.sync.bfly.b32 %r3, %t, 17, 31, -1; st.u32 [%own], %r3;");
    assert_runs(&e, 1, 32);
    assert_int_equal(e.words[3], 118);
    assert_int_equal(e.words[19], 3);
    emulated_free(&e);
}

static void test_a_shuffle_from_a_lane_that_is_not_there_gives_zero(void **state) {
    (void)state;
    emulated e = emulate(schedules[0], "",
                         "add.u32 %r0, %i, 1; shfl.sync.down.b32 %r1, %r0, 4, 31, -1;"
                         "st.u32 [%own], %r1;");
    assert_runs(&e, 1, 64);
    assert_runs(&e, 1, 40);
    assert_int_equal(e.words[35], 40);
    assert_int_equal(e.words[36], 0);
    emulated_free(&e);
}

static void test_lanes_meet_again_after_a_cold_path_at_the_end(void **state) {
    (void)state;
    emulated e = emulate(schedules[0], "",
                         "setp.eq.u32 %p0, %t, 5; @%p0 bra COLD;"
                         "BACK: activemask.b32 %r0; st.u32 [%own], %r0; ret;"
                         "COLD: st.u32 [%words+256], 1; bra BACK;");
    assert_runs(&e, 1, 32);
    assert_int_equal(e.words[0], UINT32_MAX);
    assert_int_equal(e.words[5], UINT32_MAX);
    emulated_free(&e);
}

static void test_what_can_never_end_is_reported(void **state) {
    (void)state;
    static const struct {
        const char *body;
        emu_fault_kind kind;
        const char *part;
    } cases[] = {
        {"setp.lt.u32 %p0, %t, 32; @%p0 bar.sync 1; @!%p0 bar.sync 2;", EMU_FAULT_DEADLOCK,
         "32 threads from thread 32 at barrier 2 (PTX line 7)"},
        {"L: ld.volatile.u32 %r0, [%words]; setp.eq.u32 %p0, %r0, 0; @%p0 bra L;",
         EMU_FAULT_DEADLOCK, "polling memory (PTX line 7); and 1 other block"},
        {".shared .b32 s; L: ld.volatile.shared.u32 %r0, [s]; bar.sync 0;"
         "setp.eq.u32 %p0, %r0, 0; @%p0 bra L;",
         EMU_FAULT_DEADLOCK, "polling memory"},
        {"setp.lt.u32 %p0, %t, 7; @%p0 bar.warp.sync -1; barrier.sync 0;", EMU_FAULT_WARP_MASK,
         "7 threads from thread 0 at bar.warp.sync"},
        {"vote.sync.ballot.b32 %r0, %p0, 0xff;", EMU_FAULT_WARP_MASK, "lane 8 runs vote"},
        {"setp.lt.u32 %p0, %t, 7; @%p0 bar.sync 0; @!%p0 bar.sync 0;", EMU_FAULT_DIVERGENT_BARRIER,
         "lanes 0x0000007f of warp 0"},
        {"L: add.u32 %r0, %r0, 1; bra L;", EMU_FAULT_MAX_STEPS, "after 100000 steps"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        emulated e = emulate((ptxa_device_opts){.max_steps = 100000}, "", cases[i].body);
        assert_faults(&e, 2, 64, cases[i].kind, cases[i].part);
        emulated_free(&e);
    }
}

static void test_a_huge_grid_meets_the_limit_on_steps(void **state) {
    (void)state;
    emulated e = emulate((ptxa_device_opts){.max_steps = 200000, .threads = 2}, "", "");
    assert_faults(&e, INT32_MAX, 32, EMU_FAULT_MAX_STEPS, "steps");
    emulated_free(&e);
}

#define BUSY "mov.u32 %r9, 0; BUSY: add.u32 %r9, %r9, 1; setp.lt.u32 %p7, %r9, 300; @%p7 bra BUSY;"

static void test_threads_report_the_lowest_blocks_fault(void **state) {
    (void)state;
    emulated e =
        emulate((ptxa_device_opts){.threads = 4}, "", BUSY "setp.ge.u32 %p0, %b, 333; @%p0 trap;");
    for (int run = 0; run < 10; run++) {
        assert_faults(&e, 1000, 32, EMU_FAULT_TRAP, "trap");
        assert_int_equal(e.fault.block[0], 333);
    }
    emulated_free(&e);
}

static void test_threads_never_change_results(void **state) {
    (void)state;
    emulated sum = emulate((ptxa_device_opts){.threads = 4}, "",
                           BUSY "red.add.u32 [%words], %i; st.u32 [%own+4], %b;");
    assert_runs(&sum, 1000, 64);
    assert_int_equal(sum.words[0], 63999u * 32000u);
    assert_int_equal(sum.words[64000], 999);
    emulated_free(&sum);

    emulated tickets = emulate((ptxa_device_opts){.threads = 4}, "",
                               BUSY "atom.add.u32 %r0, [%words], 1; st.u32 [%own+4], %r0;");
    assert_runs(&tickets, 1000, 32);
    for (uint32_t i = 0; i < 32000; i++)
        assert_int_equal(tickets.words[1 + i], i);
    emulated_free(&tickets);
}

static void test_a_seed_changes_the_order_and_repeats(void **state) {
    (void)state;
    uint32_t firsts[3][64];
    for (size_t run = 0; run < COUNT_OF(firsts); run++) {
        emulated e = emulate((ptxa_device_opts){.flags = PTXA_DEVICE_SHUFFLE, .seed = run / 2}, "",
                             "atom.add.u32 %r0, [%words], 1; st.u32 [%own+4], %r0;");
        assert_runs(&e, 16, 128);
        assert_int_equal(e.words[0], 2048);
        for (size_t warp = 0; warp < 64; warp++)
            firsts[run][warp] = e.words[1 + 32 * warp];
        emulated_free(&e);
    }
    assert_memory_equal(firsts[0], firsts[1], sizeof firsts[0]);
    assert_memory_not_equal(firsts[0], firsts[2], sizeof firsts[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_spin_lock_is_passed_between_lanes_warps_and_blocks),
        cmocka_unit_test(test_threads_take_turns_in_reverse),
        cmocka_unit_test(test_a_wait_that_counts_its_laps_still_lets_later_blocks_run),
        cmocka_unit_test(test_a_kernel_may_wait_for_the_host),
        cmocka_unit_test(test_a_loop_that_polls_and_gets_somewhere_is_no_deadlock),
        cmocka_unit_test(test_a_wait_by_the_clock_is_a_deadlock_only_if_it_never_times_out),
        cmocka_unit_test(test_lanes_meet_at_different_shuffles),
        cmocka_unit_test(test_a_shuffle_from_a_lane_that_is_not_there_gives_zero),
        cmocka_unit_test(test_lanes_meet_again_after_a_cold_path_at_the_end),
        cmocka_unit_test(test_what_can_never_end_is_reported),
        cmocka_unit_test(test_a_huge_grid_meets_the_limit_on_steps),
        cmocka_unit_test(test_threads_report_the_lowest_blocks_fault),
        cmocka_unit_test(test_threads_never_change_results),
        cmocka_unit_test(test_a_seed_changes_the_order_and_repeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
