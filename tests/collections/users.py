"""Ways to run the real commands under circumstances that a test can't simply arrange."""

import os

from tests.support import needs
from tests.support.commands import TONEWHEEL, records

COUNTS = ("tracks", "analysed", "missing", "failed")


def scanned(*arguments, **options):
    (report,) = records("scan", *arguments, **options)
    return tuple(report[name] for name in COUNTS)


def unprivileged():
    """The program, bound by file permissions even where the tests run as root."""
    if os.geteuid():
        return TONEWHEEL
    rights = "-dac_override,-dac_read_search"
    return [needs.program("setpriv"), "--bounding-set", rights, "--inh-caps", rights, *TONEWHEEL]


def in_shell(line):
    """The program, as the "$@" of a shell's `line`."""
    return ["sh", "-c", line, "sh", *TONEWHEEL]
