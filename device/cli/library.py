"""The commands that fill the library and report on it: `scan`, `status` and `duplicates`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tonewheel.device.cli.frame import MeasureName, Output, ResolvablePath, in_home
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.text import minutes_and_seconds

if TYPE_CHECKING:
    from tonewheel.device.scan.run import ScanReport
    from tonewheel.device.status import HomeStatus


@click.command()
@click.argument("folder", type=ResolvablePath(path_type=Path, readable=False), required=False)
@click.option("--jobs", type=click.IntRange(min=1), help="Workers (default: one a core).")
@click.option("--measure", type=MeasureName(), help="Use this similarity measure from now on.")
@click.option("--forget", is_flag=True, help="Drop FOLDER from the library. Its files stay.")
@click.option("--retry", is_flag=True, help="Try problem files again, even unchanged ones.")
@in_home
def scan_command(
    home: Home, output: Output, folder: Path | None, forget: bool, **options: Any
) -> None:
    """Analyse what is new in FOLDER and the known folders, and update the wheel."""
    from tonewheel.device.scan.run import forget_folder

    if forget:
        if not folder:
            raise click.UsageError("--forget needs a FOLDER.")
        forget_folder(home, folder)
        output.result(f"Forgot {folder}.")
        return
    if not options["measure"] and (not folder or folder.is_dir()):
        from tonewheel.device.cli.model import offer_network

        offer_network(home, output)
    report = scan_and_report(home, output, folder, **options)
    output.result(
        f"Tracks: {report.tracks}. Analysed now: {report.analysed}. "
        f"Missing: {report.missing}. Problems: {len(report.failures)}.",
        tracks=report.tracks,
        analysed=report.analysed,
        missing=report.missing,
        failed=len(report.failures),
    )


def scan_and_report(
    home: Home, output: Output, folder: Path | None, **options: Any
) -> "ScanReport":
    """Scan with a progress bar, and print the problems. `options` are those of `scan`."""
    from tonewheel.device.scan.run import scan

    with output.progress() as progress:
        report = scan(home, folder, progress=progress, **options)
    for line in report.problems():
        output.note(line)
    return report


@click.command()
@in_home
def status_command(home: Home, output: Output) -> None:
    """Show counts, problems and where playback stands."""
    from tonewheel.device.status import read_status

    status = read_status(home)
    output.result(
        f"Home: {home.path}",
        *_status_lines(status),
        home=home.path,
        folders=status.folders,
        measure=status.measure,
        network=status.network,
        tracks=status.tracks,
        missing=status.missing,
        failed=len(status.failures),
        problems=[{"path": failure.path, "reason": failure.reason} for failure in status.failures],
        held_back=status.held_back,
        path=status.track and status.track.path,
        seconds=status.seconds,
    )


def _status_lines(status: "HomeStatus") -> Iterator[str]:
    if not status.folders:
        yield "There is no music yet. Run 'tonewheel scan FOLDER', or 'tonewheel demo'."
        return
    yield from (f"Music: {folder}" for folder in status.folders)
    yield f"Tracks: {status.tracks} (measure: {status.measure})"
    if status.network == "absent":
        yield "No network is installed. 'tonewheel model install' adds one that hears style better."
    elif status.network == "waiting":
        yield "The network is installed, and takes over when a scan has run to its end."
    elif status.network == "damaged":
        yield "The network's file is damaged. 'tonewheel model install' replaces it."
    if status.missing:
        yield f"Missing: {status.missing} (their analysis and history are kept)"
    if counts := [f"{why} {count}" for why, count in status.held_back.items() if count]:
        yield f"Kept out of automatic play: {', '.join(counts)}"
    if status.track:
        yield f"At: {status.track.label}, {minutes_and_seconds(status.seconds)}"
    if status.failures:
        yield f"Problems: {len(status.failures)}"
        yield from (f"  {failure.path}: {failure.reason}" for failure in status.failures)


@click.command()
@in_home
def duplicates_command(home: Home, output: Output) -> None:
    """List the tracks that are one recording. Nothing is deleted."""
    from tonewheel.device.similarity.duplicates import duplicates_file, load_duplicates

    if not duplicates_file(home).exists():
        raise TonewheelError("Nothing has been compared yet. Run: tonewheel scan FOLDER")
    groups = load_duplicates(home).groups()
    with Library(home) as library:
        copies = [sorted(track.path for track in library.tracks(group)) for group in groups]
    for paths in sorted(copies):
        output.result(*map(str, paths), "", paths=paths)
    if not copies:
        output.result("There are no duplicates.")
