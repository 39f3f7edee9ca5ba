"""`report`, as far as it can be checked with no browser; see oracle/test_report_page.py too."""

import json
import re

from support import CORPUS, DATA, fatinspect, tables

APP = DATA / "samples/app"
DATA_ELEMENT = re.compile(r'<script id="data" type="application/json">([^<]*)</script>')
TARGET, NAME = 2, 3  # places in a kernel's row


def data_of(*arguments, **options):
    return json.loads(DATA_ELEMENT.search(fatinspect("report", *arguments, **options).stdout)[1])


def coded_kernels(data, part):
    rows = [data["kernels"][int(row)] for row, code in data["code"].items() if code[part]]
    return [data["strings"][row[NAME]] for row in rows]


def test_the_page_names_no_other_file():
    page = fatinspect("report", APP).stdout
    assert not re.search(r"\b(src|href)=|url\(|@import", page)


def test_the_whole_corpus_has_the_kernels_and_bytes_of_the_other_commands():
    data = data_of(CORPUS, "--max-code", "500")
    found = [tuple(data["strings"][row[i]] for i in (TARGET, NAME)) for row in data["kernels"]]
    assert found == [(row["target"], row["name"]) for row in tables("kernels", CORPUS)["kernels"]]
    assert sum(leaf[0] for leaf in data["sizes"]) == sum(
        row["stored_bytes"] for row in tables("size", CORPUS)["sizes"]
    )
    assert 0 < sum(len(code["listing"] or ()) for code in data["code"].values()) <= 500


def test_the_kernel_that_spills_gets_the_room_whichever_file_comes_first():
    capped = DATA / "traps/spills_capped.cubin"
    (kernel,) = tables("kernels", capped, "--kernel", "pressure")["kernels"]
    for files in (APP, capped), (capped, APP):
        data = data_of(*files, "--max-code", kernel["code_bytes"] // 16)
        assert coded_kernels(data, "listing") == [kernel["name"]]
        assert len(coded_kernels(data, "plot")) == 5
    assert data_of(APP, "--max-code", "0")["code"] == {}


def test_threads_do_not_change_the_page():
    path = CORPUS / "cu130_resources.o"
    assert data_of(path, "--threads", "1") == data_of(path, "--threads", "4")


def test_an_unreadable_input_leaves_no_page(tmp_path):
    fatinspect("report", tmp_path / "missing", "-o", tmp_path / "page.html", status=2)
    assert list(tmp_path.iterdir()) == []
