"""`size` and `diff` beside what nvcc does when it builds again."""

import pytest

from support import DATA, fatinspect, oracle, run, tables

SM_80, SM_90 = (f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in (80, 90))
PTX = "-gencode=arch=compute_90,code=compute_90"
LOCAL_KERNELS = """
namespace { __global__ void hidden(int *p) { *p = 1; } }
static __global__ void local(int *p) { *p = 2; }
template <class F> __global__ void apply(F f, int *p) { *p = f(); }
static void inner(int *p) { apply<<<1, 1>>>([] __device__() { return 5; }, p); }
void go(int *p) { hidden<<<1, 1>>>(p), local<<<1, 1>>>(p), inner(p); }
"""


def test_savings_are_what_building_again_saves(tmp_path):
    def build(name, *flags):
        source = DATA / "traps/src/spills.cu"
        run(oracle("nvcc"), "-fatbin", source, *flags, "-o", tmp_path / name)
        return (tmp_path / name).stat().st_size

    whole = build("whole", SM_80, SM_90, PTX)
    rows = tables("size", tmp_path / "whole")["savings"]
    saved = {row["target"] or row["action"]: row["saved_bytes"] for row in rows}
    assert saved["sm_80"] == whole - build("fewer", SM_90, PTX)
    compressed = build("compressed", SM_80, SM_90, PTX, "-Xfatbin", "-compress-all")
    assert saved["compress"] == pytest.approx(whole - compressed, rel=0.02)


def test_local_kernels_match_across_folders_and_rdc(tmp_path):
    for side, flags in ("old", []), ("new", ["-rdc=true"]):
        source = tmp_path / side / "k.cu"
        source.parent.mkdir()
        source.write_text(LOCAL_KERNELS)
        run(
            oracle("nvcc"),
            "-cubin",
            "--extended-lambda",
            *flags,
            source,
            "-o",
            tmp_path / side / "k",
        )
    result = fatinspect("diff", "old", "new", cwd=tmp_path)
    assert "3 kernels matched" in result.stdout
    assert "signature" not in result.stdout
