"""Talk to a running player from another process."""

import json
import os
import socket
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.playback.commands import BadCommand, Quit, Shutdown, parse_command
from tonewheel.device.playback.inputs.socket import socket_path

EventRecord = dict[str, Any]
"""An event's fields, with its kind under "event"."""

_TIMEOUT_SECONDS = 15


class NoPlayer(TonewheelError):
    """No player runs in this home, or it doesn't answer."""


def send_command(home: Home, line: str) -> list[EventRecord]:
    """Send a command, and return the events up to the Layout, Playing and Controls after it.

    Raises BadCommand if the player refuses it.
    """
    if "\n" in line:
        raise BadCommand("A command is one line.")
    quitting = isinstance(parse_command(line), Quit | Shutdown)
    # The player handles commands in order, so the answer to `status` marks the end.
    request = line if quitting or line.strip().lower() == "status" else f"{line}\nstatus"
    records = []
    answering = False
    with closing(_exchange(home, request, _TIMEOUT_SECONDS)) as replies:
        for record in replies:
            records.append(record)
            if record["event"] == "refused":
                raise BadCommand(record["message"])
            if record["event"] == "controls" and answering and not quitting:
                return records
            answering |= record["event"] == "layout"
    if not quitting:
        raise NoPlayer("The player stopped before it answered.")
    return records


def tell(home: Home, line: str) -> None:
    """Send a command to the player, if one runs, without waiting for it."""
    with socket.socket(socket.AF_UNIX) as connection, suppress(OSError, TonewheelError):
        connection.setblocking(False)
        connection.connect(os.fspath(socket_path(home)))
        connection.sendall(os.fsencode(line) + b"\n")


def events(home: Home) -> Generator[EventRecord, None, None]:
    """Yield the player's state, then each event until it ends."""
    return _exchange(home, "status", timeout=None)


def is_playing(home: Home) -> bool:
    """Tell whether a player of this user can be reached in the home, paused or not."""
    # Where the socket's folder can't be used, a player runs without one.
    with socket.socket(socket.AF_UNIX) as connection, suppress(OSError, TonewheelError):
        connection.connect(os.fspath(socket_path(home)))
        return True
    return False


def _exchange(
    home: Home, request: str, timeout: float | None
) -> Generator[EventRecord, None, None]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(timeout)
        try:
            connection.connect(os.fspath(socket_path(home)))
            connection.sendall(os.fsencode(request) + b"\n")
            with connection.makefile("rb") as lines:
                yield from (json.loads(line) for line in lines if line.endswith(b"\n"))
        except (FileNotFoundError, ConnectionRefusedError):
            raise NoPlayer(f"No player of yours is running in {home.path}.") from None
        except TimeoutError:
            raise NoPlayer(f"The player gave no answer in {timeout} seconds.") from None
        except ConnectionError:
            return
