"""With -G nothing is inlined, and a fault in the toolkit's code is still put at the user's line."""

import pytest

from support import oracle, run, tables

SOURCE = """#include <cuda/barrier>
__device__ void bump(int *p, int i) {
  atomicAdd(p, 1);
  atomicAdd(p + i, 1);
}
extern "C" __global__ void beyond(int *p) { bump(p, threadIdx.x); }
extern "C" __global__ void left_out(int *p) {
  p[0] = __shfl_sync(1, p[1], 0);
}
extern "C" __global__ void one_too_many(int *) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (!threadIdx.x) init(&barrier, blockDim.x + 1);
  __syncthreads();
  barrier.arrive_and_wait();
}
"""


@pytest.fixture(scope="module")
def ptx(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debug")
    (folder / "faults.cu").write_text(SOURCE)
    run(oracle("nvcc"), "-arch=sm_80", "-G", "-ptx", "faults.cu", cwd=folder)
    return folder / "faults.ptx"


@pytest.mark.parametrize(
    ("kernel", "kind", "line"),
    [
        ("beyond", "global-out-of-bounds", 4),
        ("left_out", "warp-mask", 8),
        ("one_too_many", "deadlock", 14),
    ],
)
def test_a_fault_is_at_the_users_call(ptx, kernel, kind, line):
    [finding] = tables("run", ptx, kernel, "--block=32", "s32:8", status=1)["findings"]
    assert (finding["kind"], finding["line"]) == (kind, line)
    assert finding["source"].endswith("faults.cu")
