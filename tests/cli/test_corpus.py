"""Every binary of the corpus gives the images, bytes and figures that cuobjdump recorded."""

import hashlib
import json
import struct
from pathlib import Path

import pytest

from support import CORPUS, tables

RECORDS = json.loads((CORPUS / "expected.json").read_text())
each_file = pytest.mark.parametrize("record", RECORDS, ids=lambda record: record["file"])
RESERVED_SHARED = 1024


def true_target(record, item):
    """cuobjdump drops the `f` of a cubin that has no container."""
    return "sm_100f" if record["file"] == "cu130_sm100f.cubin" else item["target"]


@each_file
def test_images_and_their_bytes(record, tmp_path):
    images = tables("list", CORPUS / record["file"])["images"]
    files = tables("extract", CORPUS / record["file"], "-o", tmp_path)["files"]
    assert len(list(tmp_path.iterdir())) == len(files)
    for wanted, image, file in zip(record["images"], images, files, strict=True):
        assert (image["kind"], image["target"]) == (wanted["kind"], true_target(record, wanted))
        assert (image["origin"] == "embedded") == record.get("needs_scan", False)
        assert not wanted.get("only_with_all") or image["section"] == "__nv_relfatbin"
        content = Path(file["path"]).read_bytes()
        if image["kind"] == "cubin":
            assert hashlib.sha256(content).hexdigest() == wanted["sha256"]
        if image["kind"] == "ptx":
            assert f".version {image['ptx_version']}".encode() in content
            assert b"\0" not in content
        assert image["kind"] == "lto" or image["bytes"] == len(content)


@each_file
def test_kernels(record, tmp_path):
    path = CORPUS / record["file"]
    kernels = [k for k in tables("kernels", path)["kernels"] if k["target"].startswith("sm_")]
    relocatable = {
        (file["module"], file["target"])
        for file in tables("extract", path, "-o", tmp_path)["files"]
        if file["kind"] == "cubin"
        and struct.unpack_from("<H", Path(file["path"]).read_bytes(), 16) == (1,)
    }
    linked = {k["name"] for k in record["kernels"] if not k.get("only_with_all")}
    recorded = [
        k for k in record["kernels"] if not (k.get("only_with_all") and k["name"] in linked)
    ]
    for wanted, kernel in zip(recorded, kernels, strict=True):
        target = true_target(record, wanted)
        shared = wanted["shared"]
        if int(target[3:].rstrip("af")) >= 90 and (kernel["module"], target) not in relocatable:
            shared = max(0, shared - RESERVED_SHARED)
        assert [kernel[field] for field in ("target", "name", "registers", "stack", "shared")] == [
            target,
            wanted["name"],
            wanted["registers"],
            wanted["stack"],
            shared,
        ]


def test_ptx_kernels_agree_with_the_cubin_built_from_the_same_source():
    def shapes(name):
        fields = ("name", "parameter_offsets", "parameter_sizes", "launch_bounds")
        return sorted([k[f] for f in fields] for k in tables("kernels", CORPUS / name)["kernels"])

    assert len(shapes("cu124_compute80.ptx")) == 12
    assert shapes("cu124_compute80.ptx") == shapes("cu124_resources_sm90.cubin")


@pytest.mark.parametrize(
    "name",
    ["cu118_resources.fatbin", "cu120_resources.o", "cu129_resources.fatbin", "cu130_resources.o"],
)
def test_barriers_bounds_and_spills_follow_the_source(name):
    for kernel in tables("kernels", CORPUS / name)["kernels"]:
        barriers = {"named_barrier": 6, "static_shared": 1, "dynamic_shared": 1}
        assert kernel["barriers"] == barriers.get(kernel["name"], 0)
        if kernel["name"] == "bounded":
            assert kernel["max_threads"] == kernel["launch_bounds"] == 1024
        if name < "cu126":
            assert kernel["spill_instructions"] is None
        elif kernel["name"] in ("spills", "stack_array"):
            assert (kernel["spill_instructions"] > 0) == (kernel["name"] == "spills")


def test_archive_members_are_named():
    images = tables("list", CORPUS / "cu130_two_units.a")["images"]
    assert {(i["module"], i["member"]) for i in images} == {
        (0, "a_member_with_a_long_name.o"),
        (1, "second.o"),
    }
