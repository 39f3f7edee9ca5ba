"""Random programs, run thread by thread: no branch that splits a warp may be called uniform."""

import random
from collections import defaultdict

from support import FULL, tables

MASK = 0xFFFFFFFF
REGISTERS = 4
OPERATIONS = {
    "add.u32": lambda a, b: a + b,
    "sub.u32": lambda a, b: a - b,
    "mul.lo.u32": lambda a, b: a * b,
    "and.b32": lambda a, b: a & b,
    "or.b32": lambda a, b: a | b,
    "xor.b32": lambda a, b: a ^ b,
    "shr.u32": lambda a, b: a >> min(b, 32),
    "shr.s32": lambda a, b: signed(a) >> min(b, 32),
    "shl.b32": lambda a, b: a << min(b, 32),
}
COMPARISONS = {
    "lt.u32": lambda a, b: a < b,
    "gt.s32": lambda a, b: signed(a) > signed(b),
    "ne.u32": lambda a, b: a != b,
}
CONSTANTS = [0, 1, 2, 3, 5, 16, 31, 32, 63, 64, 96]


def signed(value):
    return value - (value >> 31 << 32)


class Kernel:
    """A structured program. Each statement is a function that runs it for one thread, and returns
    None or how the thread leaves it. A thread's place is a branch and its loops' counters."""

    def __init__(self, chance, lines, name):
        self.chance, self.lines, self.labels = chance, lines, 0
        self.outcomes = defaultdict(set)
        lines += [f".entry {name}() {{", ".reg .pred %p; .reg .u32 %r<4>, %i<4>;"]
        lines += ["mov.u32 %r0, %tid.x; mov.u32 %r1, %ctaid.x; mov.u32 %r2, 0; mov.u32 %r3, 0;"]
        self.body = self.block(0, [])
        lines += ["done: ret; }"]

    def operand(self):
        if self.chance.random() < 0.6:
            constant = self.chance.choice(CONSTANTS)
            return str(constant), lambda _: constant
        index = self.chance.randrange(REGISTERS)
        return f"%r{index}", lambda values: values[index]

    def label(self):
        self.labels += 1
        return f"L{self.labels}"

    def assignment(self, guard=""):
        name, operation = self.chance.choice(list(OPERATIONS.items()))
        to, first = self.chance.randrange(1, REGISTERS), self.chance.randrange(REGISTERS)
        text, second = self.operand()
        self.lines.append(f"{guard}{name} %r{to}, %r{first}, {text};")

        def run(values, _):
            values[to] = operation(values[first], second(values)) & MASK

        return run

    def condition(self):
        name, compare = self.chance.choice(list(COMPARISONS.items()))
        first = self.chance.randrange(REGISTERS)
        text, second = self.operand()
        self.lines.append(f"setp.{name} %p, %r{first}, {text};")
        return lambda values: compare(values[first], second(values))

    def branch(self, target):
        holds = self.condition()
        self.lines.append(f"@%p bra {target};")
        line = len(self.lines)

        def taken(values, rounds):
            self.outcomes[line, rounds].add(holds(values))
            return holds(values)

        return taken

    def guarded(self):
        holds, assign = self.condition(), self.assignment("@%p ")
        return lambda values, rounds: assign(values, rounds) if holds(values) else None

    def choice(self, depth, exits):
        other, end = self.label(), self.label()
        taken, first = self.branch(other), self.block(depth + 1, exits)
        self.lines += [f"bra {end};", f"{other}:"]
        second = self.block(depth + 1, exits)
        self.lines.append(f"{end}:")
        return lambda values, rounds: (second if taken(values, rounds) else first)(values, rounds)

    def jump(self, exits):
        target = self.chance.choice([*exits, *exits, "done"])
        taken = self.branch(target)
        return lambda values, rounds: target if taken(values, rounds) else None

    def loop(self, depth, exits):
        head, again, end = self.label(), self.label(), self.label()
        self.lines += [f"mov.u32 %i{depth}, 0;", f"{head}:"]
        body = self.block(depth + 1, [*exits, again, end])
        self.lines += [f"{again}: add.u32 %i{depth}, %i{depth}, 1; setp.lt.u32 %p, %i{depth}, 3;"]
        self.lines += [f"@%p bra {head};", f"{end}:"]

        def run(values, rounds):
            for count in range(3):
                left = body(values, (*rounds, count))
                if left not in (None, again):
                    return None if left == end else left
            return None

        return run

    def block(self, depth, exits):
        kinds = [self.assignment] * 4 + [self.guarded, lambda: self.jump(exits)]
        if depth < 3:
            kinds += [lambda: self.choice(depth, exits)] * 2 + [lambda: self.loop(depth, exits)]
        statements = [self.chance.choice(kinds)() for _ in range(self.chance.randint(1, 5))]
        return lambda values, rounds: next(
            (left for run in statements if (left := run(values, rounds))), None
        )

    def split_lines(self):
        split = set()
        for block, warp in [(0, 0), (3, 1), (17, 2)]:
            self.outcomes.clear()
            for lane in range(32):
                self.body([32 * warp + lane, block, 0, 0], ())
            split |= {line for (line, _), seen in self.outcomes.items() if len(seen) > 1}
        return split


def test_no_split_is_missed(tmp_path):
    chance = random.Random(5)
    lines = [".version 8.0", ".target sm_80", ".address_size 64"]
    split = set()
    for index in range(8000 if FULL else 600):
        split |= Kernel(chance, lines, f"k{index}").split_lines()
    source = tmp_path / "random.ptx"
    source.write_text("\n".join(lines) + "\n")
    branches = tables("analyze", source)["branches"]
    uniform = {branch["ptx_line"] for branch in branches if not branch["divergent"]}
    assert len(split) > 100
    assert sorted(split & uniform) == []
    assert len(uniform) > len(branches) // 3  # calling all divergent would pass the rest
