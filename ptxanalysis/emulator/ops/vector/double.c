/* Double precision. Unlike the narrower formats, it passes on the sign and payload of a NaN, and
 * each operation has its own order of preference among its operands. */
#include "emulator/ops/vector/float_lanes.h"
#include "emulator/ptx/compose.h"

EMU_WIDE_HANDLER(add) {
    vf64 a = get_f64(at, 0), b = get_f64(at, 1);
    put_u64(at, 0, with_nan_of(a + b, b, a, a));
}

EMU_WIDE_HANDLER(subtract) {
    vf64 a = get_f64(at, 0), b = get_f64(at, 1);
    put_u64(at, 0, with_nan_of(a - b, b, a, a));
}

EMU_WIDE_HANDLER(multiply) {
    vf64 a = get_f64(at, 0), b = get_f64(at, 1);
    put_u64(at, 0, with_nan_of(a * b, b, a, a));
}

EMU_WIDE_HANDLER(multiply_add) {
    put_u64(at, 0, fused_f64(get_f64(at, 0), get_f64(at, 1), get_f64(at, 2)));
}

EMU_WIDE_HANDLER(divide) {
    vf64 a = get_f64(at, 0), b = get_f64(at, 1);
    put_u64(at, 0, with_nan_of(a / b, a, b, b));
}

EMU_WIDE_HANDLER(reciprocal) {
    vf64 a = get_f64(at, 0);
    put_u64(at, 0, with_nan_of(1 / a, a, a, a));
}

EMU_WIDE_HANDLER(square_root) {
    vf64 a = get_f64(at, 0);
#if defined(X86)
    vf64 root = X86(sqrt_pd)(a);
#else
    vf64 root = {sqrt(a[0]), sqrt(a[1])};
#endif
    put_u64(at, 0, with_nan_of(root, a, a, a));
}

EMU_ROUNDED_HANDLER(add);
EMU_ROUNDED_HANDLER(subtract);
EMU_ROUNDED_HANDLER(multiply);
EMU_ROUNDED_HANDLER(multiply_add);
EMU_ROUNDED_HANDLER(divide);
EMU_ROUNDED_HANDLER(reciprocal);
EMU_ROUNDED_HANDLER(square_root);

EMU_WIDE_HANDLER(absolute) {
    vf64 a = get_f64(at, 0);
    put_u64(at, 0, with_nan_of(magnitude_f64(a), a, a, a));
}

EMU_WIDE_HANDLER(negate) {
    vf64 a = get_f64(at, 0);
    put_u64(at, 0, with_nan_of(-a, a, a, a));
}

EMU_WIDE_HANDLER(copy_sign) {
    put_u64(at, 0, (get_u64(at, 0) & SIGN_64) | (get_u64(at, 1) & ~SIGN_64));
}

/* Equal operands differ at most in the sign of a zero, and -0 is the lesser. */
EMU_OUTLINE vu64 extreme_of(vf64 a, vf64 b, bool is_max) {
    vf64 either = (vf64)(is_max ? (vu64)a & (vu64)b : (vu64)a | (vu64)b);
    vs64 takes_a = (is_max ? a > b : a < b) | is_nan_f64(b);
    return with_nan_of(select_f64(a == b, either, select_f64(takes_a, a, b)), b, b, b);
}

EMU_WIDE_HANDLER(extreme) {
    put_u64(at, 0, extreme_of(get_f64(at, 0), get_f64(at, 1), at->op->constant));
}

static const emu_form forms[] = {
    {"add[.rn].f64", "T = T T", .run = add},
    {"add(.rz|.rm|.rp).f64", "T = T T", .run = add_rounded},
    {"sub[.rn].f64", "T = T T", .run = subtract},
    {"sub(.rz|.rm|.rp).f64", "T = T T", .run = subtract_rounded},
    {"mul[.rn].f64", "T = T T", .run = multiply},
    {"mul(.rz|.rm|.rp).f64", "T = T T", .run = multiply_rounded},
    {"fma.rn.f64", "T = T T T", .run = multiply_add},
    {"fma(.rz|.rm|.rp).f64", "T = T T T", .run = multiply_add_rounded},
    {"mad" ANY_ROUNDING ".f64", "T = T T T", .run = multiply_add_rounded},
    {"div" ROUNDINGS ".f64", "T = T T", .run = divide_rounded},
    {"rcp" ROUNDINGS ".f64", "T = T", .run = reciprocal_rounded},
    {"sqrt" ROUNDINGS ".f64", "T = T", .run = square_root_rounded},
    {"abs.f64", "T = T", .run = absolute},
    {"neg.f64", "T = T", .run = negate},
    {"copysign.f64", "T = T T", .run = copy_sign},
    {"min.f64", "T = T T", .run = extreme},
    {"max.f64", "T = T T", .run = extreme, .constant = true},
};

EMU_FAMILY(double, "Double precision", forms);
