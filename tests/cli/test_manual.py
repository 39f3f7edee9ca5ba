"""The manual's links lead somewhere, and so do the mentions of its pages in the sources."""

import re

import pytest

from manual import INDEX, PAGES, anchor, name_of
from support import ROOT

SOURCE_FOLDERS = ["cmake", "libfatbin", "packaging", "ptxanalysis", "python", "tests", "tools"]
OTHER_PAGES = sorted([*ROOT.glob("testdata/**/*.md"), *ROOT.glob("tests/**/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    return [anchor(heading) for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)]


def links(page):
    """Each link within the repository, as its file and its anchor, which may be empty."""
    for link in re.findall(r"\]\((.+?)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, fragment = link.partition("#")
        if "://" not in path:
            yield (page.parent / path).resolve() if path else page, fragment


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=name_of)
def test_links_resolve(page):
    for path, fragment in links(page):
        assert path.exists()
        assert not fragment or anchors(path).count(fragment) == 1, f"{name_of(path)}#{fragment}"


def test_the_index_lists_every_page():
    pages = {page for page in PAGES if page.name != "README.md"}
    assert {page.parent.name for page in pages} == {"guides", "reference", "internals"}
    assert pages <= {path for path, _ in links(INDEX)}


def test_sources_name_pages_that_exist():
    mentions = [
        (name_of(source), page.decode())
        for folder in SOURCE_FOLDERS
        for source in (ROOT / folder).rglob("*")
        if source.is_file() and source.suffix != ".pyc"
        for page in re.findall(rb"\bdocs/[\w/-]+\.md", source.read_bytes())
    ]
    assert mentions
    assert [(source, page) for source, page in mentions if not (ROOT / page).exists()] == []
