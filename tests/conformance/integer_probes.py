"""Tries integer, warp, atomic and branch instructions in forms that PTX cannot ask for.

usage: integer_probes.py FRAME.cubin

Each probe's words replace the code of a kernel for sm_90, which runs on a GPU or under `exec`. This
prints a digest of each probe's results. A probe has operands in R4 to R6, P0 to P3 and UR8, and the
first two are also in shared memory at R12. Its results are R8, R9, the predicates and that memory.
"""

import ctypes
import hashlib
import random
import struct
import sys
from pathlib import Path

THREADS = 256
SOME_LANES = 0x00F0F0F8
PT, URZ, RZ = 7, 63, 255
# Every instruction waits for the one before: it stalls, and sets and waits for a scoreboard.
STALLS, WAITS = 15 << 105 | 7 << 113 | 1 << 116, 7 << 110
SLOW_OPCODES = 0x100


def word(opcode: int, d: int = 0, a: int = 0, b: int = 0, c: int = 0, **fields: int) -> int:
    """A field such as `at72=3` starts at that bit. The guard is `at12`."""
    bits = opcode | d << 16 | a << 24 | b << 32 | c << 64 | STALLS
    if not opcode & SLOW_OPCODES or opcode in (0x947, 0x94D):
        bits |= WAITS
    elif opcode in (0x388, 0x986):  # A store has no result, so its scoreboard is for its sources.
        bits = bits & ~(7 << 113) | WAITS
    return bits | sum(value << int(name[2:]) for name, value in ({"at12": PT} | fields).items())


def from_uniform(d: int, source: int) -> int:
    return word(0xC02, d, b=source, at72=15, at91=1)


def element_address(d: int, parameter: int) -> list[int]:
    return [
        word(0xB82, d, RZ, at38=0x210 + 8 * parameter, at73=5),
        word(0x825, d, 0, 16, d, at81=PT, at87=15),
    ]


GLOBAL_128 = {"at72": 1, "at73": 6, "at76": 1, "at84": 1, "at90": 3}
BEFORE = [
    word(0x919, 0, at72=33),  # R0 = threadIdx.x
    word(0xAB9, 4, at38=0x208, at73=5),
    *element_address(2, 0),
    word(0x981, 4, 2, 4, at81=PT, **GLOBAL_128),
    *element_address(2, 1),
    word(0x802, 8, b=0xCDCDCDCD, at72=15),
    word(0x802, 9, b=0xCDCDCDCD, at72=15),
    word(0x802, 12, b=0x400, at72=15),
    word(0x824, 12, 0, 8, 12, at81=PT, at87=15),
    word(0x388, 0, 12, 4, at73=5),
    word(0x882, 8, b=SOME_LANES),
    word(0x882, 9, b=0x12345678),
    word(0x804, 0, 7, 0x7F),  # R2P
]
AFTER = [
    word(0x803, 10, RZ, 0xF),  # P2R
    word(0x984, 11, 12, at73=4),
    word(0x986, 0, 2, 8, 4, **GLOBAL_128),
    word(0x94D, at87=PT),
]


def integer_probes() -> dict[str, list[int]]:
    probes = {
        "viadd_negated": [word(0x236, 8, 4, 5, at63=1)],
        "viadd_16x2_negated": [word(0x236, 8, 4, 5, at63=1, at73=1)],
        "imnmx": [word(0x217, 8, 4, 5, at73=1)],
        "idp_negated": [word(0x226, 8, 4, 5, 6, at73=1, at75=1)],
        "flo": [word(0x300, 8, b=4, at81=1)],
        "flo_signed_shift": [word(0x300, 8, b=4, at73=3, at81=1)],
    }
    for kind, name in enumerate(["u32", "s32", "u16x2", "s16x2"]):
        for relu, suffix in enumerate(["", "_relu"][: 1 + kind % 2]):
            fields = {"at72": kind, "at76": relu}
            probes |= {
                f"vimnmx_{name}{suffix}": [word(0x248, 8, 4, 5, at81=1, at84=2, **fields)],
                f"vimnmx3_{name}{suffix}": [word(0x20F, 8, 4, 5, 6, **fields)],
                f"viaddmnmx_{name}{suffix}": [
                    word(0x246, 8, 4, 5, 6, **fields),
                    word(0x246, 9, 4, 5, 6, at63=1, **fields),
                ],
            }
    for sign, name in enumerate(["unsigned", "signed"]):
        probes[f"vabsdiff_{name}"] = [word(0x214, 8, 4, 5, 6, at73=sign, at81=PT)]
        probes[f"vabsdiff4_{name}"] = [
            word(0x215, 8 + sums, 4, 5, 6, at73=sign, at75=sums, at81=PT) for sums in (0, 1)
        ]
    return probes


def warp_probes() -> dict[str, list[int]]:
    uniform = {
        "r2ur": word(0x2CA, 8, 6, at81=1),
        "r2ur_or": word(0x2CA, 8, 6, at81=1, at84=1),
        "voteu": word(0x886, 8, at72=1, at81=PT, at87=1),
        "redux": word(0x3C4, 8, 4, at78=3),
        "elect": word(0x82F, 8, at81=1, at87=PT),
        "elect_by_predicate": word(0x82F, 8, at81=1, at87=2),
        "elect_by_mask": word(0x82F, 8, 8, at81=1, at91=1),
        "elect_by_inverted_mask": word(0x82F, 8, 8, at72=1, at81=1, at91=1),
    }
    probes = {
        name: [bits, from_uniform(9, 9), from_uniform(8, 8)] for name, bits in uniform.items()
    }
    probes["vote_equal"] = [word(0x806, 8, at72=2, at81=1, at87=2)]
    probes["match_all"] = [word(0x3A1, 8, 6, at81=1)]
    # The same instructions again, guarded by P0.
    return probes | {
        f"{name}_guarded": [words[0] & ~(PT << 12), *words[1:]] for name, words in probes.items()
    }


def atomic_probes() -> dict[str, list[int]]:
    return {
        "cast": [word(0x38D, 8, 12, 5, 6, at87=1)],
        "cast_64": [word(0x38D, 8, 12, 4, 6, at73=2, at87=1)],
        "popc_inc": [word(0xF8C, RZ, 12, c=URZ, at87=11, at91=1)],
    }


def branch_probes() -> dict[str, list[int]]:
    """Each branch skips a MOV that clears R8. Its condition is its guard or an operand."""
    masks = {"": {}, "_all": {"at24": URZ, "at30": 1, "at91": 1}, "_some": {"at24": 8, "at91": 1}}
    conditions = {"guard": {"at12": 0, "at87": PT}, "operand": {"at87": 0}}
    return {
        f"bra_{test}{mask}_by_{condition}": [
            word(0x947, at16=4, at32=code, **masks[mask], **conditions[condition]),
            word(0x802, 8, at72=15),
        ]
        for code, test in ((2, "div"), (3, "conv"))
        for mask in masks
        for condition in conditions
    }


PROBES = integer_probes() | warp_probes() | atomic_probes() | branch_probes()


def operands() -> bytes:
    """Edge values, of which many are equal. P0 holds nowhere in one warp, everywhere in the next,
    and for all of SOME_LANES in another."""
    rng = random.Random(1)
    halves = [0, 0, 1, 0x7F80, 0x7FFF, 0x8000, 0x807F, 0xFFFF]
    data = b""
    for thread in range(THREADS):
        warp = thread // 32
        a, b, c = (
            rng.getrandbits(32) if warp >= 6 else rng.choice(halves) << 16 | rng.choice(halves)
            for _ in range(3)
        )
        b = a if thread % 5 == 0 else b
        c = {2: 7, 3: rng.getrandbits(1)}.get(warp, c)
        predicates = rng.getrandbits(4)
        predicates = {0: predicates & ~1, 1: predicates & ~4 | 1}.get(warp, predicates)
        predicates |= warp == 4 and SOME_LANES >> thread % 32 & 1
        data += struct.pack("<4I", a, b, c, predicates)
    return data


def patched(frame: bytes, words: list[int]) -> bytes:
    """The frame's code starts by loading the stack pointer, and that instruction stays."""
    start = frame.index(bytes.fromhex("827b01ff000a0000")) + 16
    code = b"".join(bits.to_bytes(16, "little") for bits in BEFORE + words + AFTER)
    return frame[:start] + code + frame[start + len(code) :]


def main(frame: str) -> None:
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if status := getattr(cuda, function)(*arguments):
            sys.exit(f"{function} returned {status}")

    context, module, kernel, source, target = (ctypes.c_void_p() for _ in range(5))
    data = operands()
    size, result = ctypes.c_size_t(len(data)), ctypes.create_string_buffer(len(data))
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    for buffer in source, target:
        call("cuMemAlloc_v2", ctypes.byref(buffer), size)
    call("cuMemcpyHtoD_v2", source, data, size)
    parameters = (ctypes.c_void_p * 2)(ctypes.addressof(source), ctypes.addressof(target))
    for name, words in PROBES.items():
        cubin = patched(Path(frame).read_bytes(), words)
        call("cuModuleLoadData", ctypes.byref(module), cubin)
        call("cuModuleGetFunction", ctypes.byref(kernel), module, b"probe")
        call("cuLaunchKernel", kernel, 1, 1, 1, THREADS, 1, 1, 8 * THREADS, None, parameters, None)
        call("cuMemcpyDtoH_v2", result, target, size)
        print(name, hashlib.sha256(result.raw).hexdigest()[:16])


if __name__ == "__main__":
    main(*sys.argv[1:])
