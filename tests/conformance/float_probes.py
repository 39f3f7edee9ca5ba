"""Runs floating-point SASS instructions one at a time, on a GPU or on the stand-in driver.

usage: float_probes.py FRAME.cubin PROBES [FOLDER]

Each line of PROBES has an instruction word for sm_90, a digest of its results, and its text. This
prints the lines again with the digests that it finds, and FOLDER gets the results themselves. An
instruction finds A in R4, B in R6, C in R8 and a predicate in P0, and writes R8, P1 and P2.
"""

import ctypes
import hashlib
import random
import struct
import sys
from pathlib import Path

BLOCK = 256
SLOT = 0xD0  # of the instruction, in the frame's code

# The magnitudes of special values, by the bits of their format and of its exponent.
EDGES = {
    (32, 8): [0, 1, 0x7FFFFF, 0x800000, 0x3F800000, 0x7F7FFFFF, 0x7F800000, 0x7F812345],
    (16, 5): [0, 1, 0x3FF, 0x400, 0x3C00, 0x7BFF, 0x7C00, 0x7FF7],
    (16, 8): [0, 1, 0x7F, 0x80, 0x3F80, 0x7F7F, 0x7F80, 0x7FF7],
    (64, 11): [
        0,
        1,
        1 << 52,
        0x3FF << 52,
        0x41E << 52,
        0x7FF << 52,
        0x7FF1 << 48,
        0x7FFA << 48 | 5,
    ],
}


def random_float(rng: random.Random, bits: int, exponent_bits: int) -> int:
    """Most values are of middling size, and half have so few digits that they make ties."""
    fraction_bits, bias = bits - 1 - exponent_bits, (1 << exponent_bits - 1) - 1
    near_one = bias + rng.randrange(-3, 10)
    exponent = rng.choice([near_one, near_one, rng.getrandbits(exponent_bits), rng.randrange(4)])
    dropped = rng.choice([0, rng.randrange(fraction_bits)])
    fraction = rng.getrandbits(fraction_bits) >> dropped << dropped
    return rng.getrandbits(1) << bits - 1 | exponent << fraction_bits | fraction


def operands() -> bytes:
    """For each format, every pair of special values and then random ones. Integers come last."""
    rng = random.Random(1)
    records = []
    for (bits, exponent_bits), magnitudes in EDGES.items():
        edges = [sign << bits - 1 | size for size in magnitudes for sign in (0, 1)]
        triples = [[a, b, rng.choice(edges)] for a in edges for b in edges]
        triples += [[random_float(rng, bits, exponent_bits) for _ in "abc"] for _ in range(BLOCK)]
        for triple in triples:
            above = rng.choice(triples) if bits < 64 else [0, 0, 0]
            records.append([low | high << bits for low, high in zip(triple, above, strict=True)])
    for _ in range(BLOCK):
        sizes = [rng.getrandbits(rng.randrange(1, 65)) for _ in "abc"]
        records.append([size * rng.choice([1, -1]) % 2**64 for size in sizes])
    return b"".join(struct.pack("<3QQ", *record, rng.getrandbits(1)) for record in records)


def patched(frame: bytes, word: int) -> bytes:
    """Surrounds the word with instructions that set P1 and P2, and then store them and R8."""
    code = {
        SLOT - 0x10: 0x03FFDE0003A25070000000FF0000720C,  # ISETP.NE.U32.AND P1, P2, R0, RZ, PT
        SLOT: word,
        SLOT + 0x10: 0x03FFDE000C101B040000000802007986,  # STG.E.64 [R2.64], R8
        SLOT + 0x20: 0x000FDE000480000000000001FF047807,  # SEL R4, RZ, 0x1, !P1
        SLOT + 0x30: 0x000FDE000500000000000001FF057807,  # SEL R5, RZ, 0x1, !P2
    }
    start = frame.index(bytes.fromhex("827b01ff000a0000"))  # LDC R1, c[0x0][0x28]
    cubin = bytearray(frame)
    for offset, bits in code.items():
        cubin[start + offset : start + offset + 16] = bits.to_bytes(16, "little")
    return bytes(cubin)


def main(frame: str, probes: str, folder: str = "") -> None:
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if status := getattr(cuda, function)(*arguments):
            sys.exit(f"{function} returned {status}")

    context, module, kernel, buffer = (ctypes.c_void_p() for _ in range(4))
    data = operands()
    size, result = ctypes.c_size_t(len(data)), ctypes.create_string_buffer(len(data))
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", ctypes.byref(buffer), size)
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(buffer))
    blocks = len(data) // 32 // BLOCK
    for line in Path(probes).read_text().splitlines():
        word, _, text = line.split(maxsplit=2)
        cubin = patched(Path(frame).read_bytes(), int(word, 16))
        call("cuMemcpyHtoD_v2", buffer, data, size)
        call("cuModuleLoadData", ctypes.byref(module), cubin)
        call("cuModuleGetFunction", ctypes.byref(kernel), module, b"probe")
        call("cuLaunchKernel", kernel, blocks, 1, 1, BLOCK, 1, 1, 0, None, parameters, None)
        call("cuMemcpyDtoH_v2", result, buffer, size)
        call("cuModuleUnload", module)
        print(word, hashlib.sha256(result.raw).hexdigest()[:8], text, flush=True)
        if folder:
            Path(folder, word).write_bytes(result.raw)


if __name__ == "__main__":
    main(*sys.argv[1:])
