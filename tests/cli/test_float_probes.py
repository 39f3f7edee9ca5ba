"""Floating-point SASS, with the signs, selectors and modifiers that the PTX forms do not reach."""

import sys

import pytest

from support import DATA, NO_LEAK_CHECK, ROOT, fatinspect

FOLDER = DATA / "sass" / "float"


def probe(probes, status=0, **variables):
    script = ROOT / "tests" / "conformance" / "float_probes.py"
    command = [sys.executable, "-B", script, FOLDER / "frame.cubin", probes]
    return fatinspect(
        "exec", "--gpu", "H100", "--", *command, status=status, env=NO_LEAK_CHECK | variables
    )


def test_every_instruction_gives_the_recorded_bits(instruction_set):
    probes = FOLDER / "probes.txt"
    result = probe(probes, FATINSPECT_SIMD=instruction_set)
    assert result.stdout.splitlines() == probes.read_text().splitlines()


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("03ffde000030f3000000000604087220", "with the modifier .FMZ"),
        ("03fe1e00002110004000000600087305", "an unusual result for a NaN"),
        ("03fe1e00003108008000000600087310", ".FTZ for these types"),
        ("03ffde00040400004000000604087209", "a source that keeps its sign"),
    ],
)
def test_what_is_not_modelled_is_named(word, message, tmp_path):
    (tmp_path / "probes.txt").write_text(f"{word} - -\n")
    assert message in probe(tmp_path / "probes.txt", status=3).stderr
