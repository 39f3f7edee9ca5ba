"""Builds whole programs with nvcc, and compares what they print under `exec` with an H100."""

import json
import shutil
import sys

import pytest

from support import (
    DATA,
    FULL,
    SANITIZED,
    fatinspect,
    flags_of,
    oracle,
    read_tsv,
    run,
    toolkit,
    toolkit_library,
)

PROGRAMS = DATA / "programs"
HELLO = PROGRAMS / "tutorial" / "hello.cu"
ON_BOTH_RUNTIMES = {"llvm_add_host", "api_errors", "separate_compilation"}
FAULTY = {"assert_failure": "assertion", "sticky_error": "global-out-of-bounds"}
SOURCES = sorted(PROGRAMS.glob("tutorial/*.cu")) + sorted(PROGRAMS.glob("apps/*.cu"))
CACHE = ["ccache"] if shutil.which("ccache") else []


def nvcc(*arguments, **options):
    run(
        oracle("nvcc"),
        f"-L{toolkit()}/lib/stubs",
        f"-L{toolkit()}/lib64/stubs",
        *arguments,
        **options,
    )


def compiled(source, folder):
    """What to link. Compiling takes the time, so it is cached, and done once for both runtimes."""
    flags = flags_of(source)
    if "-rdc=true" in flags:
        return [*flags, source]
    # Given the list of headers, ccache preprocesses nothing, so a miss costs no more than nvcc.
    outputs = ["-MD", "-MF", folder / "program.d", "-o", folder / "program.o"]
    run(*CACHE, oracle("nvcc"), *flags, "-c", source, *outputs, env={"CCACHE_DEPEND": "1"})
    return [*flags, folder / "program.o"]


def runs_of(source):
    """Each run's runtime and options. Programs that run only once take the runtimes in turn."""
    if FULL or source.stem in ON_BOTH_RUNTIMES:
        return [("static", []), ("shared", ["--check=all"])]
    return [("static" if SOURCES.index(source) % 2 else "shared", ["--check=all"])]


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_a_program_prints_what_an_h100_printed(source, tmp_path):
    arrange = sorted if "\n// unordered\n" in source.read_text() else list
    expected = arrange(source.with_suffix(".out").read_text().splitlines())
    parts = compiled(source, tmp_path)
    for runtime, checks in runs_of(source):
        program = tmp_path / runtime
        nvcc(*parts, "-cudart", runtime, "-o", program, cwd=source.parent)
        fault = FAULTY.get(source.stem)
        result = fatinspect("exec", *checks, program, cwd=source.parent, status=1 if fault else 0)
        assert arrange(result.stdout.splitlines()) == expected
        assert not fault or fault in result.stderr


@pytest.mark.parametrize(
    "fault", read_tsv(PROGRAMS / "faulty" / "faults.tsv"), ids=lambda row: row["program"]
)
def test_a_planted_fault_is_found_at_its_line(fault, tmp_path):
    source = PROGRAMS / "faulty" / f"{fault['program']}.cu"
    nvcc(*compiled(source, tmp_path), "-o", tmp_path / "program")
    report = tmp_path / "found.json"
    fatinspect("exec", "--check=all", "--json", "-o", report, tmp_path / "program", status=1)
    [finding] = json.loads(report.read_text())["findings"]
    assert (finding["kind"], finding["source"]) == (fault["kind"], str(source))
    assert str(finding["line"]) in (fault["line"], fault["other_line"])


@pytest.fixture(scope="module")
def hello(tmp_path_factory):
    path = tmp_path_factory.mktemp("hello") / "hello.o"
    nvcc("-arch=sm_80", "--default-stream=per-thread", "-Xcompiler=-fPIC", "-c", HELLO, "-o", path)
    return path


def test_a_library_with_its_own_runtime_runs(hello, tmp_path):
    """main() is in the library, so the program itself has no CUDA."""
    nvcc("-shared", hello, "-o", tmp_path / "libhello.so")
    run(oracle("cc"), tmp_path / "libhello.so", "-o", tmp_path / "program")
    printed = fatinspect("exec", tmp_path / "program").stdout.splitlines()
    assert sorted(printed) == sorted(HELLO.with_suffix(".out").read_text().splitlines())


def test_a_stripped_static_runtime_is_refused_however_it_is_started(hello, tmp_path):
    nvcc(hello, "-Xlinker=-s", "-o", tmp_path / "program")
    direct = fatinspect("exec", tmp_path / "program", status=3)
    assert direct.stdout == ""
    child = fatinspect("exec", "env", tmp_path / "program", status=3)
    assert all("-cudart shared" in result.stderr for result in (direct, child))


@pytest.mark.skipif(SANITIZED, reason="a sanitizer must be preloaded")
def test_a_child_that_drops_the_preload_is_told_so(hello, tmp_path):
    nvcc(hello, "-o", tmp_path / "program")
    # system() starts its shell in a way that exec cannot step into.
    script = f"import os; del os.environ['LD_PRELOAD']; os.system({str(tmp_path / 'program')!r})"
    result = fatinspect("exec", "--", sys.executable, "-c", script, status=3)
    assert "started without the LD_PRELOAD" in result.stderr


def test_a_program_that_needs_cublas_is_told_so(tmp_path):
    library = toolkit_library("libcublas")
    source = tmp_path / "blas.c"
    source.write_text("int cublasCreate_v2(void **); int main() { void *h; cublasCreate_v2(&h); }")
    run(oracle("cc"), source, library, f"-Wl,-rpath,{library.parent}", "-o", tmp_path / "program")
    result = fatinspect(
        "exec", tmp_path / "program", status=3, env={"ASAN_OPTIONS": "detect_leaks=0"}
    )
    assert "needs cuBLAS" in result.stderr


def test_a_program_may_compile_its_kernels_with_nvrtc():
    script = f"""
from ctypes import *
nvrtc, cuda = CDLL({str(toolkit_library("libnvrtc"))!r}), CDLL("libcuda.so.1")
program, context, module, kernel = (c_void_p() for _ in range(4))
source = b'extern "C" __global__ void k() {{ printf("%d", 6 * 7); }}'
ptx = create_string_buffer(1 << 16)
nvrtc.nvrtcCreateProgram(byref(program), source, None, 0, None, None)
nvrtc.nvrtcCompileProgram(program, 0, None), nvrtc.nvrtcGetPTX(program, ptx)
cuda.cuInit(0), cuda.cuCtxCreate_v2(byref(context), 0, 0), cuda.cuModuleLoadData(byref(module), ptx)
cuda.cuModuleGetFunction(byref(kernel), module, b"k")
cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None), cuda.cuCtxSynchronize()
"""
    quiet = {"ASAN_OPTIONS": "detect_leaks=0"}
    assert fatinspect("exec", sys.executable, "-c", script, env=quiet).stdout == "42"
