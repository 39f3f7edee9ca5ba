"""`cuobjdump -sass` through us beside NVIDIA's, on one target of one of the toolkit's libraries."""

import re
import subprocess

from harness import FATINSPECT, measure, show, tool, toolkit_library

arguments = ["-sass", "-arch", "sm_90", str(toolkit_library("libcurand"))]
commands = [[str(FATINSPECT), "cuobjdump", *arguments], [str(tool("cuobjdump")), *arguments]]
ours, peer = measure(commands[0], runs=5), measure(commands[1], runs=1)

listing = subprocess.run(commands[0], capture_output=True, check=True).stdout
count = len(re.findall(rb"^ +/\*[0-9a-f]+\*/", listing, re.MULTILINE))
show(
    "cuobjdump -sass: times as fast as NVIDIA's",
    peer.seconds / ours.seconds,
    at_least=30,
    detail=f"{ours.seconds:.3f} s against {peer.seconds:.1f} s, for {count:,} instructions",
)
show(
    "cuobjdump -sass: the same in CPU time",
    peer.cpu_seconds / max(ours.cpu_seconds, 0.01),
    detail=f"{ours.cpu_seconds:.2f} s against {peer.cpu_seconds:.1f} s",
)
