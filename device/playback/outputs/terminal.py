"""The full-screen view. It draws in its own thread, so a blocked terminal never stops the music."""

import colorsys
import functools
import math
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import zip_longest
from queue import Empty, SimpleQueue

import click

from tonewheel.device.playback.events import (
    Controls,
    Ended,
    Layout,
    Listener,
    Notice,
    PlayerEvent,
    Playing,
    Refused,
    TrackEvent,
    describe_controls,
    describe_place,
)
from tonewheel.device.text import minutes_and_seconds, printable

_ASPECT = 2
"""A character cell is about twice as high as it is wide."""

# The alternate screen, no cursor, no wrapping of long lines, and the mouse wheel reported.
_ENTER = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?1000h\x1b[?1006h"
_LEAVE = "\x1b[?1006l\x1b[?1000l\x1b[?7h\x1b[?25h\x1b[?1049l"
_HELP = (
    "←→ turn  ↑↓ zoom  PgUp/Dn sweep  space pause  n next  p previous  , . seek",
    "+ - volume  a album  s shuffle  l like  b ban  B unban  u undo  t sleep  q quit",
)
_TEXT_ROWS = 9
_LARGEST_RADIUS = 12
_NOTICE_SECONDS = 8
_KEPT_NOTICES = 20


@functools.lru_cache(maxsize=1)
def ring_lines(layout: Layout, position: int, radius: int) -> list[str]:
    """Position 0 is at the top. A legend of the regions stands to the right."""
    turn = (position + 0.5) / layout.tracks
    cells = {}
    for row in range(-radius, radius + 1):
        for column in range(-_ASPECT * radius - 1, _ASPECT * radius + 2):
            if abs(math.hypot(column / _ASPECT, row) - radius) < 0.5:
                share = math.atan2(column / _ASPECT, -row) / math.tau % 1
                cells[row, column] = _in_colour("█", _region_at(layout, share * layout.tracks))
    for step in range(_ASPECT * (radius - 1)):
        cells[_cell(turn, step / _ASPECT)] = "·"
    cells[0, 0] = "○"
    cells[_cell(turn, radius - 1.2)] = click.style("●", bold=True)
    width = range(-_ASPECT * radius - 1, _ASPECT * radius + 2)
    legend = _legend(layout, _region_at(layout, position), 2 * radius + 1)
    return [
        "".join(cells.get((row, column), " ") for column in width) + "   " + entry
        for row, entry in enumerate(legend, start=-radius)
    ]


def _legend(layout: Layout, current: int, height: int) -> list[str]:
    entries = [
        f"{'▸' if index == current else ' '} {_in_colour('██', index)} "
        + click.style(printable(name), bold=index == current)
        for index, (name, _, _) in enumerate(layout.regions)
    ]
    first = max(min(current - height // 2, len(entries) - height), 0)
    above = [""] * max((height - len(entries)) // 2, 0)
    return (above + entries[first:] + [""] * height)[:height]


def _cell(turn: float, distance: float) -> tuple[int, int]:
    angle = turn * math.tau
    return round(-distance * math.cos(angle)), round(_ASPECT * distance * math.sin(angle))


def _region_at(layout: Layout, position: float) -> int:
    for index, (_, start, stop) in enumerate(layout.regions):
        if (position - start) % layout.tracks < stop - start:
            return index
    return 0


def _in_colour(text: str, region: int) -> str:
    # Steps of the golden angle keep neighbours apart however many there are.
    red, green, blue = colorsys.hsv_to_rgb(0.55 + region * 0.382, 0.65, 0.9)
    return click.style(text, fg=16 + 36 * round(5 * red) + 6 * round(5 * green) + round(5 * blue))


@dataclass
class View:
    """What the events so far add up to."""

    layout: Layout | None = None
    place: TrackEvent | None = None
    controls: Controls | None = None
    notice: str = ""
    place_time: float = 0.0
    notice_time: float = 0.0

    def take(self, event: PlayerEvent) -> None:
        match event:
            case Layout():
                self.layout = event
            case TrackEvent():
                self.place, self.place_time = event, time.monotonic()
            case Controls():
                self.controls = event
            case Notice():
                self.notice, self.notice_time = event.message, time.monotonic()

    @property
    def moving(self) -> bool:
        return bool(self.controls and not self.controls.paused)

    def lines(self, columns: int, rows: int) -> list[str]:
        if not (self.layout and self.place and self.controls):
            return []
        radius = min((rows - _TEXT_ROWS - 1) // 2, (columns - 20) // 4, _LARGEST_RADIUS)
        ring = ring_lines(self.layout, self.place.position, radius) if radius > 2 else []
        where = f"{self.place.position + 1} of {self.layout.tracks}"
        fresh = time.monotonic() - self.notice_time < _NOTICE_SECONDS or not self.moving

        def fitted(line: str) -> str:
            return printable(line)[: columns - 1]

        text = [
            "",
            click.style(fitted(describe_place(self.place)), bold=True),
            fitted(self.place.album),
            fitted(f"{where}  {' > '.join(self.place.regions)}"),
            self._progress(self.place, min(columns - 20, 50)),
            fitted(describe_controls(self.controls)),
            click.style(fitted(self.notice), fg="yellow") if fresh else "",
            *(click.style(fitted(line), dim=True) for line in _HELP),
        ]
        return [" " + line for line in ring + text][:rows]

    def _progress(self, place: TrackEvent, width: int) -> str:
        if not isinstance(place, Playing):
            return ""
        since = time.monotonic() - self.place_time if self.moving else 0
        seconds = min(place.seconds + since, place.length)
        done = round(width * seconds / (place.length or 1))
        rest = click.style("─" * (width - done), dim=True)
        now, length = map(minutes_and_seconds, (seconds, place.length))
        return f"{now} {'━' * done}{rest} {length}"


@contextmanager
def screen() -> Iterator[Listener]:
    """Notices are printed again at the end, since the screen takes them with it."""
    events: SimpleQueue[PlayerEvent] = SimpleQueue()
    notices: list[str] = []

    def listen(event: PlayerEvent) -> None:
        events.put(event)
        lasting = isinstance(event, Notice) and not isinstance(event, Refused)
        if lasting and len(notices) < _KEPT_NOTICES:
            notices.append(vars(event)["message"])

    drawer = threading.Thread(target=_draw, args=[events], name="face", daemon=True)
    before = signal.signal(signal.SIGWINCH, lambda *_: events.put(PlayerEvent()))
    drawer.start()
    try:
        yield listen
    finally:
        signal.signal(signal.SIGWINCH, before)
        events.put(Ended())
        drawer.join(timeout=2)
        for message in dict.fromkeys(notices):
            print(printable(message), file=sys.stderr)


def _draw(events: "SimpleQueue[PlayerEvent]") -> None:
    view = View()
    event = events.get()  # until then, the terminal shows the scan
    if isinstance(event, Ended):
        return
    _write(_ENTER)
    shown: list[str] = []
    size = None
    while not isinstance(event, Ended):
        view.take(event)
        if events.empty():
            if size != (size := shutil.get_terminal_size()):
                shown = []
                _write("\x1b[2J")
            lines = view.lines(*size)
            rows = enumerate(zip_longest(lines, shown, fillvalue=""), start=1)
            _write("".join(f"\x1b[{n};1H\x1b[K{new}" for n, (new, old) in rows if new != old))
            shown = lines
        try:
            event = events.get(timeout=1 if view.moving else None)
        except Empty:
            event = PlayerEvent()
    _write(_LEAVE)


def _write(text: str) -> None:
    data = text.encode(sys.stdout.encoding, "replace")
    with suppress(OSError):  # the terminal has hung up, and we are about to quit
        while data:
            data = data[os.write(sys.stdout.fileno(), data) :]
