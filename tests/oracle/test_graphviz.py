"""`analyze --dot` as Graphviz draws it."""

from xml.etree import ElementTree

import pytest

from support import CORPUS, fatinspect, oracle, run

NAME = b"_Z6mirrorPi"


def drawn_text(path, *options):
    graph = path.with_suffix(".dot")
    fatinspect("analyze", path, "--dot", "-o", graph, *options)
    drawn = run(oracle("dot"), "-Tsvg", graph)
    assert drawn.stderr == ""
    return [text.text for text in ElementTree.fromstring(drawn.stdout).iterfind(".//{*}text")]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (b'a"];}{<b>\\\\', 'a"];}{<b>\\\\'),
        (rb"a\N\G\l&lt;", r"a\N\G\l&lt;"),
        (b"a\n\x1b\xff\xef\xbf\xbe1234", r"a\x0a\x1b\xff\xef\xbf\xbe1234"),
        ("a中文1234".encode(), "a中文1234"),
    ],
)
def test_a_name_stays_text(tmp_path, name, shown):
    assert len(name) == len(NAME)
    cubin = tmp_path / "named.cubin"
    cubin.write_bytes((CORPUS / "cu130_sm90a.cubin").read_bytes().replace(NAME, name))
    assert f"{shown} (sm_90a)" in drawn_text(cubin, "--kernel", "a*")


def test_very_long_names_are_cut(tmp_path):
    name = "n" * 20_000
    source = tmp_path / "long.ptx"
    source.write_text(
        ".version 8.0\n.target sm_80\n.address_size 64\n"
        f".entry k{name}() {{\n.reg .b32 r{name};\n"
        + f"mov.b32 r{name}, 0;\n" * 30
        + f"l{name}: bra l{name};\n}}\n"
    )
    assert any(text.endswith("nnn...") for text in drawn_text(source))
