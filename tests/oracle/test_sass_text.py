"""The SASS table beside nvdisasm, through the scripts that contributors use."""

import re
import sys

from support import BUILD, FULL, ROOT, oracle, run, toolkit_library

LAB = ROOT / "tools" / "sass-lab"


def script(name, *arguments, **options):
    oracle("nvdisasm")
    env = {"FATINSPECT_BUILD": str(BUILD)}
    return run(sys.executable, "-B", LAB / name, *arguments, env=env, **options).stdout


def shares(report):
    """The percentage of exact text on each target. compare.py fails by itself on a wrong one."""
    return [float(share) for share in re.findall(r"^sm_\d+ .* ([\d.]+)$", report, re.MULTILINE)]


def test_no_field_of_any_row_prints_wrongly():
    found = shares(script("compare.py", "random", "--count", 20 if FULL else 1, "--seed", 7))
    assert len(found) >= 12
    assert min(found) > 60  # the rest have reuse bits or registers that nvdisasm refuses


def test_a_library_decodes():
    library = toolkit_library("libcurand") if FULL else ROOT / "testdata/corpus/cu130_resources.o"
    assert min(shares(script("compare.py", "files", library))) >= 99.9


def test_the_probe_finds_the_fields_of_an_addition():
    fields = script("probe.py", input="80 000fe200000000000000000a03027221\n").split()
    assert {"16:8=#0", "24:8=#1", "32:8=#2", "78:2[|.RM|.RP|.RZ]", "80[|.FTZ]"} <= set(fields)
