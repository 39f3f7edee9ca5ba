#!/usr/bin/env python3
"""Finds the fields of an instruction by flipping its bits under nvdisasm.

Reads lines of `SM WORD` (as `sass-words` and compare.py print them) and describes each word:

    90 000fc00000000002000000ff01007223 FFMA R0, R1, RZ, R2
       16:8=#0 24:8=#1 72[|#1 -R1] 78:2[|.RM|.RP|.RZ] ~81:21

`16:8=#0` is the number in operand 0. `78:2[...]` lists what each value of a field prints, with `x`
for a value that nvdisasm refuses. `~` marks bits that change nothing, and `!` those that are fixed.
"""

import argparse
import itertools
import re
import sys
from collections import defaultdict
from dataclasses import dataclass

import nvdisasm

# The opcode, form, guard and scheduling bits are the same in every instruction.
PROBED_BITS = range(16, 102)
REUSE_BITS = range(122, 126)
WIDEST_MODIFIER = 6
NUMBER = re.compile(
    r"\b(U?[RP]|B|SB|SR)(\d+|Z|T)\b|[-+]?0x[0-9a-f]+|-?\b\d[\d.]*(e[-+]\d+)?\b|[-+](INF|.NAN) "
)

Atoms = frozenset[tuple[int, str]]  # modifiers under the index -1, and operands under their own


@dataclass
class Field:
    start: int
    width: int
    operand: int | None  # whose number this field holds, if it is nothing more


def atoms_of(text: str | None) -> Atoms | None:
    if text is None:
        return None
    name, _, operands = re.sub(r"^@\S+ ", "", text).partition(" ")
    modifiers = [(-1, "." + modifier) for modifier in name.split(".")]
    return frozenset(modifiers + list(enumerate(operands.split(", "))))


def renumbered_operand(seed: Atoms, changed: Atoms | None) -> int | None:
    """The one operand in which `changed` differs from `seed`, if only by a number."""
    if changed is None or len(seed - changed) != 1 or len(changed - seed) != 1:
        return None
    ((index, before),), ((after_index, after),) = seed - changed, changed - seed
    same_shape = NUMBER.sub("", before).replace("+", "") == NUMBER.sub("", after).replace("+", "")
    return index if index == after_index and index >= 0 and same_shape else None


def interact(seed: Atoms, first: Atoms | None, second: Atoms | None, both: Atoms | None) -> bool:
    """Whether flipping two bits does something other than the sum of flipping each."""
    if first is None or second is None:
        return both is not None or (first or second or seed) != seed
    return (
        both is None
        or seed ^ both != (seed ^ first) | (seed ^ second)
        or bool((seed ^ first) & (seed ^ second))
    )


class Prober:
    """Collects the words that it wants decoded, so that many seeds share one run of nvdisasm."""

    def __init__(self, sm: int) -> None:
        self.sm = sm
        self.texts: dict[int, str | None] = {}

    def fetch(self, words: list[int]) -> None:
        fresh = [word for word in dict.fromkeys(words) if word not in self.texts]
        for index, text in enumerate(nvdisasm.disassemble(self.sm, fresh)):
            self.texts[fresh[index]] = text and self.at_pc_zero(text, nvdisasm.pc_of(index))

    @staticmethod
    def at_pc_zero(text: str, pc: int) -> str:
        if not re.search(r"\b(BRA|BSSY|CALL.REL|RET.REL|U?LEPC|WARPSYNC.COLLECTIVE)\b", text):
            return text
        return re.sub(r"-?0x[0-9a-f]+$", lambda target: hex(int(target[0], 16) - pc), text)

    def atoms(self, word: int) -> Atoms | None:
        return atoms_of(self.texts[word])

    def fields(self, word: int, seed: Atoms) -> list[Field]:
        fields: list[Field] = []
        for bit in [*PROBED_BITS, *REUSE_BITS]:
            operand = renumbered_operand(seed, self.atoms(word ^ 1 << bit))
            last = fields[-1] if fields and bit - 1 in PROBED_BITS and bit in PROBED_BITS else None
            joins = last is not None and last.operand == operand
            if last is not None and joins and operand is None:
                flips = (1 << bit - 1, 1 << bit, 3 << bit - 1)
                joins = last.width < WIDEST_MODIFIER and interact(
                    seed, *(self.atoms(word ^ f) for f in flips)
                )
            if last is not None and joins:
                last.width += 1
            else:
                fields.append(Field(bit, 1, operand))
        return fields

    def describe(self, word: int, field: Field) -> str:
        place = f"{field.start}:{field.width}" if field.width > 1 else str(field.start)
        if field.operand is not None:
            return f"{place}=#{field.operand}"
        results = [self.atoms(variant) for variant in variants(word, field)]
        legal = [atoms for atoms in results if atoms is not None]
        if len(legal) == 1:
            return f"!{place}={results.index(legal[0])}"
        common = frozenset.intersection(*legal)
        if len(legal) == len(results) and len(set(legal)) == 1:
            return f"~{place}"
        shown = ["x" if atoms is None else show(atoms - common) for atoms in results]
        return f"{place}[{'|'.join(shown)}]"


def show(atoms: Atoms) -> str:
    return "".join(text if index < 0 else f"#{index} {text}" for index, text in sorted(atoms))


def variants(word: int, field: Field) -> list[int]:
    cleared = word & ~((1 << field.width) - 1 << field.start)
    return [cleared | value << field.start for value in range(1 << field.width)]


def merge_ignored(items: list[str]) -> list[str]:
    """Joins `~81 ~82` into `~81:2`."""
    merged: list[str] = []
    for ignored, group in itertools.groupby(
        items, lambda item: item[1:].isdigit() and item[0] == "~"
    ):
        run = list(group)
        merged += [f"{run[0]}:{len(run)}"] if ignored and len(run) > 1 else run
    return merged


def probe(sm: int, words: list[int]) -> dict[int, tuple[str, list[str]]]:
    """The text and the field descriptions of each word that nvdisasm accepts."""
    prober = Prober(sm)
    flips = (
        [0] + [n << bit for bit in PROBED_BITS for n in (1, 3)] + [1 << bit for bit in REUSE_BITS]
    )
    prober.fetch([word ^ flip for word in words for flip in flips])
    seeds = {word: atoms for word in words if (atoms := prober.atoms(word)) is not None}
    fields = {word: prober.fields(word, seed) for word, seed in seeds.items()}
    prober.fetch(
        [v for word in seeds for f in fields[word] if f.operand is None for v in variants(word, f)]
    )
    return {
        word: (
            prober.texts[word] or "",
            merge_ignored([prober.describe(word, f) for f in fields[word]]),
        )
        for word in seeds
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("seeds", nargs="?", type=argparse.FileType(), default=sys.stdin)
    words: dict[int, list[int]] = defaultdict(list)
    for line in parser.parse_args().seeds:
        sm, word = line.split()[:2]
        words[int(sm)].append(int(word, 16))
    for target, seeds in words.items():
        for seed, (text, items) in probe(target, seeds).items():
            print(f"{target} {seed:032x} {text}\n   {' '.join(items)}")


if __name__ == "__main__":
    main()
