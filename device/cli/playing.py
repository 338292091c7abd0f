"""The commands that play music: `play`, `demo` and `shuffle`."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import click

from tonewheel.device.cli.frame import Output, ResolvablePath, in_home, m3u_option
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.playback.commands import Command, List, Shuffle
from tonewheel.device.wheel.filters import TrackFilter, parse_decade, parse_tempo
from tonewheel.device.wheel.model import require_wheel
from tonewheel.device.wheel.onward import PlayRules, ShuffleOrder, lasting, smoothed


def _check_output(context: click.Context, option: click.Parameter, value: str) -> str:
    if value in ("speaker", "null") or value.startswith("mpd://"):
        return value
    if not value.lower().endswith(".wav"):
        raise click.BadParameter(f"'{value}' is not speaker, null, a .wav file or mpd://HOST:PORT.")
    Home.at(value)  # refuses a loop of links, and a ~user who doesn't exist
    return value


def _playing_options(command: Callable[..., None]) -> Any:
    """Add --output and --input, which the command receives as `out` and `input`."""
    command = click.option(
        "--input",
        type=click.Choice(["keys", "encoder", "stdin", "none"]),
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
        help="Where the sound goes: speaker (default), null, a .wav file or mpd://HOST:PORT.",
    )(command)


@click.command()
@click.argument(
    "folder", metavar="[FOLDER|LIST.m3u]", required=False, type=ResolvablePath(path_type=Path)
)
@_playing_options
@click.option(
    "--mpd-port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Serve MPD's clients on this port, usually 6600.",
)
@click.option(
    "--mpd-host",
    metavar="IP",
    help="The address for MPD's clients (default: loopback). 0.0.0.0 is every network.",
)
@in_home
def play_command(
    home: Home,
    output: Output,
    folder: Path | None,
    out: str,
    input: str,
    mpd_port: int | None,
    mpd_host: str | None,
) -> None:
    """Play, from where you left off. FOLDER is scanned while the music runs.

    A playlist plays in its order, and then play returns to the wheel.
    """
    if mpd_host and mpd_port is None:
        raise click.UsageError("--mpd-host needs --mpd-port.")
    address = None if mpd_port is None else (mpd_host or "127.0.0.1", mpd_port)
    _run_player(home, output, folder, out, input, mpd_address=address)


@click.command()
@_playing_options
@in_home
def demo_command(home: Home, output: Output, out: str, input: str) -> None:
    """Compose a small, varied collection and play it. It never mixes with real music."""
    from tonewheel.device.cli.library import scan_and_report
    from tonewheel.device.tools.demo import write_demo

    with output.progress() as progress:
        home = write_demo(home, progress)
    scan_and_report(home, output, home.demo)
    _run_player(home, output, None, out, input)


@click.command()
@click.argument("region", required=False)
@click.option(
    "--decade",
    multiple=True,
    type=parse_decade,
    metavar="DECADE",
    help="Only this decade, such as 1980s or 80s.",
)
@click.option("--artist", multiple=True, help="Only this artist.")
@click.option("--genre", multiple=True, help="Only this genre, and those that contain its name.")
@click.option(
    "--tempo",
    type=parse_tempo,
    metavar="BPM",
    help="Only this tempo: slow, medium, fast or 120-140.",
)
@click.option("--word", multiple=True, help="Only tracks with this word, such as calm.")
@click.option("--without", multiple=True, metavar="WORD", help="No track with this word.")
@click.option("--liked", is_flag=True, help="Only liked tracks.")
@click.option(
    "--minutes",
    type=click.FloatRange(0, 1e7, min_open=True),
    help="Make a mix of at most this length.",
)
@click.option("--smooth", is_flag=True, help="Order the mix by sound.")
@click.option("--list", "listed", is_flag=True, help="Print the order, and don't play.")
@m3u_option
@click.option("-n", "limit", type=click.IntRange(0, 2**53), help="List no more than this many.")
@click.option("--seed", type=click.IntRange(min=0), help="List the same order each time.")
@_playing_options
@in_home
def shuffle_command(
    home: Home,
    output: Output,
    region: str | None,
    decade: tuple[int, ...],
    artist: tuple[str, ...],
    genre: tuple[str, ...],
    tempo: tuple[float, float] | None,
    word: tuple[str, ...],
    without: tuple[str, ...],
    liked: bool,
    minutes: float | None,
    smooth: bool,
    listed: bool,
    m3u: Path | None,
    limit: int | None,
    seed: int | None,
    out: str,
    input: str,
) -> None:
    """Play REGION, or the whole wheel, at random and without repeats.

    REGION is a name from 'tonewheel regions', a part of one, or 'OUTER > INNER'.
    With --json and neither --output nor --input, it lists.
    """
    wheel = require_wheel(home)
    track_filter = TrackFilter(decade, artist, genre, tempo, word, without, liked)
    branch = wheel.find_region(region) if region else None
    source_of = click.get_current_context().get_parameter_source
    playing = {source_of("out"), source_of("input")} != {click.core.ParameterSource.DEFAULT}
    listing = listed or m3u or limit is not None or seed is not None
    if playing and listing:
        raise click.UsageError("--list, --m3u, -n and --seed list: leave out --output and --input.")
    start: Command = Shuffle(wheel.address(branch) if branch else "all", track_filter)
    with Library(home) as library, History(home) as history:
        rules = PlayRules(home, wheel, library)
        shuffle = ShuffleOrder(rules, branch, track_filter, seed)
        if not shuffle.size:
            raise TonewheelError("There is nothing to shuffle that fits.")
        is_banned = history.banned().__contains__
        tracks: Iterable[Track] = shuffle.tracks(is_banned)
        tracks = islice(lasting(tracks, 60 * minutes) if minutes else tracks, limit)
        if minutes or smooth:
            is_whole = not minutes and limit is None
            ids = shuffle.all_ids(is_banned) if is_whole else [track.id for track in tracks]
            if not ids and limit != 0:
                raise TonewheelError("No track fits into the mix.")
            ids = smoothed(rules, ids) if smooth else ids
            start = List("Mix", ids=tuple(ids))
            tracks = (track for track in library.tracks(ids) if not track.missing)
        if listing or (output.json and not playing):
            from tonewheel.device.cli.lists import list_tracks, save_playlist

            if m3u:
                save_playlist(home, output, m3u, tracks := list(tracks))
            if listed or output.json or not m3u:
                list_tracks(output, wheel, tracks, headings=False)
            return
    _run_player(home, output, None, out, input, [start])


def _run_player(
    home: Home,
    output: Output,
    folder: Path | None,
    out: str,
    input: str,
    first_commands: Sequence[Command] = (),
    mpd_address: tuple[str, int] | None = None,
) -> None:
    """Play with the full-screen display if someone is at the keys, else print each event."""
    from tonewheel.device.playback.events import Notice, PlayerEvent, describe
    from tonewheel.device.playback.session import play

    def print_event(event: PlayerEvent) -> None:
        if isinstance(event, Notice):
            output.note(event.message)
        output.result(*describe(event), **event.record())
        sys.stdout.flush()

    with ExitStack() as stack:
        listener: Callable[[PlayerEvent], None] = print_event
        if input == "keys" and not output.json and sys.stdout.isatty():
            from tonewheel.device.playback.outputs.terminal import screen

            listener = stack.enter_context(screen())
        play(
            home,
            folder,
            out,
            input,
            first_commands,
            listener=listener,
            progress=output.progress,
            mpd_address=mpd_address,
        )
