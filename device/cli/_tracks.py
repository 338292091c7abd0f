"""What the commands that list the wheel's tracks have in common."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import click

from tonewheel.device.cli._output import Output
from tonewheel.device.home import Home
from tonewheel.device.library.playlist import write_m3u
from tonewheel.device.library.track import Track
from tonewheel.device.wheel.model import Wheel
from tonewheel.device.wheel.tree import arc_numbers

CommandT = TypeVar("CommandT", bound=Callable[..., object])


def file_option(name: str, suffixes: list[str], help: str) -> Callable[[CommandT], CommandT]:
    """A file to write. Its suffix is checked, so that a slip can't overwrite a song."""

    def check(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"The file's name must end in {' or '.join(suffixes)}.")
        return path

    kind = click.Path(dir_okay=False, path_type=Path)
    return click.option(name, type=kind, callback=check, help=help)


def m3u_option(command: CommandT) -> CommandT:
    return file_option("--m3u", [".m3u", ".m3u8"], "Write a playlist with relative paths.")(command)


def save_playlist(home: Home, output: Output, path: Path, tracks: Iterable[Track]) -> None:
    for track in write_m3u(path, tracks, home):
        output.note(f"Left out of {path}, since its name has a line break: {track.path}")


def list_tracks(output: Output, wheel: Wheel, tracks: Iterable[Track], *, headings: bool) -> None:
    """With `headings`, for tracks in circle order, each region's name stands above its tracks."""
    leaves = wheel.regions(wheel.depth)
    names = [[region.name for region in wheel.regions_at(leaf.start)] for leaf in leaves]
    leaf_at = arc_numbers(wheel.cuts, wheel.depth).tolist()
    positions = dict(zip(wheel.ids.tolist(), range(len(wheel)), strict=True))
    heading = None
    for track in tracks:
        position = positions[track.id]
        regions = names[leaf_at[position]]
        if headings and regions is not heading:
            output.result(" > ".join(heading := regions))
        output.result(
            f"{position:>7}  {track.label}",
            path=track.path,
            artist=track.tags.artist,
            title=track.tags.title,
            region=regions[0],
            regions=regions,
            position=position,
            id=track.id,
            start=track.start,
        )
