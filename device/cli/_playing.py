"""What the commands that play have in common."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tonewheel.device.cli._output import Output
from tonewheel.device.home import Home

if TYPE_CHECKING:
    from tonewheel.device.playback.commands import Command
    from tonewheel.device.playback.events import PlayerEvent


def _check_output(context: click.Context, option: click.Parameter, value: str) -> str:
    if value in ("speaker", "null") or value.startswith("mpd://") or value.lower().endswith(".wav"):
        return value
    raise click.BadParameter(f"'{value}' is not speaker, null, a .wav file or mpd://HOST:PORT.")


def playing_options(command: Callable[..., None]) -> Any:
    """Passes `out` and `input`."""
    command = click.option(
        "--input",
        type=click.Choice(["keys", "encoder", "stdin"]),
        default="keys",
        show_default=True,
        help="Where commands come from.",
    )(command)
    return click.option(
        "--output",
        "out",
        metavar="OUT",
        default="speaker",
        callback=_check_output,
        help="speaker (default), null, a .wav file or mpd://HOST:PORT.",
    )(command)


def run_player(
    home: Home,
    output: Output,
    folder: Path | None,
    out: str,
    input: str,
    first_commands: Sequence["Command"] = (),
) -> None:
    """With the full-screen face if someone is at the keys, else with a line for each event."""
    from tonewheel.device.playback.events import Notice, describe
    from tonewheel.device.playback.session import play

    def print_event(event: "PlayerEvent") -> None:
        if isinstance(event, Notice):
            output.note(event.message)
        output.result(*describe(event), **event.record())
        sys.stdout.flush()

    with ExitStack() as stack:
        listener: Callable[[PlayerEvent], None] = print_event
        if input == "keys" and not output.json and sys.stdout.isatty():
            from tonewheel.device.playback.outputs.terminal import screen

            listener = stack.enter_context(screen())
        play(home, folder, out, input, first_commands, listener=listener, progress=output.progress)
