"""The `model` command, which installs the network that a scan runs."""

from pathlib import Path

import click

from tonewheel.device.cli.frame import Output, ResolvablePath, can_ask, in_home, shared_options
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library


@click.group()
@shared_options
def model_command() -> None:
    """Judge similarity with a pretrained network, which hears style better."""


@model_command.command()
@click.argument("path", required=False, type=ResolvablePath(path_type=Path, exists=True))
@click.option(
    "--once",
    is_flag=True,
    help="For set-up scripts: do nothing after the first try, and go on if the download fails.",
)
@in_home
def install_command(home: Home, output: Output, path: Path | None, once: bool) -> None:
    """Add the network musicnn, in place of any other. Each scan then uses it.

    Without PATH, it is downloaded from PyPI (29 MB). PATH is the file that
    'pip download --no-deps musicnn==0.1.0' fetches, or its folder.
    """
    if once:
        if _is_undecided(home):
            _install_or_go_on(home, output, path, is_wanted=True)
        return
    _install(home, output, path)


def offer_network(home: Home, output: Output) -> None:
    """Ask someone at a terminal whether to download the network, if nobody has decided yet."""
    if can_ask() and not output.json and _is_undecided(home):
        question = "A network hears style much better. Download it from PyPI (29 MB)?"
        _install_or_go_on(home, output, None, is_wanted=click.confirm(question, True, err=True))


def _install(home: Home, output: Output, path: Path | None) -> None:
    from tonewheel.device.similarity.musicnn.network import NAME, WORDS
    from tonewheel.device.similarity.musicnn.release import install_network

    with output.progress() as progress:
        install_network(home, path, progress)
    output.result(f"Installed {NAME}. Each scan now uses it.", model=NAME, tags=WORDS)


def _install_or_go_on(home: Home, output: Output, path: Path | None, *, is_wanted: bool) -> None:
    # This comes first, or a read-only home would download the network at every start.
    with Library(home, write=True) as library:
        library.settle_network()
    try:
        if is_wanted:
            _install(home, output, path)
            return
    except TonewheelError as error:
        output.note(str(error))
    output.note("Going on without the network. 'tonewheel model install' adds it at any time.")


def _is_undecided(home: Home) -> bool:
    with Library(home) as library:
        is_settled = library.is_network_settled or library.wanted_measure != "compact"
    return not (is_settled or home.network_file.exists() or home.model_file.exists())
