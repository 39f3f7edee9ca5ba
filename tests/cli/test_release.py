"""What each release offered keeps working. See testdata/release/README.md."""

import json
import platform
import re
import shlex
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

from support import BUILD, DATA, SANITIZED, fatinspect, run, tables

RELEASES = DATA / "release"
# A valid value for the flags that are checked before --help is answered, by its name in the help.
FLAG_VALUES = {"T": "=sm_80", "sm_NN": "=sm_80", "F": "=json", "FILE,...": "=/dev/null", "": ""}


def each(pattern):
    paths = sorted(RELEASES.glob(f"*/{pattern}"))
    assert paths, pattern
    return [pytest.param(path, id=str(path.relative_to(RELEASES))) for path in paths]


def sections(path):
    """The words under each heading of an interface.txt."""
    parts = (part.split("\n", 1) for part in re.split("(?m)^== ", path.read_text())[1:])
    return {heading: set(words.split()) for heading, words in parts}


def promised(kind):
    return [
        pytest.param(arguments, words, id=f"{path.parent.name}: {heading}")
        for path in sorted(RELEASES.glob("*/interface.txt"))
        for heading, words in sections(path).items()
        for found, *arguments in [shlex.split(heading)]
        if found == kind
    ]


def exports(library, node=None):
    """The public names that the library defines, in that version node or in none."""
    symbols = run("nm", "--dynamic", "--defined-only", BUILD / "lib" / library).stdout
    version = f"@@?{re.escape(node)}" if node else ""
    return set(re.findall(rf"(?m) T ((?:fatbin_|ptxa_|cu|__cuda)\w+){version}$", symbols))


def flags(command):
    """The flags in the command's help, each with a value if it takes one."""
    pattern = r"(?m)^  (?:(-[\w-]+), )?(--[\w-]+) ?(\S*)"
    found = set()
    for short, long, value in re.findall(pattern, fatinspect(command, "--help").stdout):
        given = FLAG_VALUES.get(value, "=1")
        found |= {long + given, short and short + given}
    return found - {""}


def typed(name, value):
    """A name alone, and with its type unless it is null."""
    words = {name} if value is None else {name, f"{name}:{type(value).__name__}"}
    for item in value if isinstance(value, list) else []:
        words |= typed(f"{name}[]", item)
    return words


def outcome(*arguments):
    """A command's exit code, and the tables and fields of its JSON, with their types."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data").symlink_to(DATA)
        result = fatinspect(*arguments, status=None, cwd=folder)
        saved = Path(folder, "out.json")
        printed = saved.read_text() if saved.exists() else result.stdout
    output = json.loads(printed) if "--json" in arguments else {}
    words = {f"exit={result.returncode}", f"schema={output.pop('schema', None)}", *output}
    for table, rows in output.items():
        for field, value in (item for row in rows for item in row.items()):
            words |= typed(f"{table}.{field}", value)
    return words - {"schema=None"}


def printed_by(source, folder, linking):
    """Builds a release's program with that release's headers and today's libraries, and runs it."""
    release, libraries = source.parent.parent, BUILD / "lib"
    query = ["pkg-config", "--libs-only-l", "ptxanalysis"] + ["--static"] * (linking == "static")
    names = run(*query, env={"PKG_CONFIG_PATH": str(BUILD / "packaging")}).stdout
    if linking == "static":
        names = re.sub(r"-l(fatbin|ptxanalysis)\b", r"-l:lib\1.a", names)
    program = Path(folder, "program")
    run("cc", source, f"-I{release}/include", f"-L{libraries}", *names.split(), "-o", program)
    env = {"LD_LIBRARY_PATH": str(libraries) if linking == "shared" else ""}
    return run(program, release / "app.fatbin", env=env).stdout


@pytest.mark.skipif(SANITIZED, reason="a sanitized build is not for linking with")
@pytest.mark.parametrize("linking", ["shared", "static"])
@pytest.mark.parametrize("source", each("programs/*.c"))
def test_programs_print_what_they_did(source, linking, tmp_path):
    assert printed_by(source, tmp_path, linking) == source.with_suffix(".out").read_text()


@pytest.mark.parametrize(("arguments", "names"), promised("exports"))
def test_names_are_still_exported(arguments, names):
    assert names and not names - exports(*arguments)


@pytest.mark.parametrize(("command", "words"), promised("flags"))
def test_flags_are_still_accepted(command, words):
    assert words
    for flag in words:
        assert fatinspect(*command, flag, "--help").stdout


@pytest.mark.parametrize(("arguments", "words"), promised("outcome"))
def test_exit_codes_tables_and_fields_remain(arguments, words):
    if arguments[0] == "exec" and platform.machine() != "x86_64":
        pytest.skip("the committed programs are for x86-64")
    if arguments[0] == "verify" and "data/corpus/cu132_cubin_only.o" in arguments:
        arguments = [*arguments, "--code=ptx"]  # The question is about code that cannot be judged.
    assert words and not words - outcome(*arguments)


@pytest.mark.parametrize("baseline", each("baseline.json"))
def test_a_baseline_matches_its_binary(baseline):
    result = tables("diff", baseline, baseline.with_name("app.fatbin"))
    assert result["changes"] == result["findings"] == []
    assert result["totals"][0]["matched"] == len(json.loads(baseline.read_text())["kernels"])


@pytest.mark.parametrize("spec", each("specs/*.json"))
def test_every_launch_of_a_spec_replays(spec):
    result = tables("verify", "--strict", "--spec", spec, spec.parent.parent / "app.fatbin")
    launches = json.loads(spec.read_text())["launches"]
    wanted = ["passed" if '"expected"' in json.dumps(one) else "consistent" for one in launches]
    assert sorted({(row["launch"], row["status"]) for row in result["runs"]}) == [
        *enumerate(wanted)
    ]


def record(release):
    """Writes down what today's build offers. A name that comes with its type is not repeated."""
    kinds = {"exports": exports, "flags": flags, "outcome": outcome}
    lines = []
    for heading in sections(release / "interface.txt"):
        kind, *arguments = shlex.split(heading)
        words = kinds[kind](*arguments)
        words -= {word.split(":")[0] for word in words if ":" in word}
        lines.append(f"== {heading}")
        lines += textwrap.wrap(" ".join(sorted(words)), 100, break_on_hyphens=False)
    (release / "interface.txt").write_text("\n".join(lines) + "\n")
    for source in release.glob("programs/*.c"):
        with tempfile.TemporaryDirectory() as folder:
            source.with_suffix(".out").write_text(printed_by(source, folder, "shared"))


if __name__ == "__main__":
    record(Path(sys.argv[1]))
