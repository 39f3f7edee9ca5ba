"""The PTX parser on the toolkit's libraries, and how many of their kernels the emulator can run."""

import collections
import json
import subprocess

from harness import BUILD, FATINSPECT, show, toolkit_library

# libcusparse calls functions that it does not define.
UNRUNNABLE = {"libcurand": 0, "libcublas": 0, "libcusparse": 416, "libcusolver": 0}


def parse(library):
    printed = subprocess.check_output([BUILD / "tests" / "parse_ptx", library], text=True)
    images, size, seconds = printed.split()
    return int(images), int(size) / 1e6, float(seconds)


subprocess.run(
    ["cmake", "--build", BUILD, "--target", "parse_ptx"], check=True, stdout=subprocess.DEVNULL
)
for name, allowed in UNRUNNABLE.items():
    path = toolkit_library(name)
    count, megabytes, cpu_seconds = min(parse(path) for _ in range(3))
    show(
        f"{name}: PTX parsed, MB/s on one core",
        megabytes / cpu_seconds,
        at_least=100,
        detail=f"{count} images, {megabytes:.0f} MB",
    )
    report = subprocess.run(
        [FATINSPECT, "verify", "--no-run", "--json", path], stdout=subprocess.PIPE, check=False
    )
    runs = json.loads(report.stdout)["runs"]
    statuses = collections.Counter(
        run["status"] for run in runs if run["target"].startswith("compute_")
    )
    show(
        f"{name}: kernels in PTX that cannot be run",
        statuses["unsupported"],
        at_most=allowed,
        detail=f"{statuses['runnable']} can",
    )
