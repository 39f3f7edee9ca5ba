"""A program's launches, recorded by `exec`, replay under `verify`."""

import pytest

from support import DATA, FULL, fatinspect, flags_of, oracle, run, tables


def build(source, folder):
    flags = flags_of(source)
    run(oracle("nvcc"), *flags, source.name, "-o", folder / "program", cwd=source.parent)
    return folder / "program"


@pytest.mark.parametrize("name", ["device_malloc", "struct_parameters"] if FULL else ["symbols"])
def test_a_recording_replays(name, tmp_path):
    program = build(DATA / "programs" / "apps" / f"{name}.cu", tmp_path)
    fatinspect("exec", "--record", tmp_path / "spec.json", "--", program)
    runs = tables("verify", program, "--spec", tmp_path / "spec.json")["runs"]
    assert "passed" in {row["status"] for row in runs} <= {"passed", "consistent"}
