"""Time calls and whole commands, and print each figure beside its target."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.commands import TONEWHEEL


class Cost(NamedTuple):
    wall: float
    cpu: float
    """Seconds, those of child processes included."""
    megabytes: float
    """The peak of the largest single process."""


# Linux carries a process's peak memory over exec, so a small process must start the command.
_MEASURE = """
import os, sys, time
began = time.perf_counter()
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
_, status, usage = os.wait4(child, 0)
wall = time.perf_counter() - began
with open(sys.argv[1], "w") as file:
    print(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def run_cost(command, stdin="", repeat=1, statuses=(0,)):
    """The median over `repeat` runs."""
    unit = 1e-6 if sys.platform == "darwin" else 1024e-6
    costs = []
    for _ in range(repeat):
        with tempfile.NamedTemporaryFile("r") as figures:
            done = subprocess.run(
                [sys.executable, "-S", "-c", _MEASURE, figures.name, *map(os.fspath, command)],
                input=stdin.encode(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                check=False,
            )
            if done.returncode not in statuses:
                sys.exit(f"{command} failed: {done.stderr.decode(errors='replace')}")
            wall, cpu, peak = map(float, figures.read().split())
        costs.append((wall, cpu, peak * unit))
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def command_cost(home, *arguments, program=TONEWHEEL, **options):
    return run_cost([*program, "--home", home.path, *map(str, arguments)], **options)


def numpy_import_cost():
    return run_cost([sys.executable, "-c", "import numpy"], repeat=9)


def cpu_seconds(function, repeat=1):
    """The median CPU time of a call."""
    times = []
    for _ in range(repeat):
        began = time.process_time()
        function()
        times.append(time.process_time() - began)
    return statistics.median(times)


def process_cpu_seconds(pid):
    """What a running process has used, to the nanosecond, over all its threads."""
    return time.clock_gettime(~pid << 3 | 2)  # Linux's clock_getcpuclockid


def peak_megabytes(pid):
    """The most that a running process has had resident."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def report(name, value, unit="", *, at_most=None, at_least=None):
    verdict = ""
    if at_most is not None:
        verdict = f"target <= {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        verdict = f"target >= {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    digits = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    print(f"{name:<62}{digits:>9} {unit:<6}{verdict}".rstrip(), flush=True)
