from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.cli._playing import playing_options, run_player
from tonewheel.device.cli._tracks import list_tracks, m3u_option, save_playlist
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.track import Track
from tonewheel.device.playback import commands
from tonewheel.device.wheel.model import require_wheel
from tonewheel.device.wheel.onward import Rules, ShuffleOrder
from tonewheel.device.wheel.track_filter import TrackFilter, parse_decade, parse_tempo


@click.command()
@click.argument("region", required=False)
@click.option("--decade", multiple=True, type=parse_decade, metavar="DECADE", help="1980s or 80s.")
@click.option("--artist", multiple=True, help="Only this artist.")
@click.option("--genre", multiple=True, help="Only this genre, and those that contain its name.")
@click.option("--tempo", type=parse_tempo, metavar="BPM", help="slow, medium, fast or 120-140.")
@click.option("--word", multiple=True, help="Only tracks with this word, such as calm.")
@click.option("--list", "listed", is_flag=True, help="Print the order, and don't play.")
@m3u_option
@click.option("-n", "most", type=click.IntRange(0, 2**53), help="List no more than this many.")
@click.option("--seed", type=click.IntRange(min=0), help="List the same order each time.")
@playing_options
@in_home
def command(
    home: Home,
    output: Output,
    region: str | None,
    decade: tuple[int, ...],
    artist: tuple[str, ...],
    genre: tuple[str, ...],
    tempo: tuple[float, float] | None,
    word: tuple[str, ...],
    listed: bool,
    m3u: Path | None,
    most: int | None,
    seed: int | None,
    out: str,
    input: str,
) -> None:
    """Play REGION, or the whole wheel, at random and without repeats.

    REGION is a name from 'tonewheel regions', a part of one, or 'OUTER > INNER'.
    With --json and neither --output nor --input, it lists.
    """
    wheel, track_filter = require_wheel(home), TrackFilter(decade, artist, genre, tempo, word)
    branch = wheel.find_region(region) if region else None
    source_of = click.get_current_context().get_parameter_source
    playing = {source_of("out"), source_of("input")} != {click.core.ParameterSource.DEFAULT}
    listing = listed or m3u or most is not None or seed is not None
    if playing and listing:
        raise click.UsageError("--list, --m3u, -n and --seed list: leave out --output and --input.")
    with Library(home) as library:
        shuffle = ShuffleOrder(Rules(home, wheel, library), branch, track_filter, seed)
        if not shuffle.size:
            raise TonewheelError("There is nothing to shuffle that fits.")
        if listing or (output.json and not playing):
            with History(home) as history:
                banned = history.banned()
            tracks: Iterable[Track] = islice(shuffle.tracks(banned.__contains__), most)
            if m3u:
                save_playlist(home, output, m3u, tracks := list(tracks))
            if listed or output.json or not m3u:
                list_tracks(output, wheel, tracks, headings=False)
            return
    start = commands.Shuffle(wheel.address(branch) if branch else "all", track_filter)
    run_player(home, output, None, out, input, [start])
