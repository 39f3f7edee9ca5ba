"""What `exec` adds to the run of a program that has next to nothing to do."""

import subprocess
import tempfile
from pathlib import Path

from harness import DATA, FATINSPECT, measure, show, tool

HELLO = DATA / "programs" / "tutorial" / "hello.cu"


def main() -> None:
    nvcc = tool("nvcc")
    libraries = nvcc.resolve().parent.parent / "lib64"
    with tempfile.TemporaryDirectory() as folder:
        for runtime in ("static", "shared"):
            program = Path(folder, runtime)
            flags = ["-arch=sm_80", "-cudart", runtime, f"-Xlinker=-rpath={libraries}"]
            subprocess.run([nvcc, *flags, HELLO, "-o", program], check=True)
            alone = measure([program], runs=20).seconds * 1000
            emulated = measure([FATINSPECT, "exec", "--", program], runs=20).seconds * 1000
            show(
                f"hello world, {runtime} runtime: ms more than with no emulator",
                emulated - alone,
                at_most=30,
                detail=f"{emulated:.1f} ms against {alone:.1f} ms",
            )


if __name__ == "__main__":
    main()
