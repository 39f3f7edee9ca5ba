"""The report of the toolkit's largest library: making it, and using it in a browser."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import FATINSPECT, ROOT, measure, show, tool, toolkit_library

sys.path.append(str(ROOT / "tests"))
from browser import Browser


def busy_seconds() -> float:
    """The CPU time of the page's thread, which other work on the machine does not change."""
    metrics = tab.call("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")


def timed(what: str, step: Callable[[], None], at_most: float) -> None:
    start, busy = time.perf_counter(), busy_seconds()
    step()
    tab.settle()
    clock = f"{time.perf_counter() - start:.2f} s by the clock"
    show(f"CPU seconds to {what}", busy_seconds() - busy, at_most=at_most, detail=clock)


with tempfile.TemporaryDirectory() as scratch:
    page = Path(scratch, "report.html")
    cost = measure([FATINSPECT, "report", toolkit_library("libcublasLt"), "-o", page], runs=1)
    sizes = f"{cost.peak_mib:.0f} MiB of memory, a page of {page.stat().st_size / 2**20:.0f} MiB"
    show("CPU seconds to make the report of libcublasLt", cost.cpu_seconds, detail=sizes)
    page.with_name("empty.html").write_text("<p>")
    tab = Browser(tool("chromium"))
    tab.open(page.with_name("empty.html"))  # so that the page stays in this process
    tab.call("Performance.enable")
    timed("open it", lambda: tab.open(page), 3)
    print(f"  it has {tab.each('#kernel-count')[0]} kernels")
    timed("sort by name", lambda: tab.click("#kernel-table th"), 0.5)
    timed("search", lambda: tab.enter("#search", "gemm 128"), 0.5)
    timed("regroup the treemap", lambda: tab.enter("#grouping", "template"), 0.5)
    tab.close()
