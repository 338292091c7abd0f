"""The commands that fill and manage players: `run`, `playlists`, `pin` and `players`."""

import gc
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from tonewheel.device.cli.frame import Output, ResolvablePath, in_home
from tonewheel.device.cli.syncing import parse_sync_options, show_sync, sync_options
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.text import fold
from tonewheel.sync.refresh.pins import Pin, ResolvedPin, pin_for, pin_label, resolve_pin
from tonewheel.sync.refresh.players import EVERY_PLAYER, PlayerStore


@click.command()
@click.argument("target", type=click.Path(path_type=Path))
@sync_options
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.option(
    "--adopt",
    is_flag=True,
    help="Make a player of a folder that is in other use. Nothing in it is deleted.",
)
@in_home
def run_command(
    home: Home, output: Output, target: Path, dry_run: bool, adopt: bool, **options: Any
) -> None:
    """Refresh the music of the player whose card or folder is TARGET.

    The budget, format, --albums and name are remembered. At first the budget is the free space.
    """
    from tonewheel.sync.refresh.run import sync_card

    chosen = parse_sync_options(options)
    gc.set_threshold(100_000)  # or the collector walks the library's rows again and again
    with output.progress() as progress:
        report = sync_card(home, target, chosen, adopt=adopt, dry_run=dry_run, progress=progress)
    show_sync(output, report, dry_run=dry_run)


@click.command()
@click.argument("folder", type=ResolvablePath(path_type=Path))
@click.option(
    "-n", type=click.IntRange(1, 10_000), default=100, help='The most tracks in "For you".'
)
@click.option("--player", help="Go by this player's likes and listening, not everyone's.")
@click.option(
    "--relative/--absolute",
    default=None,
    help="The form of the paths (default: relative if FOLDER lies within the music).",
)
@in_home
def playlists_command(
    home: Home, output: Output, folder: Path, n: int, player: str | None, relative: bool | None
) -> None:
    """Keep playlists in FOLDER up to date for Navidrome, MPD or Jellyfin.

    They are the regions, "Liked" and "For you". Files that you made or edited stay as they are.
    """
    from tonewheel.sync.refresh.playlists import update_playlists

    with output.progress() as progress:
        report = update_playlists(
            home, folder, player=player, count=n, relative=relative, progress=progress
        )
    for problem in report.problems:
        output.note(problem)
    for each in report.playlists:
        line = f"{each.change:10}{each.path.name}" + (f" ({each.tracks:,})" if each.tracks else "")
        output.result(line, playlist=each.path, change=each.change, tracks=each.tracks)


@click.command()
@click.argument("what", required=False, type=ResolvablePath(readable=False))
@click.option("--album", is_flag=True, help="Pin the whole album of that track.")
@click.option("--player", "name", help="Only for this player.")
@click.option("--remove", is_flag=True, help="Take the pin away.")
@in_home
def pin_command(
    home: Home, output: Output, what: str | None, album: bool, name: str | None, remove: bool
) -> None:
    """Keep WHAT on the players: a track, by its path or by words, or an M3U playlist.

    Without WHAT, list the pins that hold for every player, or for one --player.
    """
    if not what and (album or remove):
        raise click.UsageError("Name a track, an album or a playlist.")
    with Library(home) as library, PlayerStore(home, write=bool(what)) as players:
        player = players.named(name).id if name else EVERY_PLAYER
        followed = players.pinned(library)
        listed = [followed[pin] for pin in players.pins(player) if pin in followed]
        if not what:
            for pinned in listed:
                kind, label = pinned.pin.kind, pin_label(library, pinned)
                output.result(f"{kind:9}{label}", kind=kind, label=label)
            for other in () if name else players.all():
                if own := len(set(players.pins(other.id)) - set(players.pins())):
                    output.note(f"Pins for {other.name} alone: {own}. Add --player to list them.")
            return
        if remove:
            pinned = _find_pin(library, followed, what, album)
            label = pin_label(library, pinned)
            if not players.unpin(pinned.pin, player):
                raise TonewheelError(f"{label} has no such pin.")
            output.result(f"Unpinned {label}.", kind=pinned.pin.kind, label=label)
        else:
            players.update_pins(library)
            pinned = resolve_pin(library, pin_for(library, what, album=album))
            label = pin_label(library, pinned)
            if not (count := len(pinned.members)):
                cause = "".join(f" Cause: {problem}." for problem in pinned.problems)
                raise TonewheelError(f"None of the tracks in {label} is in the library.{cause}")
            players.pin(pinned.pin, player)
            for problem in pinned.problems:
                output.note(f"{label}: {problem}.")
            line = f"Pinned {label}. Tracks: {count:,}."
            output.result(line, kind=pinned.pin.kind, label=label, tracks=count)


def _find_pin(
    library: Library, pins: dict[Pin, ResolvedPin], text: str, album: bool
) -> ResolvedPin:
    """Find the pin that `text` names. Its music may be gone, so the pins' labels count too."""
    wanted = None
    with suppress(TonewheelError):
        wanted = pin_for(library, text, album=album)
    for stored, pinned in pins.items():
        if wanted in (stored, pinned.pin):
            return pinned
    for pinned in pins.values():  # a part's pin may stand for its whole file
        is_one_track = pinned.pin.kind == "track" and len(pinned.tracks) == 1
        if is_one_track and wanted == Pin("track", str(pinned.tracks[0])):
            return pinned
    labels = [(fold(pin_label(library, p)), p) for p in pins.values()]
    exact = {p.pin: p for label, p in labels if label == fold(text)}
    words = [fold(word) for word in text.split()]
    kind = "album" if album else "track"
    near = {
        p.pin: p for label, p in labels if p.pin.kind == kind and all(w in label for w in words)
    }
    # Words that name other music exactly must not take away a pin that only resembles it.
    found = list((exact or (near if words and not wanted else {})).values())
    if len(found) > 1:
        names = "; ".join(pin_label(library, pinned) for pinned in found)
        raise TonewheelError(f"Several pins match '{text}': {names}. Give more words.")
    return found[0] if found else resolve_pin(library, pin_for(library, text, album=album))


@click.group(invoke_without_command=True)
@in_home
def players_command(home: Home, output: Output) -> None:
    """List the players that sync with this home."""
    from tonewheel.sync.lan.access import Access

    with PlayerStore(home) as players, Access(home) as access:
        if not players.all():
            output.note("There are no players yet. Run 'tonewheel-sync run TARGET'.")
        for player in players.all():
            sizes = players.copies(player.id).values()
            when = player.synced and time.strftime("%Y-%m-%d %H:%M", time.localtime(player.synced))
            paired = player.id in access.paired()
            output.result(
                f"{player.name}: {len(sizes):,} tracks, {sum(sizes) / 1e6:,.0f} MB, "
                f"last synced {when or 'never'}{', paired' if paired else ''}"
                f"{', sync unfinished' if player.unfinished else ''}",
                name=player.name,
                id=player.id,
                tracks=len(sizes),
                size=sum(sizes),
                synced=player.synced,
                unfinished=player.unfinished,
                paired=paired,
                target=player.target,
                wishes=player.options.remembered(),
            )


@players_command.command()
@click.argument("name")
@in_home
def revoke_command(home: Home, output: Output, name: str) -> None:
    """End a player's access over the LAN."""
    from tonewheel.sync.lan.access import Access

    with PlayerStore(home) as players, Access(home, write=True) as access:
        player = players.named(name)
        state = "is no longer" if access.revoke(player.id) else "was not"
    output.result(f"{player.name} {state} paired.", name=player.name)


@players_command.command()
@click.argument("name")
@in_home
def forget_command(home: Home, output: Output, name: str) -> None:
    """Drop a player with its pins and its access. Its listening then counts for every player."""
    from tonewheel.sync.lan.access import Access

    with PlayerStore(home, write=True) as players, Access(home, write=True) as access:
        player = players.named(name)
        access.revoke(player.id)
        players.forget(player.id)
    output.result(f"Forgot {player.name}.", name=player.name)
