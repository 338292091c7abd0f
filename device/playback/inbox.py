"""The queue through which commands from any thread reach the player's thread."""

import math
import threading
from queue import Empty, SimpleQueue
from typing import NamedTuple

from tonewheel.device.playback.commands import Command, Quit, Shutdown
from tonewheel.device.playback.events import Notice


class Message(NamedTuple):
    content: Command | Notice | None
    """A notice is passed on to the listeners. None only wakes the player."""
    done: threading.Event | None = None
    """A script waits for this before it goes on."""


class Inbox:
    def __init__(self) -> None:
        # Unlike Queue, this may be used from a signal handler.
        self._messages: SimpleQueue[Message] = SimpleQueue()
        self.closing = False
        """Set as soon as someone asks to quit, so that long work can give up."""

    def send(self, content: Command | Notice) -> None:
        if isinstance(content, Quit | Shutdown):
            self.closing = True
        self._messages.put(Message(content))

    def send_and_wait(self, content: Command | Notice) -> None:
        done = threading.Event()
        self._messages.put(Message(content, done))
        done.wait()

    def wake(self) -> None:
        self._messages.put(Message(None))

    def receive(self, timeout: float) -> Message:
        try:
            return self._messages.get(timeout=None if timeout == math.inf else max(timeout, 0))
        except Empty:
            return Message(None)
