"""Runs transcripts: "$ command" lines, each followed by what it must print.

"!" starts a line of standard error, "[exit N]" gives an exit code other than 0, "*" stands for any
text, and a line that is only "*" or "..." for any lines. In a .t file, "#" starts a comment. A
command goes on over lines that end in a backslash. Commands share a folder but not a shell.
"""

import os
import re
from dataclasses import dataclass, field

from support import DATA, FATINSPECT, run


@dataclass
class Step:
    command: str
    stdout: list = field(default_factory=list)
    stderr: list = field(default_factory=list)
    status: int = 0


def parse(text):
    steps = []
    for line in text.replace("\\\n", "").splitlines():
        if line.startswith("$ "):
            steps.append(Step(line[2:]))
        elif not steps or line == "#" or line.startswith("# "):
            continue
        elif exit_code := re.fullmatch(r"\[exit (\d+)\]", line):
            steps[-1].status = int(exit_code[1])
        elif line == "!" or line.startswith("! "):
            steps[-1].stderr.append(line[2:])
        else:
            steps[-1].stdout.append(line)
    return steps


def matches(wanted, output):
    pattern = "".join(
        r"(?:.*\n)*?"
        if line.strip() in ("*", "...")
        else ".*".join(map(re.escape, line.split("*"))) + r"\n"
        for line in "\n".join(wanted).rstrip().splitlines()
    )
    lines = "".join(line + "\n" for line in output.rstrip().splitlines())
    return re.fullmatch(pattern, lines) is not None


def play(text, folder, *, as_on_a_terminal=False):
    """With `as_on_a_terminal`, for the manual, the streams are one and exit codes are optional."""
    env = {"DATA": str(DATA), "PATH": f"{FATINSPECT.parent}{os.pathsep}{os.environ['PATH']}"}
    steps = parse(text)
    assert steps, "the transcript has no command"
    for step in steps:
        script = f"exec 2>&1; {step.command}" if as_on_a_terminal else step.command
        status = None if as_on_a_terminal and step.stdout and not step.status else step.status
        result = run("bash", "-c", script, cwd=folder, env=env, status=status)
        assert matches(step.stdout, result.stdout), f"$ {step.command}\n{result.stdout}"
        assert matches(step.stderr, result.stderr), f"$ {step.command}\n{result.stderr}"
