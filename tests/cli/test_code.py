"""`--code`: whether `run` and `exec` take a kernel's PTX or its cubin."""

import json
import platform
import struct
import sys

import pytest

from crafted import CUBIN, PTX, entry, fatbin
from support import CORPUS, DATA, NO_LEAK_CHECK, fatinspect, tables

BOTH = DATA / "loader" / "code"  # compute_75 PTX, and an sm_86 cubin from compute_80
NO_PTX = DATA / "loader" / "code_no_ptx"  # an sm_90a cubin
FATBIN = DATA / "loader" / "code.fatbin"  # compute_75 and sm_75, and sm_90 with one more kernel
PARTS = DATA / "loader" / "parts.so"  # linked from two units, of which one has no PTX
AFTER_ARCH = "too much: cudaErrorInvalidValue\n115 to 145 after 1 launch\n28 constant bytes\n"

prebuilt = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="the committed programs are for x86-64"
)


def values(*arguments):
    [buffer] = tables("run", *arguments)["buffers"]
    return buffer["values"]


def unjudged(*arguments):
    [finding] = tables("run", *arguments, status=3)["findings"]
    return finding["kind"], finding["message"]


@pytest.mark.parametrize(
    ("file", "options", "arch"),
    [
        (BOTH, [], 750),
        (BOTH, ["--code=ptx"], 750),
        (BOTH, ["--code=cubin"], 800),
        (BOTH, ["--gpu=sm_89"], 750),
        (BOTH, ["--gpu=sm_89", "--code=cubin"], 800),
        (BOTH, ["--target=sm_86"], 800),
        (BOTH, ["--target=sm_75"], 750),
        (NO_PTX, [], 900),
        (NO_PTX, ["--target=90"], 900),
        (FATBIN, [], 750),
        (FATBIN, ["--code=cubin"], 900),
        (FATBIN, ["--code=cubin", "--gpu=T4"], 750),
        (FATBIN, ["--code=cubin", "--target=sm_75"], 750),
    ],
)
def test_run_takes_the_chosen_code(file, options, arch):
    assert values(file, "arch", "s32:1", *options) == [arch]


def test_run_takes_the_cubin_for_a_kernel_that_the_ptx_lacks():
    assert values(FATBIN, "newer", "s32:1") == [90]
    assert unjudged(FATBIN, "newer", "s32:1", "--code=ptx")[0] == "no-ptx"
    kind, message = unjudged(FATBIN, "newer", "s32:1", "--code=cubin", "--target=sm_75")
    assert kind == "no-cubin" and "not in the sm_75 cubin" in message


def test_run_takes_the_linked_cubin_if_a_unit_has_no_ptx():
    assert values(PARTS, "call", "s32:1") == [42]
    assert "twice" in unjudged(PARTS, "call", "s32:1", "--code=ptx")[1]


@pytest.mark.parametrize(
    ("file", "options", "kind", "advice"),
    [
        (NO_PTX, ["--code=ptx"], "no-ptx", "-gencode arch=compute_90a,code=compute_90a"),
        (BOTH, ["--code=cubin", "--gpu=H100"], "no-cubin", "arch=compute_90,code=sm_90"),
        (BOTH, ["--code=cubin", "--gpu=H100"], "no-cubin", "--gpu sm_86"),
        (BOTH, ["--code=cubin", "--target=sm_75"], "no-cubin", "has sm_86 and compute_75"),
        (BOTH, ["--code=ptx", "--target=sm_86"], "no-ptx", "has sm_86 and compute_75"),
    ],
)
def test_run_cannot_judge_a_kernel_that_lacks_the_chosen_code(file, options, kind, advice):
    found, message = unjudged(file, "arch", "s32:1", *options)
    assert found == kind and advice in message


def test_a_cubin_that_is_too_old_or_not_linked_says_what_to_do(tmp_path):
    old = CORPUS / "cu129_sm70.cubin"
    kernel = tables("kernels", old)["kernels"][0]["name"]
    assert "arch=compute_70,code=compute_70" in unjudged(old, kernel)[1]
    fatinspect("extract", PARTS, "--target=sm_90", "-o", tmp_path)
    results = [fatinspect("run", file, "call", "s32:1", status=None) for file in tmp_path.iterdir()]
    assert [result.returncode for result in results if "nvcc -dlink" in result.stderr] == [3]


def test_a_wrong_kind_of_code_is_wrong_usage():
    assert "auto, ptx or cubin" in fatinspect("run", "--code=sass", BOTH, "arch", status=2).stderr


@pytest.mark.parametrize("code", ["ptx", "cubin"])
@pytest.mark.parametrize(
    ("pair", "holder"), [("{50 8}", "{s32:1}"), ("s32=50,8", "s32:1")], ids=["braces", "data"]
)
def test_arguments_take_their_types_from_the_cpp_name(code, pair, holder):
    assert values(BOTH, "structs", pair, holder, "{f32=0,1.5 2}", 2, "--code", code) == [45]


def test_a_cubins_c_kernel_takes_its_types_from_the_arguments():
    assert values(NO_PTX, "plain", "f32:2", "2.5", "1") == [0, 2.5]
    assert values(NO_PTX, "plain", "f32:2", "3f32", "0") == [3, 0]
    assert "2.0 for a float" in fatinspect("run", NO_PTX, "plain", status=2).stderr


def test_a_fault_in_a_cubin_with_no_line_table_names_its_instruction():
    [finding] = tables("run", NO_PTX, "plain", "f32:2", "1.0", "2", status=1)["findings"]
    assert (finding["kind"], finding["source"]) == ("global-out-of-bounds", None)
    assert f"offset {finding['line']:#x}" in finding["message"] and "STG" in finding["message"]


@prebuilt
@pytest.mark.parametrize(
    ("program", "options", "arch"),
    [(BOTH, [], 750), (BOTH, ["--code=cubin"], 800), (NO_PTX, [], 900)],
)
def test_exec_takes_the_chosen_code(program, options, arch):
    assert fatinspect("exec", *options, program).stdout == f"arch {arch}\n{AFTER_ARCH}"


@prebuilt
@pytest.mark.parametrize(
    ("program", "options", "finding"),
    [(NO_PTX, ["--code=ptx"], "no-ptx"), (BOTH, ["--code=cubin", "--gpu=H100"], "no-cubin")],
)
def test_exec_cannot_judge_a_kernel_that_lacks_the_chosen_code(program, options, finding):
    result = fatinspect("exec", *options, program, status=3)
    assert f"{finding}: cannot run arch" in result.stderr and "fix: " in result.stderr


@prebuilt
def test_launches_that_are_recorded_from_a_cubin_replay_on_any_code(tmp_path):
    spec = tmp_path / "spec.json"
    fatinspect("exec", "--record", spec, NO_PTX)
    launch = json.loads(spec.read_text())["launches"][1]
    names = {variable["name"] for variable in launch["variables"]}
    assert names == {"first_table", "second_table", "launches", "managed"}
    assert launch["arguments"][0]["pointers"] == [{"at": 0, "to": "first_table", "offset": 8}]
    for program in (NO_PTX, BOTH):
        runs = tables("verify", "--spec", spec, "--kernel=variables", program)["runs"]
        assert {run["status"] for run in runs} == {"passed"}


DRIVER = """
from ctypes import *
cuda, context, module, kernel, word = CDLL("libcuda.so.1"), *(c_void_p() for _ in range(4))
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuMemAllocManaged(byref(word), c_size_t(4), 1)

def launch(kernel):
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, (c_void_p * 1)(addressof(word)), None)
    cuda.cuCtxSynchronize()
    print(c_int.from_address(word.value).value)

def link(*images):
    linker, out = c_void_p(), c_void_p()
    cuda.cuLinkCreate_v2(0, None, None, byref(linker))
    for image in images:
        cuda.cuLinkAddData_v2(linker, 0, image, c_size_t(len(image)), None, 0, None, None)
    cuda.cuLinkComplete(linker, byref(out), None)
    return out
"""
LOADS = {
    "module": "cuda.cuModuleLoadData(byref(module), image)",
    "library": "library = c_void_p()\n"
    "cuda.cuLibraryLoadData(byref(library), image, None, None, 0, None, None, 0)\n"
    "cuda.cuLibraryGetModule(byref(module), library)",
    "linker": "cuda.cuModuleLoadData(byref(module), link(image))",
}


def python(script, **options):
    return fatinspect("exec", sys.executable, "-c", script, env=NO_LEAK_CHECK, **options)


def drive(file, load, *kernels, **options):
    script = f"{DRIVER}image = open({str(file)!r}, 'rb').read()\n{load}\n"
    for name in kernels:
        script += f"cuda.cuModuleGetFunction(byref(kernel), module, b{name!r}), launch(kernel)\n"
    return python(script, **options)


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cubin")
    fatinspect("extract", FATBIN, "--target=sm_90", "-o", folder)
    return next(folder.iterdir())


@pytest.mark.parametrize("way", LOADS)
def test_the_driver_loads_a_cubin(cubin, way):
    assert drive(cubin, LOADS[way], "newer").stdout == "90\n"


def test_the_driver_cannot_link_two_cubins(cubin):
    result = drive(
        cubin, "cuda.cuModuleLoadData(byref(module), link(image, image))", "newer", status=3
    )
    assert "only PTX can be linked" in result.stderr


def test_a_module_whose_ptx_lacks_a_kernel_runs_whole_from_its_cubin():
    assert drive(FATBIN, LOADS["module"], "newer", "_Z4archPi").stdout == "90\n900\n"


def beside_cubin(cubin, body, folder):
    """Writes a fatbin whose kernel `newer` has that body in its PTX."""
    text = ".version 8.0\n.target sm_90\n.address_size 64\n"
    for kernel in tables("kernels", cubin)["kernels"]:
        text += f".entry {kernel['name']}(.param .u64 p) {{ {body} }}\n"
    images = entry(CUBIN, cubin.read_bytes(), sm=90), entry(PTX, text.encode() + b"\0", sm=90)
    (folder / "both.fatbin").write_bytes(fatbin(*images))
    return folder / "both.fatbin"


def test_the_cubin_runs_if_the_ptx_does_not_parse(cubin, tmp_path):
    file = beside_cubin(cubin, "ret ] ;", tmp_path)
    assert drive(file, LOADS["module"], "newer").stdout == "90\n"


def test_the_cubin_is_tried_if_the_ptx_cannot_be_emulated(cubin, tmp_path):
    file = beside_cubin(cubin, "instruction.of.the.future;", tmp_path)
    assert values(file, "newer", "s32:1") == [90]
    assert unjudged(file, "newer", "s32:1", "--code=ptx")[0] == "unsupported"
    assert "--code cubin" in drive(file, LOADS["module"], "newer", status=3).stderr


def test_registered_modules_are_not_read_until_their_kernels_are_launched():
    """Each module holds a compressed cubin, but only one has it in pages that can be read."""
    [image] = tables("list", FATBIN, "--target=sm_90")["images"]
    header_size = 64
    entry = FATBIN.read_bytes()[image["offset"] - header_size :]
    [size] = struct.unpack_from("<8xQ", entry)
    headers = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, header_size + size) + entry[:header_size]
    script = f"""
import mmap, struct
from ctypes import *
runtime, libc, PAGE = CDLL("libcudart.so.13"), CDLL(None), mmap.PAGESIZE
runtime.__cudaRegisterFatBinary.restype = c_void_p
headers, code, kept = {headers}, {entry[header_size : header_size + size]}, []
for number in range(100):
    pages = mmap.mmap(-1, PAGE + len(code))
    pages[PAGE - len(headers) :] = headers + code
    start = addressof(c_char.from_buffer(pages)) + PAGE
    if number != 50:
        assert libc.mprotect(c_void_p(start), c_size_t(len(code)), 0) == 0
    wrapper = create_string_buffer(struct.pack("<IIQQ", 0x466243B1, 1, start - len(headers), 0))
    module = c_void_p(runtime.__cudaRegisterFatBinary(wrapper))
    runtime.__cudaRegisterFunction(module, wrapper, None, b"newer")
    kept.append((wrapper, pages))

class dim3(Structure):
    _fields_ = [(axis, c_uint) for axis in "xyz"]

word, one = c_void_p(), dim3(1, 1, 1)
runtime.cudaMallocManaged(byref(word), c_size_t(4), 1)
arguments = (c_void_p * 1)(addressof(word))
runtime.cudaLaunchKernel(kept[50][0], one, one, arguments, c_size_t(0), None)
runtime.cudaDeviceSynchronize()
print(c_int.from_address(word.value).value)
"""
    assert python(script).stdout == "90\n"
