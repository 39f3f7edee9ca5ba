"""extract stays inside its folder, and overwrites nothing unasked."""

import shutil

from support import CORPUS, fatinspect, tables

SOURCE = CORPUS / "cu130_handmade.fatbin"


def test_existing_files_need_force(tmp_path):
    first, second = (file["path"] for file in tables("extract", SOURCE, "-o", tmp_path)["files"])
    (tmp_path / first).unlink()
    (tmp_path / second).write_text("mine")
    assert "--force" in fatinspect("extract", SOURCE, "-o", tmp_path, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    fatinspect("extract", SOURCE, "-o", tmp_path, "--force")
    assert ".version" in (tmp_path / second).read_text()


def test_a_link_in_the_folder_is_not_followed(tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("mine")
    name = tmp_path / tables("extract", SOURCE, "-o", tmp_path / "out")["files"][0]["path"]
    name.unlink()
    name.symlink_to(outside)
    fatinspect("extract", SOURCE, "-o", tmp_path / "out", "--force")
    assert outside.read_text() == "mine"
    assert name.read_bytes().startswith(b"\x7fELF")


def test_names_inside_the_input_choose_no_path(tmp_path):
    hostile = tmp_path / "in" / "-\x1b[31m\n.."
    hostile.parent.mkdir()
    hostile.write_bytes(SOURCE.read_bytes().replace(b"handmade", b"../../xy"))
    fatinspect("extract", "-o", tmp_path / "a/b/out", "--", hostile)
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path != hostile]
    assert [path.parent for path in written] == [tmp_path / "a/b/out"] * 2
    assert all(path.name.isprintable() and path.name[0] not in "-." for path in written)


def test_inputs_of_one_name_keep_their_own_images(tmp_path):
    for folder, name in (("a", "cu129_sm70.cubin"), ("b", "handwrapped_zlib.fatbin")):
        (tmp_path / folder).mkdir()
        shutil.copy(CORPUS / name, tmp_path / folder / "same")
    fatinspect("extract", "a/same", "b/same", "-o", "out", "--force", cwd=tmp_path)
    assert len(list((tmp_path / "out").iterdir())) == 2
