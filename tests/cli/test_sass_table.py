"""The compiler of the SASS table names a contributor's mistakes by their place."""

import sys

import pytest

from support import ROOT, run

COMPILER = ROOT / "libfatbin" / "sass" / "compiler" / "compile_table.py"
START = "isa 75\nop FADD add_f32 float\n"


def compile_table(folder, text, status):
    (folder / "rows.txt").write_bytes(text.encode())
    return run(sys.executable, "-B", COMPILER, "out.c", "rows.txt", cwd=folder, status=status)


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        ("75+ 021/1 w:D $absent", "$absent is not defined"),
        ("75+ 021/1 .absent@78:2", "no enum 'absent'"),
        ("75+ 021/1 .(A|B|C)@78", "more values than its field"),
        ("75+ 021/1 { w:D", "braces"),
        ("75+ 021/1 w:D,wide", "'wide' is not an option"),
        ("75+ 021/1 FTZ@80", "no modifier, operand or condition"),
        ("75+ 021/1 78:2=4", "does not fit"),
        ("75+ 021/1 .FTZ@128", "outside the word"),
        ("turing 021/1", "not a list of targets"),
        ("75+ 21", "expected isa, enum, let, op or a row"),
        ("let 75+ loop $loop\n75+ 021/1 $loop", "uses itself"),
    ],
)
def test_a_mistake_is_named(row, complaint, tmp_path):
    message = compile_table(tmp_path, START + row, 1).stderr
    assert message.startswith("rows.txt:")
    assert complaint in message


def test_line_ends_and_a_byte_order_mark_change_nothing(tmp_path):
    text = START + "75+ 021/1 w:D\n    r:A # a source\n"
    outputs = set()
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n"), text.replace("    ", "\t")):
        compile_table(tmp_path, saved, 0)
        outputs.add((tmp_path / "out.c").read_text())
    assert len(outputs) == 1
