"""Atomics, collectives and packed arithmetic as ptxas rewrites them, under the checkers."""

import json
from pathlib import Path

import pytest

from support import DATA, FULL, fatinspect, oracle, run

CHECKS = 11


@pytest.mark.parametrize("target", ["75", "80", "90", "100a", "120"] if FULL else ["80", "100a"])
def test_results_are_right_and_only_a_real_race_is_found(target: str, tmp_path: Path) -> None:
    program, report = tmp_path / "together", tmp_path / "found.json"
    source = DATA / "sass" / "integer" / "together.cu"
    run(oracle("nvcc"), f"-arch=compute_{target}", f"-code=sm_{target}", source, "-o", program)
    options = [f"--gpu=sm_{target.rstrip('a')}", "--check=race,init"]
    verdicts = fatinspect("exec", *options, program).stdout.split()[1::2]
    assert verdicts == ["ok"] * (CHECKS + (target == "100a"))
    fatinspect("exec", "--json", "-o", report, *options, program, "early", status=1)
    assert {row["kind"] for row in json.loads(report.read_text())["findings"]} == {"shared-race"}
