"""The runs in which we must print what cuobjdump prints. Run it to record cuobjdump's answers."""

import hashlib

from support import CORPUS, DATA, oracle, read_tsv, run

RECORDED = DATA / "sass" / "cuobjdump.tsv"
REFUSED = "-"
FLAGS = [
    "",
    "-all -lelf -lptx",
    "-ltext",
    "-ptx",
    "-all -res-usage -symbols",
    "-res-usage -fun scale,spills,absent",
    "-sass",
    "-sass -arch sm_90 -fun scale,calls",
]


def answer(*command, path):
    """Exit code, output and messages, without the file's folder or nvdisasm's own warnings."""
    result = run(*command, path, status=None, errors="surrogateescape")
    messages = "".join(
        line for line in result.stderr.splitlines(True) if not line.startswith("nvdisasm warning")
    )
    folder = f"{path.parent}/"
    return result.returncode, result.stdout.replace(folder, ""), messages.replace(folder, "")


def digest(outcome):
    return hashlib.sha256(repr(outcome).encode()).hexdigest()[:12]


def record():
    lines = ["\t".join(["file", *(flags or "none" for flags in FLAGS)])]
    for row in read_tsv(CORPUS / "index.tsv"):
        path = CORPUS / row["file"]
        outcomes = [answer(oracle("cuobjdump"), *flags.split(), path=path) for flags in FLAGS]
        digests = [digest(outcome) if outcome[0] in (0, 255) else REFUSED for outcome in outcomes]
        lines.append("\t".join([path.name, *digests]))
    RECORDED.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    record()
