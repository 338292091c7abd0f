from collections.abc import Sequence
from pathlib import Path

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.cli._tracks import save_playlist
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.lookup import find_track
from tonewheel.device.library.track import Track
from tonewheel.device.similarity.route import route
from tonewheel.device.similarity.similar import Neighbour, similar, similar_to_each


@click.command()
@click.argument("tracks", metavar="[TRACK]...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="A list for each track of the library.")
@click.option("--to", metavar="TRACK", help="A smooth path from TRACK to this one.")
@click.option("-n", type=click.IntRange(1), default=10, show_default=True, help="How many tracks.")
@click.option("--raw", is_flag=True, help="By sound alone, without the variety rules.")
@click.option(
    "--m3u",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a playlist, which starts with TRACK.",
)
@in_home
def command(
    home: Home,
    output: Output,
    tracks: Sequence[str],
    every: bool,
    to: str | None,
    n: int,
    raw: bool,
    m3u: Path | None,
) -> None:
    """List tracks like TRACK, or like several, nearest first.

    A TRACK is a file, or words of its artist and title in quotes.
    """
    if every == bool(tracks):
        raise click.UsageError("Give either a TRACK or --all.")
    if every and m3u:
        raise click.UsageError("--m3u needs a TRACK, since --all makes many lists.")
    if to and len(tracks) != 1:
        raise click.UsageError("--to needs exactly one TRACK to start from.")
    if every:
        for track, neighbours in similar_to_each(home, n, raw):
            _show(output, [track], neighbours)
        return

    with Library(home) as library:
        seeds = list(dict.fromkeys(find_track(library, text) for text in tracks))
        goal = find_track(library, to) if to else None
    if goal:
        neighbours = route(home, seeds[0].id, goal.id, n, raw)[1:]
    else:
        neighbours = similar(home, [seed.id for seed in seeds], n, raw)
    if m3u:
        save_playlist(home, output, m3u, [*seeds, *(neighbour.track for neighbour in neighbours)])
    _show(output, seeds, neighbours)


def _show(output: Output, seeds: Sequence[Track], neighbours: Sequence[Neighbour]) -> None:
    output.result(
        *(seed.label for seed in seeds),
        *(f"  {distance:6.3f}  {track.label}" for track, distance in neighbours),
        **_fields(seeds[0]),
        seeds=[seed.path for seed in seeds],
        similar=[{**_fields(track), "distance": distance} for track, distance in neighbours],
    )


def _fields(track: Track) -> dict[str, object]:
    tags = track.tags
    return {"path": track.path, "start": track.start, "artist": tags.artist, "title": tags.title}
