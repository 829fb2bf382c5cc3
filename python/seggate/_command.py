"""The `seggate` command of the wheel."""

import signal
import sys

from seggate import _native


def main() -> int:
    # Python's own handler would only note Ctrl-C, and raise once the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(["seggate", *sys.argv[1:]])
