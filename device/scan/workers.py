"""Worker processes, so that a decoder that crashes, hangs or prints affects only one file.

They are plain subprocesses: multiprocessing would copy the scan's memory, or run the caller's
script again, and its pools lose every job when one worker dies.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, Self, TypeVar

from tonewheel.device.errors import TonewheelError, diagnose

KeyT = TypeVar("KeyT")
ResultT = TypeVar("ResultT")

_WORKER_BYTES = 100_000_000
# Not SIGBUS, which a pulled drive causes, nor SIGILL, which a build for another processor does.
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE)
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc returns each file's buffers to the kernel, and faults them in again.
    "MALLOC_MMAP_THRESHOLD_": "16000000",
    "MALLOC_TRIM_THRESHOLD_": "32000000",
}


@dataclass(frozen=True)
class JobFailure:
    reason: str
    permanent: bool
    """Whether the file itself is to blame, so that another try is pointless."""


def affordable_workers(jobs: int | None) -> int:
    """Return how many workers to run: `jobs` or one a core, as far as free memory allows."""
    import psutil

    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return max(1, min(jobs or cores, psutil.virtual_memory().available // _WORKER_BYTES))


class Workers:
    """A pool of worker processes, which start when they are first needed."""

    def __init__(self, count: int, timeout: float = 60) -> None:
        self._count, self._timeout = count, timeout
        self._processes: dict[Any, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for pipe in list(self._processes):
            self._stop(pipe)

    def run(
        self, function: Callable[..., ResultT], jobs: Mapping[KeyT, tuple[Any, ...]]
    ) -> Iterator[tuple[KeyT, ResultT | JobFailure]]:
        """Call `function` with each job's arguments, and yield the results as they come."""
        waiting = list(jobs)[::-1]
        busy: dict[Any, tuple[KeyT, float]] = {}
        results: list[tuple[KeyT, ResultT | JobFailure]] = []
        timed_out: set[KeyT] = set()
        while waiting or busy or results:
            while waiting and len(busy) < self._count:
                pipe = next((idle for idle in self._processes if idle not in busy), None)
                pipe = pipe or self._start()
                key = waiting.pop()
                with suppress(ConnectionError):  # killed while idle, which its result will tell
                    pipe.send((function, jobs[key]))
                busy[pipe] = key, time.monotonic() + self._timeout
            # Only now, so that the workers don't wait while the caller stores the results.
            yield from results
            soonest = min((deadline for _, deadline in busy.values()), default=0)
            ready = wait(list(busy), max(0, soonest - time.monotonic()))
            ended = [p for p, (_, limit) in busy.items() if p in ready or limit < time.monotonic()]
            results = []
            for pipe in ended:
                key, _ = busy.pop(pipe)
                if pipe.poll() or key in timed_out:
                    results.append((key, self._result(pipe)))
                else:
                    # Retry once, since the scan may have been suspended or the drive stalled.
                    self._stop(pipe)
                    timed_out.add(key)
                    waiting.append(key)

    def _start(self) -> Any:
        ours, theirs = Pipe()
        with theirs:
            self._processes[ours] = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | _ENVIRONMENT,
            )
        return ours

    def _result(self, pipe: Any) -> Any:
        if not pipe.poll():
            self._stop(pipe)
            return JobFailure(
                f"the decoder gave no answer in {self._timeout:g} seconds", permanent=True
            )
        try:
            return pipe.recv()
        except (EOFError, ConnectionError):
            status = self._processes[pipe].wait()
            self._stop(pipe)
        if status > 0:
            raise TonewheelError("A scan worker could not run. Try 'tonewheel doctor'.")
        cause = signal.strsignal(-status)
        if -status in _CRASHES:
            return JobFailure(f"the decoder died: {cause}", permanent=True)
        return JobFailure(f"the worker was stopped ({cause}), which is no fault of the file", False)

    def _stop(self, pipe: Any) -> None:
        process = self._processes.pop(pipe)
        process.kill()
        process.wait()
        pipe.close()


def serve() -> None:
    """Run jobs in a worker process until the other end of the pipe closes."""
    pipe: Any = Connection(0)
    while True:
        function, arguments = pipe.recv()
        try:
            result = function(*arguments)
        except ImportError:
            raise  # the installation is at fault, and not this file
        except Exception as error:
            result = JobFailure(*diagnose(error))
        pipe.send(result)
