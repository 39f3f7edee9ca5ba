#!/usr/bin/env python3
"""Compares the decoder with nvdisasm, word by word. docs/internals/sass-table.md has the method.

    compare.py files FILE...   the instructions of libraries or cubins, one word for each shape
    compare.py random          made-up words for every row of the table
    compare.py samples FILE    writes one word for each row, with nvdisasm's text

It prints the counts for each target, then each row that is wrong and each opcode that is unknown,
as `SM WORD` lines that probe.py takes. It exits 1 if any text is wrong.
"""

import argparse
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import nvdisasm

ROOT = Path(__file__).resolve().parents[2]
SASS_WORDS = Path(os.environ.get("FATINSPECT_BUILD", ROOT / "build")) / "bin" / "sass-words"
SAMPLE_CANDIDATES = 40
OPCODE_BITS = 0x1FF

# `refused` is a word that we decode and nvdisasm does not, such as one with a misaligned register.
VERDICTS = ("exact", "wrong", "unknown", "refused")


@dataclass(frozen=True)
class Result:
    sm: int
    word: int
    number: int  # a shape's count of instructions, or a random word's row
    pc: int
    place: str
    ours: str
    theirs: str | None

    @property
    def verdict(self) -> str:
        if self.place == "-":
            return "unknown"
        if self.theirs is None or re.search(r"INVALID|\?\?\?", self.theirs):
            return "refused"
        return "exact" if self.ours == self.theirs else "wrong"


def sass_words(*arguments: object, lines: str = "") -> list[str]:
    command = [str(SASS_WORDS), *map(str, arguments)]
    result = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        sys.exit(result.returncode)
    return result.stdout.splitlines()


def compare(lines: list[str]) -> list[Result]:
    """Decodes lines of `SM WORD NUMBER` both ways."""
    by_target: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for line in lines:
        sm, word, number = line.split()
        by_target[int(sm)].append((int(word, 16), int(number)))
    results = []
    for target, entries in sorted(by_target.items()):
        words = [word for word, _ in entries]
        pcs = [nvdisasm.pc_of(index) for index in range(len(words))]
        asked = "".join(f"{target} {w:032x} {pc}\n" for w, pc in zip(words, pcs, strict=True))
        both = sass_words("decode", lines=asked), nvdisasm.disassemble(target, words)
        for entry, pc, answer, theirs in zip(entries, pcs, *both, strict=True):
            _, _, place, ours = answer.split(" ", 3)
            results.append(Result(target, *entry, pc, place, ours, theirs))
    return results


def report(results: list[Result], weighted: bool) -> None:
    totals: dict[int, Counter[str]] = defaultdict(Counter)
    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], Result] = {}
    for result in results:
        weight = result.number if weighted else 1
        totals[result.sm].update({result.verdict: weight, "words": 1, "all": weight})
        if result.verdict in ("wrong", "unknown") or (weighted and result.verdict == "refused"):
            where = (
                f"opcode {result.word & OPCODE_BITS:03x}" if result.place == "-" else result.place
            )
            counts[result.verdict, where] += weight
            examples.setdefault((result.verdict, where), result)

    print(f"{'target':<8}{'words':>9}" + "".join(f"{name:>11}" for name in VERDICTS) + "   exact %")
    for sm, total in totals.items():
        figures = "".join(f"{total[name]:>11}" for name in VERDICTS)
        print(f"sm_{sm:<5}{total['words']:>9}{figures}{100 * total['exact'] / total['all']:>10.4f}")
    for (verdict, where), count in counts.most_common():
        example = examples[verdict, where]
        print(f"\n{verdict}: {where}, {count} times")
        print(f"{example.sm} {example.word:032x} {example.theirs}")
        if verdict != "unknown":
            print(f"{'we print':>{len(str(example.sm)) + 33}} {example.ours}")


def write_samples(results: list[Result], path: Path) -> None:
    """For each row, the first word that nvdisasm takes. The rows take their targets in turn."""
    accepted: dict[int, dict[int, Result]] = defaultdict(dict)
    for result in results:
        if result.verdict == "exact":
            accepted[result.number].setdefault(result.sm, result)
    lines = ["# Written by tools/sass-lab/compare.py: made-up words, with the text of nvdisasm."]
    lines.append("# sm, word, pc, text")
    for row, by_target in sorted(accepted.items()):
        sample = list(by_target.values())[row % len(by_target)]
        lines.append(f"{sample.sm} {sample.word:032x} {sample.pc:x} {sample.theirs};")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("mode", choices=("files", "random", "samples"))
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument(
        "--count", type=int, default=10, help="random words for each row and target"
    )
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if (arguments.mode == "random") == bool(arguments.paths):
        parser.error("files and samples take a path, and random takes none")

    if arguments.mode == "files":
        results = compare(sass_words("shapes", *arguments.paths))
    else:
        count = SAMPLE_CANDIDATES if arguments.mode == "samples" else arguments.count
        results = compare(sass_words("random", count, arguments.seed))
    report(results, weighted=arguments.mode == "files")
    if any(result.verdict == "wrong" for result in results):
        sys.exit(1)
    if arguments.mode == "samples":
        write_samples(results, arguments.paths[0])


if __name__ == "__main__":
    main()
