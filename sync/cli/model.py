"""The `model` command, which installs, applies and removes a pretrained network."""

from pathlib import Path

import click

from tonewheel.device.cli.frame import Output, in_home, shared_options
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home


@click.group()
@shared_options
def model_command() -> None:
    """Judge similarity with a pretrained network, which hears style better."""


@model_command.command()
@click.argument("source", metavar="PATH")
@click.option(
    "--description",
    type=click.Path(path_type=Path, exists=True, dir_okay=False),
    help="Of an ONNX model's input and output (default: its tonewheel.toml).",
)
@in_home
def install_command(home: Home, output: Output, source: str, description: Path | None) -> None:
    """Add a network, in place of any other.

    PATH is the file that 'pip download --no-deps musicnn==0.1.0' fetches, an ONNX model or its
    folder, or hf:OWNER/NAME to fetch one from Hugging Face.
    """
    from tonewheel.sync.learned.install import install_model

    model = install_model(home, source, description)
    output.result(
        f"Installed {model.name}. Now run 'tonewheel-sync model apply'.",
        model=model.name,
        tags=model.description.words,
    )


@model_command.command()
@click.option("--jobs", type=click.IntRange(min=1), help="Workers (default: one a core).")
@in_home
def apply_command(home: Home, output: Output, jobs: int | None) -> None:
    """Embed the tracks that are new, and use the measure 'learned' from now on.

    It can be stopped at any time, and goes on from there.
    """
    from tonewheel.sync.learned.apply import apply_model

    with output.progress() as progress:
        report = apply_model(home, jobs=jobs, progress=progress)
    for failure in report.failures:
        output.note(f"{failure.path}: {failure.reason}")
    if not report.in_use:
        raise TonewheelError("Under half of the library is embedded, so the measure is unchanged.")
    output.result(
        f"Embedded now: {report.embedded}. Problems: {len(report.failures)}. Measure: learned.",
        embedded=report.embedded,
        failed=len(report.failures),
    )


@model_command.command()
@in_home
def remove_command(home: Home, output: Output) -> None:
    """Delete the network, and go back to the compact measure."""
    from tonewheel.sync.learned.install import remove_model

    with output.progress() as progress:
        remove_model(home, progress)
    output.result("Removed the model.", removed=True)
