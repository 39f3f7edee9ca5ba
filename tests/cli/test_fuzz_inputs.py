"""Each fuzz target takes its seeds, and the inputs that once found a fault."""

import pytest

from fuzz.seeds import TARGETS, seeds
from support import BUILD, FATINSPECT, run


@pytest.mark.parametrize("target", TARGETS)
def test_target_survives(target, tmp_path):
    inputs = seeds(target, FATINSPECT, tmp_path)
    assert inputs
    for number, content in enumerate(inputs):
        (tmp_path / str(number)).write_bytes(content)
    result = run(BUILD / f"tests/fuzz/fuzz_{target}", *range(len(inputs)), cwd=tmp_path)
    assert result.stdout == f"{len(inputs)} inputs\n"
