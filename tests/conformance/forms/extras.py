"""Further variants of instructions, and calls that are harder than the control family's."""

import random
from itertools import product

from .form import FULL_MASK, HALVES, WORDS, Form, family, op, titled
from .threads import device_function

PARTS = ("", ".b0", ".b1", ".b2", ".b3", ".h0", ".h1")
TESTS = ("eq", "ne", "lt", "le", "gt", "ge")
FUSED_SUMS = {"add": "%d0, %a2", "sub": "%d0, %a2", "sub from c": "%a2, %d0"}


def scalar_video(rng):
    name = rng.choice(("vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vset", "vmad"))
    d, a, b = (rng.choice(WORDS) for _ in range(3))
    sat = rng.choice(("", ".sat"))
    left, right = f"%a0{rng.choice(PARTS)}", f"%a1{rng.choice(PARTS)}"
    if name == "vmad":
        style = rng.choice(("", ".po", "-a", "-b", "-ab", "-c"))
        minus = ["-" * (letter in style and style[0] == "-") for letter in "abc"]
        opcode = (
            f"vmad.{d}.{a}.{b}{style * (style == '.po')}{sat}{rng.choice(('', '.shr7', '.shr15'))}"
        )
        return opcode, f"%d0, {minus[0]}{left}, {minus[1]}{right}, {minus[2]}%a2"
    if name == "vset":
        opcode = f"vset.{a}.{b}.{rng.choice(TESTS)}"
    elif name in ("vshl", "vshr"):
        opcode = f"{name}.{d}.{a}.u32{sat}.{rng.choice(('clamp', 'wrap'))}"
    else:
        opcode = f"{name}.{d}.{a}.{b}{sat}"
    return rng.choice(
        (
            (opcode, f"%d0, {left}, {right}"),
            (opcode + rng.choice((".add", ".min", ".max")), f"%d0, {left}, {right}, %a2"),
            (opcode, f"%d0{rng.choice(PARTS[1:])}, {left}, {right}, %a2"),
        )
    )


def simd_video(rng):
    lanes, letter = rng.choice(((2, "h"), (4, "b")))
    name = rng.choice(("vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax", "vset"))
    d, a, b = (rng.choice(WORDS) for _ in range(3))
    if name == "vset":
        opcode = f"vset{lanes}.{a}.{b}.{rng.choice(TESTS)}{rng.choice(('', '.add'))}"
    else:
        opcode = f"{name}{lanes}.{d}.{a}.{b}{rng.choice(('', '.sat', '.add'))}"
    written = sorted(rng.sample(range(lanes), rng.randint(1, lanes)), reverse=True)
    left, right = ("".join(str(rng.randrange(2 * lanes)) for _ in range(lanes)) for _ in range(2))
    return (
        opcode,
        f"%d0.{letter}{''.join(map(str, written))}, %a0.{letter}{left}, %a1.{letter}{right}, %a2",
    )


def video_forms(rng, count):
    chosen = dict.fromkeys((simd_video if n % 4 == 0 else scalar_video)(rng) for n in range(count))
    for opcode, operands in chosen:
        yield op(
            opcode,
            "b32",
            ["b32"] * 3,
            64,
            "with " + operands.replace("%", "").replace(",", ""),
            operands,
        )


@family
def video_selectors():
    yield from video_forms(random.Random("video"), 240)


@family
def variants():
    for d, a in (
        ("u8", "s32"),
        ("s8", "u64"),
        ("s16", "s64"),
        ("u16", "s32"),
        ("s32", "s64"),
        ("u32", "s16"),
    ):
        for sat in ("", ".sat"):
            yield op(f"cvt{sat}.{d}.{a}", "b64", ["b64"], 64, "64-bit registers")
    for d, a in product(("s8", "u16", "s32", "u32"), ("f32", "f64")):
        yield op(f"cvt.rni.{d}.{a}", "b64", [f"{a} to integer"], 128, "64-bit register")
    for d, a in product(("f32", "f64"), ("s8", "u16", "s32")):
        yield op(f"cvt.rn.{d}.{a}", d, ["b64"], 64, "from a 64-bit register")
    for t in ("b16", "b32", "b64"):
        yield op(f"selp.{t}", t, [t, t, "pred"], 32, "!c", "%d0, %a0, %a1, !%a2")
    for name in ("and", "or", "xor"):
        yield op(f"{name}.pred", "pred", ["pred"] * 2, 32, "!b", "%d0, %a0, !%a1")
        yield op(f"{name}.pred", "pred", ["pred"], 32, "literal", "%d0, %a0, -1")
    for t in ("s32", "f32"):
        yield op(f"setp.lt.{t}", ["pred"] * 2, [t, t], 64, "two results", "%d0|%d1, %a0, %a1")
    for t, (note, sources) in product((*HALVES, "f32", "f64"), FUSED_SUMS.items()):
        body = [f"mul.{t} %d0, %a0, %a1", f"{note.split()[0]}.{t} %d0, {sources}"]
        yield Form(f"mul.{t} [then {note}]", body, [t] * 3, [t])
    for t in HALVES:
        yield Form(
            f"mul.{t} [then add.rn]",
            [f"mul.{t} %d0, %a0, %a1", f"add.rn.{t} %d0, %d0, %a2"],
            [t] * 3,
            [t],
        )
    yield op("fns.b32", "b32", ["b32", "lane", "s32"], 128, "any offset")
    yield op("mad24.hi.sat.s32", "s32", ["noise32"] * 3, 128, "noise")


def unary(name, *statements):
    return device_function(
        f"(.param .b32 y) {name}(.param .b32 x)",
        ".reg .b32 %v, %w, %z",
        ".reg .b64 %at",
        ".reg .pred %done",
        "ld.param.b32 %v, [x]",
        *statements,
        "st.param.b32 [y], %v",
        "ret",
    )


def call(target, argument, result, prototype=""):
    return [
        f"{{ .param .b32 argument; .param .b32 result; st.param.b32 [argument], {argument}; "
        f"call (result), {target}, (argument){prototype}; "
        f"ld.param.b32 {result}, [result]; }} mov.b32 {result}, {result}"
    ]


@family
def calls():
    def form(note, body, functions, ins=("noise32", "lane", "small")):
        return Form(titled("call", note), body, list(ins), ["b32"], 96, functions=functions)

    fibonacci = unary(
        "fibonacci",
        "setp.lt.u32 %done, %v, 2",
        "@%done bra RETURN",
        "sub.u32 %w, %v, 1",
        *call("fibonacci", "%w", "%z"),
        "sub.u32 %w, %v, 2",
        *call("fibonacci", "%w", "%w"),
        "add.u32 %v, %w, %z",
        "RETURN:",
    )
    yield form(
        "two recursive calls", ["rem.u32 %r0, %a1, 7", *call("fibonacci", "%r0", "%d0")], fibonacci
    )

    def mutual(name, other, step):
        return unary(
            name,
            "setp.eq.u32 %done, %v, 0",
            "@%done bra RETURN",
            "sub.u32 %w, %v, 1",
            *call(other, "%w", "%w"),
            step,
            "RETURN:",
        )

    yield form(
        "mutual recursion",
        ["and.b32 %r0, %a1, 7", *call("ping", "%r0", "%d0")],
        ".func (.param .b32 y) pong(.param .b32 x);\n"
        + mutual("ping", "pong", "mad.lo.u32 %v, %w, 3, %v")
        + mutual("pong", "ping", "xor.b32 %v, %w, 0x55"),
    )

    framed = unary(
        "framed",
        ".local .align 4 .b8 frame[16]",
        "mov.u64 %at, frame",
        "and.b32 %w, %v, 3",
        "mad.wide.u32 %at, %w, 4, %at",
        "mul.lo.u32 %z, %v, 7",
        "st.local.b32 [%at], %z",
        "setp.eq.u32 %done, %v, 0",
        "@%done bra RETURN",
        "sub.u32 %w, %v, 1",
        *call("framed", "%w", "%w"),
        "ld.local.b32 %z, [%at]",
        "mad.lo.u32 %v, %w, 5, %z",
        "RETURN:",
    )
    yield form(
        "recursion with local memory",
        ["and.b32 %r0, %a1, 7", *call("framed", "%r0", "%d0")],
        framed,
    )

    steps = {
        "doubled": "shl.b32 %v, %v, 1",
        "counted": "popc.b32 %v, %v",
        "negated": "neg.s32 %v, %v",
        "squared": "mul.lo.u32 %v, %v, %v",
    }
    table = "".join(unary(*step) for step in steps.items())
    table += f".global .align 8 .u64 steps[4] = {{{', '.join(steps)}}};\n"
    yield form(
        "through a table in a divergent loop",
        [
            "mov.b32 %d0, %a0",
            "UNARY: .callprototype (.param .b32 _) _ (.param .b32 _)",
            "AGAIN:",
            "add.u32 %r0, %a1, %a2",
            "and.b32 %r0, %r0, 3",
            "mov.u64 %x0, steps",
            "mad.wide.u32 %x0, %r0, 8, %x0",
            "ld.global.u64 %x0, [%x0]",
            *call("%x0", "%d0", "%d0", ", UNARY"),
            "add.u32 %d0, %d0, %a0",
            "sub.s32 %a1, %a1, 7",
            "setp.gt.s32 %p0, %a1, 0",
            "@%p0 bra AGAIN",
        ],
        table,
    )

    yield form(
        "a shuffle reached from two call sites",
        [
            "setp.lt.u32 %p0, %a2, 2",
            "@%p0 bra OTHER",
            *call("swapped", "%a0", "%d0"),
            "bra DONE",
            "OTHER:",
            *call("swapped", "%a1", "%d0"),
            "not.b32 %d0, %d0",
            "DONE:",
        ],
        unary("swapped", f"shfl.sync.bfly.b32 %v, %v, 1, 31, {FULL_MASK}"),
    )
    yield form(
        "a barrier in the callee",
        call("mirrored", "%a0", "%d0"),
        unary(
            "mirrored",
            ".shared .align 4 .b8 slots[384]",
            "mov.u32 %w, %tid.x",
            "mov.u32 %z, slots",
            "mad.lo.u32 %w, %w, 4, %z",
            "st.shared.b32 [%w], %v",
            "bar.sync 0",
            "sub.u32 %w, %z, %w",
            "add.u32 %w, %w, %z",
            "ld.shared.b32 %v, [%w+380]",
        ),
    )
    yield form(
        "exit in the callee",
        call("leaving", "%a1", "%d0"),
        unary("leaving", "setp.lt.u32 %done, %v, 9", "@%done exit", "add.u32 %v, %v, 100"),
    )
