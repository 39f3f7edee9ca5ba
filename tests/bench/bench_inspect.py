"""list, kernels and ptx beside cuobjdump, on the toolkit's largest library."""

from harness import FATINSPECT, measure, show, tool, toolkit_library

PAIRS = [("list", "-lelf", 40), ("kernels", "-res-usage", 2), ("ptx", "-ptx", 8)]

library = toolkit_library("libcublasLt")
for command, flag, target in PAIRS:
    # By turns, so that a busy spell of the machine cannot fall on one side alone.
    rounds = [
        (measure([FATINSPECT, command, library]), measure([tool("cuobjdump"), flag, library], 1))
        for _ in range(4)
    ]
    ours, peer = (min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True))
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
