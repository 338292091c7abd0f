"""Tests wait for the event itself. A limit only turns a hang into a failure."""

import time

PATIENCE = 120
"""Seconds, far more than anything takes on a busy machine."""


def eventually(condition):
    """The first true result of `condition`."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
