/* How the GPU's special function unit approximates. It cuts a function's domain into segments, and
 * evaluates a parabola on each: constant + slope * x + curve * x², for a 17-bit x in [0, 1), with a
 * square from which the lesser partial products are left out (Oberman and Siu, "A high-performance
 * area-efficient multifunction interpolator", 2005). The result is cut toward zero.
 *
 * The coefficients were fitted to an H100's results for every significand. Each fit comes out as
 * whole numbers, and reproduces them all. */
#ifndef PTXA_EMULATOR_OPS_QUADRATICS_H
#define PTXA_EMULATOR_OPS_QUADRATICS_H

#include <stdint.h>

typedef struct {
    _Alignas(16) int32_t constant; /* in units of 2^-27 */
    int32_t slope;                 /* these two in units of 2^-24 */
    int32_t curve;
} emu_quadratic;

extern const emu_quadratic emu_reciprocal_segments[128];      /* 1 / x on [1, 2) */
extern const emu_quadratic emu_reciprocal_root_segments[128]; /* on [1, 2), then on [2, 4) */
extern const emu_quadratic emu_root_segments[128];            /* on [1, 2), then on [2, 4) */
extern const emu_quadratic emu_power_segments[64];            /* 2^x on [0, 1) */
extern const emu_quadratic emu_logarithm_segments[64];        /* log2 x on [1, 2) */
extern const emu_quadratic emu_sine_segments[64];             /* on a quarter of a turn */
extern const emu_quadratic emu_tangent_segments[51];          /* tanh x on [2^-8, 8), by binade */

#endif
