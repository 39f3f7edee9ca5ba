"""The report of the toolkit's largest library: making it, and using it in a browser."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import FATINSPECT, ROOT, measure, show, tool, toolkit_library

sys.path.append(str(ROOT / "tests"))
from browser import Browser


def timed(what: str, step: Callable[[], None], at_most: float) -> None:
    start = time.perf_counter()
    step()
    tab.settle()
    show(f"seconds to {what}", time.perf_counter() - start, at_most=at_most)


with tempfile.TemporaryDirectory() as scratch:
    page = Path(scratch, "report.html")
    cost = measure([FATINSPECT, "report", toolkit_library("libcublasLt"), "-o", page], runs=1)
    sizes = f"{cost.peak_mib:.0f} MiB of memory, a page of {page.stat().st_size / 2**20:.0f} MiB"
    show("seconds to make the report of libcublasLt", cost.seconds, detail=sizes)
    tab = Browser(tool("chromium"))
    timed("open it", lambda: tab.open(page), 3)
    print(f"  it has {tab.each('#kernel-count')[0]} kernels")
    timed("sort by name", lambda: tab.click("#kernel-table th"), 0.5)
    timed("search", lambda: tab.enter("#search", "gemm 128"), 0.5)
    timed("regroup the treemap", lambda: tab.enter("#grouping", "template"), 0.5)
    tab.close()
