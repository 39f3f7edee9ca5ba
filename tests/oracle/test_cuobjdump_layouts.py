"""The cuobjdump front end beside NVIDIA's cuobjdump."""

import pytest

from cuobjdump_cases import FLAGS, answer
from support import (
    CORPUS,
    FATINSPECT,
    FULL,
    fatinspect,
    oracle,
    read_tsv,
    run,
    sample,
    toolkit_library,
)

FILES = [CORPUS / row["file"] for row in read_tsv(CORPUS / "index.tsv")]


def assert_same(flags, path):
    """Returns whether cuobjdump could read the file."""
    theirs = answer(oracle("cuobjdump"), *flags.split(), path=path)
    if theirs[0] not in (0, 255):
        return False
    ours = answer(FATINSPECT, "cuobjdump", *flags.split(), path=path)
    for our_line, their_line in zip(ours[1].splitlines(), theirs[1].splitlines(), strict=False):
        assert our_line == their_line, f"{flags} {path}"
    assert ours == theirs, f"{flags} {path}"
    return True


@pytest.mark.parametrize("flags", [*FLAGS, "-sass -sort -res-usage", "-sass -findex 11"])
def test_corpus(flags):
    assert sum(assert_same(flags, path) for path in sample(FILES, 6)) > 0


@pytest.mark.parametrize("flags", ["", "-lelf -lptx", "-ltext", "-ptx", "-res-usage -symbols"])
def test_library(flags):
    assert assert_same(flags, toolkit_library("libcurand"))


def test_machine_code_of_a_library_on_each_target(tmp_path):
    """cuobjdump is slow, so it gets the cubin of middle size for each target, or the smallest."""
    fatinspect(
        "cuobjdump",
        "-xelf",
        "all",
        toolkit_library("libcublas" if FULL else "libcurand"),
        cwd=tmp_path,
    )
    by_target = {}
    for path in sorted(tmp_path.iterdir(), key=lambda path: path.stat().st_size):
        if b".text." in path.read_bytes():
            by_target.setdefault(path.suffixes[-2], []).append(path)
    assert len(by_target) >= 5
    for paths in sample(by_target.values(), 2):
        assert assert_same("-sass", paths[len(paths) // 2 if FULL else 0])


@pytest.mark.parametrize("path", sample(FILES, 12), ids=lambda path: path.name)
def test_each_part_of_elf_that_we_print_is_cuobjdumps(path):
    status, theirs, _ = answer(oracle("cuobjdump"), "-elf", path=path)
    ours = answer(FATINSPECT, "cuobjdump", "-elf", path=path)[1]
    assert ours.count("\n.nv.info") >= theirs.count("\n.nv.info")
    for paragraph in ours.split("\n\n") if status == 0 else []:
        assert paragraph.strip("\n") in theirs


@pytest.mark.parametrize("flags", ["-xelf all -xptx all", "-xtext scale", "-xelf .1."])
@pytest.mark.parametrize("file", ["cu130_two_units.a", "cu120_default.o"])
def test_extracted_files(flags, file, tmp_path):
    results = []
    for name, command in (("ours", [FATINSPECT, "cuobjdump"]), ("theirs", [oracle("cuobjdump")])):
        folder = tmp_path / name
        folder.mkdir()
        printed = run(*command, *flags.split(), CORPUS / file, cwd=folder).stdout
        results.append((printed, {path.name: path.read_bytes() for path in folder.iterdir()}))
    assert results[0] == results[1]
    assert results[0][1]
