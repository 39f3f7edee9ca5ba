"""The cuobjdump front end against cuobjdump's recorded answers, and the files that it writes."""

import hashlib
import json

import pytest

from cuobjdump_cases import FLAGS, RECORDED, REFUSED, answer, digest
from support import CORPUS, FATINSPECT, fatinspect, read_tsv, run, sample


@pytest.mark.parametrize("row", sample(read_tsv(RECORDED), 24), ids=lambda row: row["file"])
def test_output_is_what_cuobjdump_printed(row):
    """tests/oracle/test_cuobjdump_layouts.py shows the difference."""
    for flags in FLAGS:
        outcome = answer(FATINSPECT, "cuobjdump", *flags.split(), path=CORPUS / row["file"])
        assert row[flags or "none"] in (REFUSED, digest(outcome)), flags


@pytest.mark.parametrize(
    "name", ["cu118_kepler_to_hopper.o", "cu120_sm90a.fatbin", "cu118_texref.cubin"]
)
def test_files_that_stop_cuobjdump_are_read(name):
    assert "REG:" in fatinspect("cuobjdump", "-res-usage", CORPUS / name).stdout


def test_a_link_named_cuobjdump_is_the_front_end(tmp_path):
    link = tmp_path / "cuobjdump"
    link.symlink_to(FATINSPECT)
    listed = run(link, "--list-elf", CORPUS / "cu130_default.o")
    assert (listed.stdout, listed.stderr) == ("ELF file    1: cu130_default.1.sm_75.cubin\n", "")


def test_extracted_cubins_are_the_recorded_ones(tmp_path):
    name = "cu130_two_units.a"
    fatinspect("cuobjdump", "-xelf", "all", CORPUS / name, cwd=tmp_path)
    records = json.loads((CORPUS / "expected.json").read_text())
    images = next(record["images"] for record in records if record["file"] == name)
    written = [hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(tmp_path.iterdir())]
    assert written == [image["sha256"] for image in images if image["kind"] == "cubin"]


def test_a_function_name_cannot_lead_out_of_the_folder(tmp_path):
    cubin = tmp_path / "in.cubin"
    cubin.write_bytes(
        (CORPUS / "cu130_sm90a.cubin").read_bytes().replace(b"_Z6mirrorPi", b"/../../gone")
    )
    folder = tmp_path / "a" / "b"
    folder.mkdir(parents=True)
    fatinspect("cuobjdump", "-xtext", "gone", cubin, cwd=folder)
    assert [path.name for path in folder.iterdir()] == ["in-_.._.._gone.sm_90a.elf.bin"]


@pytest.mark.parametrize(
    "saved", [b"-lelf\n-arch sm_75\n", b'\xef\xbb\xbf-lelf\r\n\t-arch "sm_75"\r\n\0']
)
def test_options_come_from_a_file(saved, tmp_path):
    (tmp_path / "options").write_bytes(saved)
    listed = fatinspect("cuobjdump", "-optf", "options", CORPUS / "cu130_two_units.a", cwd=tmp_path)
    assert listed.stdout.count("ELF file") == 1


def test_an_options_file_that_names_itself_ends(tmp_path):
    (tmp_path / "options").write_text("-optf options,options")
    assert (
        "Too many"
        in fatinspect("cuobjdump", "-optf", "options", "x", cwd=tmp_path, status=1).stderr
    )
