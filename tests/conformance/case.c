/* Comparing results with a recording, within the error bounds of the inexact forms. */
#include "case.h"

#include <math.h>
#include <string.h>

uint64_t little_endian(const unsigned char *bytes, size_t size) {
    uint64_t value = 0;
    while (size--)
        value = value << 8 | bytes[size];
    return value;
}

/* The value of a float's bits. Sets *ulp to the spacing of its format at that value. */
static double decode(const Format *f, uint64_t bits, double *ulp) {
    int top = (1 << f->exp_bits) - 1, exponent = (int)(bits >> f->man_bits) & top;
    uint64_t unit = UINT64_C(1) << f->man_bits, mantissa = bits & (unit - 1);
    *ulp = ldexp(1, (exponent ? exponent : 1) - top / 2 - f->man_bits);
    double magnitude = exponent == top ? (mantissa ? NAN : INFINITY)
                                       : (double)(mantissa + (exponent ? unit : 0)) * *ulp;
    return bits >> (f->exp_bits + f->man_bits) ? -magnitude : magnitude;
}

/* The bounds are around the true result, which the recording only approximates, so an absolute
 * or a relative bound is widened by one ulp: a correctly rounded result then passes. */
static bool within_bound(const Case *c, uint64_t want_bits, uint64_t got_bits) {
    double want_ulp, got_ulp;
    double want = decode(c->format, want_bits, &want_ulp),
           got = decode(c->format, got_bits, &got_ulp);
    if (isnan(want) || isnan(got))
        return isnan(want) && isnan(got);
    if (c->class == ANY_NAN)
        return want_bits == got_bits;
    if (isinf(want) || isinf(got)) /* an infinity is one ulp beyond the largest finite value */
        return (double)(want_bits > got_bits ? want_bits - got_bits : got_bits - want_bits) <=
               c->ulp;
    if (want == 0 && got == 0)
        return want_bits == got_bits || c->class == TENSOR;
    double ulp = want_ulp > got_ulp ? want_ulp : got_ulp, relative = c->rel * fabs(want);
    double bound = c->ulp ? c->ulp * ulp : (c->abs > relative ? c->abs : relative) + ulp;
    if ((want == 0 || got == 0) && !signbit(want) == !signbit(got) && strstr(c->title, ".ftz")) {
        /* One result may have fallen just short of the smallest normal value and been flushed. */
        double excess = fabs(want + got) - ldexp(ulp, c->format->man_bits);
        if (want_ulp == got_ulp && excess >= 0 && excess <= bound)
            return true;
    }
    return fabs(got - want) <= bound;
}

bool thread_passes(const Case *c, const unsigned char *want, const unsigned char *got,
                   bool is_strict) {
    if (!memcmp(want, got, c->out.stride))
        return true;
    if (c->class == EXACT || is_strict)
        return false;
    size_t size = (size_t)(1 + c->format->exp_bits + c->format->man_bits) / 8;
    for (size_t at = 0; at + size <= c->out.stride; at += size)
        if (!within_bound(c, little_endian(want + at, size), little_endian(got + at, size)))
            return false;
    return true;
}
