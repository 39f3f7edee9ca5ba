"""Where results go: files, full disks and closed pipes, and what a failed run leaves behind."""

import json
import os
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from support import CORPUS, DATA, FATINSPECT, fatinspect, run

APP = DATA / "samples" / "app"
COMMANDS = ["summary", "list", "kernels", "ptx", "check", "size", "report"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_disk_is_an_error(command):
    assert "No space left" in fatinspect(command, APP, "-o", "/dev/full", status=2).stderr
    result = run("bash", "-c", '"$@" > /dev/full', "-", FATINSPECT, command, APP, status=2)
    assert "standard output" in result.stderr


@pytest.mark.parametrize("command", ["ptx", "report", "extract"])
def test_a_write_that_fails_halfway_leaves_nothing(tmp_path, command):
    (tmp_path / "old").write_text("precious")
    output = tmp_path if command == "extract" else tmp_path / "old"
    script = 'ulimit -f 1; exec "$@"'
    result = run("bash", "-c", script, "-", FATINSPECT, command, APP, "-o", output, status=2)
    assert "cannot write" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_closed_pipe_ends_it_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [FATINSPECT, command, APP], stdout=writer, stderr=subprocess.PIPE, check=False
    )
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["ptx", CORPUS / "cu132_cubin_only.o"], 3),
        (["sass", CORPUS / "cu124_compute80.ptx"], 3),
        (["ptx", APP, "--kernel", "absent"], 2),
        (["kernels", APP, "absent", "--json"], 2),
        (["report", "absent"], 2),
    ],
)
def test_a_failed_run_leaves_the_output_file_as_it_was(tmp_path, arguments, status):
    output = tmp_path / "结果 1"
    output.write_text("precious")
    fatinspect(*arguments, "-o", output, status=status)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize("gate", [["check", "--gpu", "80"], ["occupancy", "--max-registers", "32"]])
@pytest.mark.parametrize("name", ["host_only.o", "cu130_no_kernel.o"])
def test_junit_is_not_green_when_nothing_was_judged(gate, name):
    report = fatinspect(*gate, CORPUS / name, "--format", "junit", status=3).stdout
    assert int(ElementTree.fromstring(report).get("errors")) > 0


@pytest.mark.parametrize("command", [[name] for name in COMMANDS[:-1]] + [["diff", APP]])
def test_json_has_its_tables_whatever_the_input(command):
    def names(path):
        return json.loads(fatinspect(*command, path, "--json", status=None).stdout).keys()

    assert names(APP) == names("absent") == names(CORPUS / "host_only.o")


def test_shared_options_may_come_before_the_command():
    wanted = fatinspect("list", APP, "--format", "csv", "--target", "80").stdout
    assert fatinspect("--format", "csv", "--target=80", "list", APP).stdout == wanted


def test_a_table_is_csv_unless_a_format_is_named():
    assert fatinspect("kernels", APP, "--table", "images").stdout.startswith("file,member,module,")
    fatinspect("kernels", APP, "--table", "images", "--json", status=2)


def test_a_warning_in_the_summary_fails_only_with_strict():
    assert "warning" in fatinspect(DATA / "traps" / "stubs.fatbin").stdout
    fatinspect(DATA / "traps" / "stubs.fatbin", "--strict", status=1)
