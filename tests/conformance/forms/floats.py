"""Floating point, comparison, selection and conversion."""

from itertools import cycle, product

from operands import KINDS

from .form import (
    BITS,
    FTZ,
    HALVES,
    INTEGER_ROUNDINGS,
    RELU,
    ROUNDINGS,
    SAT,
    SIGNED,
    UNSIGNED,
    family,
    op,
    size,
    tolerance,
    width,
)


def float_arithmetic(t, flags):
    for name, rounding, flag in product(("add", "sub", "mul"), ("", *ROUNDINGS), flags):
        yield op(f"{name}{rounding}{flag}.{t}", t, [t] * 2, 1024 if rounding else 256)
    for rounding, flag in product(ROUNDINGS, flags):
        yield op(f"fma{rounding}{flag}.{t}", t, [t] * 3, 1024)
        yield op(f"mad{rounding}{flag}.{t}", t, [t] * 3)
        if ".sat" not in flag:
            yield op(f"div{rounding}{flag}.{t}", t, [t] * 2, 1024)
            yield op(f"rcp{rounding}{flag}.{t}", t, [t], 512)
            yield op(f"sqrt{rounding}{flag}.{t}", t, [t], 512)
    yield op(f"copysign.{t}", t, [t] * 2)
    for test in ("finite", "infinite", "number", "notanumber", "normal", "subnormal"):
        yield op(f"testp.{test}.{t}", "pred", [t], 128)


def sign_and_order(t, ftz_choices):
    for name, ftz in product(("abs", "neg"), ftz_choices):
        yield op(f"{name}{ftz}.{t}", t, [t], 128)
    variants = ("",) if t == "f64" else ("", ".NaN", ".xorsign.abs", ".NaN.xorsign.abs")
    for name, ftz, variant in product(("min", "max"), ftz_choices, variants):
        yield op(f"{name}{ftz}{variant}.{t}", t, [t] * 2)


@family
def f32():
    yield from float_arithmetic("f32", ("", ".ftz", ".sat", ".ftz.sat"))
    yield from sign_and_order("f32", FTZ)


@family
def f64():
    yield from float_arithmetic("f64", ("",))
    yield from sign_and_order("f64", ("",))


def ftz_choices_of(t):
    return FTZ if t in ("f16", "f16x2", "f32") else ("",)


@family
def half():
    for t in HALVES:
        ftz_choices, sat_choices = ftz_choices_of(t), SAT if t[0] == "f" else ("",)
        for name, rounding, ftz, sat in product(
            ("add", "sub", "mul"), ("", ".rn"), ftz_choices, sat_choices
        ):
            yield op(f"{name}{rounding}{ftz}{sat}.{t}", t, [t] * 2, 1024 if rounding else 256)
        for ftz, clamp in product(ftz_choices, (*sat_choices, ".relu")):
            yield op(f"fma.rn{ftz}{clamp}.{t}", t, [t] * 3, 1024)
        yield from sign_and_order(t, ftz_choices)


@family
def approximate():
    """The bounds are the PTX manual's, except for f64, where it states none."""

    def approx(opcode, ins, note="", **bounds):
        t = opcode.rsplit(".", 1)[1]
        return op(opcode, t, ins, 1024, note, check=tolerance("approx", t, **bounds))

    for ftz in FTZ:
        yield approx(f"div.approx{ftz}.f32", ["f32"] * 2, ulp=2)
        yield approx(f"div.full{ftz}.f32", ["f32"] * 2, ulp=2)
        yield approx(f"rcp.approx{ftz}.f32", ["f32"], ulp=1)
        yield approx(f"sqrt.approx{ftz}.f32", ["f32"], relative=-23)
        yield approx(f"rsqrt.approx{ftz}.f32", ["f32"], relative=-22.9)
        yield approx(f"lg2.approx{ftz}.f32", ["f32"], absolute=-22, relative=-22)
        yield approx(f"ex2.approx{ftz}.f32", ["f32"], ulp=2)
        yield approx(f"ex2.approx{ftz}.f32", ["f32 within 152"], "within 152", ulp=2)
        for name in ("sin", "cos"):
            opcode = f"{name}.approx{ftz}.f32"
            yield approx(opcode, ["f32 within 2pi"], "within 2pi", absolute=-20.5)
            yield approx(opcode, ["f32 within 100pi"], "within 100pi", absolute=-14.7)
            yield approx(opcode, ["f32"], "unbounded", absolute=1)
    yield approx("rcp.approx.ftz.f64", ["f64"], relative=-19)
    yield approx("rsqrt.approx.ftz.f64", ["f64"], relative=-19)
    yield approx("rsqrt.approx.f64", ["f64"], ulp=2)
    for suffix in ("", " within 10"):
        note = suffix.strip()
        yield approx("tanh.approx.f32", ["f32" + suffix], note, relative=-11)
        for t in ("f16", "f16x2"):
            yield approx(f"tanh.approx.{t}", [t + suffix], note, absolute=-10.987)
            yield approx(f"ex2.approx.{t}", [t + suffix], note, relative=-9.9)
        for t in ("bf16", "bf16x2"):
            yield approx(f"tanh.approx.{t}", [t + suffix], note, absolute=-8)
            yield approx(f"ex2.approx.ftz.{t}", [t + suffix], note, relative=-7)


def comparisons(types):
    """Every (comparison, ftz, type) that the given types allow."""
    ordered = ("eq", "ne", "lt", "le", "gt", "ge")
    for t in types:
        if t in BITS:
            tests = ordered[:2]
        elif t in SIGNED:
            tests = ordered
        elif t in UNSIGNED:
            tests = (*ordered, "lo", "ls", "hi", "hs")
        else:
            tests = ordered + tuple(test + "u" for test in ordered) + ("num", "nan")
        yield from product(tests, ftz_choices_of(t), [t])


def combinations():
    """The ways to fold a predicate into a comparison. Forms take them in turn."""
    return cycle(
        [("and", ""), ("or", "!"), ("xor", ""), ("and", "!"), ("or", ""), ("xor", "!"), ("and", "")]
    )


SCALARS = BITS + UNSIGNED + SIGNED + ("f32", "f64")


@family
def setp():
    for (test, ftz, t), (combine, negate) in zip(
        comparisons(SCALARS + HALVES), combinations(), strict=False
    ):
        one, two = (["pred"], "%d0"), (["pred"] * 2, "%d0|%d1")
        outs, targets = two if t.endswith("x2") else one
        yield op(f"setp.{test}{ftz}.{t}", outs, [t, t], operands=f"{targets}, %a0, %a1")
        outs, targets = one if t in ("f16", "bf16") else two
        yield op(
            f"setp.{test}.{combine}{ftz}.{t}",
            outs,
            [t, t, "pred"],
            note=negate and "!c",
            operands=f"{targets}, %a0, %a1, {negate}%a2",
        )


@family
def select():
    results = {
        "f16": ("f16", "u16", "s16", "u32", "s32"),
        "f16x2": ("f16x2", "u32", "s32"),
        "bf16": ("u16", "s16", "u32", "s32"),
        "bf16x2": ("bf16x2", "u32", "s32"),
    }
    turns = {t: cycle(results.get(t, ("s32", "f32", "u32"))) for t in SCALARS + HALVES}
    for (test, ftz, t), (combine, negate) in zip(
        comparisons(SCALARS + HALVES), combinations(), strict=False
    ):
        first, second = next(turns[t]), next(turns[t])
        yield op(f"set.{test}{ftz}.{first}.{t}", first, [t, t])
        yield op(
            f"set.{test}.{combine}{ftz}.{second}.{t}",
            second,
            [t, t, "pred"],
            128,
            negate and "!c",
            f"%d0, %a0, %a1, {negate}%a2",
        )
    for d, (test, ftz, t) in product(
        ("f16", "bf16"), comparisons(("b16", "s32", "u64", "f32", "f64"))
    ):
        if test in ("eq", "lt", "geu") and not (ftz and d == "bf16"):
            yield op(f"set.{test}{ftz}.{d}.{t}", d, [t, t])
    for t in SCALARS:
        yield op(f"selp.{t}", t, [t, t, "pred"], 64)
        for ftz, selector in (("", "s32"), ("", "f32"), (".ftz", "f32")):
            yield op(
                f"slct{ftz}.{t}.{selector}", t, [selector, t, t], 64, operands="%d0, %a1, %a2, %a0"
            )


CVT_INTEGERS = ("u8", "s8", *UNSIGNED, *SIGNED)
CVT_FLOATS = ("f16", "bf16", "f32", "f64")


def cvt_flags(d, a):
    ftz_choices = FTZ if "f32" in (d, a) else ("",)
    sat_choices = ("",) if "bf16" in (d, a) else SAT
    return [ftz + sat for ftz, sat in product(ftz_choices, sat_choices)]


@family
def cvt_integer():
    for d, a in product(CVT_INTEGERS, CVT_INTEGERS):
        always_fits = width(d) >= width(a) if d[0] == a[0] else d[0] == "s" and width(d) > width(a)
        for sat in ("",) if always_fits else SAT:
            yield op(f"cvt{sat}.{d}.{a}", d, [a], 96)
        if width(d) < 32 and width(a) <= 32:
            yield op(f"cvt.{d}.{a}", "b32", ["b32"], 96, "32-bit registers")
    for d in ("u16", "s16"):
        yield op(f"cvt.pack.sat.{d}.s32", "b32", ["s32"] * 2)
    for d in ("u8", "s8", "u4", "s4", "u2", "s2"):
        yield op(f"cvt.pack.sat.{d}.s32.b32", "b32", ["s32"] * 3)


@family
def cvt_to_integer():
    for a, d, rounding in product(CVT_FLOATS, CVT_INTEGERS, INTEGER_ROUNDINGS):
        if a == "bf16" and width(d) == 8:
            continue
        for flags in cvt_flags(d, a):  # .sat changes nothing here, so fewer threads try it
            yield op(
                f"cvt{rounding}{flags}.{d}.{a}",
                d,
                [f"{a} to integer"],
                64 if ".sat" in flags else 192,
            )
    for a, d in product(("f32", "f64"), ("u8", "s8", "u16", "s16")):
        yield op(f"cvt.rzi.{d}.{a}", "b32", [f"{a} to integer"], 192, "32-bit register")


@family
def cvt_from_integer():
    for d, a, rounding in product(CVT_FLOATS, CVT_INTEGERS, ROUNDINGS):
        if d == "bf16" and width(a) == 8:
            continue
        for flags in cvt_flags(d, a):
            yield op(f"cvt{rounding}{flags}.{d}.{a}", d, [f"{a} to float"], 32 if flags else 128)


@family
def cvt_float():
    for d, a in product(CVT_FLOATS, CVT_FLOATS):
        if d == a:
            kind, roundings = f"{a} to integer", ("", *INTEGER_ROUNDINGS)
        elif f"{a} to {d}" in KINDS:
            kind, roundings = f"{a} to {d}", ROUNDINGS + (("",) if size(d) == size(a) else ())
        else:
            kind, roundings = a, ("",) + (ROUNDINGS if a == "bf16" else ())
        for rounding, flags in product(roundings, cvt_flags(d, a)):
            yield op(f"cvt{rounding}{flags}.{d}.{a}", d, [kind])
    for d, rounding, relu, finite in product(
        ("f16", "bf16"), (".rn", ".rz"), RELU, ("", ".satfinite")
    ):
        if relu or finite:
            yield op(f"cvt{rounding}{relu}{finite}.{d}.f32", d, [f"f32 to {d}"])
        yield op(f"cvt{rounding}{relu}{finite}.{d}x2.f32", "b32", [f"f32 to {d}"] * 2, 512)
    for modifiers in (".rna", ".rna.satfinite", ".rn", ".rz", ".rn.relu", ".rz.relu"):
        yield op(f"cvt{modifiers}.tf32.f32", "b32", ["f32 to tf32"])
    for small, relu in product(("e4m3", "e5m2"), RELU):
        yield op(f"cvt.rn.satfinite{relu}.{small}x2.f32", "b16", [f"f32 to {small}"] * 2, 1024)
        yield op(f"cvt.rn.satfinite{relu}.{small}x2.f16x2", "b16", [f"f16x2 to {small}"], 512)
        yield op(f"cvt.rn{relu}.f16x2.{small}x2", "b32", ["f8x2"])
