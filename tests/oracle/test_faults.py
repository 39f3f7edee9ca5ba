"""Programs with one planted fault each: `exec --check all` must find that fault, at its line."""

import json
import shlex

import pytest

from support import DATA, FULL, fatinspect, oracle, read_tsv, run, tables

FAULTY = DATA / "programs" / "faulty"
QUICK = {"leak", "missing_syncwarp", "uninitialised_global"}
FAULTS = [row for row in read_tsv(FAULTY / "faults.tsv") if FULL or row["program"] in QUICK]


def build(source, folder):
    flags = shlex.split(source.read_text().splitlines()[0].removeprefix("// nvcc"))
    run(oracle("nvcc"), *flags, source.name, "-o", folder / "program", cwd=source.parent)
    return folder / "program"


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault["program"])
def test_the_fault_is_found_at_its_line(fault, tmp_path):
    program = build(FAULTY / f"{fault['program']}.cu", tmp_path)
    report = tmp_path / "findings.json"
    fatinspect("exec", "--check=all", "--json", "-o", report, "--", program, status=1)
    [finding] = json.loads(report.read_text())["findings"]
    assert finding["kind"] == fault["kind"]
    assert finding["source"].endswith(f"{fault['program']}.cu")
    assert str(finding["line"]) in (fault["line"], fault["other_line"])


@pytest.mark.parametrize("name", ["device_malloc", "struct_parameters"] if FULL else ["symbols"])
def test_a_recording_replays(name, tmp_path):
    program = build(DATA / "programs" / "apps" / f"{name}.cu", tmp_path)
    fatinspect("exec", "--record", tmp_path / "spec.json", "--", program)
    runs = tables("verify", program, "--spec", tmp_path / "spec.json")["runs"]
    assert "passed" in {row["status"] for row in runs} <= {"passed", "consistent"}
