"""Spill bytes against `ptxas -v`."""

import re

import pytest

from support import DATA, oracle, run, sample, tables

REPORT = re.compile(r"properties for (\S+)\n.*?(\d+) bytes spill stores, (\d+) bytes spill loads")


@pytest.mark.parametrize("target", sample(["75", "80", "86", "89", "90", "100", "120"], 2))
def test_spill_bytes(tmp_path, target):
    cubin = tmp_path / "kernels.cubin"
    flags = ["-cubin", f"-arch=sm_{target}", "-maxrregcount=32", "-Xptxas=-v"]
    report = run(oracle("nvcc"), *flags, DATA / "flow/variety.cu", "-o", cubin).stderr
    theirs = {name: (int(stores), int(loads)) for name, stores, loads in REPORT.findall(report)}
    assert theirs["crowded"] > (0, 0)
    for command, table in [("analyze", "analysis"), ("kernels", "kernels")]:
        rows = tables(command, cubin)[table]
        assert len(rows) >= 5
        for row in rows:
            assert (row["spill_stores"], row["spill_loads"]) == theirs[row["name"]]
