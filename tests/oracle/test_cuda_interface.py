"""Compares our declarations of CUDA's interface with the toolkit's headers and libraries."""

import re

import pytest

from support import BUILD, ROOT, oracle, run, toolkit, toolkit_library

RUNTIME = ROOT / "tools" / "runtime"
STAND_INS = BUILD / "lib" / "fatinspect"
# Padding, which the toolkit spells in other ways or gives a use in later releases.
UNCOMPARED = ("unused", "reserved", "pad")


def toolkit_major():
    header = (toolkit() / "include" / "cuda.h").read_text()
    return int(re.search(r"#define CUDA_VERSION (\d+)", header)[1]) // 1000


def members(body):
    """The paths of a struct's members, such as res.linear.devPtr."""
    scopes = [[]]
    for closing, declaration in re.findall(r"(?:struct|union) \{|(\})?([^{};]*);", body):
        if not closing and not declaration:
            scopes.append([])
            continue
        names = [re.search(r"(\w*)(\[.*\])?\s*$", part)[1] for part in declaration.split(",")]
        inner = scopes.pop() if closing else []
        scopes[-1] += [f"{names[0]}.{path}" if names[0] else path for path in inner]
        scopes[-1] += filter(None, names)
    return [path for path in scopes[0] if not path.split(".")[-1].startswith(UNCOMPARED)]


def expressions(declarations):
    """Every size, offset and constant that our headers declare."""
    for body in re.findall(r"enum \{(.*?)\}", declarations, re.DOTALL):
        yield from re.findall(r"(\w+) =", body)
    for body, name in re.findall(
        r"^typedef (?:struct|union) \{(.*?)^\} (\w+);", declarations, re.M | re.S
    ):
        yield f"sizeof({name})"
        for path in members(body):
            yield f"offsetof({name}, {path})"
            yield f"sizeof((({name} *)0)->{path})"


def evaluate(folder, includes, wanted, *flags):
    lines = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in wanted)
    source = folder / "values.cpp"
    source.write_text(
        f"{includes}\n#include <stddef.h>\n#include <stdio.h>\nint main() {{{lines}}}"
    )
    run(oracle("cc"), "-w", *flags, source, "-o", folder / "values")
    return dict(zip(wanted, run(folder / "values").stdout.split(), strict=True))


def test_sizes_offsets_and_constants_are_the_toolkits(tmp_path):
    ours = [f"-I{RUNTIME}", f"-DCUDART_MAJOR={toolkit_major()}"]
    text = run(oracle("cc"), "-E", "-P", *ours, RUNTIME / "cuda" / "runtime_types.h").stdout
    theirs = "#include <cuda.h>\n#include <cuda_runtime_api.h>"
    headers = "".join(
        (toolkit() / "include" / name).read_text() for name in ("cuda.h", "driver_types.h")
    )
    declared = list(expressions(text[text.index("typedef enum") :]))
    # We know errors and attributes that an older toolkit does not.
    newer = re.compile("CUDA_ERROR_|cudaError|CU_(DEVICE|LAUNCH|POINTER)_ATTRIBUTE_")
    known = set(re.findall(r"\w+", headers))
    wanted = [each for each in declared if not newer.match(each) or each in known]
    assert len(wanted) > 1000
    expected = evaluate(tmp_path, theirs, wanted, f"-I{toolkit()}/include")
    assert evaluate(tmp_path, '#include "cuda/runtime_types.h"', wanted, "-xc", *ours) == expected


def exported(library):
    listing = run(oracle("nm"), "-D", "--defined-only", library).stdout
    return set(re.findall(r" T (?!cudbg)(\w+)", listing))  # those are the debugger's


@pytest.mark.parametrize("library", ["driver", "runtime"])
def test_every_call_is_there_if_only_to_say_that_it_is_lacking(library):
    if library == "driver":
        theirs, ours = toolkit_library("stubs/libcuda"), "libcuda.so.1"
    else:
        theirs, ours = toolkit_library("libcudart"), f"libcudart.so.{toolkit_major()}"
    assert len(exported(theirs)) > 400
    assert exported(theirs) - exported(STAND_INS / ours) == set()
