"""Floating-point instructions from sm_100 on, of which no GPU's results are recorded."""

import pytest

from support import DATA, FULL, fatinspect, oracle, run


@pytest.mark.parametrize("target", [100, 120] if FULL else [100])
def test_cubins_agree_with_the_host(target, tmp_path):
    source, program = DATA / "sass" / "float" / "blackwell.cu", tmp_path / "program"
    code = f"-gencode=arch=compute_{target}a,code=sm_{target}a"
    run(
        oracle("nvcc"),
        code,
        "-cudart=shared",
        "-Xcompiler=-ffp-contract=off",
        source,
        "-o",
        program,
    )
    assert fatinspect("exec", "--gpu", f"sm_{target}", "--", program).stdout == "0 differences\n"
