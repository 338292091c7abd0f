import os
import sys

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.controls.remote import EventRecord, events, send_command
from tonewheel.device.home import Home
from tonewheel.device.playback.commands import WORDS, BadCommand, parse_command
from tonewheel.device.playback.inputs.socket import socket_path
from tonewheel.device.text import minutes_and_seconds, track_label


# Unknown options pass, so that `turn -3` needs no quotes.
@click.command(
    context_settings={"ignore_unknown_options": True}, epilog=f"Commands: {', '.join(WORDS)}."
)
@click.argument("words", nargs=-1, metavar="COMMAND")
@click.option("--follow", is_flag=True, help="Print the player's events until it ends.")
@click.option("--socket", is_flag=True, help="Print the path of the control socket.")
@in_home
def command(home: Home, output: Output, words: tuple[str, ...], follow: bool, socket: bool) -> None:
    """Tell the running player what to do, and show its state."""
    if socket:
        output.result(str(socket_path(home)), socket=socket_path(home))
    elif not words and not follow:
        raise click.UsageError("Give a command, such as 'next' or 'volume 40'.")
    if words:
        records = send_command(home, _line(words))
        latest = {record["event"]: record for record in records}
        for record in records:
            if record is latest[record["event"]]:
                output.result(*_described(record), **record)
    if follow:
        for record in events(home):
            output.result(*_described(record), **record)
            sys.stdout.flush()


def _line(words: tuple[str, ...]) -> str:
    # The player has another working directory.
    if len(words) == 2 and words[0] in ("goto", "unban") and os.path.isfile(words[1]):
        words = (words[0], os.path.abspath(words[1]))
    line = " ".join(words)
    try:
        parse_command(line)
    except BadCommand as error:
        raise click.UsageError(str(error)) from None
    return line


def _described(record: EventRecord) -> list[str]:
    name = track_label(record.get("artist"), record.get("title"))
    match record["event"]:
        case "pointing":
            return [f"Turning to {name}"]
        case "playing":
            marks = [mark for mark in ("liked", "banned") if record[mark]]
            return [", ".join([name, f"at {minutes_and_seconds(record['seconds'])}", *marks])]
        case "controls":
            state = "Paused" if record["paused"] else "Playing"
            return [f"{state}, volume {record['volume']:.0f}, {record['mode']}"]
        case "notice" | "refused":
            return [record["message"]]
    return []
