/* One case of the conformance suite, and what counts as passing it. */
#ifndef CONFORMANCE_CASE_H
#define CONFORMANCE_CASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A thread's input or output: naturally aligned fields, as in a C struct. */
typedef struct {
    char sizes[64]; /* one digit for each field */
    size_t offsets[64], stride;
} Record;

typedef enum { EXACT, ANY_NAN, APPROX, TENSOR } Class;
typedef struct {
    const char *name;
    int exp_bits, man_bits;
} Format;

typedef struct {
    char family[32], kernel[128], title[128];
    unsigned threads;
    size_t input_offset;
    Record in, out;
    Class class;
    const Format *format; /* of the results of an inexact class */
    double ulp, abs, rel; /* its error bounds; zero where there is none */
} Case;

uint64_t little_endian(const unsigned char *bytes, size_t size);

/* Compares one thread's output with the recording. If `is_strict`, error bounds do not apply. */
bool thread_passes(const Case *c, const unsigned char *want, const unsigned char *got,
                   bool is_strict);

#endif
