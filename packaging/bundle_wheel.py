"""Makes a wheel self-contained: bundle_wheel.py WHEEL FOLDER

auditwheel copies in the shared libraries that the wheel needs. This adds the notice of each, from
the Debian package that it came from.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

COMMON_LICENCES = Path("/usr/share/common-licenses")


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def debian_package(bundled: Path) -> str:
    name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", bundled.name, count=1)  # auditwheel adds a hash
    architecture = output("dpkg", "--print-architecture").strip()
    owners = [line.split(": ")[0] for line in output("dpkg-query", "-S", f"*/{name}").splitlines()]
    return next(owner for owner in owners if owner.endswith(f":{architecture}"))


def add_notice(package: str, folder: Path) -> None:
    name = package.split(":")[0]
    source = output("dpkg-query", "-W", "-f", "${source:Package} ${source:Version}", package)
    notice = Path("/usr/share/doc", name, "copyright").read_text()
    (folder / name).write_text(f"Built from the Debian source package {source}.\n\n{notice}")
    for licence in COMMON_LICENCES.iterdir():
        if str(licence) in notice:
            (folder / licence.name).write_text(licence.read_text())


def main(wheel: str, destination: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        output("auditwheel", "repair", "--wheel-dir", scratch, wheel)
        output("wheel", "unpack", "--dest", scratch, *Path(scratch).glob("*.whl"))
        [information] = Path(scratch).glob("*/*.dist-info")
        notices = information / "licenses/bundled"
        notices.mkdir(parents=True)
        for bundled in information.parent.glob("fatinspect.libs/*"):
            add_notice(debian_package(bundled), notices)
        output("wheel", "pack", "--dest-dir", destination, information.parent)


if __name__ == "__main__":
    main(*sys.argv[1:])
