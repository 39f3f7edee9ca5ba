"""What a cubin leaves unsaid: its waits, its stack's depth, and the order of a vector's words."""

import json

import pytest

from support import DATA, FULL, fatinspect, oracle, run

FOLDER = DATA / "sass"


@pytest.mark.parametrize("target", [80, 90, 120] if FULL else [80])
def test_waits_end_with_no_false_alarm_and_real_faults_are_named(target, tmp_path):
    program, report = tmp_path / "waits", tmp_path / "found.json"
    flags = [f"-arch=compute_{target}", f"-code=sm_{target}"]
    run(oracle("nvcc"), *flags, FOLDER / "waits.cu", "-o", program)
    expected = f"7 9 {sum(range(64, 128))} 1 5\n"
    assert fatinspect("exec", program).stdout == expected
    assert fatinspect("exec", "--check=race,init", program).stdout == expected
    for argument, kind in {"never": "deadlock", "deep": "stack-overflow"}.items():
        fatinspect("exec", "--json", "-o", report, program, argument, status=1)
        assert [row["kind"] for row in json.loads(report.read_text())["findings"]] == [kind]


@pytest.mark.parametrize("target", ["sm_100", "sm_120"])
def test_a_wide_vector_keeps_the_order_of_its_words(target, tmp_path):
    cubin = tmp_path / "wide.cubin"
    run(oracle("nvcc"), "-cubin", f"-arch={target}", FOLDER / "wide_vectors.ptx", "-o", cubin)
    cases = {"whole": [100, 1, 2, 3, 4, 5, 6, 707], "masked": [1, 9, 3, 9, 9, 6, 9, 1]}
    for kernel, expected in cases.items():
        result = fatinspect("run", "--json", cubin, kernel, "u32:8=iota", "u32:8=9")
        assert json.loads(result.stdout)["buffers"][-1]["values"] == expected
