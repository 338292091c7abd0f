"""A clock for the scan's workers, so that a job that hangs times out at once and no other does."""

from multiprocessing.connection import wait
from types import SimpleNamespace

from tonewheel.device.scan import workers


def hurry(patch, is_hanging):
    """Time races while `is_hanging()`, and otherwise stands still. `patch` is like `setattr`."""
    now = workers.time.monotonic()

    def monotonic():
        nonlocal now
        now += 10 * is_hanging()
        return now

    patch(workers, "time", SimpleNamespace(monotonic=monotonic))
    patch(workers, "wait", lambda pipes, timeout: wait(pipes, min(timeout, 0.01)))
