"""Commands from standard input: keys and the mouse wheel in a terminal, or a script's lines."""

import codecs
import os
import re
import select
import termios
import threading
import tty
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from tonewheel.device.playback import commands
from tonewheel.device.playback.events import Refused
from tonewheel.device.playback.inputs import reader_thread

STDIN = 0
_KEYS = {
    "\x1b[C": "turn 1",
    "\x1b[D": "turn -1",
    "\x1b[A": "zoom out",
    "\x1b[B": "zoom in",
    "\x1b[6~": "sweep 1",
    "\x1b[5~": "sweep -1",
    " ": "pause",
    "n": "next",
    "p": "previous",
    ".": "seek +10",
    ",": "seek -10",
    "0": "seek 0",
    "+": "volume +5",
    "=": "volume +5",
    "-": "volume -5",
    "a": "album",
    "s": "shuffle",
    "r": "radio",
    "]": "list +1",
    "[": "list -1",
    "?": "help",
    "l": "like",
    "b": "ban",
    "B": "unban",
    "u": "undo",
    "t": "sleep",
    "q": "quit",
}
_MOUSE_WHEEL = {
    **dict.fromkeys(("\x1b[<64;", "\x1b[M`"), "turn -1"),
    **dict.fromkeys(("\x1b[<65;", "\x1b[Ma"), "turn 1"),
}
"""How its reports begin, in the SGR form that we ask for and in that of older terminals."""
# Whole escape sequences, so that no part of an unknown one is ever taken for a key.
_KEY = re.compile(
    r"""\x1b\[M...             # an older terminal's mouse: button, column and row
      | \x1b\[\[.              # F1 to F5 on Linux's console
      | \x1b\[[0-?]*[$@-~]     # most others, which rxvt may end with $
      | \x1bO.                 # the arrows and the keypad in application mode
      | \x1b[^\[O\x1b]         # a key with Alt
      | [^\x1b]""",
    re.DOTALL | re.VERBOSE,
)
_UNFINISHED = re.compile(r"\x1b(\[M.?.?|\[\[|\[[0-?]{0,20}|O)?\Z", re.DOTALL)
_ESCAPE_SECONDS = 0.2
_MAX_SEARCH_LENGTH = 200


class Keyboard:
    """Turns what is typed into commands. After '/', keys edit a search."""

    def __init__(self) -> None:
        self.unfinished = ""
        """The start of an escape sequence whose rest is still to come."""
        self._search: commands.Search | None = None

    def read(self, typed: str) -> list[commands.Command]:
        typed = self.unfinished + typed
        self.unfinished = match[0] if (match := _UNFINISHED.search(typed)) else ""
        whole = _KEY.findall(typed.removesuffix(self.unfinished))
        keys = [key.replace("\x1bO", "\x1b[") for key in whole]
        return [command for key in keys if (command := self._command(key))]

    def escape(self) -> list[commands.Command]:
        """Nothing has followed, so the unfinished sequence was the Escape key."""
        self._search, self.unfinished = None, ""
        return [commands.Search(None)]

    def _command(self, key: str) -> commands.Command | None:
        if self._search:
            search = _edited(self._search, key)
            self._search = None if search.then else search
            return search
        if key == "/":
            self._search = commands.Search()
            return self._search
        turns = (line for start, line in _MOUSE_WHEEL.items() if key.startswith(start))
        line = next(turns, _KEYS.get(key))
        return commands.parse_command(line) if line else None


def _edited(search: commands.Search, key: str) -> commands.Search:
    text = search.text or ""
    if key in ("\r", "\n", "\t"):
        return replace(search, then="queue" if key == "\t" else "goto")
    if key in ("\x1b[A", "\x1b[B"):
        return replace(search, choice=search.choice + (1 if key == "\x1b[B" else -1))
    if key in ("\x7f", "\b"):
        return commands.Search(text[:-1])
    return commands.Search((text + key)[:_MAX_SEARCH_LENGTH]) if key.isprintable() else search


@contextmanager
def keys_input(send: commands.Send) -> Iterator[None]:
    """Send a command for each key. Standard input must be a terminal."""
    before = termios.tcgetattr(STDIN)
    tty.setcbreak(STDIN, termios.TCSANOW)
    mode = termios.tcgetattr(STDIN)
    mode[tty.CC][termios.VSUSP] = b"\0"  # Ctrl-Z would leave the shell in our screen
    termios.tcsetattr(STDIN, termios.TCSANOW, mode)
    try:
        with reader_thread(_read_terminal, send):
            yield
    finally:
        with suppress(termios.error):  # it has hung up
            termios.tcsetattr(STDIN, termios.TCSAFLUSH, before)


def _read_terminal(stopped: int, send: commands.Send) -> None:
    keyboard, decoder = Keyboard(), codecs.getincrementaldecoder("utf-8")("replace")
    with suppress(OSError):
        while True:
            timeout = _ESCAPE_SECONDS if keyboard.unfinished else None
            ready, _, _ = select.select([STDIN, stopped], [], [], timeout)
            if stopped in ready or (ready and not (typed := os.read(STDIN, 1024))):
                return
            for command in keyboard.read(decoder.decode(typed)) if ready else keyboard.escape():
                send(command)


def start_script(
    inbox: commands.Inbox, given: Sequence[commands.Command], *, then_stdin: bool
) -> None:
    """Send the commands from a thread, each once the one before it is over."""

    def run() -> None:
        for command in given:
            if isinstance(command, commands.Quit | commands.Shutdown):
                inbox.send(command)
                return
            inbox.send_and_wait(command)
        if then_stdin:
            _run_stdin(inbox)

    if given or then_stdin:
        threading.Thread(target=run, name="script", daemon=True).start()


def _run_stdin(inbox: commands.Inbox) -> None:
    """Send each line's command. A bad line is reported, and the end of input quits."""
    with suppress(OSError):
        for number, line in enumerate(_lines(), start=1):
            if line.strip() and not line.lstrip().startswith("#"):
                try:
                    inbox.send_and_wait(commands.parse_command(line))
                except commands.BadCommand as error:
                    inbox.send_and_wait(Refused(f"Line {number}: {error}"))
    inbox.send(commands.Quit())


def _lines() -> Iterator[str]:
    # Not sys.stdin, which Python can't close at exit while a thread is reading it.
    with open(STDIN, encoding="utf-8-sig", errors="surrogateescape", closefd=False) as file:
        while line := file.readline(commands.MAX_LINE_LENGTH + 1):
            yield line
            while line and not line.endswith("\n"):  # the rest of one that is too long
                line = file.readline(commands.MAX_LINE_LENGTH)
