"""Plays the .t files here, and the console examples of the README and the manual."""

import re
import shutil

import pytest

from manual import PAGES, name_of
from support import DATA, ROOT
from transcript import play

EXAMPLE = re.compile(r"^```console\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES_WITH_EXAMPLES = [page for page in PAGES if EXAMPLE.search(page.read_text())]


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/cli/*.t")), ids=lambda path: path.name)
def test_transcript(path, tmp_path):
    play(path.read_text(), tmp_path)


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=name_of)
def test_examples_of_page(page, tmp_path):
    samples = shutil.copytree(DATA / "samples", tmp_path / "samples")
    (tmp_path / "traps").symlink_to(DATA / "traps")
    for example in EXAMPLE.findall(page.read_text()):
        play(example, samples, as_on_a_terminal=True)
