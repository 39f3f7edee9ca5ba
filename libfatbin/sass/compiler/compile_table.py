#!/usr/bin/env python3
"""Compiles the SASS table to the C arrays of row.h: compile_table.py OUTPUT.c TABLE..."""

import bisect
import sys
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from fields import Field, Lookup
from operands import Operand, Register
from patterns import KEY_BITS, Pattern, compile_patterns
from source import Table, TableError, read_table

T = TypeVar("T", bound=Hashable)

INDEX_LIMIT = 1 << 16
SPACES = {"generic", "global", "shared", "local", "constant", "texture", "tensor"}
FLOWS = {"branch", "indirect", "call", "call_external", "return", "exit", "trap"}
OTHER_TRAITS = {"uniform", "uniform_guard", "no_reuse"}


class Pool(Generic[T]):
    """An array in which equal runs of items are stored once."""

    def __init__(self) -> None:
        self.items: list[T] = []
        self.starts: dict[tuple[T, ...], int] = {}

    def add(self, run: Sequence[T]) -> int:
        start = self.starts.setdefault(tuple(run), len(self.items))
        if start == len(self.items):
            self.items += run
        if len(self.items) > INDEX_LIMIT:
            raise TableError("the table has outgrown the 16-bit indexes of row.h")
        return start


def braces(*items: object) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def c_field(field: Field) -> str:
    return braces(braces(*(braces(start, width) for start, width in field or ((0, 0),))))


def c_word(word: int) -> str:
    return braces(f"{word & (1 << 64) - 1:#x}u", f"{word >> 64:#x}u")


def c_register(register: Register) -> str:
    flags = int(register.flipped), int(register.following)
    return braces(f"SASS_FILE_{register.file}", c_field(register.number), register.count, *flags)


def trait(pattern: Pattern, choices: set[str], default: str) -> str:
    return next(iter(pattern.op.traits & choices), default).upper()


class Emitter:
    def __init__(self) -> None:
        self.characters = Pool[int]()
        self.choices = Pool[int]()
        self.modifiers = Pool[str]()
        self.operands = Pool[str]()
        self.operand_lists = Pool[int]()
        self.operand_indexes: dict[Operand, int] = {}
        self.characters.add(b"?\0")  # no name has offset 0, which marks an unexplained value
        self.choices.add([0, 0])  # nor does a lookup start at 0, which marks an absent one

    def name(self, text: str | None) -> int:
        return 0 if text is None else self.characters.add(text.encode() + b"\0")

    def names(self, lookup: Lookup[str] | None) -> str:
        if lookup is None:
            return braces(c_field(()), 0)
        return braces(
            c_field(lookup.field), self.choices.add([self.name(v) for v in lookup.values])
        )

    def numbers(self, lookup: Lookup[int] | None) -> str:
        if lookup is None:
            return braces(c_field(()), 0)
        return braces(c_field(lookup.field), self.choices.add([v or 0 for v in lookup.values]))

    def operand(self, operand: Operand) -> int:
        if operand not in self.operand_indexes:
            text = braces(
                f"SASS_OPERAND_{operand.kind}",
                f"SASS_{operand.role}",
                f"SASS_TYPE_{operand.type}",
                " | ".join(f"SASS_STYLE_{style}" for style in sorted(operand.styles)) or 0,
                operand.negate,
                operand.absolute,
                operand.invert,
                operand.reuse,
                operand.scale,
                operand.omitted,
                self.name(operand.prefix),
                braces(*map(c_register, operand.registers)),
                c_field(operand.value),
                self.numbers(operand.count),
                self.names(operand.name),
            )
            self.operand_indexes[operand] = self.operands.add([text])
        return self.operand_indexes[operand]

    def row(self, pattern: Pattern, isas: int) -> str:
        if unknown := pattern.op.traits - SPACES - FLOWS - OTHER_TRAITS:
            raise TableError(f"{pattern.place}: unknown trait '{min(unknown)}'")
        uniform = pattern.op.traits & {"uniform", "uniform_guard"}
        return braces(
            c_word(pattern.mask),
            c_word(pattern.bits),
            hex(isas),
            self.name(pattern.place),
            self.name(pattern.op.mnemonic),
            self.name(pattern.operation),
            self.modifiers.add([self.names(modifier) for modifier in pattern.modifiers]),
            self.operand_lists.add([self.operand(operand) for operand in pattern.operands]),
            len(pattern.modifiers),
            len(pattern.operands),
            f"SASS_CLASS_{pattern.op.op_class.upper()}",
            f"SASS_FLOW_{trait(pattern, FLOWS, 'next')}",
            f"SASS_SPACE_{trait(pattern, SPACES, 'none')}",
            "SASS_FILE_UP" if uniform else "SASS_FILE_P",
            self.numbers(pattern.access_bytes),
        )


def array(declaration: str, items: Sequence[object], per_line: int = 1) -> str:
    lines = (
        ", ".join(map(str, items[at : at + per_line])) for at in range(0, len(items), per_line)
    )
    return f"const {declaration}[] = {{\n" + "".join(f"    {line},\n" for line in lines) + "};\n"


def emit(table: Table) -> str:
    emitter = Emitter()
    patterns = compile_patterns(table)
    rows = [emitter.row(pattern, isas) for pattern, isas in patterns]
    keys = [pattern.bits & KEY_BITS for pattern, _ in patterns]
    first_rows = [bisect.bisect_left(keys, key) for key in range(KEY_BITS + 2)]
    targets = [braces(sm, isa) for isa, group in enumerate(table.isas.values()) for sm in group]
    sections = [
        '/* Made by compile_table.py from the files in table/. */\n#include "sass/row.h"\n',
        array("sass_target sass_targets", [*targets, braces(0, 0)], 8),
        array("char sass_names", emitter.characters.items, 24),
        array("uint16_t sass_choices", emitter.choices.items, 16),
        array("sass_lookup sass_modifiers", emitter.modifiers.items),
        array("sass_operand_spec sass_operand_specs", emitter.operands.items),
        array("uint16_t sass_operand_lists", emitter.operand_lists.items, 16),
        array("sass_row sass_rows", rows),
        array("uint16_t sass_first_row", first_rows, 16),
    ]
    return "\n".join(sections)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    try:
        code = emit(read_table(sorted(map(Path, sys.argv[2:]))))
    except TableError as error:
        sys.exit(str(error))
    Path(sys.argv[1]).write_text(code, encoding="utf-8")


if __name__ == "__main__":
    main()
