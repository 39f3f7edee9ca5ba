"""Warps, barriers and control flow."""

from itertools import product

from operands import warp_rows

from .form import FULL_MASK, Form, family, op, titled


def in_groups(opcode, operands, ins, outs, note="", **options):
    """A warp-wide instruction run by whole warps, by half warps, and inside a divergent branch."""

    def titled_with(group):
        return titled(opcode, ", ".join(filter(None, (note, group))))

    yield Form(titled_with(""), [f"{opcode} {operands}, {FULL_MASK}"], ins, outs, **options)
    body = ["and.b32 %r0, %t, 16", "shl.b32 %r0, 0xffff, %r0", f"{opcode} {operands}, %r0"]
    yield Form(titled_with("half warps"), body, ins, outs, **options)
    body = [f"mov.{'pred' if out == 'pred' else 'b32'} %d{n}, 0" for n, out in enumerate(outs)]
    body += [
        "mov.u32 %r1, %laneid",
        "shr.b32 %r1, 0x6db6db6c, %r1",
        "and.b32 %r1, %r1, 1",
        "setp.eq.b32 %p0, %r1, 0",
        "@%p0 bra DONE",
        f"{opcode} {operands}, 0x6db6db6c",
        "DONE:",
    ]
    yield Form(titled_with("divergent"), body, ins, outs, **options)


@family
def warp():
    for mode in ("up", "down", "bfly", "idx"):
        opcode = f"shfl.sync.{mode}.b32"
        for lanes in (32, 16, 8, 4, 2):
            control = f"{32 - lanes << 8 | (0 if mode == 'up' else 31):#x}"
            yield op(
                opcode,
                ["b32", "pred"],
                ["noise32", "shift"],
                128,
                f"width {lanes}",
                f"%d0|%d1, %a0, %a1, {control}, {FULL_MASK}",
            )
        for distance in (1, 5, 16):
            yield op(
                opcode,
                "b32",
                ["noise32"],
                64,
                f"by {distance}",
                f"%d0, %a0, {distance}, {0 if mode == 'up' else 31}, {FULL_MASK}",
            )
        yield op(
            opcode,
            ["b32", "pred"],
            ["noise32"] * 3,
            256,
            "any control word",
            f"%d0|%d1, %a0, %a1, %a2, {FULL_MASK}",
        )
        body = [
            "and.b32 %r0, %t, 16",
            "shl.b32 %r0, 0xffff, %r0",
            f"{opcode} %d0|%d1, %a0, %a1, {'0x1000' if mode == 'up' else '0x101f'}, %r0",
        ]
        yield Form(titled(opcode, "half warps"), body, ["noise32", "small"], ["b32", "pred"], 64)
    body = [
        "and.b32 %r0, %t, 1",
        "setp.eq.b32 %p0, %r0, 0",
        "@%p0 bra EVEN",
        f"shfl.sync.bfly.b32 %d0, %a0, 1, 31, {FULL_MASK}",
        "bra DONE",
        "EVEN:",
        f"shfl.sync.bfly.b32 %d0, %a1, 3, 31, {FULL_MASK}",
        "DONE:",
    ]
    yield Form("shfl.sync.bfly.b32 [meeting across a branch]", body, ["noise32"] * 2, ["b32"], 64)

    for mode, negate in product(("all.pred", "any.pred", "uni.pred", "ballot.b32"), ("", "!")):
        yield from in_groups(
            f"vote.sync.{mode}",
            f"%d0, {negate}%a0",
            ["pred"],
            [mode.split(".")[1]],
            negate and "!a",
            rows=warp_rows,
        )
    for t in ("b32", "b64"):
        yield from in_groups(f"match.any.sync.{t}", "%d0, %a0", [t], ["b32"], rows=warp_rows)
        yield from in_groups(
            f"match.all.sync.{t}", "%d0|%d1, %a0", [t], ["b32", "pred"], rows=warp_rows
        )
    for name in (
        "add.u32",
        "add.s32",
        "min.u32",
        "min.s32",
        "max.u32",
        "max.s32",
        "and.b32",
        "or.b32",
        "xor.b32",
    ):
        yield from in_groups(f"redux.sync.{name}", "%d0, %a0", ["b32"], ["b32"], rows=warp_rows)
    yield from in_groups("elect.sync", "%d0|%d1", ["b32"], ["b32", "pred"], threads=64)

    yield op("activemask.b32", "b32", ["b32"], 64, operands="%d0")
    yield op("activemask.b32", "b32", ["b32"], 45, "partial warp", "%d0")
    yield op("vote.sync.ballot.b32", "b32", ["pred"], 45, "partial warp", f"%d0, %a0, {FULL_MASK}")
    yield Form(
        "activemask.b32 [divergent]",
        ["mov.b32 %d0, 0", "@%a0 bra DONE", "activemask.b32 %d0", "DONE:"],
        ["pred"],
        ["b32"],
        64,
    )
    yield Form(
        "activemask.b32 [after exit]", ["@%a0 exit", "activemask.b32 %d0"], ["pred"], ["b32"], 64
    )
    yield Form(
        "vote.sync.ballot.b32 [after exit]",
        ["@%a0 exit", f"vote.sync.ballot.b32 %d0, %a1, {FULL_MASK}"],
        ["pred"] * 2,
        ["b32"],
        64,
    )


def exchange(synchronise, distance, threads):
    """Each thread publishes %a0 in shared memory and reads that of thread `%t ^ distance`."""
    return [
        f".shared .align 4 .b8 slots[{4 * threads}]",
        "mov.u32 %r0, slots",
        "mad.lo.u32 %r1, %t, 4, %r0",
        "st.shared.b32 [%r1], %a0",
        *synchronise,
        f"xor.b32 %r1, %t, {distance}",
        "mad.lo.u32 %r1, %r1, 4, %r0",
        "ld.shared.b32 %d0, [%r1]",
    ]


@family
def barrier():
    for name in (
        "bar.sync 0",
        "bar.sync 15",
        "bar.sync 1, 128",
        "bar.cta.sync 0",
        "barrier.sync 0",
        "barrier.sync.aligned 2",
        "barrier.cta.sync.aligned 3, 128",
    ):
        yield Form(name, exchange([name], 127, 128), ["noise32"], ["b32"], 128)
    yield Form(
        "bar.warp.sync", exchange([f"bar.warp.sync {FULL_MASK}"], 31, 64), ["noise32"], ["b32"], 64
    )
    scenes = {
        "bar.sync [one barrier for each two warps]": (
            ["shr.u32 %r2, %t, 6", "add.u32 %r2, %r2, 1", "bar.sync %r2, 64"],
            63,
        ),
        "barrier.sync [meeting across a branch]": (
            [
                "and.b32 %r2, %t, 1",
                "setp.eq.b32 %p0, %r2, 0",
                "@%p0 bra EVEN",
                "barrier.sync 0",
                "bra DONE",
                "EVEN:",
                "barrier.sync 0",
                "DONE:",
            ],
            127,
        ),
        "bar.arrive [the upper warps produce]": (
            [
                "setp.lt.u32 %p0, %t, 64",
                "@%p0 bra CONSUME",
                "bar.arrive 1, 128",
                "exit",
                "CONSUME:",
                "bar.sync 1, 128",
            ],
            127,
        ),
        "bar.sync [after a warp exits]": (
            ["setp.ge.u32 %p0, %t, 64", "@%p0 exit", "bar.sync 0"],
            63,
        ),
        "barrier.cluster [a cluster of one block]": (
            ["barrier.cluster.arrive", "barrier.cluster.wait"],
            127,
        ),
    }
    for fence in ("membar.cta", "membar.gl", "membar.sys", "fence.sc.cta", "fence.acq_rel.gpu"):
        scenes[fence] = ([fence, "bar.sync 0"], 127)
    for title, (synchronise, distance) in scenes.items():
        yield Form(title, exchange(synchronise, distance, 128), ["noise32"], ["b32"], 128)
    for (prefix, suffix), name, negate in product(
        (("bar", ""), ("barrier", ""), ("barrier.cta", ".aligned")),
        ("popc", "and", "or"),
        ("", "!"),
    ):
        out = "u32" if name == "popc" else "pred"
        opcode = f"{prefix}.red.{name}{suffix}.{out}"
        # Three reductions: of a random predicate, of one that always holds, of one that never does.
        body = ["setp.lt.u32 %p0, %t, 1024", "setp.ge.u32 %p1, %t, 1024"]
        body += [f"{opcode} %d{n}, 0, {negate}{p}" for n, p in enumerate(("%a0", "%p0", "%p1"))]
        yield Form(titled(opcode, negate and "!c"), body, ["pred"], [out] * 3, 80)
        if not negate:
            body = ["shr.u32 %r0, %t, 5", f"{opcode} %d0, %r0, 32, %a0"]
            yield Form(
                titled(opcode, "one barrier for each warp"), body, ["pred"], [out], rows=warp_rows
            )


def device_function(signature, *statements):
    lines = "\n".join(s if s.endswith(":") else f"\t{s};" for s in statements)
    return f".func {signature}\n{{\n{lines}\n}}\n"


@family
def control():
    def form(title, body, ins=("noise32", "lane", "pred"), **options):
        return Form(title, body, list(ins), ["b32"], 96, **options)

    def call(target, argument, prototype=""):
        return [
            "{",
            ".param .b32 argument",
            ".param .b32 result",
            f"st.param.b32 [argument], {argument}",
            f"call (result), {target}, (argument){prototype}",
            "ld.param.b32 %d0, [result]",
            "}",
        ]

    def unary(name, *statements):
        return device_function(
            f"(.param .b32 y) {name}(.param .b32 x)",
            ".reg .b32 %v, %w",
            "ld.param.b32 %v, [x]",
            *statements,
            "st.param.b32 [y], %v",
            "ret",
        )

    yield form(
        "guard", ["mov.b32 %d0, %a0", "@%a2 add.u32 %d0, %d0, %a1", "@!%a2 not.b32 %d0, %d0"]
    )
    yield form(
        "bra [if and else]",
        [
            "@%a2 bra ELSE",
            "add.u32 %d0, %a0, %a1",
            "bra.uni DONE",
            "ELSE:",
            "shr.u32 %d0, %a0, %a1",
            "DONE:",
        ],
    )
    yield form(
        "bra [divergent loop]",
        [
            "mov.b32 %d0, %a0",
            "AGAIN:",
            "mad.lo.u32 %d0, %d0, 33, %a1",
            "sub.s32 %a1, %a1, 1",
            "setp.gt.s32 %p0, %a1, 0",
            "@%p0 bra AGAIN",
        ],
    )
    yield form(
        "bra [loop with two entries]",
        [
            "mov.b32 %d0, %a0",
            "@%a2 bra MIDDLE",
            "AGAIN:",
            "mul.lo.u32 %d0, %d0, 5",
            "MIDDLE:",
            "xor.b32 %d0, %d0, %a1",
            "sub.s32 %a1, %a1, 3",
            "setp.gt.s32 %p0, %a1, 0",
            "@%p0 bra AGAIN",
        ],
    )
    yield form(
        "brx.idx",
        [
            "mov.b32 %d0, %a0",
            "CASES: .branchtargets L0, L1, L2, L3",
            "brx.idx %a1, CASES",
            "L0:",
            "add.u32 %d0, %d0, 1",
            "L1:",
            "brev.b32 %d0, %d0",
            "bra L3",
            "L2:",
            "neg.s32 %d0, %d0",
            "L3:",
        ],
        ("noise32", "small"),
    )
    for name in ("exit", "ret"):
        yield form(f"{name} [some threads]", [f"@%a2 {name}", "mov.b32 %d0, %a0"])
    yield form("call", call("triple", "%a0"), functions=unary("triple", "mul.lo.u32 %v, %v, 3"))
    yield form(
        "call [recursive]",
        call("factorial", "%a1"),
        ("noise32", "small"),
        functions=unary(
            "factorial",
            ".reg .pred %done",
            ".param .b32 argument",
            ".param .b32 result",
            "setp.eq.u32 %done, %v, 0",
            "sub.u32 %w, %v, 1",
            "add.u32 %v, %v, 1",
            "@%done bra RETURN",
            "st.param.b32 [argument], %w",
            "call (result), factorial, (argument)",
            "ld.param.b32 %w, [result]",
            "mul.lo.u32 %v, %v, %w",
            "RETURN:",
        ),
    )
    yield form(
        "call [indirect]",
        [
            "mov.u64 %x0, reverse",
            "@%a2 mov.u64 %x0, invert",
            "UNARY: .callprototype (.param .b32 _) _ (.param .b32 _)",
            *call("%x0", "%a0", ", UNARY"),
        ],
        functions=unary("reverse", "brev.b32 %v, %v") + unary("invert", "not.b32 %v, %v"),
    )
    yield form(
        "call [register arguments]",
        ["call (%d0), difference, (%a0, %a1)"],
        functions=device_function(
            "(.reg .b32 %z) difference(.reg .b32 %u, .reg .b32 %v)", "sub.u32 %z, %u, %v", "ret"
        ),
    )
    yield form(
        "call [structure argument]",
        [
            "{",
            ".param .align 8 .b8 argument[8]",
            ".param .b32 result",
            "st.param.v2.b32 [argument], {%a0, %a1}",
            "call (result), fields, (argument)",
            "ld.param.b32 %d0, [result]",
            "}",
        ],
        functions=device_function(
            "(.param .b32 y) fields(.param .align 8 .b8 x[8])",
            ".reg .b32 %u, %v, %w",
            "ld.param.s8 %u, [x+1]",
            "ld.param.u16 %v, [x+2]",
            "ld.param.u32 %w, [x+4]",
            "mad.lo.s32 %u, %u, %v, %w",
            "st.param.b32 [y], %u",
            "ret",
        ),
    )
    yield form(
        "atom.cas [retry loop]",
        [
            ".shared .align 4 .b32 total",
            "st.shared.b32 [total], 0",
            "bar.sync 0",
            "mov.b32 %r0, 0",
            "RETRY:",
            "add.u32 %r1, %r0, %a0",
            "atom.shared.cas.b32 %r1, [total], %r0, %r1",
            "setp.ne.b32 %p0, %r1, %r0",
            "mov.b32 %r0, %r1",
            "@%p0 bra RETRY",
            "barrier.sync 0",
            "ld.shared.b32 %d0, [total]",
        ],
    )
