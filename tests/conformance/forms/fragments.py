"""wmma, sparse mma, and sums at the limits of the formats."""

from itertools import product

from operands import random_rows

from .form import Form, family, op, vector
from .memory import private_cell

ELEMENT_BITS = {
    "f16": 16,
    "bf16": 16,
    "tf32": 32,
    "f32": 32,
    "s32": 32,
    "f64": 64,
    "s8": 8,
    "u8": 8,
    "s4": 4,
    "u4": 4,
    "b1": 1,
}
SQUARE_AND_OBLONG = ((16, 16, 16), (8, 32, 16), (32, 8, 16))

# (types of A and B, types of C and D, shapes)
WMMA_KINDS = (
    (("f16",), ("f16", "f32"), SQUARE_AND_OBLONG),
    (("bf16",), ("f32",), SQUARE_AND_OBLONG),
    (("s8", "u8"), ("s32",), SQUARE_AND_OBLONG),
    (("tf32",), ("f32",), ((16, 16, 8),)),
    (("f64",), ("f64",), ((8, 8, 4),)),
    (("s4", "u4"), ("s32",), ((8, 8, 32),)),
    (("b1",), ("s32",), ((8, 8, 128),)),
)


def shape_name(shape):
    return "m{}n{}k{}".format(*shape)


def register_count(matrix, t, shape):
    m, n, k = shape
    if t == "f16" and matrix in "ab":
        return 8
    elements = {"a": m * k, "b": k * n}.get(matrix, m * n)
    return elements * ELEMENT_BITS[t] // (32 * max(32, ELEMENT_BITS[t]))


def register_kind(t, style):
    return "noise32" if t[0] in "su" or t == "b1" else f"{t} matrix {style}"


def fragment_transfers(matrix, t, shape):
    """Loads of one fragment, or stores if matrix is "d". The whole input buffer is the matrix."""
    count, word = register_count(matrix, t, shape), "b64" if t == "f64" else "b32"
    layouts = ("row", "col") if ELEMENT_BITS[t] >= 8 else ("row" if matrix == "a" else "col",)
    m, n, k = shape
    for layout, space in product(layouts, (".global", ".shared", "")):
        rows, columns = {"a": (m, k), "b": (k, n)}.get(matrix, (m, n))
        stride = (columns if layout == "row" else rows) + 128 // ELEMENT_BITS[t]
        tail = {".global": "", ".shared": ", %r0", "": f", {stride}"}[space]
        opcode = (
            f"wmma.{'store' if matrix == 'd' else 'load'}.{matrix}.sync.aligned.{layout}."
            f"{shape_name(shape)}{space}.{t}"
        )
        if space == ".shared":
            body = [
                *private_cell("shared", 64, 32),
                "bar.sync 0",
                "mov.u64 %x2, cells",
                f"mov.u32 %r0, {stride}",
            ]
        else:
            body = [f"ld.param.u64 %x2, [{'out' if matrix == 'd' else 'in'}]"]
        if matrix != "d":
            body.append(f"{opcode} {vector('d', count)}, [%x2]{tail}")
            yield Form(opcode, body, ["noise64"] * 8, [word] * count, 32, rows=random_rows)
            continue
        body.append(f"{opcode} [%x2], {vector('a', count)}{tail}")
        if space == ".shared":
            body += ["bar.sync 0"] + [f"ld.shared.b64 %d{n}, [%x0+{8 * n}]" for n in range(8)]
        else:
            body.append("exit")
        ins = ["noise64"] * 8 if t == "f64" else ["noise32"] * 16
        yield Form(opcode, body, ins, ["b64"] * 8, 32, rows=random_rows)


def product_form(opcode, note, kinds, counts, tail="", more_ins=()):
    """kinds and counts describe the registers of A, B, C and D."""
    a, b, c, d = counts
    operands = (
        f"{vector('d', d)}, {vector('a', a)}, {vector('a', b, a)}, {vector('a', c, a + b)}{tail}"
    )
    ins = [kinds[0]] * a + [kinds[1]] * b + [kinds[2]] * c + list(more_ins)
    return op(opcode, [kinds[3]] * d, ins, 64, note, operands, rows=random_rows)


def wmma_products(t, c, d, shape):
    counts = [register_count(*pair, shape) for pair in zip("abcd", (t, t, c, d), strict=False)]
    kinds = [register_kind(x, "random") for x in (t, t, c, d)]
    types = f"{d}.{c}" if t == "f16" else f"{d}.{t}.{t}.{c}"
    layouts = product(("row", "col"), repeat=2) if ELEMENT_BITS[t] >= 8 else [("row", "col")]
    for first, second in layouts:
        start = f"sync.aligned.{first}.{second}.{shape_name(shape)}"
        for bit_operation in (".xor.popc", ".and.popc") if t == "b1" else ("",):
            yield product_form(f"wmma.mma{bit_operation}.{start}.{types}", "", kinds, counts)
        if first == second:
            continue
        if t[0] in "su":
            yield product_form(
                f"wmma.mma.{start}.{types}.satfinite",
                "",
                [*kinds[:2], "s32 near limits", "s32"],
                counts,
            )
        for rounding in (".rz", ".rm", ".rp") if t == "f64" else ():
            yield product_form(f"wmma.mma.{start}{rounding}.{types}", "", kinds, counts)


@family
def wmma():
    transfers = {}
    for factors, sums, shapes in WMMA_KINDS:
        for shape in shapes:
            for matrix, t in [*product("ab", factors), *product("cd", sums)]:
                transfers[matrix, t, shape] = True
            for t, c, d in product(factors, sums, sums):
                yield from wmma_products(t, c, d, shape)
    for transfer in transfers:
        yield from fragment_transfers(*transfer)


@family
def mma_limits():
    """Subnormals, overflow, zeros of both signs and far-apart exponents, bit for bit."""
    shapes = [
        (f"m16n8k{k}.row.col", d, t, t, d, (k // 4, k // 8, words, words))
        for k, (t, d, words) in product(
            (8, 16), (("f16", "f16", 2), ("f16", "f32", 4), ("bf16", "f32", 4))
        )
    ]
    shapes += [
        (f"m16n8k{k}.row.col", "f32", "tf32", "tf32", "f32", (k // 2, k // 4, 4, 4)) for k in (4, 8)
    ]
    shapes += [
        (f"m16n8k{k}.row.col", d, a, b, d, (k // 8, k // 16, words, words))
        for k, (a, b), (d, words) in product(
            (16, 32), (("e4m3", "e5m2"), ("e5m2", "e4m3")), (("f16", 2), ("f32", 4))
        )
    ]
    shapes += [
        (
            "m8n8k4.row.col",
            d,
            "f16",
            "f16",
            c,
            (2, 2, 4 if c == "f16" else 8, 4 if d == "f16" else 8),
        )
        for d, c in (("f16", "f16"), ("f32", "f16"), ("f32", "f32"))
    ]
    shapes += [
        ("m8n8k4.row.col", *["f64"] * 4, (1, 1, 2, 2)),
        ("m16n8k8.row.col", *["f64"] * 4, (4, 2, 4, 4)),
    ]
    mixes = (
        ("spread",) * 3,
        ("tiny", "tiny", "tiny"),
        ("tiny", "random", "tiny"),
        ("huge", "random", "huge"),
        ("zeros",) * 3,
        ("any",) * 3,
    )
    for (shape, d, a, b, c, counts), styles in product(shapes, mixes):
        kinds = [
            f"{t} matrix {style}"
            for t, style in zip((a, b, c, d), styles + styles[:1], strict=False)
        ]
        yield product_form(
            f"mma.sync.aligned.{shape}.{d}.{a}.{b}.{c}", " ".join(styles), kinds, counts
        )


@family
def mma_sparse():
    # (k, type, accumulator, registers of A, selectors)
    rows = [
        (k, t, d, k // 8, 64 // k)
        for k, (t, d) in product((16, 32), (("f16", "f16"), ("f16", "f32"), ("bf16", "f32")))
    ]
    rows += [(k, "tf32", "f32", k // 4, 32 // k) for k in (8, 16)]
    rows += [(k, t, "s32", k // 16, 64 // k) for k, t in product((32, 64), ("s8", "u8"))]
    for k, t, d, words, selectors in rows:
        sums = 2 if d == "f16" else 4
        kinds = [register_kind(x, "random") for x in (t, t, d, d)]
        metadata = "tf32 metadata" if t == "tf32" else "metadata"
        for selector in range(selectors):
            name = "mma.sp::ordered_metadata" if selector % 2 else "mma.sp"
            yield product_form(
                f"{name}.sync.aligned.m16n8k{k}.row.col.{d}.{t}.{t}.{d}",
                f"selector {selector}",
                kinds,
                (words, words, sums, sums),
                f", %a{2 * words + sums}, {selector}",
                [metadata],
            )
