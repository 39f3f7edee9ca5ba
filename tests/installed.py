"""Checks that any installed copy of the command must pass."""

import json
import shutil
import zipfile

from support import DATA, run

CONSUMER = """
cmake_minimum_required(VERSION 3.22)
project(consumer C)
{find}
foreach(kind "" _static)
    add_executable(list_kernels${{kind}} {examples}/list_kernels.c)
    target_link_libraries(list_kernels${{kind}} PRIVATE fatinspect::fatbin${{kind}})
    add_executable(run_kernel${{kind}} {examples}/run_kernel.c)
    target_link_libraries(run_kernel${{kind}} PRIVATE fatinspect::ptxanalysis${{kind}})
endforeach()
"""


def check_command(command, folder):
    """Reads a wheel, which needs libarchive, and runs a program, which needs the stand-ins."""
    shutil.copy(DATA / "samples/app", folder)
    with zipfile.ZipFile(folder / "ops.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(folder / "app", "ops/app")
    kernels = json.loads(run(command, "kernels", "--json", "ops.whl", cwd=folder).stdout)["kernels"]
    assert len(kernels) == 3
    assert f"add up to {1024**2}" in run(command, "exec", "--", "./app", cwd=folder).stdout


def check_consumer(find, folder, *options):
    """Builds the examples as somebody else's CMake project, which gets us by `find`."""
    examples = DATA.parent / "examples"
    project = CONSUMER.format(find=find, examples=examples)
    (folder / "CMakeLists.txt").write_text(project)
    run("cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *options)
    for kind in ("", "_static"):
        run(
            "cmake",
            "--build",
            folder / "build",
            "--target",
            f"list_kernels{kind}",
            f"run_kernel{kind}",
        )
        assert "saxpy(" in run(folder / f"build/list_kernels{kind}", DATA / "samples/app").stdout
        assert run(folder / f"build/run_kernel{kind}").stdout == "1 4 9 16\n"
