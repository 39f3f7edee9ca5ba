"""Runs clang-tidy on all cores: tidy.py BUILD FILE...

A file that is compiled several times, once for each instruction set, is checked once.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The analyser's default budget for a function is 20 times this, and takes minutes on the tree.
ANALYSER_BUDGET = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=10000"]


def tidy(database: str, source: str) -> bool:
    extra = ["-Wno-unknown-warning-option", "-Wno-ignored-optimization-argument", *ANALYSER_BUDGET]
    command = [
        "clang-tidy",
        "--quiet",
        "-p",
        database,
        *(f"--extra-arg={e}" for e in extra),
        source,
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main(build: str, *files: str) -> int:
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    by_file = {command["file"]: command for command in commands}
    sources = [os.path.abspath(file) for file in files if file.endswith(".c")]
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(list(by_file.values())))
        results = list(pool.map(lambda source: tidy(database, source), sources))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
