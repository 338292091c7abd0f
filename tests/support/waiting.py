"""Tests wait for the event itself. A limit only turns a hang into a failure."""

import time
from importlib import import_module

PATIENCE = 120
"""Seconds, far more than anything takes on a busy machine."""

_TIMEOUTS = {
    "controls.remote": ["_TIMEOUT_SECONDS"],
    "playback.inputs.mpd.mirror": ["_ANSWER_SECONDS"],
    "playback.inputs.mpd.server": ["_START_SECONDS", "SILENCE_SECONDS"],
    "playback.inputs.mpd.transport": ["_SAVE_SECONDS"],
    "playback.outputs.browser": ["_SILENT_SECONDS"],
    "playback.outputs.mpd": ["_TIMEOUT_SECONDS"],
}


def stretch_timeouts():
    """Make the player as patient as the tests, or a stalled machine would look like a lost peer.

    A test of one of these limits sets it again.
    """
    for module_name, names in _TIMEOUTS.items():
        module = import_module(f"tonewheel.device.{module_name}")
        for name in names:
            setattr(module, name, max(getattr(module, name), PATIENCE))


def eventually(condition):
    """The first true result of `condition`."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result
