"""check on the toolkit's whole library folder, beside a loop of cuobjdump -lelf."""

from harness import FATINSPECT, measure, show, tool, toolkit_library

folder = toolkit_library("libcublasLt").parent
libraries = sorted({path.resolve() for path in folder.rglob("*") if path.is_file()})
# cuobjdump fails on a library with no device code, and the loop goes on.
LOOP = 'tool=$1; shift; for file; do "$tool" -lelf "$file"; done; true'

ours = measure([FATINSPECT, "check", "--gpu", "RTX 5090", folder], runs=5, statuses=(0, 1))
peer = measure(["sh", "-c", LOOP, "sh", tool("cuobjdump"), *libraries], runs=2)
show(
    f"check, {len(libraries)} files: times as fast as cuobjdump -lelf",
    peer.seconds / ours.seconds,
    at_least=10,
    detail=f"{ours.seconds:.2f} s against {peer.seconds:.2f} s"
    f" (CPU: {ours.cpu_seconds:.2f} s against {peer.cpu_seconds:.2f} s)",
)
show("check: peak memory in MiB", ours.peak_mib, at_most=512, detail=f"{peer.peak_mib:.0f} for it")
