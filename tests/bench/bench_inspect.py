"""list, kernels and ptx beside cuobjdump, on the toolkit's largest library."""

from harness import FATINSPECT, measure, show, tool, toolkit_library

PAIRS = [("list", "-lelf", 40), ("kernels", "-res-usage", 2), ("ptx", "-ptx", 8)]

library = toolkit_library("libcublasLt")
for command, flag, target in PAIRS:
    ours = measure([FATINSPECT, command, library], runs=5)
    peer = measure([tool("cuobjdump"), flag, library])
    show(
        f"{command}: times as fast as cuobjdump {flag}",
        peer.seconds / ours.seconds,
        at_least=target,
        detail=f"{ours.seconds:.3f} s against {peer.seconds:.2f} s",
    )
    show(
        f"{command}: share of its peak memory",
        ours.peak_mib / peer.peak_mib,
        at_most=0.25,
        detail=f"{ours.peak_mib:.0f} MiB against {peer.peak_mib:.0f} MiB",
    )
