from pathlib import Path

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.cli._scanning import scan_and_report
from tonewheel.device.home import Home
from tonewheel.device.scan.run import forget_folder
from tonewheel.device.similarity.measures import MEASURES


@click.command()
@click.argument("folder", type=click.Path(path_type=Path, readable=False), required=False)
@click.option("--jobs", type=click.IntRange(min=1), help="Workers (default: one a core).")
@click.option(
    "--measure",
    type=click.Choice(MEASURES, case_sensitive=False),
    help="Use this similarity measure from now on.",
)
@click.option("--forget", is_flag=True, help="Drop FOLDER from the library. Its files stay.")
@click.option("--retry", is_flag=True, help="Try problem files again, even unchanged ones.")
@in_home
def command(
    home: Home,
    output: Output,
    folder: Path | None,
    jobs: int | None,
    measure: str | None,
    forget: bool,
    retry: bool,
) -> None:
    """Analyse what is new in FOLDER and the known folders, and update the wheel."""
    if forget:
        if not folder:
            raise click.UsageError("--forget needs a FOLDER.")
        forget_folder(home, folder)
        output.result(f"Forgot {folder}.")
        return
    report = scan_and_report(home, output, folder, jobs, measure, retry)
    output.result(
        f"Tracks: {report.tracks}. Analysed now: {report.analysed}. "
        f"Missing: {report.missing}. Problems: {len(report.failures)}.",
        tracks=report.tracks,
        analysed=report.analysed,
        missing=report.missing,
        failed=len(report.failures),
    )
