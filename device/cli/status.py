from collections.abc import Iterator

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.home import Home
from tonewheel.device.status import HomeStatus, read_status
from tonewheel.device.text import minutes_and_seconds


@click.command()
@in_home
def command(home: Home, output: Output) -> None:
    """Show counts, problems and where playback stands."""
    status = read_status(home)
    output.result(
        f"Home: {home.path}",
        *_lines(status),
        home=home.path,
        folders=status.folders,
        measure=status.measure,
        tracks=status.tracks,
        missing=status.missing,
        failed=len(status.failures),
        problems=[{"path": failure.path, "reason": failure.reason} for failure in status.failures],
        held_back=status.held_back,
        path=status.track and status.track.path,
        seconds=status.seconds,
    )


def _lines(status: HomeStatus) -> Iterator[str]:
    if not status.folders:
        yield "There is no music yet. Run 'tonewheel scan FOLDER', or 'tonewheel demo'."
        return
    yield from (f"Music: {folder}" for folder in status.folders)
    yield f"Tracks: {status.tracks} (measure: {status.measure})"
    if status.missing:
        yield f"Missing: {status.missing} (their analysis and history are kept)"
    if counts := [f"{why} {count}" for why, count in status.held_back.items() if count]:
        yield f"Kept out of automatic play: {', '.join(counts)}"
    if status.track:
        yield f"At: {status.track.label}, {minutes_and_seconds(status.seconds)}"
    if status.failures:
        yield f"Problems: {len(status.failures)}"
        yield from (f"  {failure.path}: {failure.reason}" for failure in status.failures)
