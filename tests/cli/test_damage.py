"""A cut, damaged or foreign file gets a message with the place, and its sound images show."""

import json
import random
import struct

import pytest

from support import CORPUS, fatinspect, sample, tables

FATBIN = (CORPUS / "cu130_balance.fatbin").read_bytes()
TARGETS = ["sm_80", "compute_100", "sm_100"]
FIRST_ENTRY = 16


def listed(tmp_path, content, command="list"):
    path = tmp_path / "input"
    path.write_bytes(content)
    result = fatinspect(command, "--json", path, status=2)
    output = json.loads(result.stdout)
    assert result.stderr.startswith(f"fatinspect: {path}: ")
    assert {finding["kind"] for finding in output["findings"]} == {"unreadable"}
    return output, result.stderr


def patched(content, at, replacement):
    return content[:at] + replacement + content[at + len(replacement) :]


def test_cut_fatbin_keeps_its_first_images(tmp_path):
    output, message = listed(tmp_path, FATBIN[:-100])
    assert [image["target"] for image in output["images"]] == TARGETS[:2]
    assert "module 0, image 2: offset 0x" in message and "payload is cut short" in message


@pytest.mark.parametrize("at", [4, 8, FIRST_ENTRY + 2, FIRST_ENTRY + 8])
def test_damaged_container_does_not_hide_the_next(tmp_path, at):
    output, message = listed(tmp_path, patched(FATBIN, at, b"\xff\xff\xff") + FATBIN)
    assert [image["target"] for image in output["images"]][-3:] == TARGETS
    assert "offset 0x" in message


def test_damaged_payload_does_not_hide_other_kernels(tmp_path):
    offset = tables("list", CORPUS / "cu130_balance.fatbin")["images"][0]["offset"]
    output, message = listed(tmp_path, patched(FATBIN, offset, bytes(64)), "kernels")
    assert {kernel["target"] for kernel in output["kernels"]} == {"sm_100"}
    assert f"image 0 (sm_80): offset {offset:#x}: the zstd data is damaged" in message


def test_a_claimed_size_beyond_the_limit_is_refused(tmp_path):
    _, message = listed(
        tmp_path, patched(FATBIN, FIRST_ENTRY + 56, struct.pack("<Q", 1 << 40)), "kernels"
    )
    assert "limit" in message


@pytest.mark.parametrize(
    "name",
    ["cu130_every_target.so", "cu130_two_units.a", "clang19_windows.dll", "clang19_windows.obj"],
)
def test_host_file_that_lost_its_end_still_shows_its_first_image(tmp_path, name):
    first, second = tables("list", CORPUS / name)["images"][:2]
    output, message = listed(tmp_path, (CORPUS / name).read_bytes()[: second["offset"] + 8])
    assert output["images"][0]["target"] == first["target"]
    assert "cut short" in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"just some words\n", "not an executable"),
        (b"\x7fELF", "cut short"),
        (b"!<thin>\n", "thin archive"),
        (b".version 8.0\n.address_size 64\n", "line 2"),
        ((CORPUS / "cu129_sm70.cubin").read_bytes()[:2000], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_file(tmp_path, content, cause):
    assert cause in listed(tmp_path, content)[1]


def test_unknown_kind_is_listed_and_stepped_over(tmp_path):
    path = tmp_path / "input"
    path.write_bytes(patched(FATBIN, FIRST_ENTRY, b"\x80\x00"))
    result = fatinspect("list", "--json", path)
    assert [image["kind"] for image in json.loads(result.stdout)["images"]] == [
        "other",
        "ptx",
        "cubin",
    ]
    assert "kind 0x80" in result.stderr


@pytest.mark.parametrize("shift", sample(range(-20, 5), 4))
def test_code_in_data_is_found_once_wherever_it_lies(tmp_path, shift):
    """The search works in chunks of 8 MiB, and a find may straddle two."""
    plain = (CORPUS / "cu130_none.fatbin").read_bytes()
    noise = random.Random(shift).randbytes(4096)
    path = tmp_path / "blob"
    path.write_bytes(noise.ljust((8 << 20) + shift, b"\1") + plain + noise + FATBIN)
    images = tables("list", path)["images"]
    assert [(i["module"], i["target"]) for i in images] == [(m, t) for m in (0, 1) for t in TARGETS]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_ptx_as_windows_saves_it(tmp_path, encoding):
    original = CORPUS / "cu124_compute80.ptx"
    path = tmp_path / "内核 1.ptx"
    path.write_bytes(original.read_text().replace("\n", "\r\n").encode(encoding))

    def figures(file):
        return [{**kernel, "file": None} for kernel in tables("kernels", file)["kernels"]]

    assert figures(path) == figures(original) != []


@pytest.mark.parametrize("command", [["list"], ["ptx"], ["kernels"], ["extract", "-o", "images"]])
def test_a_cut_ptx_file_is_reported_once(tmp_path, command):
    source = (CORPUS / "cu124_compute80.ptx").read_text()
    (tmp_path / "cut.ptx").write_text(source[: source.rindex("ret;")])
    message = fatinspect(*command, "cut.ptx", status=2, cwd=tmp_path).stderr
    assert message.count("fatinspect: cut.ptx: line ") == 1


def test_the_summary_counts_no_kernels_where_some_may_be_lost(tmp_path):
    output, _ = listed(tmp_path, FATBIN[:-100], "summary")
    assert output["binaries"][0]["kernels"] is None
