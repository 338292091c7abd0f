"""The `model` command, which installs the network that a scan runs."""

from pathlib import Path

import click

from tonewheel.device.cli.frame import Output, ResolvablePath, in_home, shared_options
from tonewheel.device.home import Home


@click.group()
@shared_options
def model_command() -> None:
    """Judge similarity with a pretrained network, which hears style better."""


@model_command.command()
@click.argument("path", required=False, type=ResolvablePath(path_type=Path, exists=True))
@in_home
def install_command(home: Home, output: Output, path: Path | None) -> None:
    """Add the network musicnn, in place of any other. Each scan then uses it.

    Without PATH, it is downloaded from PyPI (29 MB). PATH is the file that
    'pip download --no-deps musicnn==0.1.0' fetches, or its folder.
    """
    from tonewheel.device.similarity.musicnn.network import NAME, WORDS
    from tonewheel.device.similarity.musicnn.release import install_network

    with output.progress() as progress:
        install_network(home, path, progress)
    output.result(f"Installed {NAME}. The next 'tonewheel scan' uses it.", model=NAME, tags=WORDS)
