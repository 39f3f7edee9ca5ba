"""The fatinspect command, as a wheel. The program and its libraries lie in this folder."""

import os
import signal
import sys
from typing import NoReturn

PROGRAM = os.path.join(os.path.dirname(__file__), "bin", "fatinspect")


def main() -> NoReturn:
    # Python ignores these, and the program and its children would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(PROGRAM, sys.argv)
