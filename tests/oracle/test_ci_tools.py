"""The GitHub Action against actionlint, and the CMake function on a real CUDA project."""

import re
import shutil

from support import DATA, FATINSPECT, ROOT, oracle, run


def lint_workflow(folder, workflow, status):
    """actionlint reads action.yml through a workflow that uses it."""
    (folder / ".git").mkdir(exist_ok=True)
    (folder / ".github/workflows").mkdir(parents=True, exist_ok=True)
    (folder / "fatinspect").mkdir(exist_ok=True)
    shutil.copy(ROOT / "action.yml", folder / "fatinspect")
    (folder / ".github/workflows/ci.yml").write_text(workflow)
    return run(oracle("actionlint"), cwd=folder, status=status).stdout


def test_the_manuals_workflow_passes_actionlint(tmp_path):
    page = (ROOT / "docs/guides/ci.md").read_text()
    [example] = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    workflow, replaced = re.subn(r"uses: \S*/fatinspect@\S+", "uses: ./fatinspect", example)
    assert replaced == 1
    lint_workflow(tmp_path, workflow, status=0)
    assert '"gpu" is not defined' in lint_workflow(tmp_path, workflow.replace("gpus:", "gpu:"), 1)


def test_the_actions_steps_pass_actionlint(tmp_path):
    """It does not look into an action's steps, so they become those of a reusable workflow."""
    metadata = (ROOT / "action.yml").read_text()
    inputs = "".join(
        f"      {name}: {{type: string}}\n"
        for name in re.findall(r"^  ([a-z-]+):$", metadata.split("outputs:")[0], re.MULTILINE)
    )
    steps = metadata.split("  steps:\n")[1]
    job = f"jobs:\n  gates:\n    runs-on: ubuntu-latest\n    steps:\n{steps}"
    lint_workflow(tmp_path, f"on:\n  workflow_call:\n    inputs:\n{inputs}{job}", status=0)


def test_cmake_function_finds_a_source_built_for_fewer_gpus(tmp_path):
    sources = DATA / "traps/src"
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        project(user CUDA)
        enable_testing()
        include("{ROOT}/cmake/FatinspectTests.cmake")
        add_library(old OBJECT "{sources}/second.cu" "{sources}/helper.cu")
        set_target_properties(old PROPERTIES CUDA_ARCHITECTURES 80-real)
        add_library(ops STATIC "{sources}/first.cu" $<TARGET_OBJECTS:old>)
        fatinspect_add_tests(old EXACT)
        fatinspect_add_tests(ops GPUS A100)
    """)
    build = tmp_path / "build"
    options = [f"-DCMAKE_CUDA_COMPILER={oracle('nvcc')}", "-DCMAKE_CUDA_ARCHITECTURES=80-real;90"]
    run("cmake", "-S", tmp_path, "-B", build, *options, f"-DFATINSPECT_EXECUTABLE={FATINSPECT}")
    run("cmake", "--build", build)
    output = run("ctest", "--test-dir", build, "--output-on-failure", status=None).stdout
    assert dict(re.findall(r"#\d+: fatinspect\.(\S+) \.*[ *]*(Passed|Failed)", output)) == {
        "old.built": "Passed",
        "ops.built": "Failed",
        "ops.runs": "Passed",
    }
    assert "lacks sm_90 and compute_90" in output
