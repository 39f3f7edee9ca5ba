/* Vector clocks, against plain arrays. */
#include "checkers/clock.h"
#include "support.h"

enum { CLOCKS = 6, ACTORS = 40 };

static void random_operations_match_arrays(void **state) {
    (void)state;
    uint64_t seed = 7;
    uint64_t actors[ACTORS];
    for (size_t i = 0; i < ACTORS; i++)
        actors[i] = i % 2 ? next_random(&seed) : i;
    clock_pool pool = {0};
    vector_clock *clocks[CLOCKS] = {0};
    uint32_t times[CLOCKS][ACTORS] = {0};
    for (size_t step = 0; step < 20000; step++) {
        size_t into = next_random(&seed) % CLOCKS;
        size_t from = next_random(&seed) % CLOCKS;
        size_t actor = next_random(&seed) % ACTORS;
        uint32_t time = (uint32_t)(next_random(&seed) % (step + 1));
        if (step % 11 == 0) {
            clock_clear(&pool, &clocks[into]);
            memset(times[into], 0, sizeof times[into]);
        } else if (step % 3 == 0) {
            clock_join(&pool, &clocks[into], clocks[from]);
            for (size_t a = 0; a < ACTORS; a++)
                times[into][a] = (uint32_t)max_u64(times[into][a], times[from][a]);
        } else {
            clock_raise(&pool, &clocks[into], actors[actor], time);
            times[into][actor] = (uint32_t)max_u64(times[into][actor], time);
        }
        for (size_t a = 0; a < ACTORS; a++) {
            assert_int_equal(clock_time_of(clocks[into], actors[a]), times[into][a]);
            assert_int_equal(clock_time_of(clocks[from], actors[a]), times[from][a]);
        }
    }
    assert_in_range(pool.memory.total, 1, 64 * KIB); /* dropped nodes are used again */
    arena_free(&pool.memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_operations_match_arrays)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
