"""Integers and bits."""

from itertools import product

from .form import BITS, SIGNED, UNSIGNED, WORDS, Form, family, op, registers, vector, width


@family
def integer():
    for t in UNSIGNED + SIGNED:
        for name in ("add", "sub", "mul.lo", "mul.hi", "div", "rem", "min", "max"):
            yield op(f"{name}.{t}", t, [t, t])
        for name in ("mad.lo", "mad.hi", "sad"):
            yield op(f"{name}.{t}", t, [t, t, t])
        if width(t) < 64:
            wide = f"{t[0]}{2 * width(t)}"
            yield op(f"mul.wide.{t}", wide, [t, t])
            yield op(f"mad.wide.{t}", wide, [t, t, wide])
    for name, t in product(("abs", "neg"), SIGNED):
        yield op(f"{name}.{t}", t, [t], 128)
    for name in ("add.sat", "sub.sat", "min.relu", "max.relu"):
        yield op(f"{name}.s32", "s32", ["s32"] * 2)
    for opcode in (
        "add.u16x2",
        "add.s16x2",
        "min.u16x2",
        "min.s16x2",
        "max.u16x2",
        "max.s16x2",
        "min.relu.s16x2",
        "max.relu.s16x2",
    ):
        yield op(opcode, "b32", ["u16x2"] * 2)
    for half, t in product(("lo", "hi"), WORDS):
        yield op(f"mul24.{half}.{t}", t, [t] * 2)
        yield op(f"mad24.{half}.{t}", t, [t] * 3)
    for name in ("mad", "mad24"):
        yield op(f"{name}.hi.sat.s32", "s32", ["s32"] * 3)
    for name, a, b in product(("dp4a", "dp2a.lo", "dp2a.hi"), WORDS, WORDS):
        yield op(f"{name}.{a}.{b}", "b32", ["b32"] * 3)


@family
def carry():
    # The flag is set from the last operand and read into the last result by the same sort of
    # instruction as the one under test: an addition for a carry, a subtraction for a borrow.
    set_flag = {"add": "add.cc.u32 %r0, {}, 0xffffffff", "sub": "sub.cc.u32 %r0, 0, {}"}
    for t, name in product(
        ("u32", "s32", "u64", "s64"),
        (
            "add.cc",
            "addc",
            "addc.cc",
            "sub.cc",
            "subc",
            "subc.cc",
            "mad.lo.cc",
            "mad.hi.cc",
            "madc.lo",
            "madc.hi",
            "madc.lo.cc",
            "madc.hi.cc",
        ),
    ):
        sort, count = "sub" if name.startswith("sub") else "add", 3 if "mad" in name else 2
        body = [
            set_flag[sort].format(f"%a{count}"),
            f"{name}.{t} %d0, {registers('a', count)}",
            f"{sort}c.u32 %d1, 0, 0",
        ]
        yield Form(f"{name}.{t}", body, [t] * count + ["bit"], [t, "b32"])
    for t in ("u32", "u64"):
        for name in ("add", "sub"):
            body = [
                f"{name}.cc.{t} %d0, %a0, %a1",
                f"{name}c.cc.{t} %d1, %a2, %a3",
                f"{name}c.{t} %d2, %a0, %a3",
            ]
            yield Form(f"{name}.cc.{t} [three words]", body, [t] * 4, [t] * 3, 128)
        body = [
            f"mul.lo.{t} %d0, %a0, %a2",
            f"mul.hi.{t} %d1, %a0, %a2",
            f"mad.lo.cc.{t} %d1, %a1, %a2, %d1",
            f"madc.hi.{t} %d2, %a1, %a2, 0",
            f"mad.lo.cc.{t} %d1, %a0, %a3, %d1",
            f"madc.hi.cc.{t} %d2, %a0, %a3, %d2",
            f"addc.{t} %d3, 0, 0",
            f"mad.lo.cc.{t} %d2, %a1, %a3, %d2",
            f"madc.hi.{t} %d3, %a1, %a3, %d3",
        ]
        yield Form(f"mad.cc.{t} [long product]", body, [t] * 4, [t] * 4, 128)
        for first, second in (("add", "sub"), ("sub", "add")):
            body = [f"{first}.cc.{t} %d0, %a0, %a1", f"{second}c.{t} %d1, 0, 0"]
            yield Form(f"{first}.cc.{t} [then {second}c]", body, [t] * 2, [t] * 2)


@family
def bits():
    for t in (*BITS, "pred"):
        for name in ("and", "or", "xor"):
            yield op(f"{name}.{t}", t, [t, t], 128)
        yield op(f"not.{t}", t, [t], 128)
    for t in BITS:
        yield op(f"cnot.{t}", t, [t], 128)
        yield op(f"shl.{t}", t, [t, "shift"])
    for t in BITS + UNSIGNED + SIGNED:
        yield op(f"shr.{t}", t, [t, "shift"])
    for t in ("b32", "b64"):
        yield op(f"popc.{t}", "u32", [t])
        yield op(f"clz.{t}", "u32", [t])
        yield op(f"brev.{t}", t, [t])
        yield op(f"bfi.{t}", t, ["shift", "shift", t, t], 512, operands="%d0, %a2, %a3, %a0, %a1")
    for t in ("u32", "s32", "u64", "s64"):
        yield op(f"bfe.{t}", t, ["shift", "shift", t], 512, operands="%d0, %a2, %a0, %a1")
        yield op(f"bfind.{t}", "u32", [t])
        yield op(f"bfind.shiftamt.{t}", "u32", [t])
    yield op("fns.b32", "b32", ["b32", "lane", "nth"], 512)
    for mode in ("clamp", "wrap"):
        yield op(f"bmsk.{mode}.b32", "b32", ["shift", "shift"], 512)
        for t in WORDS:
            yield op(f"szext.{mode}.{t}", t, [t, "shift"])
        for direction in "lr":
            yield op(f"shf.{direction}.{mode}.b32", "b32", ["noise32", "noise32", "shift"])
    for mode in ("", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"):
        yield op(f"prmt.b32{mode}", "b32", ["noise32"] * 3)
    for table in range(256):
        if table % 5 == 0 or table & table - 1 == 0 or table in (0xCA, 0xE8, 0xFE, 0x1E, 0xD8):
            yield op(
                "lop3.b32",
                "b32",
                ["noise32"] * 3,
                32,
                f"{table:#04x}",
                f"%d0, %a0, %a1, %a2, {table:#04x}",
            )
    for combine, table in product(("and", "or"), ("0x80", "0x96", "0x3f")):
        yield op(
            f"lop3.{combine}.b32",
            ["b32", "pred"],
            ["b32"] * 3 + ["pred"],
            128,
            table,
            f"%d0|%d1, %a0, %a1, %a2, {table}, %a3",
        )


@family
def move():
    for t in BITS + UNSIGNED + SIGNED + ("f32", "f64", "pred"):
        yield op(f"mov.{t}", t, [t], 64)
    for whole, part, count in (("b32", "b16", 2), ("b64", "b32", 2), ("b64", "b16", 4)):
        yield op(
            f"mov.{whole}", whole, [part] * count, 64, f"pack {part}", f"%d0, {vector('a', count)}"
        )
        yield op(
            f"mov.{whole}",
            [part] * count,
            [whole],
            64,
            f"unpack {part}",
            f"{vector('d', count)}, %a0",
        )
    yield op("mov.b64", "b32", ["b64"], 64, "unpack to a sink", "{_, %d0}, %a0")
    yield Form(
        "mov.b128 [pack and unpack]",
        ["mov.b128 %q0, {%a0, %a1}", "mov.b128 {%d1, %d0}, %q0"],
        ["b64"] * 2,
        ["b64"] * 2,
        64,
    )
    for name in (
        "%tid.x",
        "%tid.y",
        "%tid.z",
        "%ntid.x",
        "%ntid.y",
        "%ntid.z",
        "%ctaid.x",
        "%nctaid.x",
        "%laneid",
        "%lanemask_eq",
        "%lanemask_lt",
        "%lanemask_le",
        "%lanemask_gt",
        "%lanemask_ge",
        "%dynamic_smem_size",
        "%cluster_ctarank",
        "%cluster_nctarank",
        "WARP_SZ",
    ):
        yield op("mov.u32", "u32", ["b32"], 64, name, f"%d0, {name}")


@family
def immediate():
    """Literals in each notation, and the constants that compilers treat specially."""

    def with_literal(opcode, t, literal):
        return op(opcode, t, [t], 64, literal, f"%d0, %a0, {literal}")

    for literal in ("-1", "0x7fffffff", "017", "0b1011", "42U", "-2147483648", "(3 << 4) + 1"):
        yield with_literal("add.s32", "s32", literal)
    for literal in ("-1", "0x8000000000000000", "4294967296"):
        yield with_literal("add.s64", "s64", literal)
    for name, t, literal in product(
        ("div", "rem"), ("u16", "s16", "u32", "s32", "u64", "s64"), ("1", "7", "16", "-1", "-8")
    ):
        if t[0] == "s" or literal[0] != "-":
            yield with_literal(f"{name}.{t}", t, literal)
    for name, bit_count in product(("shl.b", "shr.u", "shr.s"), (16, 32, 64)):
        for amount in (1, bit_count - 1, bit_count, 300):
            yield with_literal(f"{name}{bit_count}", f"b{bit_count}", str(amount))
    for name, literal in product(
        ("add.rn", "mul.rn", "div.rn", "max"),
        (
            "0f80000000",
            "0f3F800000",
            "0f00000001",
            "0f7F800000",
            "0.1",
            "-1.5e3",
            "0d3FD5555555555555",
        ),
    ):
        yield with_literal(f"{name}.f32", "f32", literal)
    for name, literal in product(
        ("add.rn", "mul.rn", "div.rn"),
        ("0d4000000000000000", "0d0000000000000001", "0.1", "0f40490FDB"),
    ):
        yield with_literal(f"{name}.f64", "f64", literal)
    for selector in ("0x0123", "0x5410", "0x7632", "0xba98", "0x4440"):
        yield op("prmt.b32", "b32", ["noise32"] * 2, 32, selector, f"%d0, %a0, %a1, {selector}")
    for t, field in product(("u32", "s32", "u64", "s64"), ("0, 8", "5, 11", "28, 8", "7, 0")):
        yield with_literal(f"bfe.{t}", t, field)
