"""The `history` command, which shows, exports and imports the listening log. It loads no NumPy."""

import gc
import os
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import click

from tonewheel.device.cli.frame import Output, in_home
from tonewheel.device.history.exporting import export_lines
from tonewheel.device.history.log import OUTCOMES, VERDICTS, Event, History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.progress import batched
from tonewheel.device.storage.players import players_by_run
from tonewheel.device.text import track_label

_BATCH = 1000


class _TrackNames(NamedTuple):
    """What the log shows of a track. Whole tracks would take most of a long listing's time."""

    path: str | None = None
    """None once a sync has taken the track off this player."""
    start: float | None = None
    artist: str = ""
    title: str = ""
    album: str = ""


@click.group(invoke_without_command=True)
@click.option("-n", "count", type=click.IntRange(0, 2**53), help="Only the last so many events.")
@click.option("--liked", is_flag=True, help="List the liked tracks instead.")
@click.option("--banned", is_flag=True, help="List the banned tracks instead.")
@click.option(
    "--format",
    type=click.Choice(["listenbrainz", "scrobbler"]),
    help="Write the listens as ListenBrainz's JSON Lines, or as a .scrobbler.log.",
)
@in_home
def history_command(
    home: Home, output: Output, count: int | None, liked: bool, banned: bool, format: str | None
) -> None:
    """Show the listening log, oldest first."""
    if liked + banned + (count is not None) > 1:
        raise click.UsageError("Give only one of -n, --liked and --banned.")
    if format and (liked or banned):
        raise click.UsageError("--format writes listens, so it can't go with --liked or --banned.")
    if format == "scrobbler" and output.json:
        raise click.UsageError("A .scrobbler.log is not JSON. Leave out --json.")
    with History(home) as history, Library(home) as library:
        if liked or banned:
            tracks = library.tracks(history.liked() if liked else history.banned())
            for track in sorted(tracks, key=lambda track: track.label):
                line = f"#{track.id:<17} {track.label}"
                output.result(line, path=track.path, track=track.id, label=track.label)
            return
        kinds = (*OUTCOMES, *VERDICTS)
        events = history.everything() if count is None else history.recent(count, kinds)[::-1]
        if format:
            _export(library, events, format, output)
            return
        players = players_by_run(home)
        for event, names in _with_names(library, events):
            player = players.get(event.run)
            if output.json:
                output.result(**_event_fields(event, names), player=player)
            elif not event.undone:
                output.result(_event_line(event, names) + (f"  [{player}]" if player else ""))


@history_command.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--user", metavar="NAME", help="Whose listening to take, if Navidrome has several users."
)
@in_home
def import_command(home: Home, output: Output, files: tuple[Path, ...], user: str | None) -> None:
    """Add listens, ratings and likes from other programs.

    It reads exports of ListenBrainz, Last.fm and Spotify, Rockbox's logs, the libraries of iTunes,
    beets and Navidrome, our own JSON Lines, and M3U playlists as likes.
    """
    from tonewheel.device.history.importing import import_history

    for path in files:
        gc.disable()  # it would walk the library's indexes again and again, for a sixth of the time
        try:
            report = import_history(home, path, user=user)
        finally:
            gc.enable()
        for problem in report.problems:
            output.note(problem)
        if not output.json:
            misses = [f"Not in the library: {name}" for name in report.misses]
            output.notes(misses, ", which --json lists")
        output.result(
            f"{path}: {report.added} added, {report.known} already known, "
            f"{report.unmatched} unmatched in the library, {report.unreadable} unreadable",
            file=path,
            **asdict(report),
        )


def _export(library: Library, events: Iterable[Event], format: str, output: Output) -> None:
    left_out: Counter[str] = Counter()
    # Both formats are UTF-8, whatever the terminal's encoding is.
    lines = export_lines(library, events, format, left_out)
    sys.stdout.buffer.writelines(f"{line}\n".encode() for line in lines)
    for cause, count in left_out.items():
        output.note(f"Listens left out because {cause}: {count:,}")


def _event_line(event: Event, names: _TrackNames) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(event.time)) if event.time else "undated"
    heard = "" if event.seconds is None else f"{event.seconds:.0f} s"
    label = track_label(names.artist, names.title) if names.path else f"#{event.track}"
    return f"{when:16}  {event.kind:8} {heard:>7}  {label}"


def _with_names(library: Library, events: Iterable[Event]) -> Iterator[tuple[Event, _TrackNames]]:
    """Pair each event with its track's names, which are read a batch at a time."""
    folder = cache(lambda root: os.path.join(library.folders.absolute(root, b""), ""))
    unknown = _TrackNames()
    for batch in batched(events, _BATCH):
        ids = sorted({event.track for event in batch})
        known = {
            track: _TrackNames(folder(root) + os.fsdecode(path), *rest)
            for track, root, path, *rest in library.columns(
                "id", "root", *_TrackNames._fields, ids=ids
            )
        }
        yield from ((event, known.get(event.track, unknown)) for event in batch)


def _event_fields(event: Event, names: _TrackNames) -> dict[str, object]:
    """Return the exported fields. `outcome` is None for a verdict, and for an undone listen."""
    return {
        "path": names.path,
        "outcome": event.kind if event.kind in OUTCOMES and not event.undone else None,
        "start": names.start,
        "artist": names.artist,
        "title": names.title,
        "album": names.album,
        **event._asdict(),
    }
