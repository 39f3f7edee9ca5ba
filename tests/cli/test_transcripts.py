"""Plays the .t files here, and the console examples of the README and the manual."""

import re
import shutil

import pytest

from support import DATA, ROOT
from transcript import play

EXAMPLE = re.compile(r"^```console\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
    if EXAMPLE.search(page.read_text())
]


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/cli/*.t")), ids=lambda path: path.name)
def test_transcript(path, tmp_path):
    play(path.read_text(), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_of_page(page, tmp_path):
    shutil.copytree(DATA / "samples", tmp_path, dirs_exist_ok=True)
    for example in EXAMPLE.findall(page.read_text()):
        play(example, tmp_path, as_on_a_terminal=True)
