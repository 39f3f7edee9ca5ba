"""Asks nvdisasm for the text of raw words. It is a black box: we only read its output."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence

WORD_BYTES = 16
BATCH = 100_000

# The name that nvdisasm takes for each encoding. The "a" targets accept the most instructions.
BINARY_NAMES = {
    75: "SM75",
    80: "SM80",
    86: "SM86",
    87: "SM87",
    88: "SM88",
    89: "SM89",
    90: "SM90a",
    100: "SM100a",
    101: "SM101a",
    103: "SM103a",
    110: "SM110a",
    120: "SM120a",
    121: "SM121a",
}

NOP = 0x000FC000000000000000000000007918
LINE = re.compile(r"^\s*/\*([0-9a-f]{4,})\*/\s+(.*?) ?;", re.MULTILINE)
BAD_ADDRESS = re.compile(r"at address 0x([0-9a-f]+)")


def _run(sm: int, words: Sequence[int]) -> subprocess.CompletedProcess[str]:
    program = shutil.which("nvdisasm")
    if program is None:
        sys.exit("nvdisasm is not on PATH; it comes with the CUDA toolkit")
    with tempfile.NamedTemporaryFile(suffix=".bin") as file:
        file.write(b"".join(word.to_bytes(WORD_BYTES, "little") for word in words))
        file.flush()
        command = [program, "-b", BINARY_NAMES[sm], "-raw", "-ndf", file.name]
        return subprocess.run(command, capture_output=True, text=True, check=False)


def _batch(sm: int, words: list[int], illegal: set[int]) -> dict[int, str]:
    """One illegal word suppresses the listing, so those become NOPs and the rest is rerun."""
    while True:
        result = _run(sm, [NOP if i in illegal else word for i, word in enumerate(words)])
        if result.returncode == 0:
            lines = ((int(at, 16) // WORD_BYTES, text) for at, text in LINE.findall(result.stdout))
            return {i: text for i, text in lines if i not in illegal}
        named = {int(at, 16) // WORD_BYTES for at in BAD_ADDRESS.findall(result.stderr)}
        if named - illegal:
            illegal = illegal | named
            continue
        # It failed without naming an address: try each half alone, in place so that no pc moves.
        suspects = [i for i in range(len(words)) if i not in illegal]
        if len(suspects) <= 1:
            return {}
        middle = len(suspects) // 2
        first = _batch(sm, words[: suspects[middle]], illegal)
        return first | _batch(sm, words, illegal | set(suspects[:middle]))


def pc_of(index: int) -> int:
    """The address at which disassemble() decodes its `index`th word."""
    return index % BATCH * WORD_BYTES


def disassemble(sm: int, words: Sequence[int]) -> list[str | None]:
    """The text of each word without its final ";", or None where nvdisasm refuses it."""
    texts: list[str | None] = []
    for start in range(0, len(words), BATCH):
        batch = list(words[start : start + BATCH])
        found = _batch(sm, batch, set())
        texts += [found.get(i) for i in range(len(batch))]
    return texts
