"""Loads, stores, addresses and atomics."""

from itertools import product

from operands import random_rows

from .form import (
    BITS,
    HALVES,
    PREAMBLES,
    SIGNED,
    UNSIGNED,
    Form,
    family,
    op,
    size,
    titled,
    vector,
    width,
)


def private_cell(space, byte_count, threads, generic=False):
    """Points %x0 at bytes in `space` that are this thread's alone and start as its input record.

    In global memory that is the input record itself, which is uploaded anew for every launch.
    """
    if space == "global":
        return ["mov.b64 %x0, %in" if generic else "cvta.to.global.u64 %x0, %in"]
    copies = threads if space == "shared" else 1
    body = [f".{space} .align 16 .b8 cells[{byte_count * copies}]", "mov.u64 %x0, cells"]
    if space == "shared":
        body.append(f"mad.wide.u32 %x0, %t, {byte_count}, %x0")
    step = min(byte_count, 8)
    for offset in range(0, byte_count, step):
        body += [
            f"ld.b{8 * step} %x1, [%in+{offset}]",
            f"st.{space}.b{8 * step} [%x0+{offset}], %x1",
        ]
    return body + ([f"cvta.{space}.u64 %x0, %x0"] if generic else [])


def access_shapes(brief):
    """(type, vector length, register kind) of the loads and stores to try."""
    if brief:
        return [
            ("s8", 1, "b32"),
            ("u16", 1, "b32"),
            ("b32", 1, "b32"),
            ("f64", 1, "b64"),
            ("b32", 4, "b32"),
        ]
    shapes = []
    for t in ("b8", "u8", "s8", *BITS, *UNSIGNED, *SIGNED, "f32", "f64"):
        shapes += [
            (t, 1, r)
            for r in BITS
            if width(r) == max(width(t), 16) or (t[0] in "us" and width(r) > width(t))
        ]
    for t, length in product(("u8", "s8", "b16", "s16", "u32", "f32", "b64", "f64"), (2, 4)):
        if width(t) * length <= 128:
            shapes.append((t, length, f"b{max(width(t), 32 if t[0] == 's' else 16)}"))
    return shapes


def accesses(name, qualifiers, brief=False, note=""):
    """(title, opcode, byte offset, register kind, vector length) for each shape."""
    for t, length, kind in access_shapes(brief):
        opcode = f"{name}{qualifiers}{f'.v{length}' if length > 1 else ''}.{t}"
        wider = f"{kind} register" if width(kind) > max(width(t), 16) else ""
        offset = 16 - width(t) // 8 * length
        yield titled(opcode, ", ".join(filter(None, (wider, note)))), opcode, offset, kind, length


def operand_list(prefix, length, first=0):
    return vector(prefix, length, first) if length > 1 else f"%{prefix}{first}"


def spaces_and_qualifiers(extra):
    """(space, qualifiers, generic, shapes): every shape in each space, and a few for the rest."""
    for space in ("global", "shared", "local"):
        yield space, f".{space}", False, "all"
        yield space, "", True, "some"
    for qualifiers in extra:
        yield "shared" if "shared" in qualifiers else "global", qualifiers, False, "one"


@family
def load():
    extra = [
        ".global" + q
        for q in (
            ".ca",
            ".cg",
            ".cs",
            ".lu",
            ".cv",
            ".L1::evict_last",
            ".L1::no_allocate",
            ".L2::128B",
            ".nc.L1::no_allocate.L2::256B",
        )
    ]
    extra += [
        ".weak.global",
        ".volatile.global",
        ".volatile.shared",
        ".relaxed.gpu.global",
        ".acquire.sys.global",
        ".acquire.cta.shared",
        ".shared::cta",
        ".shared::cluster",
    ]
    for space, qualifiers, generic, shapes in [
        *spaces_and_qualifiers(extra),
        ("global", ".global.nc", False, "all"),
    ]:
        chosen = list(accesses("ld", qualifiers, shapes != "all", f"generic {space}" * generic))
        for title, opcode, offset, kind, length in chosen[2:3] if shapes == "one" else chosen:
            body = private_cell(space, 16, 32, generic)
            body.append(f"{opcode} {operand_list('d', length)}, [%x0+{offset}]")
            yield Form(title, body, ["noise64"] * 2, [kind] * length, 32)
    for space in ("global", "shared"):
        body = [
            *private_cell(space, 16, 32),
            f"ld.{space}.b128 %q0, [%x0]",
            "mov.b128 {%d0, %d1}, %q0",
        ]
        yield Form(f"ld.{space}.b128", body, ["noise64"] * 2, ["b64"] * 2, 32)
    for title, opcode, offset, kind, length in accesses("ldu", ".global", brief=True):
        body = [
            "ld.param.u64 %x0, [in]",
            "cvta.to.global.u64 %x0, %x0",
            f"{opcode} {operand_list('d', length)}, [%x0+{offset}]",
        ]
        yield Form(title, body, ["noise64"] * 2, [kind] * length, 32)
    body = [*private_cell("global", 16, 32), "add.u64 %x0, %x0, 16", "ld.global.b32 %d0, [%x0+-12]"]
    yield Form("ld.global.b32 [negative offset]", body, ["noise64"] * 2, ["b32"], 32)


@family
def store():
    extra = [".global" + q for q in (".wb", ".cg", ".cs", ".wt", ".L1::no_allocate")]
    extra += [
        ".weak.global",
        ".volatile.global",
        ".volatile.shared",
        ".relaxed.gpu.global",
        ".release.sys.global",
        ".release.cta.shared",
        ".shared::cta",
        ".shared::cluster",
    ]
    for space, qualifiers, generic, shapes in spaces_and_qualifiers(extra):
        chosen = list(accesses("st", qualifiers, shapes != "all", f"generic {space}" * generic))
        for title, opcode, offset, kind, length in chosen[2:3] if shapes == "one" else chosen:
            body = private_cell(space, 16, 32, generic)
            body += [
                f"{opcode} [%x0+{offset // 2 & -(16 - offset)}], {operand_list('a', length, 2)}",
                f"ld{'' if generic else '.' + space}.v2.b64 {{%d0, %d1}}, [%x0]",
            ]
            yield Form(
                title,
                body,
                ["noise64"] * 2 + [kind] * (16 // size(kind)),
                ["b64"] * 2,
                32,
                rows=random_rows,
            )
    for space in ("global", "shared"):
        body = [
            *private_cell(space, 16, 32),
            "mov.b128 %q0, {%a1, %a0}",
            f"st.{space}.b128 [%x0], %q0",
            f"ld.{space}.v2.b64 {{%d0, %d1}}, [%x0]",
        ]
        yield Form(f"st.{space}.b128", body, ["noise64"] * 2, ["b64"] * 2, 32)


GLOBAL_WORDS = ", ".join(hex(n * 0x9E3779B9 % 2**32) for n in range(1, 13))
PREAMBLES["address"] = f"""
.const .align 16 .b8 const_bytes[64] = {{{", ".join(str(n * 167 + 13 & 255) for n in range(64))}}};
.global .align 16 .u32 global_words[16] = {{{GLOBAL_WORDS}}};
.global .align 8 .f32 global_floats[4] = {{1.5, -0.1, 0f7F800000, 0f00000001}};
.global .align 8 .u64 global_pointer = generic(global_words) + 8;
"""


@family
def address():
    for title, opcode, offset, kind, length in accesses("ld", ".const"):
        body = [
            "mov.u64 %x0, const_bytes",
            "mad.wide.u32 %x0, %a0, 16, %x0",
            f"{opcode} {operand_list('d', length)}, [%x0+{offset}]",
        ]
        yield Form(title, body, ["small"], [kind] * length, 32)
    variables = {
        "global": "global_words",
        "const": "const_bytes",
        "shared": "cells",
        "local": "cells",
    }
    for space, variable in variables.items():
        declare = [f".{space} .align 16 .b8 cells[64]"] if variable == "cells" else []
        generic = [*declare, f"cvta.{space}.u64 %x0, {variable}", "mad.wide.u32 %x0, %a0, 4, %x0"]
        for tested in ("global", "const", "shared", "shared::cta", "shared::cluster", "local"):
            yield Form(
                f"isspacep.{tested} [{space} address]",
                [*generic, f"isspacep.{tested} %d0, %x0"],
                ["small"],
                ["pred"],
                32,
            )
        body = [
            *generic,
            f"cvta.to.{space}.u64 %x1, %x0",
            f"mov.u64 %x2, {variable}",
            "sub.u64 %d0, %x1, %x2",
        ]
        yield Form(f"cvta.to.{space}.u64 [round trip]", body, ["small"], ["b64"], 32)
        if not declare:
            yield Form(
                f"cvta.{space}.u64 [then a generic load]",
                [*generic, "ld.b32 %d0, [%x0]"],
                ["small"],
                ["b32"],
                32,
            )
            yield op(f"ld.{space}.b32", "b32", ["small"], 32, "by name", f"%d0, [{variable}+20]")
    for variable, stride in (("global_words", 20), ("global_floats", 4)):
        body = [
            f"mov.u64 %x0, {variable}",
            f"mad.wide.u32 %x0, %a0, {stride}, %x0",
            "ld.global.b32 %d0, [%x0]",
        ]
        yield Form(f"initialiser [{variable}]", body, ["small"], ["b32"], 32)
    yield Form(
        "initialiser [global_pointer]",
        ["ld.global.u64 %x0, [global_pointer]", "ld.b32 %d0, [%x0]"],
        ["small"],
        ["b32"],
        32,
    )
    for opcode in ("prefetch.L1", "prefetch.L2", "prefetchu.L1"):
        yield Form(opcode, [f"{opcode} [%in]", "mov.b32 %d0, %a0"], ["noise32"], ["b32"], 32)


ATOMIC_OPERATIONS = (
    [f"{name}.{t}" for name in ("and", "or", "xor", "exch") for t in ("b32", "b64")]
    + [f"{name}.{t}" for name in ("min", "max") for t in ("u32", "s32", "u64", "s64")]
    + [f"add.{t}" for t in ("u32", "s32", "u64", "f32", "f64")]
    + [f"add.noftz.{t}" for t in HALVES]
    + ["inc.u32", "dec.u32", "cas.b16", "cas.b32", "cas.b64"]
)


def uncontended(name, qualifiers, operation, space, threads):
    """Each thread updates a cell of its own. Results: the cell afterwards, then atom's result."""
    t, generic = operation.rsplit(".", 1)[1], space not in qualifiers
    values = "%a1, %a2" if "cas" in operation else "%a1"
    body = private_cell(space, size(t), threads, generic)
    body += [
        f"{name}{qualifiers}.{operation} {'%d1, ' * (name == 'atom')}[%x0], {values}",
        f"ld{'' if generic else '.' + space}.b{8 * size(t)} %d0, [%x0]",
    ]
    return Form(
        titled(f"{name}{qualifiers}.{operation}", f"generic {space}" * generic),
        body,
        [t] * (3 if "cas" in operation else 2),
        [t] * (2 if name == "atom" else 1),
        threads,
    )


def contended(name, operation, space):
    """All threads update one cell, with operands for which the order cannot matter."""
    t = operation.rsplit(".", 1)[1]
    bit_type = f"b{8 * size(t)}"
    if space == "shared":
        body = [".shared .align 8 .b8 cell[8]", "mov.u64 %x0, cell"]
    else:
        body = ["ld.param.u64 %x0, [in]", "cvta.to.global.u64 %x0, %x0"]
    kind = f"{t} whole" if "f" in t else "lane" if operation[:3] in ("inc", "dec") else t
    value = "37" if kind == "lane" else "%a1"
    body += [
        "setp.eq.u32 %p0, %t, 0",
        f"@%p0 st.{space}.{bit_type} [%x0], %a0",
        "bar.sync 0",
        f"@%a2 {name}.{space}.{operation} {'%d0, ' * (name == 'atom')}[%x0], {value}",
        "bar.sync 0",
        f"ld.volatile.{space}.{bit_type} %d0, [%x0]",
    ]
    if operation[:2] in ("an", "or"):  # one bit each, or the cell would always end up empty or full
        prepare = [
            "cvt.u32.u64 %r0, %a1" if t == "b64" else "mov.b32 %r0, %a1",
            f"rem.u32 %r0, %r0, {width(t) - 3}",
            f"shl.{t} %a1, 1, %r0",
        ]
        body = prepare + [f"not.{t} %a1, %a1"] * operation.startswith("and") + body
    return Form(
        f"{name}.{space}.{operation} [contended]",
        body,
        [kind, kind, "pred"],
        [t],
        64,
        rows=random_rows,
    )


@family
def atomic():
    for name, operation, space in product(("atom", "red"), ATOMIC_OPERATIONS, ("global", "shared")):
        order_matters = operation[:3] in ("exc", "cas")
        if name == "red" and order_matters:
            continue
        is_float = "f" in operation.rsplit(".", 1)[1]
        yield uncontended(name, f".{space}", operation, space, 256 if is_float else 128)
        if name == "atom":
            yield uncontended(name, "", operation, space, 128 if is_float else 32)
        if not order_matters:
            yield contended(name, operation, space)
    for order, scope in product(
        ("relaxed", "acquire", "release", "acq_rel"), ("cta", "cluster", "gpu", "sys")
    ):
        yield uncontended("atom", f".{order}.{scope}.global", "add.u32", "global", 32)
        if order in ("relaxed", "release"):
            yield uncontended("red", f".{order}.{scope}.shared::cta", "add.u32", "shared", 32)

    vectors = [("add", "f32", n) for n in (2, 4)]
    vectors += [
        (f"{name}.noftz", t, n)
        for name, t, n in product(("add", "min", "max"), HALVES, (2, 4, 8))
        if n * size(t) <= 16
    ]
    for name, (operation, t, n) in product(("atom", "red"), vectors):
        opcode = f"{name}.global.{operation}.v{n}.{t}"
        old = f"{vector('d', n, n)}, " if name == "atom" else ""
        body = ["cvta.to.global.u64 %x0, %in", f"{opcode} {old}[%x0], {vector('a', n, n)}"]
        body += [f"ld.global.b{8 * size(t)} %d{k}, [%x0+{k * size(t)}]" for k in range(n)]
        yield Form(opcode, body, [t] * 2 * n, [t] * (2 * n if old else n), 64)

    for space in ("global", "shared"):
        # %a4 decides whether the comparand is the cell's value or differs in its upper half.
        prepare = [
            "selp.b64 %x2, %a1, %a2, %a4",
            "mov.b128 %q1, {%a0, %x2}",
            "mov.b128 %q2, {%a2, %a3}",
        ]
        for operation, values in (("exch", "%q2"), ("cas", "%q1, %q2")):
            opcode = f"atom.{space}.{operation}.b128"
            body = (
                private_cell(space, 16, 32)
                + prepare
                + [
                    f"{opcode} %q0, [%x0], {values}",
                    "mov.b128 {%d2, %d3}, %q0",
                    f"ld.{space}.v2.b64 {{%d0, %d1}}, [%x0]",
                ]
            )
            yield Form(opcode, body, ["noise64"] * 4 + ["pred", "noise64"], ["b64"] * 4, 32)
    body = [
        ".shared .align 8 .b8 cell[8]",
        "st.shared.b64 [cell], 0",
        "bar.sync 0",
        "atom.shared.add.u32 %r0, [cell], 1",
        "mul.lo.u32 %r0, %r0, %r0",
        "red.shared.add.u32 [cell+4], %r0",
        "bar.sync 0",
        "ld.shared.v2.b32 {%d0, %d1}, [cell]",
    ]
    yield Form("atom.shared.add.u32 [every ticket once]", body, ["b32"], ["b32"] * 2, 96)
