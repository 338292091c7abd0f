"""Runs in the guest, as the listener: hands.py knob|rate. Both print the player's events."""

import glob
import itertools
import os
import queue
import socket
import sys
import threading
import time
from contextlib import suppress

heard = queue.SimpleQueue()


def events():
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(*glob.glob("/tmp/tonewheel-1000/*.sock"))

    def relay():
        for line in connection.makefile():
            if '"playing"' in line or '"logged"' in line:
                print(line, end="", flush=True)
                heard.put(line)

    threading.Thread(target=relay, daemon=True).start()
    return connection


def opened_by_others():
    paths = set()
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            if os.lstat(link).st_uid:  # the player is the only one who isn't root
                paths.add(os.readlink(link))
    return paths


def knob(action):
    """Make the input devices that the overlays rotary-encoder and gpio-key make on a Pi."""
    from evdev import UInput, ecodes

    wheel = UInput({ecodes.EV_REL: [ecodes.REL_X]}, "rotary@11")
    button = UInput({ecodes.EV_KEY: [ecodes.BTN_0]}, "button@16")
    while not {wheel.device.path, button.device.path} <= opened_by_others():
        time.sleep(0.5)
    events()
    if action == "turn":
        for _ in range(3):
            wheel.write(ecodes.EV_REL, ecodes.REL_X, 1)
            wheel.syn()
            time.sleep(0.4)
        heard.get(timeout=120)
        with suppress(queue.Empty):
            while heard.get(timeout=5):
                pass
    else:
        button.write(ecodes.EV_KEY, ecodes.BTN_0, 1)
        button.syn()
        time.sleep(60)


def rate():
    """Like and skip tracks until the power goes."""
    connection = events()
    for command in itertools.cycle([b"like\n", b"next\n"]):
        connection.sendall(command)
        time.sleep(1)


{"knob": knob, "rate": rate}[sys.argv[1]](*sys.argv[2:])
