/* What every unit test includes: cmocka, and assertions on our errors. */
#ifndef TESTS_UNIT_SUPPORT_H
#define TESTS_UNIT_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fatbin/fatbin.h>

/* Fails the test with the error's message. */
#define assert_ok(error) assert_ok_at(error, __FILE__, __LINE__)
/* Wants an error with that code, whose message holds `part`, and frees it. */
#define assert_error(error, code, part) assert_error_at(error, code, part, __FILE__, __LINE__)

void assert_ok_at(fatbin_error *error, const char *file, int line);
void assert_error_at(fatbin_error *error, fatbin_errc code, const char *part, const char *file,
                     int line);

/* The next number of a seeded sequence (SplitMix64), for property tests. */
uint64_t next_random(uint64_t *state);

#endif
