import time
from dataclasses import asdict
from pathlib import Path

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.history.listing import TrackNames, exported, with_names
from tonewheel.device.history.log import OUTCOMES, VERDICTS, Event, History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.text import track_label


@click.group(invoke_without_command=True)
@click.option("-n", "count", type=click.IntRange(0, 2**53), help="Only the last so many events.")
@click.option("--liked", is_flag=True, help="List the liked tracks instead.")
@click.option("--banned", is_flag=True, help="List the banned tracks instead.")
@in_home
def command(home: Home, output: Output, count: int | None, liked: bool, banned: bool) -> None:
    """Show the listening log, oldest first."""
    if click.get_current_context().invoked_subcommand:
        return
    if liked + banned + (count is not None) > 1:
        raise click.UsageError("Give only one of -n, --liked and --banned.")
    with History(home) as history, Library(home) as library:
        if liked or banned:
            tracks = library.tracks(history.liked() if liked else history.banned())
            for track in sorted(tracks, key=lambda track: track.label):
                line = f"#{track.id:<17} {track.label}"
                output.result(line, path=track.path, track=track.id, label=track.label)
            return
        kinds = (*OUTCOMES, *VERDICTS)
        events = history.everything() if count is None else history.recent(count, kinds)[::-1]
        for event, names in with_names(library, events):
            if output.json:
                output.result(**exported(event, names))
            elif not event.undone:
                output.result(_line(event, names))


@command.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@in_home
def import_files(home: Home, output: Output, files: tuple[Path, ...]) -> None:
    """Add logs: our own JSON Lines, Rockbox's .scrobbler.log or Spotify's extended history."""
    from tonewheel.device.history.importing import import_history

    for path in files:
        report = import_history(home, path)
        for problem in report.problems:
            output.note(problem)
        output.result(
            f"{path}: {report.added} added, {report.known} already known, "
            f"{report.unmatched} unmatched in the library, {report.unreadable} unreadable",
            file=path,
            **asdict(report),
        )


def _line(event: Event, names: TrackNames) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(event.time)) if event.time else "undated"
    heard = "" if event.seconds is None else f"{event.seconds:.0f} s"
    label = track_label(names.artist, names.title) if names.path else f"#{event.track}"
    return f"{when:16}  {event.kind:8} {heard:>7}  {label}"
