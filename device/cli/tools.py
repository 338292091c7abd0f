"""The commands that stand apart from daily use: `doctor`, `speed`, `tag` and `evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tonewheel.device.cli.frame import MeasureName, Output, in_home
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home

if TYPE_CHECKING:
    from tonewheel.device.tools.evaluate import Evaluation
    from tonewheel.device.tools.scoring import Friedman
    from tonewheel.device.tools.tagging.run import LabelPlace, LabelValue

_SCORE_ROW = "{:<9} {:<24} {:<24} {:>7} {:>8}"


@click.command()
@in_home
def doctor_command(home: Home, output: Output) -> None:
    """Check sound, knob, processor, disk, databases and settings, and say how to mend each."""
    from tonewheel.device.tools.doctor import examine

    problems = {}
    for subject, finding in examine(home):
        cure = [f"{'':19}{finding.cure}"] if finding.cure else []
        line = f"{finding.state:8} {subject:9} {finding.detail}"
        output.result(line, *cure, check=subject, **asdict(finding))
        if finding.state == "problem":
            problems[subject] = finding
    if problems:
        raise TonewheelError(f"Problems with: {', '.join(problems)}.")


@click.command()
@in_home
def speed_command(home: Home, output: Output) -> None:
    """Measure this machine on your own music: analysis, decoding, queries and the disk."""
    from tonewheel.device.tools.speed import measure_speed

    for timing in measure_speed(home):
        output.result(f"{timing.task:<44}{timing.value:9.2f} {timing.unit}", **timing._asdict())


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--value",
    type=click.Choice(["h2a", "wheel"]),
    default="h2a",
    show_default=True,
    help="h2a sorts from drums to steady tones, and wheel sorts similar beside similar.",
)
@click.option(
    "--into",
    type=click.Choice(["comment", "name"]),
    default="comment",
    show_default=True,
    help="In front of the comment tag, or of the file name.",
)
@click.option("--undo", is_flag=True, help="Take all labels off again.")
@click.option("--write", is_flag=True, help="Change the files. Without this, only preview.")
@in_home
def tag_command(
    home: Home,
    output: Output,
    folder: Path | None,
    value: "LabelValue",
    into: "LabelPlace",
    undo: bool,
    write: bool,
) -> None:
    """Write sortable digits into your files (all, or those in FOLDER), for other players."""
    from tonewheel.device.tools.tagging.run import PassedOver, tag, untag

    changes = passed_over = 0
    with output.progress() as progress:
        if undo:
            results = untag(home, folder=folder, write=write, progress=progress)
        else:
            results = tag(home, value, into, folder=folder, write=write, progress=progress)
        for result in results:
            if isinstance(result, PassedOver):
                output.note(f"Passed over {result.path}: {result.reason}")
                passed_over += 1
                continue
            changes += 1
            output.result(
                f'{result.path}: {result.place} "{result.after}"',
                path=result.path,
                place=result.place,
                before=result.before,
                after=result.after,
                written=write,
            )
    if undo and write and passed_over and not changes:
        raise TonewheelError("No label was taken off. The lines above say why.")
    if not changes:
        output.note("Nothing was changed." if passed_over else "Nothing to change.")
    elif write:
        output.note(f"Changes made: {changes}.")
    else:
        output.note(f"This was a preview. Add --write to make these changes ({changes}).")


@click.command()
@click.argument("labels", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--measure",
    "measures",
    type=MeasureName(),
    multiple=True,
    help="Repeat it to compare several (default: the library's own).",
)
@click.option(
    "-k", type=click.IntRange(1), default=5, show_default=True, help="How many neighbours count."
)
@click.option("--jobs", type=click.IntRange(1), help="Analysing processes (default: one a core).")
@in_home
def evaluate_command(
    home: Home, output: Output, labels: Path, measures: Sequence[str], k: int, jobs: int | None
) -> None:
    """Score similarity measures against the genres in LABELS.

    LABELS is a CSV file with the columns path, genre and optionally artist. Its files need not be
    in the library, which stays as it is.
    """
    from tonewheel.device.tools.evaluate import evaluate

    with output.progress() as progress:
        result = evaluate(home, labels, measures, k, jobs=jobs, progress=progress)
    for failure in result.passed_over:
        output.note(f"Passed over {failure.path}: {failure.reason}")
    _show_scores(output, result, k)
    if result.friedman:
        _show_friedman(output, result.friedman)


def _show_scores(output: Output, result: "Evaluation", k: int) -> None:
    truth = result.truth
    counts = {
        "tracks": len(result.paths),
        "genres": int(truth.genres.max()) + 1,
        "artists": int(truth.artists.max()) + 1,
    }
    output.result(
        ", ".join(f"{name}: {count}" for name, count in counts.items()).capitalize(),
        f"Precision at {k}, with 95% intervals. Chance is {truth.chance:.3f}.",
        "",
        _SCORE_ROW.format("measure", "with artist filter", "without", "hubness", "orphans"),
    )
    for name, score in result.scores.items():
        filtered, plain = score.precision, score.unfiltered
        spread = f"{score.hubness:.2f}", f"{score.orphans:.1%}"
        output.result(
            _SCORE_ROW.format(name, str(filtered or "only one artist"), str(plain), *spread),
            measure=name,
            k=k,
            **counts,
            chance=truth.chance,
            precision=filtered and filtered.value,
            precision_interval=filtered and [filtered.low, filtered.high],
            unfiltered=plain.value,
            unfiltered_interval=[plain.low, plain.high],
            hubness=score.hubness,
            orphans=score.orphans,
        )


def _show_friedman(output: Output, test: "Friedman") -> None:
    ranked = sorted(test.mean_ranks.items(), key=lambda item: -item[1])
    output.result(
        "",
        f"Friedman test: chi-square {test.statistic:.1f}, p = {test.p:.2g}",
        "Mean ranks, best first: " + ", ".join(f"{name} {rank:.2f}" for name, rank in ranked),
        f"Ranks more than {test.critical_difference:.2f} apart differ significantly.",
        test="friedman",
        **asdict(test),
    )
