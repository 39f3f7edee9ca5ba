"""Bit fields, and the names and sizes that their values stand for."""

import math
import re
from dataclasses import dataclass
from typing import Generic, TypeVar

from source import TableError

WORD_BITS = 128
MAX_PIECES = 5  # as in row.h
T = TypeVar("T")

Field = tuple[tuple[int, int], ...]  # the start and width of each piece, least significant first


def parse_field(text: str) -> Field:
    """`74`, `78:2` or `16:8&34:48`."""
    if not re.fullmatch(r"\d+(:\d+)?(&\d+(:\d+)?)*", text):
        raise TableError(f"'{text}' is not a field")
    pieces = (piece.partition(":") for piece in text.split("&"))
    field = tuple((int(start), int(width or 1)) for start, _, width in pieces)
    if any(start + width > WORD_BITS for start, width in field):
        raise TableError(f"'{text}' lies outside the word")
    return field


def width_of(field: Field) -> int:
    return sum(width for _, width in field)


def deposit(field: Field, value: int) -> int:
    """The word that has `value` in the field, and nothing else."""
    word = 0
    for start, width in field:
        word |= (value & (1 << width) - 1) << start
        value >>= width
    return word


def extract(field: Field, word: int) -> int:
    value = 0
    for start, width in reversed(field):
        value = value << width | word >> start & (1 << width) - 1
    return value


def mask_of(field: Field) -> int:
    return deposit(field, -1)


def field_of(mask: int) -> Field:
    """The field made of a mask's runs of bits."""
    runs = re.finditer("1+", f"{mask:b}"[::-1])
    field = tuple((run.start(), len(run[0])) for run in runs)
    if len(field) > MAX_PIECES:
        raise TableError(f"a name or size depends on more than {MAX_PIECES} runs of bits")
    return field


@dataclass(frozen=True)
class Lookup(Generic[T]):
    """What each value of a field stands for. None marks a value that the row does not explain."""

    field: Field
    values: tuple[T | None, ...]

    def at(self, word: int) -> T | None:
        return self.values[extract(self.field, word)]


def words_over(masks: list[int]) -> tuple[Field, list[int]]:
    """The field that spans all of the masks, and a word for each of its values."""
    union = 0
    for mask in masks:
        union |= mask
    field = field_of(union)
    return field, [deposit(field, value) for value in range(1 << width_of(field))]


def spell_out(entries: list[str]) -> list[str | None]:
    """An enum's entries by value: `?` is unused, `7=X` skips ahead, `A%*8..32..8` is a series."""
    values: list[str | None] = []
    for written in entries:
        index, _, entry = written.rpartition("=")
        values += [None] * (int(index or 0) - len(values))
        if series := re.fullmatch(r"(.*)\*(\d+)\.\.(\d+)\.\.(\d+)", entry):
            numbers = range(int(series[2]), int(series[3]) + 1, int(series[4]))
            values += [series[1].replace("%", str(number)) for number in numbers]
        else:
            values.append(None if entry == "?" else entry)
    return values


class Enums:
    """The enums of one encoding."""

    def __init__(self, named: dict[str, list[str]]) -> None:
        self.named = named

    def entries(self, text: str) -> Lookup[str]:
        """`rnd@78:2`, `(L|R)@76`, the flags `FTZ@80` and `U32@!73`, or the constant `WIDE`."""
        name, at, place = text.partition("@")
        if not at:
            return Lookup((), (name,))
        if name.startswith("("):
            entries = name[1:-1].split("|")
        elif name in self.named:
            entries = self.named[name]
        elif re.fullmatch(r"!?\d+", place):
            entries = [name, "-"] if place.startswith("!") else ["-", name]
        else:
            raise TableError(f"there is no enum '{name}' for this target")
        field = parse_field(place.lstrip("!"))
        values = spell_out(entries)
        if len(values) > 1 << width_of(field):
            raise TableError(f"'{text}' has more values than its field can hold")
        return Lookup(field, tuple(values + [None] * ((1 << width_of(field)) - len(values))))

    def names(self, texts: list[str]) -> Lookup[str]:
        """What the lookups print, joined by dots."""
        parts = [self.entries(text) for text in texts]
        field, words = words_over([mask_of(part.field) for part in parts])

        def name(word: int) -> str | None:
            entries = [part.at(word) for part in parts]
            names = [entry.partition("/")[0] for entry in entries if entry is not None]
            return ".".join(n for n in names if n != "-") if len(names) == len(parts) else None

        return Lookup(field, tuple(map(name, words)))

    def sizes(self, expression: str, unit: int) -> Lookup[int]:
        """A sum of products of numbers and lookups, in bits, rounded up to a count of `unit`."""
        terms = [[self.entries(f) for f in term.split("*")] for term in expression.split("+")]
        field, words = words_over([mask_of(factor.field) for term in terms for factor in term])

        def size(word: int) -> int:
            # An unused value is refused by the modifier that prints it, so any size will do.
            weights = [[(f.at(word) or "0").rpartition("/")[2] for f in term] for term in terms]
            return math.ceil(sum(math.prod(map(float, term)) for term in weights) / unit)

        return Lookup(field, tuple(map(size, words)))
