"""Past each of the emulator's limits comes a clear refusal, also under a cap on memory.

Nothing is timed: the cap on CPU time is some tens of times what a run takes.
"""

import pytest

from crafted import PTX_START
from support import FATINSPECT, SANITIZED, run

GIB = 1 << 30
# The sanitizers reserve terabytes of addresses, and take several times as long.
CAPS = "ulimit -t 100" if SANITIZED else "ulimit -t 20 -v 2097152"


def capped_run(tmp_path, declarations, body, *options, status):
    (tmp_path / "k.ptx").write_text(f"{PTX_START}{declarations}\n.entry k() {{ {body} }}\n")
    command = [FATINSPECT, "run", "k.ptx", "k", *options]
    result = run("bash", "-c", f'{CAPS}; exec "$@"', "-", *command, cwd=tmp_path, status=status)
    return result.stdout + result.stderr


def live_registers(count):
    """Stores of registers that nothing writes, so that all are live. Each takes 1 KiB a warp."""
    stores = "".join(f"st.v4.b64 [0], %v{n};\n" for n in range(count))
    return f".reg .v4 .b64 %v<{count}>;\n{stores}"


def frame(size):
    return f".local .b8 frame[{size}]; st.local.u8 [frame], 1;"


RECURSION = ".func f() { .local .b8 frame[64]; st.local.u8 [frame], 1; call f; }"
ALLOCA = ".reg .b64 p; alloca.u64 p, 0x10000000000;"

# declarations, body, options, exit code, words
BEYOND = {
    "registers": ("", live_registers(66_000), [], 2, "64 MiB a warp"),
    "local memory": ("", frame(512 * 1024 + 1), [], 2, "512 KiB of local memory"),
    "vast local memory": ("", frame(1 << 40), [], 2, "512 KiB of local memory"),
    "a callee's frame": (f".func f() {{ {frame(1 << 40)} }}", "call f;", [], 1, "stack-overflow"),
    "recursion": (RECURSION, "call f;", ["--block", "1024"], 1, "stack-overflow"),
    "alloca": ("", ALLOCA, [], 1, "stack-overflow"),
    "shared memory": ("", ".shared .b8 s[300000];", [], 2, "300000 bytes"),
    "vast shared memory": ("", f".shared .b8 s[{1 << 40}];", [], 2, "shared memory"),
    "device memory": (f".global .b8 g[{100 * GIB}];", "", [], 2, "do not fit the device"),
    "steps": ("", "L: bra L;", ["--max-steps", "100000"], 3, "100000 steps"),
    "steps of a grid": ("", "", ["--grid=2000000000,60000", "--max-steps=999"], 3, "999 steps"),
}


@pytest.mark.parametrize("limit", BEYOND)
def test_beyond_a_limit_is_a_refusal(tmp_path, limit):
    declarations, body, options, status, words = BEYOND[limit]
    assert words in capped_run(tmp_path, declarations, body, *options, status=status)


COOPERATIVE = ["--cooperative", "--grid", "200", "--block", "1024"]
TOO_MUCH_FOR_THE_HOST = {
    "device memory": (f".global .b8 g[{8 * GIB}];", "", [], 2),
    "registers": ("", live_registers(65_000), ["--block", "1024"], 3),
    "stacks": ("", frame(500_000), COOPERATIVE, 3),
}


@pytest.mark.skipif(SANITIZED, reason="needs a cap on memory")
@pytest.mark.parametrize("what", TOO_MUCH_FOR_THE_HOST)
def test_running_out_of_memory_within_the_limits_is_a_message(tmp_path, what):
    declarations, body, options, status = TOO_MUCH_FOR_THE_HOST[what]
    assert "of memory" in capped_run(tmp_path, declarations, body, *options, status=status).replace(
        "-", " "
    )


def test_the_largest_frame_runs(tmp_path):
    body = ".local .b8 frame[524288]; .reg .b32 r; .reg .pred p;"
    body += "st.local.u32 [frame+524284], 7; ld.local.u32 r, [frame+524284];"
    assert "trap" in capped_run(tmp_path, "", f"{body} setp.eq.u32 p, r, 7; @p trap;", status=1)
