"""The `control` command, which steers a running player. It starts fast, since it loads no NumPy."""

import os
import sys

import click

from tonewheel.device.cli.frame import Output, in_home
from tonewheel.device.controls.remote import events, send_command
from tonewheel.device.home import Home
from tonewheel.device.playback.commands import COMMAND_WORDS, BadCommand, parse_command
from tonewheel.device.playback.events import describe_record
from tonewheel.device.playback.inputs.socket import socket_path

_TAKING_FILES = ("goto", "point", "radio", "queue", "list", "unban")


# Unknown options pass, so that `turn -3` needs no quotes.
@click.command(
    context_settings={"ignore_unknown_options": True},
    epilog=f"Commands: {', '.join(COMMAND_WORDS)}.",
)
@click.argument("words", nargs=-1, metavar="COMMAND")
@click.option("--follow", is_flag=True, help="Print the player's events until it ends.")
@click.option("--socket", is_flag=True, help="Print the path of the control socket.")
@in_home
def control_command(
    home: Home, output: Output, words: tuple[str, ...], follow: bool, socket: bool
) -> None:
    """Tell the running player what to do, and show its state."""
    if socket:
        output.result(str(socket_path(home)), socket=socket_path(home))
    elif not words and not follow:
        raise click.UsageError("Give a command, such as 'next' or 'volume 40'.")
    if words:
        records = send_command(home, _command_line(words))
        latest = {record["event"]: record for record in records}
        for record in records:
            if record is latest[record["event"]]:
                output.result(*describe_record(record), **record)
    if follow:
        for record in events(home):
            output.result(*describe_record(record), **record)
            sys.stdout.flush()


def _command_line(words: tuple[str, ...]) -> str:
    """Join and check the words. A path is made absolute, since the player runs elsewhere."""
    # A file without a suffix is no music, and must not hide a word such as "off".
    names_file = len(words) == 2 and "." in words[1] and os.path.isfile(words[1])
    if names_file and words[0].lower() in _TAKING_FILES:
        words = (words[0], os.path.abspath(words[1]))
    line = " ".join(words)
    try:
        parse_command(line)
    except BadCommand as error:
        raise click.UsageError(str(error)) from None
    return line
