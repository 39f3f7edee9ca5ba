"""The first inputs of each fuzz target, made from the test data."""

import struct
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "testdata"
KEPT = DATA / "fuzz"  # inputs that once found a fault, in a folder for each target
TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in Path(__file__).parent.glob("fuzz_*.c"))
LARGEST = 32 << 10
SECTION_IS_CODE = 4


def small(paths: Iterable[Path]) -> list[bytes]:
    return [p.read_bytes() for p in sorted(paths) if p.is_file() and p.stat().st_size <= LARGEST]


def machine_code(cubin: Path) -> Iterator[bytes]:
    """The start of each function, after a byte with the target's number."""
    content = cubin.read_bytes()
    number = int(cubin.suffixes[-2].removeprefix(".sm_").rstrip("af"))
    table, count = struct.unpack_from("<Q12xH", content, 40)
    for index in range(count):
        flags, offset, size = struct.unpack_from("<8xQ8xQQ", content, table + 64 * index)
        if flags & SECTION_IS_CODE:
            yield bytes([number]) + content[offset : offset + min(size, 512)]


def seeds(target: str, fatinspect: Path, scratch: Path) -> list[bytes]:
    """`scratch` is a folder for the images that are taken out of the binaries."""
    images = scratch / "images"
    if not images.exists():
        binaries = [*DATA.glob("corpus/*_*"), DATA / "samples/app"]
        subprocess.run(
            [fatinspect, "extract", "-o", images, *binaries], capture_output=True, check=True
        )
    cubins = sorted(images.glob("*.cubin"))
    own = {
        "host": small(DATA.glob("corpus/*_*")),
        "container": small(DATA.rglob("*.fatbin")),
        "cubin": small(cubins),
        "ptx": small([*images.glob("*.ptx"), *DATA.rglob("*.ptx")]),
        "sass": [code for cubin in cubins for code in machine_code(cubin)],
    }
    return own[target] + small(KEPT.glob(f"{target}/*"))
