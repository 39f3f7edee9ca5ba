"""The video instructions."""

from itertools import cycle, product

from .form import SAT, WORDS, family, op


@family
def video():
    def form(opcode, operands, note=""):
        return op(opcode, "b32", ["b32"] * 3, 128, note, operands)

    def selected(opcode, operands):
        return form(opcode, operands, operands.replace("%", "").replace(",", ""))

    parts = cycle((".b0", ".h1", ".b3", "", ".b1", ".h0", ".b2"))
    merges = cycle((".b0", ".h1", ".b2", ".h0", ".b1", ".b3"))
    seconds = cycle((".add", ".min", ".max"))
    tests = ("eq", "ne", "lt", "le", "gt", "ge")
    triples = [".".join(types) for types in product(WORDS, repeat=3)]
    pairs = [".".join(types) for types in product(WORDS, repeat=2)]

    scalar = [
        f"{name}.{types}{sat}"
        for name, types, sat in product(("vadd", "vsub", "vabsdiff", "vmin", "vmax"), triples, SAT)
    ]
    scalar += [f"vset.{types}.{test}" for types, test in product(pairs, tests)]
    for n, opcode in enumerate(scalar):
        yield form(opcode, "%d0, %a0, %a1")
        if n % 5 == 0:
            yield selected(opcode + next(seconds), f"%d0, %a0{next(parts)}, %a1{next(parts)}, %a2")
        if n % 5 == 2:
            yield selected(opcode, f"%d0{next(merges)}, %a0{next(parts)}, %a1{next(parts)}, %a2")
    for name, types, sat, mode in product(("vshl", "vshr"), pairs, SAT, ("clamp", "wrap")):
        yield op(f"{name}.{types}.u32{sat}.{mode}", "b32", ["b32", "shift"], 128)
    variants = cycle((".po", ".shr7", ".sat.shr15", ".po.sat.shr7", ".sat"))
    for types in triples:
        yield form(f"vmad.{types}", "%d0, %a0, %a1, %a2")
        yield form(f"vmad.{types}.sat", "%d0, %a0, %a1, %a2")
        yield selected(
            f"vmad.{types}{next(variants)}", f"%d0, %a0{next(parts)}, %a1{next(parts)}, %a2"
        )
    yield selected("vmad.s32.s32.s32", "%d0, -%a0.h0, %a1.h1, %a2")
    yield selected("vmad.s32.u32.u32", "%d0, %a0.h0, %a1.b1, -%a2")

    shuffles = {
        2: cycle(("%d0.h0, %a0.h01, %a1.h23, %a2", "%d0.h10, %a0.h20, %a1.h13, %a2")),
        4: cycle(("%d0.b20, %a0.b0123, %a1.b4455, %a2", "%d0.b310, %a0.b7250, %a1.b1634, %a2")),
    }
    for lanes in (2, 4):
        for name in ("vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax"):
            for types, suffix in product(
                ("u32.u32.u32", "s32.s32.s32", "u32.s32.u32"), ("", ".sat", ".add")
            ):
                yield form(f"{name}{lanes}.{types}{suffix}", "%d0, %a0, %a1, %a2")
            for suffix in (".sat", ".add"):
                yield selected(f"{name}{lanes}.s32.u32.s32{suffix}", next(shuffles[lanes]))
        for types, test in product(("u32.u32", "s32.s32"), tests):
            yield form(f"vset{lanes}.{types}.{test}", "%d0, %a0, %a1, %a2")
        for test in tests:
            yield form(f"vset{lanes}.s32.u32.{test}.add", "%d0, %a0, %a1, %a2")
