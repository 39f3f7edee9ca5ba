"""ldmatrix and its kin, and mma."""

from itertools import product

from operands import random_rows

from .form import ROUNDINGS, Form, family, op, size, tolerance, vector
from .memory import private_cell


@family
def matrix_move():
    # Shared memory holds one 16-byte row for each thread; lane n names the row of lane 13n + 5.
    prepare = [
        *private_cell("shared", 16, 64),
        "mad.lo.u32 %r0, %t, 13, 5",
        "lop3.b32 %r0, %r0, %t, 31, 0xe4",
        "mov.u32 %r1, cells",
        "mad.lo.u32 %r1, %r0, 16, %r1",
        "bar.sync 0",
    ]
    for count, transpose, space in product((1, 2, 4), ("", ".trans"), (".shared", "")):
        shape = f"sync.aligned.m8n8.x{count}{transpose}{space}.b16"
        row = "[%r1]" if space else "[%x2]"
        body = prepare + ([] if space else ["cvt.u64.u32 %x2, %r1", "cvta.shared.u64 %x2, %x2"])
        yield Form(
            f"ldmatrix.{shape}",
            [*body, f"ldmatrix.{shape} {vector('d', count)}, {row}"],
            ["noise32"] * 4,
            ["b32"] * count,
            64,
        )
        yield Form(
            f"stmatrix.{shape}",
            [
                *body,
                f"stmatrix.{shape} {row}, {vector('a', count, 4)}",
                "bar.sync 0",
                f"ld.shared.v4.b32 {vector('d', 4)}, [%x0]",
            ],
            ["noise32"] * 8,
            ["b32"] * 4,
            64,
        )
    yield op("movmatrix.sync.aligned.m8n8.trans.b16", "b32", ["noise32"], 64)


@family
def mma():
    def form(opcode, note, kinds, counts, check="exact"):
        """kinds and counts describe the registers of A, B, C and D."""
        a, b, c, d = counts
        operands = (
            f"{vector('d', d)}, {vector('a', a)}, {vector('a', b, a)}, {vector('a', c, a + b)}"
        )
        ins = [kinds[0]] * a + [kinds[1]] * b + [kinds[2]] * c
        return op(
            f"mma.sync.aligned.{opcode}",
            [kinds[3]] * d,
            ins,
            64,
            note,
            operands,
            check=check,
            rows=random_rows,
        )

    def float_forms(shape, d, a, b, c, counts, suffix="", styles=("exact", "random", "special")):
        # The manual leaves the order and the rounding of the sums open, so these bounds are ours:
        # loose enough for any order, tight enough to catch a wrong fragment layout.
        power = {"f16": -4, "f32": -15, "f64": -44}[d]
        for style in styles:
            kinds = [f"{t} matrix {style}" for t in (a, b, c, d)]
            check = tolerance("tensor", d, absolute=power) if style == "random" else "exact"
            yield form(f"{shape}.{d}.{a}.{b}.{c}{suffix}", style, kinds, counts, check)

    for first, second, (d, c) in product(
        ("row", "col"), ("row", "col"), (("f16", "f16"), ("f32", "f16"), ("f32", "f32"))
    ):
        yield from float_forms(
            f"m8n8k4.{first}.{second}",
            d,
            "f16",
            "f16",
            c,
            (2, 2, 2 * size(c), 2 * size(d)),
            styles=("exact", "random"),
        )
    for k, (t, d) in product((8, 16), (("f16", "f16"), ("f16", "f32"), ("bf16", "f32"))):
        yield from float_forms(f"m16n8k{k}.row.col", d, t, t, d, (k // 4, k // 8, size(d), size(d)))
    for k in (4, 8):
        shape, counts = f"m16n8k{k}.row.col", (k // 2, k // 4, 4, 4)
        yield from float_forms(shape, "f32", "tf32", "tf32", "f32", counts)
        yield form(
            f"{shape}.f32.tf32.tf32.f32",
            "unrounded f32 inputs",
            ["f32 matrix random"] * 4,
            counts,
            tolerance("tensor", "f32", absolute=-15),
        )
    for a, b in product(("e4m3", "e5m2"), repeat=2):
        yield from float_forms(
            "m16n8k32.row.col", "f32", a, b, "f32", (4, 2, 4, 4), styles=("exact", "random")
        )
    for shape, counts in (
        ("m8n8k4", (1, 1, 2, 2)),
        ("m16n8k4", (2, 1, 4, 4)),
        ("m16n8k8", (4, 2, 4, 4)),
        ("m16n8k16", (8, 4, 4, 4)),
    ):
        yield from float_forms(f"{shape}.row.col", *["f64"] * 4, counts, styles=("exact", "random"))
        for rounding in ROUNDINGS:
            yield from float_forms(f"{shape}.row.col", *["f64"] * 4, counts, rounding, ("random",))

    # Integer products never round, so random values are checked exactly too.
    for bit_count, (m, words) in product((8, 4, 1), ((8, 1), (16, 1), (16, 2))):
        shape = f"m{m}n8k{128 * words // bit_count}.row.col"
        counts = (m // 8 * words, words, m // 4, m // 4)
        plain = ["noise32", "noise32", "s32", "s32"]
        if bit_count == 1:
            for name in ("and", "xor"):
                yield form(f"{shape}.s32.b1.b1.s32.{name}.popc", "", plain, counts)
            continue
        for a, b, finite in product("su", "su", ("", ".satfinite")):
            opcode = f"{shape}{finite}.s32.{a}{bit_count}.{b}{bit_count}.s32"
            if a == b:
                yield form(opcode, "random", plain, counts)
            yield form(
                opcode, "near overflow", ["noise32", "noise32", "s32 near limits", "s32"], counts
            )
