"""The full-screen view. It draws in its own thread, so a blocked terminal never stops the music."""

import colorsys
import functools
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

import click

from tonewheel.device.playback import events
from tonewheel.device.text import minutes_and_seconds, printable
from tonewheel.device.wheel.model import point_on_circle

_ASPECT = 2
"""A character cell is about twice as high as it is wide."""

_MOUSE_ON = "\x1b[?1000h\x1b[?1006h"
_MOUSE_OFF = "\x1b[?1006l\x1b[?1000l"
_HINT = "←→ turn  space pause  n next  l like  r radio  / search  ? all keys  q quit"
_SEARCH_HINT = "↑↓ choose  Enter play  Tab queue  Esc close"
_HELP = (
    ("←→       turn the wheel", "l  like"),
    ("↑↓       zoom out and in", "b  ban, and B to lift it"),
    ("PgUp/Dn  step by region", "u  undo"),
    ("space    pause", "a  play this album"),
    ("n p      next and previous", "s  shuffle this region"),
    (", . 0    seek back, on, to 0", "r  radio: more like this"),
    ("+ -      volume", "[ ]  liked, new and playlists"),
    ("/        search", "t  sleep timer"),
    ("?        close this help", "q  quit"),
)
_HELP_COLUMN = 33
_STDOUT = 1
_TEXT_ROWS = 9
_MAX_RADIUS = 12
_NOTICE_SECONDS = 8
_KEPT_NOTICES = 20
_REDRAW = events.PlayerEvent()


@contextmanager
def screen() -> Iterator[events.Listener]:
    """Show events on the whole terminal. Notices are printed again once the view is gone."""
    queue: SimpleQueue[events.PlayerEvent] = SimpleQueue()
    notices: list[str] = []
    left_out = 0

    def listen(event: events.PlayerEvent) -> None:
        nonlocal left_out
        queue.put(event)
        if type(event) is events.Notice and event.message not in notices:
            if len(notices) < _KEPT_NOTICES:
                notices.append(event.message)
            else:
                left_out += 1

    drawer = threading.Thread(target=_draw, args=[queue], name="terminal", daemon=True)
    before = signal.signal(signal.SIGWINCH, lambda *_: queue.put(_REDRAW))
    drawer.start()
    try:
        yield listen
    finally:
        signal.signal(signal.SIGWINCH, before)
        queue.put(events.Ended())
        for _ in range(20):  # in steps, so that one stall of the machine doesn't use up the wait
            drawer.join(timeout=0.1)
        for message in notices:
            print(printable(message), file=sys.stderr)
        if left_out:
            print(f"Notices left out: {left_out:,}.", file=sys.stderr)


def _draw(queue: SimpleQueue[events.PlayerEvent]) -> None:
    view = View()
    # The terminal shows the scan until the sound has started, and importing rich waits as well.
    while not view.controls:
        if isinstance(event := queue.get(), events.Ended):
            return
        view.update(event)
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    class Terminal(Console):
        is_dumb_terminal = False  # or under TERM=dumb, rich would draw nothing at all

    # Not sys.stdout, whose lock Python needs at exit, even if this thread is blocked on it.
    file = os.fdopen(os.dup(_STDOUT), "w", encoding=sys.stdout.encoding, errors="replace")
    # The colours tell regions apart, so they stay whatever the environment prefers.
    console = Terminal(file=file, force_terminal=True, color_system="256", no_color=False)
    live = Live(
        console=console,
        screen=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    with suppress(OSError), file, live:  # an error means that the terminal has hung up
        file.write(_MOUSE_ON)
        while not isinstance(event, events.Ended):
            view.update(event)
            if queue.empty():
                text = "\n".join(view.lines(*console.size))
                live.update(Text.from_ansi(text, no_wrap=True, overflow="crop"), refresh=True)
            try:
                event = queue.get(timeout=1 if view.playing else None)
            except Empty:
                event = _REDRAW
        file.write(_MOUSE_OFF)


@dataclass
class View:
    """The latest event of each kind, and the lines that show them."""

    layout: events.Layout | None = None
    track: events.TrackEvent | None = None
    controls: events.Controls | None = None
    upcoming: events.Upcoming | None = None
    found: events.Found | None = None
    is_helping: bool = False
    notice: str = ""
    track_time: float = 0.0
    notice_time: float = 0.0

    def update(self, event: events.PlayerEvent) -> None:
        match event:
            case events.Layout():
                self.layout = event
            case events.TrackEvent():
                self.track, self.track_time = event, time.monotonic()
            case events.Controls():
                self.controls = event
            case events.Upcoming():
                self.upcoming = event
            case events.Found():
                self.found, self.is_helping = None if event.text is None else event, False
            case events.Helping():
                self.is_helping = not self.is_helping
            case events.Notice():
                self.notice, self.notice_time = event.message, time.monotonic()

    @property
    def playing(self) -> bool:
        return bool(self.controls and not self.controls.paused)

    def lines(self, columns: int, rows: int) -> list[str]:
        if not (self.layout and self.track and self.controls):
            return []
        radius = min((rows - _TEXT_ROWS - 1) // 2, (columns - 20) // 4, _MAX_RADIUS)
        ring = _ring_lines(self.layout, self.track.position, radius) if radius > 2 else []
        where = f"{self.track.position + 1} of {self.layout.tracks}"
        fresh = time.monotonic() - self.notice_time < _NOTICE_SECONDS or not self.playing
        text = [
            "",
            click.style(printable(events.describe_track(self.track)), bold=True),
            printable(self.track.album),
            printable(f"{where}  {' > '.join(self.track.regions)}"),
            self._progress(self.track, min(columns - 20, 50)),
            events.describe_controls(self.controls),
            printable(events.describe_upcoming(self.upcoming)) if self.upcoming else "",
            click.style(printable(self.notice), fg="yellow") if fresh else "",
            click.style(_SEARCH_HINT if self.found else _HINT, dim=True),
        ]
        if panel := self._panel(columns, rows - 2):
            if len(panel) + len(text) > rows:
                ring, text = [], [text[1], text[-1]]  # only the track and the keys
            ring = panel + [""] * (len(ring) - len(panel))
        return [" " + line for line in ring + text][:rows]

    def _panel(self, columns: int, rows: int) -> list[str]:
        """The search or the help, which take the ring's place."""
        if not (found := self.found):
            return _help_lines(columns) if self.is_helping else []
        lines = [
            click.style(f"  {printable(events.describe_listed(track))}", reverse=n == found.choice)
            for n, track in enumerate(found.tracks)
        ]
        nothing = ["  No track matches."] if found.text else []
        room = max(rows - 1, 1)
        lines = lines[max(found.choice + 1 - room, 0) :][:room]
        return [f"Search: {printable(found.text)}█", *(lines or nothing)]

    def _progress(self, track: events.TrackEvent, width: int) -> str:
        if not isinstance(track, events.Playing):
            return ""
        since = time.monotonic() - self.track_time if self.playing else 0
        seconds = min(track.seconds + since, track.length)
        done = round(width * seconds / (track.length or 1))
        rest = click.style("─" * (width - done), dim=True)
        now, length = map(minutes_and_seconds, (seconds, track.length))
        return f"{now} {'━' * done}{rest} {length}"


def _help_lines(columns: int) -> list[str]:
    if columns > 2 * _HELP_COLUMN:
        return [left.ljust(_HELP_COLUMN) + right for left, right in _HELP]
    return [line for column in zip(*_HELP, strict=True) for line in column]


@functools.lru_cache(maxsize=1)
def _ring_lines(layout: events.Layout, position: int, radius: int) -> list[str]:
    """Draw the wheel with position 0 at the top, and a legend of its regions to the right."""
    turn = (position + 0.5) / layout.tracks
    width = range(-_ASPECT * radius - 1, _ASPECT * radius + 2)
    cells = {}
    for row in range(-radius, radius + 1):
        for column in width:
            if abs(math.hypot(column / _ASPECT, row) - radius) < 0.5:
                share = math.atan2(column / _ASPECT, -row) / math.tau % 1
                cells[row, column] = _in_colour("█", _region_at(layout, share * layout.tracks))
    for step in range(_ASPECT * (radius - 1)):
        cells[_cell(turn, step / _ASPECT)] = "·"
    cells[0, 0] = "○"
    cells[_cell(turn, radius - 1.2)] = click.style("●", bold=True)
    legend = _legend(layout, _region_at(layout, position), 2 * radius + 1)
    return [
        "".join(cells.get((row, column), " ") for column in width) + "   " + entry
        for row, entry in enumerate(legend, start=-radius)
    ]


def _legend(layout: events.Layout, current: int, height: int) -> list[str]:
    entries = [
        f"{'▸' if index == current else ' '} {_in_colour('██', index)} "
        + click.style(printable(name), bold=index == current)
        for index, (name, _, _) in enumerate(layout.regions)
    ]
    first = max(min(current - height // 2, len(entries) - height), 0)
    above = [""] * max((height - len(entries)) // 2, 0)
    return (above + entries[first:] + [""] * height)[:height]


def _cell(turn: float, distance: float) -> tuple[int, int]:
    point = point_on_circle(turn, distance)
    return round(point.imag), round(_ASPECT * point.real)


def _region_at(layout: events.Layout, position: float) -> int:
    for index, (_, start, stop) in enumerate(layout.regions):
        if (position - start) % layout.tracks < stop - start:
            return index
    return 0


def _in_colour(text: str, region: int) -> str:
    # Steps of the golden angle keep neighbours apart however many there are.
    red, green, blue = colorsys.hsv_to_rgb(0.55 + region * 0.382, 0.65, 0.9)
    return click.style(text, fg=16 + 36 * round(5 * red) + 6 * round(5 * green) + round(5 * blue))
