"""What a program pays under `exec` for a large library whose kernels it never launches.

The library is libcublasLt, or the file that FATINSPECT_LIBRARY names. This script is also the
program: it registers the library's modules as nvcc's start-up code does, and launches one small
kernel of its own.
"""

import ctypes
import json
import mmap
import os
import struct
import subprocess
import sys
from pathlib import Path

from harness import DATA, FATINSPECT, measure, show, toolkit_library

FATBIN_MAGIC = struct.pack("<I", 0xBA55ED50)
WRAPPER_MAGIC = 0x466243B1


class Dim3(ctypes.Structure):
    _fields_ = tuple((axis, ctypes.c_uint) for axis in "xyz")


def mapped(path: Path | str) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def program(library: str, offsets: list[int]) -> None:
    runtime = ctypes.CDLL("libcudart.so.13")
    runtime.__cudaRegisterFatBinary.restype = ctypes.c_void_p
    large, own = mapped(library), mapped(DATA / "loader" / "code.fatbin")
    wrappers = []
    for file, offset in [*((large, offset) for offset in offsets), (own, 0)]:
        address = ctypes.addressof(ctypes.c_char.from_buffer(file, offset))
        wrappers.append(
            ctypes.create_string_buffer(struct.pack("<IIQQ", WRAPPER_MAGIC, 1, address, 0))
        )
        module = ctypes.c_void_p(runtime.__cudaRegisterFatBinary(wrappers[-1]))
        runtime.__cudaRegisterFunction(module, wrappers[-1], None, b"_Z4archPi")
    word, one = ctypes.c_void_p(), Dim3(1, 1, 1)
    runtime.cudaMalloc(ctypes.byref(word), ctypes.c_size_t(4))
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(word))
    status = runtime.cudaLaunchKernel(wrappers[-1], one, one, arguments, ctypes.c_size_t(0), None)
    sys.exit(status or runtime.cudaDeviceSynchronize())


def main() -> None:
    library = Path(os.environ.get("FATINSPECT_LIBRARY") or toolkit_library("libcublasLt"))
    images = json.loads(subprocess.check_output([FATINSPECT, "list", "--json", library]))["images"]
    content = mapped(library)
    offsets = [
        str(content.rfind(FATBIN_MAGIC, 0, image["offset"]))
        for image in images
        if image["origin"] == "registered" and image["index"] == 0
    ]
    command: list[str | Path] = [FATINSPECT, "exec", "--", sys.executable, __file__, library]
    alone, loaded = measure(command, runs=10), measure([*command, *offsets], runs=10)
    show(
        f"{len(offsets)} modules of {library.name}: ms more",
        (loaded.seconds - alone.seconds) * 1000,
        detail=f"{loaded.peak_mib:.0f} MiB against {alone.peak_mib:.0f} MiB",
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        program(sys.argv[1], [int(word) for word in sys.argv[2:]])
    main()
