"""A wheel beside `unzip -t`. FATINSPECT_WHEELS may name a folder of real ones; otherwise one is
made from the toolkit's libraries."""

import os
import tempfile
import zipfile
from pathlib import Path

from harness import FATINSPECT, measure, show, tool, toolkit_library

OWN_MIB = 64  # beside the member: the program, libarchive and the images being read


def make_wheel(path: Path) -> Path:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel:
        for name in "libcurand", "libcublas":
            wheel.write(toolkit_library(name), f"ops/{name}.so")
        for number in range(2000):
            wheel.writestr(f"ops/module_{number}.py", Path(__file__).read_text())
    return path


def compare(wheel: Path) -> None:
    name = wheel.name.split("-")[0]
    peer = measure([tool("unzip"), "-tq", wheel], runs=2)
    ours = measure([FATINSPECT, "check", wheel, "--gpu", "sm_90"], runs=2, statuses=(0, 1, 3))
    with zipfile.ZipFile(wheel) as members:
        largest = max(member.file_size for member in members.infolist()) / 2**20
    times = f"{ours.seconds:.2f} s ({ours.cpu_seconds:.2f} s of CPU) against {peer.seconds:.2f} s"
    show(
        f"{name}: time of check / unzip -t", ours.seconds / peer.seconds, at_most=1.5, detail=times
    )
    show(
        f"{name}: MiB beyond its largest member",
        ours.peak_mib - largest,
        at_most=OWN_MIB,
        detail=f"{ours.peak_mib:.0f} MiB against {largest:.0f} MiB",
    )


with tempfile.TemporaryDirectory() as scratch:
    folder = os.environ.get("FATINSPECT_WHEELS")
    for wheel in (
        sorted(Path(folder).glob("*.whl")) if folder else [make_wheel(Path(scratch, "ops-1.whl"))]
    ):
        compare(wheel)
