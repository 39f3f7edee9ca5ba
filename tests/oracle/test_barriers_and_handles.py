"""Mbarriers and texture handles in cubins, where each generation has instructions of its own. The
expected output is an H200's."""

import json

import pytest

from support import DATA, FULL, fatinspect, oracle, run

FOLDER = DATA / "sass"


def build(name, target, folder):
    """Returns the arguments for `exec` that run the program from a cubin alone."""
    flags = ["-std=c++17", f"-arch=compute_{target}", f"-code=sm_{target}"]
    run(oracle("nvcc"), *flags, FOLDER / f"{name}.cu", "-o", folder / name)
    return [f"--gpu=sm_{target}", "--check=race,init", folder / name]


def recording(name):
    return (FOLDER / f"{name}.out").read_text()


@pytest.mark.parametrize("target", [80, 90, 100, 120] if FULL else [80, 120])
def test_an_mbarrier_orders_accesses_only_once_it_is_waited_for(target, tmp_path):
    program = build("barriers", target, tmp_path)
    assert fatinspect("exec", *program).stdout == recording("barriers")
    report = tmp_path / "found.json"
    fatinspect("exec", "--json", "-o", report, *program, "early", status=1)
    assert {row["kind"] for row in json.loads(report.read_text())["findings"]} == {"shared-race"}


def test_a_token_has_the_fields_of_the_hardware(tmp_path):
    assert fatinspect("exec", *build("tokens", 90, tmp_path)).stdout == recording("tokens")


@pytest.mark.parametrize("target", [75, 80, 90, 100, 120] if FULL else [80, 120])
def test_each_thread_may_have_its_own_handle(target, tmp_path):
    program = build("handles", target, tmp_path)
    assert fatinspect("exec", *program).stdout == recording("handles")
    # Before sm_90, the gradients of a 3D texture need the help of the lanes that are not running.
    result = fatinspect("exec", *program, "part", status=3 if target < 90 else 0)
    assert ("part of a quad" in result.stderr) == (target < 90)
