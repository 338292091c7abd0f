"""The commands that list music: `wheel`, `regions`, `words`, `similar` and `related`."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tonewheel.device.cli.frame import Output, ResolvablePath, file_option, in_home, m3u_option
from tonewheel.device.home import Home

if TYPE_CHECKING:
    from tonewheel.device.library.catalogue import Track
    from tonewheel.device.similarity.similar import Neighbour
    from tonewheel.device.wheel.model import Wheel

_TRACK = ResolvablePath(readable=False)
"""A track's path, or words of its name."""


@click.command()
@m3u_option
@file_option("--svg", [".svg"], "Write a picture of the regions and genres.")
@click.option("--rebuild", is_flag=True, help="Lay it out anew, turned to match the old wheel.")
@in_home
def wheel_command(
    home: Home, output: Output, m3u: Path | None, svg: Path | None, rebuild: bool
) -> None:
    """List the circle in order, or write it as a playlist or a picture."""
    from tonewheel.device.library.catalogue import Library
    from tonewheel.device.library.listing import load_listing
    from tonewheel.device.library.output_file import output_file
    from tonewheel.device.wheel.model import require_wheel

    wheel = require_wheel(home)
    if rebuild:
        from tonewheel.device.derived import update_derived

        with output.progress() as progress:
            wheel = update_derived(home, progress, rebuild=True)
    with Library(home) as library:
        with ExitStack() as stack:  # so that no picture is written if the playlist fails
            if svg:
                from tonewheel.device.wheel.picture import draw

                picture = stack.enter_context(output_file(svg, home))
                picture.write(draw(wheel, load_listing(home)).encode())
                picture.flush()
            if m3u:
                from tonewheel.device.playable import unfit_ids

                unfit = set(unfit_ids(home).tolist())
                tracks = (track for track in library.tracks(wheel.ids) if track.id not in unfit)
                save_playlist(home, output, m3u, tracks)
        if output.json or not (m3u or svg):
            list_tracks(output, wheel, library.tracks(wheel.ids), headings=True)


@click.command()
@click.argument("region", required=False)
@click.option("--depth", type=click.IntRange(min=1), help="Levels to show (default: all).")
@click.option("--rename", metavar="NAME", help="Call REGION this. An empty NAME undoes it.")
@in_home
def regions_command(
    home: Home, output: Output, region: str | None, depth: int | None, rename: str | None
) -> None:
    """Print the tree of regions, or the part of it under REGION."""
    from tonewheel.device.wheel.model import require_wheel

    wheel = require_wheel(home)
    top = wheel.find_region(region) if region else None
    if rename is not None:
        from tonewheel.device.derived import rename_region

        if not region or not top:
            raise click.UsageError("--rename needs a REGION.")
        track = int(wheel.ids[top.start])
        wheel = rename_region(home, region, rename)
        top, depth = wheel.regions_at(wheel.position(track))[: top.level + 1][-1], depth or 1
    outermost = top.level if top else 0
    for found in [top, *wheel.walk(top)] if top else wheel.walk():
        indent = found.level - outermost
        if depth is None or indent < depth:
            degrees = 360 * found.start / len(wheel)
            output.result(
                f"{int(degrees):>3}° {found.size:>7}  {'    ' * indent}{found.name}",
                name=found.name,
                address=wheel.address(found),
                level=found.level,
                start=found.start,
                tracks=found.size,
                degrees=round(degrees, 2),
            )


@click.command()
@in_home
def words_command(home: Home, output: Output) -> None:
    """List the words that describe this library's tracks, for 'shuffle --word'."""
    from tonewheel.device.library.listing import load_listing
    from tonewheel.device.wheel.filters import library_words
    from tonewheel.device.wheel.model import require_wheel

    require_wheel(home)
    for word, tracks in library_words(home, load_listing(home)).counts().items():
        output.result(f"{tracks:>7}  {word}", word=word, tracks=tracks)


@click.command()
@click.argument("tracks", metavar="[TRACK]...", nargs=-1, type=_TRACK)
@click.option("--all", "every", is_flag=True, help="Make a list for each track of the library.")
@click.option(
    "--to", metavar="TRACK", type=_TRACK, help="List a smooth path from TRACK to this one."
)
@click.option("-n", type=click.IntRange(1), default=10, show_default=True, help="How many tracks.")
@click.option("--raw", is_flag=True, help="By sound alone, without the variety rules.")
@click.option(
    "--m3u",
    type=ResolvablePath(dir_okay=False, path_type=Path),
    help="Also write a playlist, which starts with TRACK.",
)
@in_home
def similar_command(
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

    A TRACK is a file, words of its artist and title in quotes, or an artist.
    """
    from tonewheel.device.library.catalogue import Library
    from tonewheel.device.library.lookup import find_track_or_artist
    from tonewheel.device.similarity.route import route
    from tonewheel.device.similarity.similar import similar, similar_to_each, typical_tracks

    if every == bool(tracks):
        raise click.UsageError("Give either a TRACK or --all.")
    if every and m3u:
        raise click.UsageError("--m3u needs a TRACK, since --all makes many lists.")
    if to and len(tracks) != 1:
        raise click.UsageError("--to needs exactly one TRACK to start from.")
    if every:
        for track, neighbours in similar_to_each(home, n, raw):
            _show_similar(output, [track], neighbours)
        return

    with Library(home) as library:

        def find(text: str) -> list["Track"]:
            return typical_tracks(home, find_track_or_artist(library, text))

        seeds = list(dict.fromkeys(track for text in tracks for track in find(text)))
        goal = find(to)[0] if to else None
    if goal:
        seeds = seeds[:1]
        neighbours = route(home, seeds[0].id, goal.id, n, raw)[1:]
    else:
        neighbours = similar(home, [seed.id for seed in seeds], n, raw)
    if m3u:
        save_playlist(home, output, m3u, [*seeds, *(neighbour.track for neighbour in neighbours)])
    _show_similar(output, seeds, neighbours)


@click.command()
@click.argument("name", nargs=-1, required=True)
@click.option("-n", type=click.IntRange(1), default=10, show_default=True, help="How many artists.")
@click.option(
    "--web-weight",
    type=click.FloatRange(0, 1),
    help="From 0 (by sound alone) to 1 (by the web wherever it knows both artists).",
)
@in_home
def related_command(
    home: Home, output: Output, name: tuple[str, ...], n: int, web_weight: float | None
) -> None:
    """List the library's artists that are most like NAME."""
    from tonewheel.device.similarity.related import RelatedArtists

    artists = RelatedArtists(home)
    seed = artists.find(" ".join(name))
    related = artists.like(seed.key, n, web_weight)
    output.result(
        seed.name,
        *(f"  {other.name}" for other in related),
        artist=seed.name,
        covered=seed.covered,
        similar=[{"artist": other.name, "covered": other.covered} for other in related],
    )


def save_playlist(home: Home, output: Output, path: Path, tracks: Iterable["Track"]) -> None:
    from tonewheel.device.library.playlist import write_m3u

    for track in write_m3u(path, tracks, home):
        output.note(f"Left out of {path}, since its name has a line break: {track.path}")


def list_tracks(
    output: Output, wheel: "Wheel", tracks: Iterable["Track"], *, headings: bool
) -> None:
    """Print one line per track. `headings` adds region names to tracks in wheel order."""
    from tonewheel.device.wheel.model import arc_numbers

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
            length=track.seconds,
        )


def _show_similar(
    output: Output, seeds: Sequence["Track"], neighbours: Sequence["Neighbour"]
) -> None:
    output.result(
        *(seed.label for seed in seeds),
        *(f"  {distance:6.3f}  {track.label}" for track, distance in neighbours),
        **_track_fields(seeds[0]),
        seeds=[seed.path for seed in seeds],
        similar=[{**_track_fields(track), "distance": distance} for track, distance in neighbours],
    )


def _track_fields(track: "Track") -> dict[str, object]:
    tags = track.tags
    return {"path": track.path, "start": track.start, "artist": tags.artist, "title": tags.title}
