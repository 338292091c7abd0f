import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.home import Home
from tonewheel.device.similarity.related import RelatedArtists


@click.command()
@click.argument("name", nargs=-1, required=True)
@click.option("-n", type=click.IntRange(1), default=10, show_default=True, help="How many artists.")
@click.option(
    "--web-weight",
    type=click.FloatRange(0, 1),
    help="From 0 (by sound alone) to 1 (by the web wherever it knows both artists).",
)
@in_home
def command(
    home: Home, output: Output, name: tuple[str, ...], n: int, web_weight: float | None
) -> None:
    """List the library's artists that are most like NAME."""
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
