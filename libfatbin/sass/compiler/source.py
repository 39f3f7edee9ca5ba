"""Reads the table, and expands its macros and alternatives.

docs/internals/sass-table.md has the format.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path


class TableError(Exception):
    pass


@dataclass(frozen=True)
class Op:
    mnemonic: str
    operation: str
    op_class: str
    traits: frozenset[str]


@dataclass(frozen=True)
class Row:
    place: str
    op: Op
    targets: str
    opcode: int
    forms: str
    text: str


@dataclass
class Table:
    isas: dict[int, list[int]] = field(default_factory=dict)  # each encoding's sm numbers
    enums: list[tuple[str, str, list[str]]] = field(default_factory=list)  # targets, name, values
    macros: list[tuple[str, str, str]] = field(default_factory=list)  # targets, name, text
    rows: list[Row] = field(default_factory=list)


TARGETS = re.compile(r"\d+(\+|-\d+)?(,\d+(\+|-\d+)?)*")


def covers(targets: str, sm: int) -> bool:
    """Whether a list such as `75,90-103,120+` includes the encoding."""
    if not TARGETS.fullmatch(targets):
        raise TableError(f"'{targets}' is not a list of targets")
    for part in targets.split(","):
        first, _, last = part.rstrip("+").partition("-")
        if int(first) <= sm and (part.endswith("+") or sm <= int(last or first)):
            return True
    return False


def statements(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each statement's place and words. A line indented by four or more continues the last one."""
    place, words = "", list[str]()
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        found = line.partition("#")[0].split()
        if found and not line.startswith(("    ", "\t")):
            if words:
                yield place, words
            place, words = f"{path.name}:{number}", []
        words += found
    if words:
        yield place, words


def read_table(paths: list[Path]) -> Table:
    table = Table()
    for path in paths:
        op = None
        for place, words in statements(path):
            match words:
                case ["isa", *numbers]:
                    table.isas[int(numbers[0])] = [int(number) for number in numbers]
                case ["enum", targets, name, *values]:
                    table.enums.append((targets, name, values))
                case ["let", targets, name, *text]:
                    table.macros.append((targets, name, " ".join(text)))
                case ["op", mnemonic, operation, op_class, *traits]:
                    op = Op(mnemonic, operation, op_class, frozenset(traits))
                case [targets, key, *text] if op and re.fullmatch(r"[0-9a-f]{3}/[1-7]+", key):
                    table.rows.append(
                        Row(place, op, targets, int(key[:3], 16), key[4:], " ".join(text))
                    )
                case _:
                    raise TableError(f"{place}: expected isa, enum, let, op or a row")
    return table


def substitute(text: str, macros: dict[str, str], within: tuple[str, ...] = ()) -> str:
    def body(use: re.Match[str]) -> str:
        if use[1] not in macros:
            raise TableError(f"${use[1]} is not defined for this target")
        if use[1] in within:
            raise TableError(f"${use[1]} uses itself")
        return substitute(macros[use[1]], macros, (*within, use[1]))

    return re.sub(r"\$(\w+)", body, text)


def alternatives(tokens: Iterator[str], sm: int, form: int) -> list[list[str]]:
    """Every way through `a { b | c } d`, in order, up to the brace that closes this group."""
    finished: list[list[str]] = []
    ways: list[list[str]] = [[]]
    for token in tokens:
        if token == "}":
            break
        if token == "|":
            finished, ways = finished + ways, [[]]
        elif token == "{":
            group = alternatives(tokens, sm, form)
            ways = [way + choice for way in ways for choice in group]
        elif token.startswith("sm:"):
            ways = ways if covers(token[3:], sm) else []
        elif token.startswith("form:"):
            ways = ways if str(form) in token[5:] else []
        else:
            for way in ways:
                way.append(token)
    return finished + ways


def expand(row: Row, macros: dict[str, str], sm: int, form: int) -> list[list[str]]:
    text = substitute(row.text, macros)
    if text.count("{") != text.count("}"):
        raise TableError("the braces do not balance")
    return alternatives(iter(re.findall(r"[{}]|[^\s{}]+", text)), sm, form)
