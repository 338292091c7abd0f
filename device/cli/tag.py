from pathlib import Path

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.tools.tagging.run import LabelPlace, LabelValue, PassedOver, tag, untag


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
def command(
    home: Home,
    output: Output,
    folder: Path | None,
    value: LabelValue,
    into: LabelPlace,
    undo: bool,
    write: bool,
) -> None:
    """Write sortable digits into your files (all, or those in FOLDER), for other players."""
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
