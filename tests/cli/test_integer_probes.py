"""Instructions in forms that PTX cannot ask for, against an H200's results."""

import sys

from support import DATA, NO_LEAK_CHECK, ROOT, fatinspect


def test_every_probe_gives_the_recorded_bits() -> None:
    folder = DATA / "sass" / "integer"
    probes = ROOT / "tests" / "conformance" / "integer_probes.py"
    command = [sys.executable, probes, folder / "frame.cubin"]
    result = fatinspect("exec", "--gpu=H100", "--", *command, env=NO_LEAK_CHECK)
    assert result.stdout.splitlines() == (folder / "probes.txt").read_text().splitlines()
