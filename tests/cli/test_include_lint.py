"""The include lint finds planted violations, and lets the intended includes pass."""

import sys

import pytest

from support import ROOT, run

LINT = ROOT / "tests" / "lint" / "includes.py"
EMULATOR = "ptxanalysis/emulator"
COMMANDS = "tools/fatinspect/commands"


def lint(root, folder, spelling, header, status):
    """Checks a tree in which one file of `folder` includes `header`, and returns the output."""
    for name, text in (
        (header, ""),
        (f"{folder}/a.c", f"#include <stdio.h>\n#include {spelling}\n"),
    ):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return run(sys.executable, "-B", LINT, root, status=status).stdout


@pytest.mark.parametrize(
    ("folder", "spelling", "header"),
    [
        ("libfatbin/base", '"gpus/b.h"', "ptxanalysis/gpus/b.h"),
        ("libfatbin/container", '"host/b.h"', "libfatbin/host/b.h"),
        ("libfatbin/container", '"../host/b.h"', "libfatbin/host/b.h"),
        ("libfatbin/ptx", '"sass/b.h"', "libfatbin/sass/b.h"),
        ("ptxanalysis/verify", '"spec/b.h"', "tools/spec/b.h"),
        (f"{EMULATOR}/core", '"emulator/ops/b.h"', f"{EMULATOR}/ops/b.h"),
        (f"{EMULATOR}/ops", '"ptx/b.h"', "libfatbin/ptx/b.h"),
        (f"{EMULATOR}/build", '"emulator/ptx/b.h"', f"{EMULATOR}/ptx/b.h"),
        ("ptxanalysis/checkers", "<sass/b.h>", "libfatbin/sass/b.h"),
        ("ptxanalysis/loader", '"runner/b.h"', "ptxanalysis/runner/b.h"),
        ("python", '"base/b.h"', "libfatbin/base/b.h"),
        ("tools/runtime/libcudart", '"core/api/b.h"', "tools/runtime/core/api/b.h"),
        (f"{COMMANDS}/list", '"commands/size/b.h"', f"{COMMANDS}/size/b.h"),
        ("tools/fatinspect/cli", '"commands/size/b.h"', f"{COMMANDS}/size/b.h"),
    ],
)
def test_a_violation_is_named_with_its_line(tmp_path, folder, spelling, header):
    output = lint(tmp_path, folder, spelling, header, status=1)
    assert output == f"{folder}/a.c:2: {folder} may not include {header}\n"


@pytest.mark.parametrize(
    ("folder", "spelling", "header"),
    [
        ("libfatbin/host", '"container/b.h"', "libfatbin/container/b.h"),
        (f"{EMULATOR}/ops/vector", '"emulator/ops/b.h"', f"{EMULATOR}/ops/b.h"),
        (f"{EMULATOR}/ptx", '"ptx/b.h"', "libfatbin/ptx/b.h"),
        ("python", "<ptxa/b.h>", "ptxanalysis/include/ptxa/b.h"),
        ("tools/runtime/libcudart", '"core/bridge.h"', "tools/runtime/core/bridge.h"),
        (f"{COMMANDS}/report", '"commands/size/b.h"', f"{COMMANDS}/size/b.h"),
    ],
)
def test_an_intended_include_passes(tmp_path, folder, spelling, header):
    assert lint(tmp_path, folder, spelling, header, status=0) == ""


def test_a_new_folder_needs_a_row(tmp_path):
    output = lint(tmp_path, "libfatbin/new", '"base/b.h"', "libfatbin/base/b.h", status=1)
    assert output == "libfatbin/new/a.c: its folder has no row in tests/lint/includes.py\n"
