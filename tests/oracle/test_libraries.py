"""The toolkit's own libraries, beside cuobjdump."""

import re

import pytest

from support import FULL, oracle, run, tables, toolkit_library

LIBRARIES = ["libcurand", *(["libcublas", "libcusparse", "libcublasLt"] if FULL else [])]


def shown_by_cuobjdump(output):
    """cuobjdump looks only in the fatbin sections."""
    modules = {image["module"] for image in output["images"] if image["origin"] != "embedded"}
    return [
        [row for row in output[table] if row["module"] in modules]
        for table in ("images", "kernels")
    ]


@pytest.mark.parametrize("name", LIBRARIES)
def test_images_and_kernels_agree(name):
    library = toolkit_library(name)
    usage = run(oracle("cuobjdump"), "-all", "-res-usage", library).stdout
    wanted_images, wanted_kernels = [], []
    for kind, arch, body in re.findall(
        r"^Fatbin (\w+) code:\n=+\narch = sm_(\w+)\n((?:(?!Fatbin ).*\n)*)", usage, re.MULTILINE
    ):
        target = {"elf": "sm_", "ptx": "compute_", "nvvm": "lto_"}[kind] + arch
        wanted_images.append(target)
        for kernel, registers, stack in re.findall(
            r"Function (\S+):\n +REG:(\d+) STACK:(\w+)", body
        ):
            wanted_kernels.append(
                (target, kernel, int(registers), None if stack == "UNKNOWN" else int(stack))
            )

    images, kernels = shown_by_cuobjdump(tables("kernels", library))
    assert [image["target"] for image in images] == wanted_images
    found = [
        (k["target"], k["name"], k["registers"], k["stack"])
        for k in kernels
        if k["registers"] is not None
    ]
    assert found == wanted_kernels != []


@pytest.mark.skipif(not FULL, reason="only in a full run")
def test_cufft_shows_the_fatbins_that_cuobjdump_misses():
    library = toolkit_library("libcufft")
    assert len(run(oracle("cuobjdump"), "-lelf", library).stdout.splitlines()) == 1
    containers = library.read_bytes().count(bytes.fromhex("50ed55ba01001000"))
    modules = {image["module"] for image in tables("list", library)["images"]}
    assert len(modules) > 20_000
    assert containers - 10 <= len(modules) <= containers  # host code holds the signature too
