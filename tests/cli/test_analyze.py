"""`fatinspect analyze`, on kernels whose right answers are known."""

import re

import pytest

from support import CORPUS, DATA, fatinspect, tables

BRANCHES = DATA / "flow/branches.fatbin"
SPILLS = DATA / "traps/spills_capped.cubin"
APP = DATA / "samples/app"


def only(*arguments):
    (row,) = tables("analyze", *arguments)["analysis"]
    return row


@pytest.mark.parametrize("target", ["sm_80", "sm_120", "compute_80"])
def test_names_say_what_diverges(target):
    rows = tables("analyze", BRANCHES, "--target", target, "--kernel=splits*", "--kernel=whole*")
    assert len(rows["analysis"]) == 20
    for row in rows["analysis"]:
        if (row["name"], target) == ("whole_warp_size", "sm_80"):
            continue  # ptxas divides through a float's reciprocal there, which we do not follow
        assert row["branches"] >= 2
        assert row["divergent_branches"] == row["name"].startswith("splits"), row["name"]
        assert row["estimated"] == (target == "compute_80")


@pytest.mark.parametrize("target", ["sm_80", "sm_120", "compute_80"])
@pytest.mark.parametrize(
    ("kernel", "block", "divergent"),
    [
        ("rows", None, 1),
        ("rows", "16,16", 1),
        ("rows", "32,8", 0),
        ("whole_warp", "48,4", 1),
        ("whole_global_warp", "48", 1),
        ("whole_global_warp", "96", 0),
        ("splits_half_warp", "16,16", 0),
    ],
)
def test_the_shape_of_the_block_decides(target, kernel, block, divergent):
    shape = ["--block", block] if block else []
    row = only(BRANCHES, "--target", target, "--kernel", kernel, *shape)
    assert row["divergent_branches"] == divergent
    assert row["block_shape"] == ("given" if block else "unknown")


def test_spills_are_told_from_arrays_and_placed_in_loops():
    found = tables("analyze", SPILLS)
    pressure, array = sorted(found["analysis"], key=lambda row: row["name"])
    assert (pressure["spill_stores"], pressure["spill_loads"]) == (888, 928)
    assert (pressure["local_stores"], pressure["local_loads"]) == (0, 0)
    assert pressure["divergent_branches"] == 0  # its loop counter is spilled, and still uniform
    assert (array["spill_stores"], array["spill_loads"]) == (0, 0)
    assert array["local_stores"] >= 64 * 4
    (loop,) = found["loops"]
    assert loop["name"] == pressure["name"]
    assert 0 < loop["spill_stores"] < 888


def test_an_old_cubin_cannot_tell_its_spills():
    old = [CORPUS / "cu124_resources_sm90.cubin", "--kernel", "spills"]
    assert only(*old)["spill_stores"] is None
    assert "spills: cannot tell" in fatinspect("analyze", *old).stdout


@pytest.mark.parametrize("target", ["sm_80", "compute_80"])
def test_what_tuners_look_for(target):
    slip = [BRANCHES, "--target", target, "--kernel", "slip"]
    assert only(*slip)["float_to_double"] == 1
    assert re.search(r"doubles in float code.*branches.cu:36", fatinspect("analyze", *slip).stdout)
    vectors = only(BRANCHES, "--target", target, "--kernel", "vectors")
    assert (vectors["narrow_loads"], vectors["wide_loads"]) == (1, 1)


@pytest.mark.parametrize("target", ["sm_80", "compute_89"])
def test_the_tables_agree(target):
    found = tables("analyze", APP, "--target", target, "--kernel", "smooth", "--live")
    (row,) = found["analysis"]
    assert sum(part["instructions"] for part in found["mix"]) == row["instructions"]
    assert len(found["pressure"]) == row["instructions"]
    assert max(step["live"] for step in found["pressure"]) == row["peak_live"]
    assert len(found["branches"]) == row["branches"]
    assert 40 <= row["peak_needed"] <= row["peak_live"]  # its window is 40 floats
    assert found["peak_lines"]
    assert all(
        p["source"].endswith("app.cu") and 21 <= p["line"] <= 34 for p in found["peak_lines"]
    )


def test_threads_change_nothing():
    one, many = (fatinspect("analyze", BRANCHES, "--json", "--threads", n).stdout for n in (1, 4))
    assert one == many


def test_the_graph_is_closed_and_keeps_names_as_text(tmp_path):
    source = tmp_path / "a.ptx"
    source.write_text(
        '.version 8.0\n.target sm_80\n.address_size 64\n.file 1 "a\\"&b.cu"\n.entry k() {\n'
        ".reg .pred %p; .reg .u32 %r;\n.loc 1 1 1\nmov.u32 %r, %tid.x;\n"
        "again: sub.u32 %r, %r, 1; setp.ne.u32 %p, %r, 0; @%p bra again;\nret; }\n"
    )
    graph = fatinspect("analyze", source, "--dot").stdout
    assert graph.startswith("digraph {")
    assert re.findall(r"(b\d) -> (b\d)", graph) == [("b1", "b2"), ("b2", "b3"), ("b2", "b2")]
    assert "b2 [color=red" in graph
    assert '\\"&amp;b.cu' in graph
    fatinspect("analyze", source, "--dot", "--json", status=2)


def test_code_too_old_to_decode_is_not_judged():
    result = fatinspect("analyze", CORPUS / "cu129_sm70.cubin", status=3)
    assert "the decoder reads sm_75" in result.stderr


def test_a_damaged_line_table_costs_only_the_lines(tmp_path):
    fatinspect("extract", APP, "--target", "sm_80", "-o", tmp_path)
    cubin = max(tmp_path.rglob("*.cubin"), key=lambda path: path.stat().st_size)
    data = bytearray(cubin.read_bytes())
    version = data.index(b"\x01\x01\xfb\x0e\x0a") - 6  # before the first table's parameters
    data[version] = 99
    cubin.write_bytes(data)
    result = fatinspect("analyze", cubin, status=2)
    assert "cannot read the line table" in result.stderr
    assert "saxpy" in result.stdout
