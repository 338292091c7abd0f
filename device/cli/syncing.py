"""The `pull` command, and the options and report that it shares with `tonewheel-sync run`."""

import re
from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from tonewheel.device.cli.frame import Output, in_home
from tonewheel.device.delivery.manifest import REASONS, Asked
from tonewheel.device.home import Home
from tonewheel.device.storage.files import warn

if TYPE_CHECKING:
    from tonewheel.device.delivery.receive import SyncReport

_SIZE = re.compile(r"(\d{1,18}(?:\.\d+|,\d\d?)?)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


def _parse_size(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    """Return bytes, where 0 is as much as fits."""
    if text is None:
        return None
    if text.lower() == "auto":
        return 0
    if match := _SIZE.fullmatch(text.strip()):
        unit = (1024 if match[3] else 1000) ** " kmgt".index((match[2] or " ").lower())
        if (size := int(float(match[1].replace(",", ".")) * unit)) >= 1000:
            return size
    raise click.BadParameter(f"'{text}' is no size. Write it like 8GB, 500MB or auto.")


def _set_verbose(context: click.Context, option: click.Parameter, is_verbose: bool) -> None:
    context.meta["tonewheel.verbose"] = is_verbose


def sync_options(command: Any) -> Any:
    """Add the options that `parse_sync_options` takes."""
    options = [
        click.option(
            "--size",
            metavar="SIZE",
            callback=_parse_size,
            help="At most this much music, such as 8GB. auto fills the free space.",
        ),
        click.option("--tracks", type=int, metavar="N", help="At most this many tracks."),
        click.option(
            "--transcode",
            type=click.Choice(["opus", "mp3", "none"], case_sensitive=False),
            help="Send the music in this format.",
        ),
        click.option(
            "--bitrate",
            type=int,
            metavar="N",
            help="For --transcode, in kbit/s (default: 96 for Opus and 192 for MP3).",
        ),
        click.option("--albums/--no-albums", default=None, help="Send and remove whole albums."),
        click.option(
            "--name", help="What to call the player (default: its folder's or host's name)."
        ),
        click.option(
            "--prune", is_flag=True, help="Remove unpinned copies that have no original here."
        ),
        click.option(
            "-v",
            "--verbose",
            is_flag=True,
            expose_value=False,
            callback=_set_verbose,
            help="List each track that comes or goes.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def parse_sync_options(options: dict[str, Any]) -> Asked:
    try:
        return Asked(**options)
    except ValueError as error:
        raise click.UsageError(str(error)) from None


@click.command()
@click.argument("url", required=False)
@click.option("--code", help="Pair first, with the code from 'tonewheel-sync pair'.")
@sync_options
@in_home
def pull_command(
    home: Home, output: Output, url: str | None, code: str | None, **options: Any
) -> None:
    """Sync this player with the home computer, which is found on the network or is at URL.

    The budget, format, --albums and name are remembered. At first the budget is the free space.
    """
    from tonewheel.device.delivery.link import pair
    from tonewheel.device.delivery.pull import pull

    chosen = parse_sync_options(options)
    if code is not None:
        pair(home, url, code)
    with output.progress() as progress:
        report = pull(home, url, chosen, progress)
    show_sync(output, report)


def show_sync(output: Output, report: "SyncReport", *, dry_run: bool = False) -> None:
    """Print a summary, and under --verbose each change. Under --json all is one line."""
    changes = [("added", each) for each in report.added]
    changes += [("removed", each) for each in report.removed]
    lines = [
        f"{'+' if change == 'added' else '-'} {each.track.label}: {REASONS.get(each.why, each.why)}"
        for change, each in changes
        if click.get_current_context().meta["tonewheel.verbose"]
    ]
    added, removed = (sum(c.track.size for c in each) for each in (report.added, report.removed))
    reasons = Counter(each.why for each in report.added)
    shares = f" ({reasons['taste']:,} for your taste, {reasons['explore']:,} to explore)"
    for problem in report.problems:
        warn(problem)  # this skips one that was printed when it happened
    output.result(
        *lines,
        f"{'A dry run, so nothing changed. ' if dry_run else ''}"
        f"Added: {len(report.added):,}{_size(added)}{shares if reasons['taste'] else ''}. "
        f"Removed: {len(report.removed):,}{_size(removed)}. Kept: {report.kept:,}."
        + (f" Updated: {report.updated:,}." if report.updated else "")
        + (f" Listens submitted: {report.submitted:,}." if report.submitted else "")
        + (" Unfinished: the next sync tries the rest again." if report.unfinished else ""),
        added=len(report.added),
        removed=len(report.removed),
        added_bytes=added,
        removed_bytes=removed,
        kept=report.kept,
        updated=report.updated,
        taste=reasons["taste"],
        explore=reasons["explore"],
        unfinished=report.unfinished,
        submitted=report.submitted,
        problems=report.problems,
        changes=[
            {"change": change, "why": each.why, "path": each.track.path, "id": each.track.id}
            for change, each in changes
        ],
    )


def _size(size: int) -> str:
    if size >= 1e9:
        return f", {size / 1e9:,.1f} GB"
    return f", {size / 1e6:.1f} MB" if size else ""
