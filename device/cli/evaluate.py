from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.home import Home
from tonewheel.device.similarity.measures import MEASURES

if TYPE_CHECKING:
    from tonewheel.device.tools.evaluate import Evaluation
    from tonewheel.device.tools.scoring import Friedman

_ROW = "{:<9} {:<24} {:<24} {:>7} {:>8}"


@click.command()
@click.argument("labels", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--measure",
    "measures",
    type=click.Choice(MEASURES, case_sensitive=False),
    multiple=True,
    help="Repeat it to compare several (default: the library's own).",
)
@click.option("-k", type=click.IntRange(1), default=5, show_default=True, help="Neighbours judged.")
@click.option("--jobs", type=click.IntRange(1), help="Analysing processes (default: one a core).")
@in_home
def command(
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
        _show_test(output, result.friedman)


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
        _ROW.format("measure", "with artist filter", "without", "hubness", "orphans"),
    )
    for name, score in result.scores.items():
        filtered, plain = score.precision, score.unfiltered
        spread = f"{score.hubness:.2f}", f"{score.orphans:.1%}"
        output.result(
            _ROW.format(name, str(filtered or "only one artist"), str(plain), *spread),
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


def _show_test(output: Output, test: "Friedman") -> None:
    ranked = sorted(test.mean_ranks.items(), key=lambda item: -item[1])
    output.result(
        "",
        f"Friedman test: chi-square {test.statistic:.1f}, p = {test.p:.2g}",
        "Mean ranks, best first: " + ", ".join(f"{name} {rank:.2f}" for name, rank in ranked),
        f"Ranks more than {test.critical_difference:.2f} apart differ significantly.",
        test="friedman",
        **asdict(test),
    )
