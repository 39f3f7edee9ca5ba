"""Runs libFuzzer targets one after the other, and sums each up. See `./dev help`."""

import argparse
import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

from seeds import KEPT, LARGEST, ROOT, TARGETS, seeds

BUILD = ROOT / "build-fuzz"
# A large allocation fails, as under a memory cap, and the product must cope.
SANITIZER = {"ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=256"}


def fuzz(target: str, seconds: int) -> bool:
    work = BUILD / "work" / target
    corpus = work / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in seeds(target, ROOT / "build/bin/fatinspect", BUILD / "work"):
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    subprocess.run(
        ["cmake", "--build", BUILD, "--target", f"fuzz_{target}"],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    limits = [
        f"-max_total_time={seconds}",
        f"-max_len={LARGEST}",
        "-timeout=30",
        "-rss_limit_mb=2048",
    ]
    with open(work / "log", "w") as log:
        command = [
            BUILD / f"tests/fuzz/fuzz_{target}",
            *limits,
            f"-artifact_prefix={work}/",
            corpus,
        ]
        status = subprocess.run(
            command, stderr=log, env=os.environ | SANITIZER, check=False
        ).returncode
    text = (work / "log").read_text(errors="replace")
    if status:
        print(text[-6000:])
        kept = Path(KEPT, target).relative_to(ROOT)
        print(f"{target}: FAILED. Mend it, and keep the input in {kept}/")
        return False
    runs, edges = re.findall(r"^#(\d+)\s+DONE\s+cov: (\d+)", text, re.MULTILINE)[-1]
    print(f"{target}: quiet after {int(runs):,} runs in {seconds} s, covering {int(edges):,} edges")
    return True


parser = argparse.ArgumentParser(prog="./dev fuzz")
parser.add_argument(
    "targets", nargs="*", metavar="TARGET", help=f"{', '.join(TARGETS)}; default: all"
)
parser.add_argument("--seconds", type=int, default=900, help="for each target (default: 900)")
options = parser.parse_args()
if unknown := set(options.targets) - set(TARGETS):
    parser.error(f"there is no target {unknown.pop()}")
results = [fuzz(target, options.seconds) for target in options.targets or TARGETS]
sys.exit(0 if all(results) else 1)
