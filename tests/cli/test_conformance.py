"""Every instruction form against an H100's results. See tests/conformance/README.md."""

import filecmp
import sys
import tarfile
from pathlib import Path

import pytest

from support import BUILD, DATA, ROOT, fatinspect, run

REPLAY = BUILD / "tests" / "conformance_replay"

# The processor's flag that each of the emulator's instruction sets needs.
INSTRUCTION_SETS = {"baseline": "", "avx2": "avx2", "avx512": "avx512vl"}

# The only family whose results are not the H100's bit for bit.
INEXACT_FAMILY = "texture_gradient"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    with tarfile.open(DATA / "conformance.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize("name", INSTRUCTION_SETS)
def test_every_form_gives_the_recorded_bits(suite, name):
    if INSTRUCTION_SETS[name] not in Path("/proc/cpuinfo").read_text():
        pytest.skip(f"this processor lacks {name}")
    result = fatinspect("exec", "--gpu", "H100", "--", REPLAY, suite, env={"FATINSPECT_SIMD": name})
    form_count = len((suite / "cases.txt").read_text().splitlines()) - 1
    assert result.stdout.endswith(f"\n{form_count} passed, 0 failed\n")
    for line in result.stdout.splitlines():
        words = line.split()
        if words[-1] == "bit-exact" and words[0] != INEXACT_FAMILY:
            assert words[-4] == words[-2], line


def test_the_recording_is_of_the_forms_as_they_stand(suite, tmp_path):
    run(sys.executable, "-B", ROOT / "tests" / "conformance" / "generate.py", tmp_path)
    generated = [str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.*")]
    _, different, missing = filecmp.cmpfiles(tmp_path, suite, generated, shallow=False)
    assert generated and not different + missing
