"""The calculator against the toolkit's cuda_occupancy.h, on random kernels and every GPU."""

import random

from support import DATA, FULL, oracle, run, tables, toolkit

# What the header must be told: threads an SM, and KiB of shared memory an SM and a block.
GPUS = {
    60: (2048, 64, 48),
    61: (2048, 96, 48),
    62: (2048, 64, 48),
    70: (2048, 96, 96),
    75: (1024, 64, 64),
    80: (2048, 164, 163),
    86: (1536, 100, 99),
    87: (1536, 164, 163),
    88: (1536, 100, 99),
    89: (1536, 100, 99),
    90: (2048, 228, 227),
    100: (2048, 228, 227),
    103: (2048, 228, 227),
    110: (1536, 228, 227),
    120: (1536, 100, 99),
    121: (1536, 100, 99),
}


def random_kernel(chance):
    return {
        "registers": chance.randint(1, chance.choice([40, 128, 255])),
        "shared": chance.randint(0, chance.choice([0, 4096, 49152])),
        "barriers": chance.choice([0, 1, chance.randint(0, 16)]),
        "block": chance.randint(1, chance.choice([96, 320, 1024])),
        "dynamic-shared": chance.randint(0, chance.choice([0, 0, 8192, 240000])),
        "carveout": chance.choice([-1, -1, 0, chance.randint(0, 100)]),
    }


def test_blocks_and_best_block_agree(tmp_path):
    ask = tmp_path / "ask"
    run(oracle("c++"), "-I", toolkit() / "include", DATA / "occupancy/ask_toolkit.cpp", "-o", ask)
    chance = random.Random(1)
    kernels = [random_kernel(chance) for _ in range(2000 if FULL else 150)]
    questions = [(sm, *GPUS[sm], *kernel.values()) for kernel in kernels for sm in GPUS]
    lines = "".join(" ".join(map(str, question)) + "\n" for question in questions)
    answers = run(ask, input=lines).stdout.splitlines()

    ours = []
    for kernel in kernels:
        options = [f"--{name}={value}" for name, value in kernel.items()]
        rows = tables("occupancy", *options, *(f"--gpu=sm_{sm}" for sm in GPUS))["occupancy"]
        ours += [f"{row['blocks_per_sm']} {row['best_block']}" for row in rows]
    compared = zip(questions, answers, ours, strict=True)
    assert [case for case in compared if case[1] != case[2]] == []
