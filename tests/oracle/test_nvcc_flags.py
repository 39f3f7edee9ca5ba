"""`check --flags` against the installed nvcc, on lines that the recorded table lacks."""

import random
import re
import shlex

import pytest

from support import DATA, oracle, run, sample, tables

PREFIXES = {"elf": "sm_", "ptx": "compute_", "nvvm": "lto_"}
NUMBERS = [
    "75",
    "80",
    "86",
    "90",
    "90a",
    "100",
    "100f",
    "100a",
    "103",
    "103f",
    "110",
    "120f",
    "121",
]

ODD_LINES = [
    "-dlto",
    "-arch=all -dlto",
    "-arch=sm_100f -dlto",
    "-arch=lto_80 -dlto",
    "-arch=sm_80 -G -dlto",
    "-G -dopt=on -dlto",
    "-G -dc -gencode arch=compute_80,code=lto_80",
    "-dlto -arch=compute_80 -code=lto_80,lto_90",
    "-arch=foo -arch=sm_80",
    "-arch=all -gencode arch=compute_100f,code=sm_100f",
    "-arch=all -gencode arch=compute_80,code=sm_86",
    "-gencode arch=compute_100a,code=sm_100a -gencode arch=compute_100f,code=sm_100a",
    "-gencode arch=compute_100f,code=sm_103 -gencode arch=compute_103f,code=sm_103",
    "-dc -gencode arch=lto_80,code=compute_80",
    "-rdc true -gencode arch=compute_80,code=lto_80",
    "-rdc=true -rdc=false -gencode arch=compute_80,code=lto_80",
    "-dc -rdc=false",
    "-rdc=1",
    "-arch=compute_80 -code=",
    "-arch=compute_80 '-code=sm_80, sm_86'",
    """-arch=compute_80 '-code="sm_80","sm_86"'""",
    "--arch=sm_80",
    "-archsm_80",
    "-gencode arch=compute_80,,code=sm_80,",
    "-gencode arch=compute_80,code=[sm_80,]",
    "-gencode arch=[compute_80],code=sm_80",
    """-gencode 'arch=compute_80,code=["sm_80","sm_86"]'""",
    """-gencode 'arch=compute_80,code="[sm_80,sm_86]"'""",
    "-gencode 'arch = compute_80,code=sm_80'",
    "-gencode=arch=compute_80,code=sm_80 -Xptxas -arch=sm_90",
]


def random_line(seed):
    """Mostly lines that nvcc takes. None makes one `a` target from another, since only ptxas
    refuses that, and a dry run does not get so far."""
    chance = random.Random(seed)

    def codes(arch):
        plain = [number for number in NUMBERS[NUMBERS.index(arch) :] if "a" not in number]
        numbers = [arch] * 6 + plain
        kinds = ["sm_"] * 5 + ["compute_", "lto_"]
        count = chance.randint(1, 2)
        return ",".join(chance.choice(kinds) + chance.choice(numbers) for _ in range(count))

    words = [chance.choice(["", "-dc", "-dc", "-dlto"])]
    for arch in chance.choices(NUMBERS, k=chance.randint(1, 3)):
        forms = [f"-gencode arch=compute_{arch},code=[{codes(arch)}]"] * 4
        forms += [f"-arch={kind}_{arch}" for kind in ("sm", "compute", "lto")]
        forms += [f"-arch=compute_{arch} -code={codes(arch)}", "-arch=all-major"]
        words.append(chance.choice(forms))
    return " ".join(words)


@pytest.fixture(scope="module")
def version():
    return re.search(r"release (\d+\.\d+)", run(oracle("nvcc"), "--version").stdout)[1]


@pytest.mark.parametrize("flags", ODD_LINES + sample(map(random_line, range(600)), 60))
def test_same_images_as_nvcc(flags, version):
    words = shlex.split(flags)
    mode = [] if "-dc" in words else ["-c"]
    source = DATA / "traps/src/first.cu"
    theirs = run(oracle("nvcc"), "--dryrun", *mode, source, *words, status=None)
    images = re.findall(r"kind=(\w+),sm=(\w+)", theirs.stderr)
    status = 1 if theirs.returncode else 0
    ours = tables("check", "--flags", flags, "--toolkit", version, status=status)["images"]
    assert sorted(image["target"] for image in ours) == sorted(
        PREFIXES[kind] + number for kind, number in images
    )
