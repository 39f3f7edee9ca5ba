"""What `--check all` costs: kernel time over that of scalar C++, on the speed benchmarks."""

import re
import shlex
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import DATA, FATINSPECT, show, tool

PROGRAMS = ["saxpy", "matmul", "reduce", "mandelbrot", "histogram", "nbody"]


def ratio_of(source: Path, program: Path) -> float:
    flags = shlex.split(source.read_text().splitlines()[0].removeprefix("// nvcc"))
    subprocess.run([tool("nvcc"), *flags, source, "-o", program], check=True)
    # They leave their buffers unfreed, so the leak check makes the exit status 1.
    command = [FATINSPECT, "exec", "--check=all", "--", program]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    times = re.search(r"kernel_s=(\S+) native_s=(\S+)", result.stdout)
    if not times:
        raise SystemExit(f"{source.name} failed: {result.stderr[-2000:]}")
    return float(times[1]) / float(times[2])


with tempfile.TemporaryDirectory() as folder:
    ratios = {
        name: ratio_of(DATA / "bench" / f"{name}.cu", Path(folder, name)) for name in PROGRAMS
    }
for name, ratio in ratios.items():
    show(f"{name} under --check all: times scalar C++", ratio)
show("geometric mean", statistics.geometric_mean(ratios.values()), at_most=60)
