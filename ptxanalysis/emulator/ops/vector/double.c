/* Double precision. Unlike the narrower formats, it passes on the sign and payload of a NaN, and
 * each operation has its own order of preference among its operands. */
#include "emulator/ops/vector/float_lanes.h"

EMU_WIDE_HANDLER(ADD_F64_PLAIN) {
    vf64 a = get_f64(at, 0), b = get_f64(at, 1);
    put_u64(at, 0, with_nan_of(a + b, b, a, a));
}

EMU_WIDE_HANDLER(SUBTRACT_F64_PLAIN) {
    vf64 a = get_f64(at, 0), b = get_f64(at, 1);
    put_u64(at, 0, with_nan_of(a - b, b, a, a));
}

EMU_WIDE_HANDLER(MULTIPLY_F64_PLAIN) {
    vf64 a = get_f64(at, 0), b = get_f64(at, 1);
    put_u64(at, 0, with_nan_of(a * b, b, a, a));
}

EMU_WIDE_HANDLER(MULTIPLY_ADD_F64_PLAIN) {
    put_u64(at, 0, fused_f64(get_f64(at, 0), get_f64(at, 1), get_f64(at, 2)));
}

EMU_WIDE_HANDLER(DIVIDE_F64_PLAIN) {
    vf64 a = get_f64(at, 0), b = get_f64(at, 1);
    put_u64(at, 0, with_nan_of(a / b, a, b, b));
}

EMU_WIDE_HANDLER(RECIPROCAL_F64_PLAIN) {
    vf64 a = get_f64(at, 0);
    put_u64(at, 0, with_nan_of(1 / a, a, a, a));
}

EMU_WIDE_HANDLER(SQUARE_ROOT_F64_PLAIN) {
    vf64 a = get_f64(at, 0);
#if defined(X86)
    vf64 root = X86(sqrt_pd)(a);
#else
    vf64 root = {sqrt(a[0]), sqrt(a[1])};
#endif
    put_u64(at, 0, with_nan_of(root, a, a, a));
}

EMU_ROUNDED_HANDLER(ADD_F64, ADD_F64_PLAIN)
EMU_ROUNDED_HANDLER(SUBTRACT_F64, SUBTRACT_F64_PLAIN)
EMU_ROUNDED_HANDLER(MULTIPLY_F64, MULTIPLY_F64_PLAIN)
EMU_ROUNDED_HANDLER(MULTIPLY_ADD_F64, MULTIPLY_ADD_F64_PLAIN)
EMU_ROUNDED_HANDLER(DIVIDE_F64, DIVIDE_F64_PLAIN)
EMU_ROUNDED_HANDLER(RECIPROCAL_F64, RECIPROCAL_F64_PLAIN)
EMU_ROUNDED_HANDLER(SQUARE_ROOT_F64, SQUARE_ROOT_F64_PLAIN)

EMU_WIDE_HANDLER(ABSOLUTE_F64) {
    vf64 a = get_f64(at, 0);
    put_u64(at, 0, with_nan_of(magnitude_f64(a), a, a, a));
}

EMU_WIDE_HANDLER(NEGATE_F64) {
    vf64 a = get_f64(at, 0);
    put_u64(at, 0, with_nan_of(-a, a, a, a));
}

EMU_WIDE_HANDLER(COPY_SIGN_F64) {
    put_u64(at, 0, (get_u64(at, 0) & SIGN_64) | (get_u64(at, 1) & ~SIGN_64));
}

/* Equal operands differ at most in the sign of a zero, and -0 is the lesser. */
EMU_OUTLINE vu64 extreme_of(vf64 a, vf64 b, bool is_max) {
    vf64 either = (vf64)(is_max ? (vu64)a & (vu64)b : (vu64)a | (vu64)b);
    vs64 takes_a = (is_max ? a > b : a < b) | is_nan_f64(b);
    return with_nan_of(select_f64(a == b, either, select_f64(takes_a, a, b)), b, b, b);
}

EMU_WIDE_HANDLER(MIN_MAX_F64) {
    put_u64(at, 0, extreme_of(get_f64(at, 0), get_f64(at, 1), at->op->min_max.is_max));
}
