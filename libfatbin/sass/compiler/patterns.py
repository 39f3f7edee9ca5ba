"""Expands each row of the table into patterns: one for each form, alternative and encoding."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from fields import Enums, Lookup, deposit, mask_of, parse_field, width_of
from operands import Context, Operand, parse_operand
from source import Op, Row, Table, TableError, covers, expand

ALL_BITS = (1 << 128) - 1
KEY_BITS = 0xFFF
UNIFORM_BIT = 1 << 91
# The guard, and the scheduling and reuse bits, are part of every instruction.
COMMON_BITS = mask_of(((12, 4), (105, 21)))
MAX_OPERANDS = MAX_MODIFIERS = 12


@dataclass(frozen=True)
class Pattern:
    place: str
    op: Op
    operation: str
    mask: int
    bits: int
    modifiers: tuple[Lookup[str], ...]
    operands: tuple[Operand, ...]
    access_bytes: Lookup[int]


@cache
def cached_operand(token: str, context: Context) -> Operand:
    return parse_operand(token, context)


@cache
def cached_modifier(token: str, enums: Enums) -> Lookup[str]:
    return enums.names([token])


@cache
def cached_bytes(expression: str, enums: Enums) -> Lookup[int]:
    return enums.sizes(expression, 8)


def fixed_bits(tokens: list[str], row: Row, context: Context) -> tuple[int, int] | None:
    """The bits that the conditions fix, and their values. None if two of them disagree."""
    mask, bits = KEY_BITS, row.opcode | context.form << 9
    for token in tokens:
        if condition := re.fullmatch(r"([\d:&]+)=(\w+)", token):
            field = parse_field(condition[1])
            value = int(condition[2], 0)
            if value >> width_of(field):
                raise TableError(f"the value of '{token}' does not fit its field")
            wanted = deposit(field, value)
            if (bits ^ wanted) & mask & mask_of(field):
                return None
            mask, bits = mask | mask_of(field), bits | wanted
    reads_uniform = any(re.match(r"r:[BCW](,|$)", token) for token in tokens) and context.form >= 6
    if not mask & UNIFORM_BIT and (context.uniform or reads_uniform):
        mask, bits = mask | UNIFORM_BIT, bits | UNIFORM_BIT
    return mask, bits


def build(tokens: list[str], row: Row, context: Context) -> Pattern | None:
    fixed = fixed_bits(tokens, row, context)
    if fixed is None:
        return None
    explained, operation, moved = COMMON_BITS, row.op.operation, "0"
    modifiers: list[Lookup[str]] = []
    operands: list[Operand] = []
    for token in tokens:
        if token.startswith("."):
            modifiers.append(cached_modifier(token[1:], context.enums))
            explained |= mask_of(modifiers[-1].field)
        elif token.startswith(("r:", "w:", "rw:")):
            operands.append(cached_operand(token, context))
            explained |= operands[-1].explained()
        elif token.startswith("~"):
            explained |= mask_of(parse_field(token[1:]))
        elif token.startswith("does="):
            operation = token.removeprefix("does=")
        elif token.startswith("moves="):
            moved = token.removeprefix("moves=")
        elif not re.fullmatch(r"[\d:&]+=\w+", token):
            raise TableError(f"'{token}' is no modifier, operand or condition")
    if len(operands) > MAX_OPERANDS or len(modifiers) > MAX_MODIFIERS:
        raise TableError("too many operands or modifiers for sass_instruction")
    mask = fixed[0] | ALL_BITS & ~explained  # a bit that nothing explains must be clear
    access = cached_bytes(moved, context.enums)
    return Pattern(
        row.place, row.op, operation, mask, fixed[1], tuple(modifiers), tuple(operands), access
    )


def row_patterns(
    row: Row, macros: dict[str, str], sm: int, enums: Enums
) -> list[tuple[int, Pattern]]:
    """A row's patterns on one encoding, each with its rank among the alternatives."""
    patterns = []
    for form in map(int, row.forms):
        traits = row.op.traits
        context = Context(sm, form, "uniform" in traits, "no_reuse" not in traits, enums)
        for rank, tokens in enumerate(expand(row, macros, sm, form)):
            if pattern := build(tokens, row, context):
                patterns.append((rank, pattern))
    return patterns


def compile_patterns(table: Table) -> list[tuple[Pattern, int]]:
    """Each pattern with the mask of its encodings, by key and then in the table's order."""
    isas: dict[tuple[int, int, Pattern], int] = defaultdict(int)
    for index, sm in enumerate(table.isas):
        enums = Enums(
            {name: values for targets, name, values in table.enums if covers(targets, sm)}
        )
        macros = {name: text for targets, name, text in table.macros if covers(targets, sm)}
        for order, row in enumerate(table.rows):
            try:
                patterns = row_patterns(row, macros, sm, enums) if covers(row.targets, sm) else []
            except (TableError, ValueError, KeyError) as error:
                raise TableError(f"{row.place}: sm_{sm}: {error}") from error
            for rank, pattern in patterns:
                isas[order, rank, pattern] |= 1 << index
    ordered = sorted(isas, key=lambda entry: (entry[2].bits & KEY_BITS, entry[0], entry[1]))
    return [(entry[2], isas[entry]) for entry in ordered]
