"""fatinspect sass: its labels, notes and formats. tests/unit checks the instructions' text."""

import os
import pty
import re
import subprocess

from support import CORPUS, DATA, FATINSPECT, fatinspect, tables

APP = DATA / "samples" / "app"


def instructions(*arguments, **options):
    return tables("sass", *arguments, **options)["instructions"]


def test_each_label_stands_at_its_branch_target():
    rows = instructions(APP, "--kernel", "block_sum")
    labels = {row["offset"]: row["label"] for row in rows if row["label"]}
    targets = [int(row["text"].split()[-1], 16) for row in rows if "BRA" in row["text"]]
    assert len(targets) >= 3
    assert set(targets) == set(labels)
    listing = fatinspect("sass", APP, "--kernel", "block_sum").stdout
    assert re.findall(r"BRA (\S+)", listing) == [labels[target] for target in targets]


def test_source_lines_are_those_of_the_kernel():
    source = (DATA / "samples" / "app.cu").read_text().splitlines()
    (fma,) = [
        row for row in instructions(APP, "--kernel", "saxpy") if row["text"].startswith("FFMA")
    ]
    assert fma["source"].endswith("app.cu")
    assert "a * x[i] + y[i]" in source[fma["line"] - 1]


def test_calls_name_helpers_and_relocated_symbols():
    helper = fatinspect("sass", CORPUS / "cu132_resources_sm121.cubin", "--kernel", "calls").stdout
    assert "CALL.REL.NOINC pick(int const*, int)\n" in helper
    assert "\npick(int const*, int):\n" in helper
    unlinked = fatinspect("sass", CORPUS / "cu130_rdc.o", "--target", "sm_80").stdout
    assert re.search(r"CALL\.ABS\.NOINC 0x0 +// lookup\(int const\*, int\)", unlinked)


def test_hex_and_control_show_the_word():
    rows = instructions(APP, "--kernel", "saxpy", "--live")
    listing = fatinspect("sass", APP, "--kernel", "saxpy", "--hex", "--control", "--live").stdout
    lines = re.findall(
        r"^  ([0-9a-f]{4})  (\S+) +(\d+) .* (0x[0-9a-f]{32})$", listing, re.MULTILINE
    )
    assert lines == [(f"{r['offset']:04x}", r["control"], str(r["live"]), r["hex"]) for r in rows]
    for row in rows:
        word = int(row["hex"], 16)
        assert word.to_bytes(16, "little") in APP.read_bytes()
        assert row["control"].endswith(f"S{word >> 105 & 15:02}")


def test_an_unknown_word_is_shown_and_is_no_pass(tmp_path):
    cubin = CORPUS / "cu130_sm90a.cubin"
    word = int(instructions(cubin)[1]["hex"], 16)
    changed = word | 1 << 97
    path = tmp_path / "changed.cubin"
    path.write_bytes(
        cubin.read_bytes().replace(word.to_bytes(16, "little"), changed.to_bytes(16, "little"), 1)
    )
    result = fatinspect("sass", path, "--live", status=3)
    assert f"UNKNOWN {changed:#034x}" in result.stdout
    assert "1 instruction could not be decoded" in result.stderr
    assert "1 instruction for sm_90a" in fatinspect("cuobjdump", "-sass", path).stderr


def test_older_targets_are_named_once_and_the_others_shown():
    result = fatinspect("sass", CORPUS / "cu118_kepler_to_hopper.o", status=3)
    assert result.stderr.count("sm_35 code cannot be decoded") == 1
    assert "sm_90, kernel" in result.stdout


def test_ptx_alone_is_no_machine_code():
    assert "no machine code" in fatinspect("sass", CORPUS / "cu126_ptx_only.o", status=3).stderr


def test_a_name_cannot_drive_the_terminal(tmp_path):
    path = tmp_path / "named.cubin"
    path.write_bytes((CORPUS / "cu130_sm90a.cubin").read_bytes().replace(b"scale", b"s\x1b[2J"))
    assert "s\\x1b[2J" in fatinspect("sass", path).stdout


def on_a_terminal(**env):
    reader, writer = pty.openpty()
    command = [FATINSPECT, "sass", APP, "--kernel", "saxpy"]
    with subprocess.Popen(command, stdout=writer, env={**os.environ, "TERM": "xterm", **env}):
        os.close(writer)
        output = b""
        while b"BRA" not in output:
            output += os.read(reader, 65536)
    os.close(reader)
    return output


def test_colour_is_for_terminals():
    assert b"\x1b[1;36mLDG.E\x1b[0m" in on_a_terminal(NO_COLOR="")
    assert b"\x1b" not in on_a_terminal(NO_COLOR="1")
    assert "\x1b" not in fatinspect("sass", APP).stdout


def test_markdown_fences_the_listing():
    page = fatinspect("sass", APP, "--kernel", "saxpy", "--format", "markdown").stdout
    assert re.search(r"```\w*\n(?s:.*) FFMA (?s:.*)```", page)
