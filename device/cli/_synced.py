"""Telling how a sync went, on the home computer or on the player."""

from collections import Counter

from tonewheel.device.cli._output import Output
from tonewheel.device.delivery.manifest import REASONS
from tonewheel.device.delivery.receive import SyncReport
from tonewheel.device.storage.recovery import warn


def show_sync(output: Output, report: SyncReport, *, dry_run: bool = False) -> None:
    """Under --json it is one line."""
    changes = [("added", each) for each in report.added]
    changes += [("removed", each) for each in report.removed]
    lines = [
        f"{'+' if change == 'added' else '-'} {each.track.label}: {REASONS.get(each.why, each.why)}"
        for change, each in changes
    ]
    reasons = Counter(each.why for each in report.added)
    shares = f" ({reasons['taste']:,} for your taste, {reasons['explore']:,} to explore)"
    for problem in report.problems:
        warn(problem)  # one that was said as it happened is not repeated
    output.result(
        *lines,
        f"{'A dry run, so nothing changed. ' if dry_run else ''}"
        f"Added: {len(report.added):,}{shares if reasons['taste'] else ''}. "
        f"Removed: {len(report.removed):,}. Kept: {report.kept:,}."
        + (f" Updated: {report.updated:,}." if report.updated else "")
        + (" Unfinished: the next sync tries the rest again." if report.unfinished else ""),
        added=len(report.added),
        removed=len(report.removed),
        kept=report.kept,
        updated=report.updated,
        taste=reasons["taste"],
        explore=reasons["explore"],
        unfinished=report.unfinished,
        problems=report.problems,
        changes=[
            {"change": change, "why": each.why, "path": each.track.path, "id": each.track.id}
            for change, each in changes
        ],
    )
