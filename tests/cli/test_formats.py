"""Users' text stays text in every format, and every command has help."""

import csv
import io
import json
import os
import pty
import re
import subprocess

import pytest

from support import CORPUS, FATINSPECT, fatinspect

COMMANDS = re.findall(r"^  (\w+)  +[A-Z]", fatinspect("--help").stdout, re.MULTILINE)
NAME = '=cmd|"a",<b>*c*`d`\x1b[31m\n内核'


@pytest.fixture
def hostile(tmp_path):
    """A cubin whose path and whose kernel's name are made to break formats."""
    cubin = (CORPUS / "cu129_sm70.cubin").read_bytes()
    (tmp_path / NAME).write_bytes(cubin.replace(b"scale", b"@<|\x1b\xff"))
    (tmp_path / "plain").write_bytes(cubin)
    return lambda *options: fatinspect("kernels", NAME, "plain", *options, cwd=tmp_path).stdout


def test_json(hostile):
    kernel = json.loads(hostile("--json"))["kernels"][1]
    assert (kernel["file"], kernel["name"]) == (NAME, "@<|\x1b\\xff")


def test_csv_holds_no_formula(hostile):
    rows = list(csv.DictReader(io.StringIO(hostile("--format", "csv"))))
    assert len(rows) == 4
    assert rows[1]["file"] == "'" + NAME.replace("\x1b", "\\x1b")
    assert rows[1]["name"] == "'@<|\\x1b\\xff"


def test_markdown_keeps_its_cells(hostile):
    lines = hostile("--format", "markdown").splitlines()
    assert len(lines) == 6
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in lines}) == 1
    assert not re.search(r"<|\x1b|(?<!\\)\*c", "".join(lines))


def test_text_has_no_control_codes(hostile):
    text = hostile()
    assert "内核" in text
    assert all(line.isprintable() for line in text.split("\n"))


def on_a_terminal(*arguments, **env):
    ours, theirs = pty.openpty()
    subprocess.run(
        [FATINSPECT, *arguments], stdout=theirs, check=True, env={"TERM": "xterm", **env}
    )
    os.close(theirs)
    with open(ours, "rb", buffering=0) as screen:
        return screen.read(65536)


def test_colour_is_for_terminals_that_want_it():
    assert b"\x1b[" in on_a_terminal("list", CORPUS / "cu130_default.o")
    assert b"\x1b[" not in on_a_terminal("list", CORPUS / "cu130_default.o", NO_COLOR="1")


def test_threads_do_not_change_the_output():
    outputs = {
        fatinspect("kernels", CORPUS / "cu129_every_target.o", "--json", "--threads", n).stdout
        for n in (1, 2, 16)
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_a_terminal(command):
    text = fatinspect("help", command).stdout
    assert f"Usage: fatinspect {command}" in text
    options = text.split("\nOptions:\n")[1].split("\nExamples:\n")[0]
    assert max(map(len, options.splitlines())) <= 80
