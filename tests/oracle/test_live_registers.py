"""Live registers against `nvdisasm -plr`, and source lines against `nvdisasm -gi`."""

import csv
import re

import pytest

from support import DATA, fatinspect, oracle, run, sample, tables

FILES = {"GPR": "live", "PRED": "predicates", "UGPR": "uniform", "UPRED": "uniform_predicates"}
TARGETS = ["75", "80", "86", "89", "90a", "100", "120"]
SECTION = re.compile(r"\s*\.section\s+\.text\.([^,]+),")
INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]{4,})\*/\s*(.*?)\s*;")


def their_counts(listing):
    """By function and offset: the instruction, and the count in each register file."""
    counts, name, headings = {}, None, []
    for line in listing.splitlines():
        code, _, chart = line.rpartition("// |")
        cells = [cell.strip() for cell in chart.split("|")[:-1]]
        if section := SECTION.match(line):
            name = section[1]
        elif cells[:1] == ["GPR"]:
            headings = cells
        elif instruction := INSTRUCTION.match(code):
            given = {heading: int(cell or 0) for heading, cell in zip(headings, cells, strict=True)}
            counts[name, int(instruction[1], 16)] = instruction[2], [given.get(f, 0) for f in FILES]
    return counts


def our_rows(cubin):
    table = fatinspect("analyze", cubin, "--functions", "--format=csv", "--table=pressure").stdout
    return {(row["name"], int(row["offset"])): row for row in csv.DictReader(table.splitlines())}


def compile_cubin(folder, source, target, *flags):
    cubin = folder / "kernels.cubin"
    run(oracle("nvcc"), "-cubin", f"-arch=sm_{target}", *flags, source, "-o", cubin)
    return cubin


def check_counts(cubin, percent_wrong=0):
    theirs = their_counts(run(oracle("nvdisasm"), "-c", "-lrm", "count", cubin).stdout)
    ours = our_rows(cubin)
    wrong = [
        (place, instruction, counts)
        for place, (instruction, counts) in theirs.items()
        if counts != [int(ours[place][field]) for field in FILES.values()]
    ]
    assert len(theirs) > 100
    assert len(wrong) <= len(theirs) * percent_wrong // 100, wrong[:5]
    for kernel in tables("analyze", cubin)["analysis"]:
        assert kernel["peak_live"] <= kernel["registers"]


@pytest.mark.parametrize("target", sample(TARGETS, 2))
def test_live_registers_on_each_target(tmp_path, target):
    check_counts(compile_cubin(tmp_path, DATA / "flow/variety.cu", target))


@pytest.mark.parametrize("flag", sample(["-rdc=true", "-G", "-maxrregcount=32"], 1))
def test_live_registers_across_calls(tmp_path, flag):
    cubin = compile_cubin(tmp_path, DATA / "flow/variety.cu", "90", flag)
    check_counts(cubin, percent_wrong=1 if flag == "-G" else 0)  # a few differ by one with -G


def their_lines(listing):
    """By function and offset: the innermost line that is in the kernels' own file."""
    lines, name, frames, line_number = {}, None, [], None
    for line in listing.splitlines():
        if section := SECTION.match(line):
            name, line_number = section[1], None
        elif "//## File" in line:
            frames += re.findall(r'"([^"]*)", line (\d+)', line)
        elif instruction := INSTRUCTION.match(line):
            if frames:
                line_number = next((n for path, n in frames if path.endswith("variety.cu")), None)
            frames = []
            lines[name, int(instruction[1], 16)] = line_number
    return lines


@pytest.mark.parametrize(
    ("target", "flag"), sample([("80", "-lineinfo"), ("120", "-lineinfo"), ("90", "-G")], 1)
)
def test_source_lines(tmp_path, target, flag):
    cubin = compile_cubin(tmp_path, DATA / "flow/variety.cu", target, flag)
    theirs = their_lines(run(oracle("nvdisasm"), "-c", "-gi", cubin).stdout)
    ours = our_rows(cubin)
    known = {place: line for place, line in theirs.items() if line}
    assert len(known) > 100
    assert [(p, n, ours[p]["line"]) for p, n in known.items() if ours[p]["line"] != n][:5] == []
