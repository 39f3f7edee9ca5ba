"""The tour that `./dev run` shows. It checks each step's exit code itself."""

import os

from support import FATINSPECT, ROOT, run


def test_tour_reaches_its_end():
    path = f"{FATINSPECT.parent}{os.pathsep}{os.environ['PATH']}"
    assert "Try your own" in run(ROOT / "examples/tour.sh", env={"PATH": path}).stdout
