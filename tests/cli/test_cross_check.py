"""`verify` on cubins: against their PTX, and by themselves."""

import json

import pytest

from support import CORPUS, DATA, fatinspect, read_tsv, tables

MUTANTS = DATA / "verify" / "mutants"
MISCOMPILED = DATA / "verify" / "miscompiled"
RING = DATA / "samples" / "ring.fatbin"
ROWS = read_tsv(MUTANTS / "mutants.tsv")


def cubin_rows(result):
    return {row["name"]: row for row in result["runs"] if row["target"].startswith("sm_")}


def errors(result):
    return [row["kind"] for row in result["findings"] if row["severity"] == "error"]


@pytest.mark.parametrize("seed", [[], ["--seed=7"]], ids=["usual", "seeded"])
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_mutants_are_flagged_and_sound_cubins_are_not(row, seed):
    is_mutant = row["verdict"] == "mutant"
    result = tables("verify", "--strict", *seed, MUTANTS / row["file"], status=int(is_mutant))
    assert [(run["executed"], run["status"]) for run in result["runs"]][1:] == [
        ("cubin", "failed" if is_mutant else "consistent")
    ]
    assert errors(result) == ["cubin-differs"] * is_mutant


@pytest.mark.parametrize(
    "file", [row["file"] for row in ROWS if row["verdict"] == "mutant"], ids=str
)
def test_the_spec_of_a_difference_replays_it(tmp_path, file):
    [found] = tables("verify", MUTANTS / file, status=1)["differences"]
    (tmp_path / "spec.json").write_text(found["spec"])
    replayed = tables("verify", MUTANTS / file, "--spec", tmp_path / "spec.json", status=1)
    assert errors(replayed) == ["cubin-differs"]
    [again] = replayed["differences"]
    assert again == {**found, "launch": 0, "spec": None}
    fatinspect("verify", MUTANTS / file.replace("-mutant", ""), "--spec", tmp_path / "spec.json")


def test_real_miscompilations_are_found():
    result = tables("verify", MISCOMPILED / "ring.fatbin", MISCOMPILED / "flip.fatbin", status=1)
    statuses = {name: row["status"] for name, row in cubin_rows(result).items()}
    assert statuses == {"ring": "failed", "flip": "failed", "clamp": "consistent"}


def test_the_input_is_shrunk_to_the_one_value_that_matters(tmp_path):
    spec = tmp_path / "flip.json"
    result = tables("verify", MISCOMPILED / "flip.fatbin", "--write-spec", spec, status=1)
    [found] = result["differences"]
    assert (found["ptx_value"], found["cubin_value"]) == ("1", "0")
    assert (found["instruction"], found["offset"]) == ("STG.E", 0xC0)
    [launch] = json.loads(spec.read_text())["launches"]
    assert launch["grid"] == launch["block"] == [1, 1, 1]
    assert launch["arguments"][0]["values"] == [-32768]


def test_a_difference_has_the_line_of_its_store():
    [finding] = tables("verify", RING, status=1)["findings"]
    assert finding["source"] == "ring.cu"
    assert "out[i] =" in RING.with_suffix(".cu").read_text().splitlines()[finding["line"] - 1]


def test_a_specs_launch_gives_what_the_gpu_gave(tmp_path):
    x, y = [-32768, -9, -1, 0, 1, 7, 40, 32767], [3, -20, 5, -1, -6, 2, 11, -4]
    out = {"kind": "output", "type": "s32", "values": [32768, 10, 5, 3, 3, 2, 34, 32760]}
    arguments = [{"type": "s32", "values": x}, {"type": "s32", "values": y}, out]
    spec = tmp_path / "spec.json"
    spec.write_text(json.dumps({"entry": "ring", "block": 8, "arguments": arguments}))
    result = tables("verify", MISCOMPILED / "ring.fatbin", "--spec", spec, status=1)
    assert [row["status"] for row in result["runs"]] == ["passed", "failed"]
    [found] = result["differences"]
    assert (found["ptx_value"], found["cubin_value"]) == ("32768", "3")


def test_what_ptx_leaves_open_is_excused_by_its_cause():
    rows = cubin_rows(tables("verify", "--strict", DATA / "verify" / "freedoms.fatbin"))
    assert {row["status"] for row in rows.values()} == {"consistent"}
    causes = {
        "scaled": "fused",
        "stale": "read-only load",
        "addresses": "addresses of shared memory",
        "product": "matrix",
        "shared_overrun": "addresses of shared memory",
        "stopwatch": "the clock",
    }
    for name, cause in causes.items():
        assert cause in rows[name]["reason"]


def test_turings_halves_may_skip_a_rounding():
    file = DATA / "verify" / "widened.fatbin"
    row = cubin_rows(tables("verify", "--strict", file))["widened"]
    assert row["status"] == "consistent" and "fused" in row["reason"]
    launch = ["widened", "--code=cubin", "--block=1", "f16:3=3,5,-7", "f32:3"]
    assert "[0] 8 -21 22" in fatinspect("run", file, *launch).stdout


def test_excuses_do_not_depend_on_the_checks_that_were_asked_for():
    rows = cubin_rows(tables("verify", "--check=none", "--no-fuse", MUTANTS / "cross.fatbin"))
    assert rows["cross"]["status"] == "consistent"


@pytest.mark.parametrize(
    ("option", "executed", "status"),
    [
        ("--code=ptx", ["ptx"], 0),
        ("--code=cubin", ["cubin"], 0),
        ("--target=compute_90", ["ptx"], 0),
        ("--target=sm_90", ["cubin"], 1),
        ("--no-run", [None, None], 0),
    ],
)
def test_options_choose_the_code(option, executed, status):
    runs = tables("verify", RING, option, status=status)["runs"]
    assert [row["executed"] for row in runs] == executed


@pytest.mark.parametrize(
    ("file", "code", "advice"),
    [("traps/helper.cubin", "ptx", "code=compute_80"), ("verify/patterns.ptx", "cubin", "=sm_80")],
)
def test_a_kernel_without_the_chosen_code_cannot_be_judged(file, code, advice):
    runs = tables("verify", DATA / file, "--code", code, status=3)["runs"]
    assert runs
    assert all(row["status"] == "unsupported" and advice in row["reason"] for row in runs)


def test_a_cubin_with_no_ptx_is_verified_by_itself():
    [row] = tables("verify", DATA / "traps" / "helper.cubin")["runs"]
    assert (row["executed"], row["status"]) == ("cubin", "consistent")


def test_a_cubin_that_cannot_run_is_only_a_note_beside_ptx():
    result = tables("verify", CORPUS / "clang14.o")
    assert {row["target"] for row in result["runs"]} == {"compute_50", "compute_80", "sm_80"}
    assert "cubin-not-run" in [row["kind"] for row in result["findings"]]
    runs = tables("verify", CORPUS / "cu129_sm70.cubin", status=3)["runs"]
    assert {row["status"] for row in runs} == {"unsupported"}


def test_a_cubin_from_other_ptx_may_differ():
    result = tables("verify", DATA / "verify" / "other_target.fatbin", "--kernel=by_target")
    [finding] = result["findings"]
    assert (finding["kind"], finding["severity"]) == ("cubin-differs", "note")
    assert [row["status"] for row in cubin_rows(result).values()] == ["ran"]


@pytest.mark.parametrize("code", ["ptx", "cubin"])
def test_the_search_suits_and_covers_kernels(code):
    chosen = ["--kernel=" + name for name in ("tiled", "range", "rare", "members")]
    chosen += ["--kernel=weighted"] if code == "ptx" else []
    runs = tables("verify", DATA / "verify" / "inputs.fatbin", "--code", code, *chosen)["runs"]
    assert [row["status"] for row in runs] == ["consistent"] * len(chosen)
    assert all(row["coverage"] >= (90 if row["name"] == "tiled" else 100) for row in runs)


def test_results_do_not_depend_on_threads():
    files = [MUTANTS / "delayed_sum.fatbin", MISCOMPILED / "ring.fatbin"]
    first, second = (tables("verify", *files, f"--threads={n}", status=1) for n in (1, 4))
    assert first == second
