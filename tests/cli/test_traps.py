"""The inputs on which other tools go wrong. testdata/traps/README.md has the right answers."""

import re

from support import DATA, fatinspect, tables, toolkit_library

TRAPS = DATA / "traps"


def verdict(name, gpu, *options, status):
    [row] = tables("check", TRAPS / name, "--gpu", gpu, *options, status=status)["verdicts"]
    return row


def kernels(name):
    return tables("kernels", TRAPS / name)["kernels"]


def warnings(name, *options, status=0):
    findings = tables("check", TRAPS / name, *options, status=status)["findings"]
    return {(row["kind"], row["name"]) for row in findings if row["severity"] == "warning"}


def test_relocatable_code_has_one_kernel_and_its_ptx():
    assert [kernel["name"] for kernel in kernels("rdc.so")] == ["first"]
    assert ".entry first" in fatinspect("ptx", TRAPS / "rdc.so").stdout
    assert "1 kernel in 1 module" in fatinspect(TRAPS / "rdc.so").stdout
    row = verdict("rdc.so", "sm_90", status=0)
    assert (row["status"], row["image"]) == ("jit", "compute_80")


def test_a_family_target_keeps_its_suffix():
    assert [row["target"] for row in tables("list", TRAPS / "family.fatbin")["images"]] == [
        "sm_100f"
    ]
    assert verdict("family.fatbin", "sm_103", status=0)["image"] == "sm_100f"


def test_targets_that_add_up_can_still_leave_a_hole():
    row = verdict("hole.so", "sm_120", status=1)
    assert row["status"] == "partial"
    assert "second" in row["reason"]
    assert "first" not in row["reason"]
    result = fatinspect("check", TRAPS / "hole.so", "--expect", "8.0;12.0", status=1)
    assert "(second) lacks sm_120" in result.stdout


def test_the_link_steps_empty_cubin_is_not_believed():
    assert "sm_75" in {row["target"] for row in tables("list", TRAPS / "link_step.so")["images"]}
    assert verdict("link_step.so", "sm_75", status=1)["status"] == "fails"
    assert verdict("link_step.so", "sm_80", status=0)["status"] == "native"
    assert not re.search(r"sm_75 +cubin", fatinspect(TRAPS / "link_step.so").stdout)


def test_a_fatbin_in_a_c_array_is_found():
    assert {row["origin"] for row in tables("list", TRAPS / "array.so")["images"]} == {"embedded"}
    assert verdict("array.so", "sm_80", status=0)["status"] == "native"


def test_stubs_are_warned_of():
    stubs = {("trap-kernel", "traps"), ("empty-kernel", "empty")}
    assert warnings("stubs.fatbin", "--gpu", "sm_120") == stubs  # in PTX
    assert warnings("stubs.fatbin", "--gpu", "sm_75") == stubs  # in machine code
    assert warnings("stubs_sm120.fatbin", "--gpu", "sm_120") == stubs | {("old-ptx", None)}
    assert "made from compute_75" in fatinspect(TRAPS / "stubs_sm120.fatbin").stdout
    fatinspect("check", TRAPS / "stubs.fatbin", "--gpu", "sm_120", "--strict", status=1)
    assert not warnings("hole.so", "--strict")


def test_zstd_is_warned_of_with_an_old_driver():
    zstd = {("zstd-driver", None)}
    assert warnings("zstd.fatbin", "--gpu", "sm_80", "--driver", "535", status=1) == zstd
    assert not warnings("zstd.fatbin", "--gpu", "sm_80", "--driver", "550", status=1)
    assert not warnings("zstd.fatbin", "--gpu", "sm_80")


def test_a_helper_inside_a_kernel_is_counted_once():
    [kernel] = kernels("helper.cubin")
    # `readelf -S` gives this size for .text.root, which holds the helper.
    assert (kernel["name"], kernel["code_bytes"]) == ("root", 0x500)


def test_large_parameters_have_their_sizes():
    layouts = {
        kernel["name"]: (kernel["parameter_offsets"], kernel["parameter_sizes"])
        for kernel in kernels("params.cubin")
    }
    assert layouts == {"medium": ([0, 1, 328], [1, 320, 8]), "large": ([0, 20000], [20000, 8])}


def test_ptx_with_inlined_lines_parses():
    source = (TRAPS / "inlines.ptx").read_text()
    assert all(part in source for part in ["inlined_at", ".section", ".ptr .align"])
    assert [kernel["name"] for kernel in kernels("inlines.ptx")] == ["inlines"]
    fatinspect("analyze", TRAPS / "inlines.ptx")  # which reads every instruction


def test_a_library_that_chooses_kernels_is_partial_in_a_few_lines():
    text = fatinspect("check", toolkit_library("libcublasLt"), "--gpu", "sm_120", status=1).stdout
    assert ": partial on sm_120: " in text
    assert "normal for libraries that choose kernels at run time" in text
    assert len(text.splitlines()) <= 12
