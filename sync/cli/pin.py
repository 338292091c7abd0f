from contextlib import suppress

import click

from tonewheel.device.cli._frame import in_home
from tonewheel.device.cli._output import Output
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.text import fold
from tonewheel.sync.refresh.pins import Pin, Pinned, follow, pin_for, pin_label
from tonewheel.sync.refresh.players import EVERY_PLAYER, PlayerStore


@click.command()
@click.argument("what", required=False)
@click.option("--album", is_flag=True, help="The whole album.")
@click.option("--player", "name", help="Only for this player.")
@click.option("--remove", is_flag=True, help="Take the pin away.")
@in_home
def command(
    home: Home, output: Output, what: str | None, album: bool, name: str | None, remove: bool
) -> None:
    """Keep WHAT on the players: a track, by its path or by words, or an M3U playlist.

    Without WHAT, list the pins.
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
            return
        if remove:
            pinned = _to_remove(library, followed, what, album)
            label = pin_label(library, pinned)
            if not players.unpin(pinned.pin, player):
                raise TonewheelError(f"{label} has no such pin.")
            output.result(f"Unpinned {label}.", kind=pinned.pin.kind, label=label)
        else:
            players.follow_pins(library)
            pinned = follow(library, pin_for(library, what, album=album))
            label = pin_label(library, pinned)
            if not (count := len(pinned.members)):
                cause = "".join(f" Cause: {problem}." for problem in pinned.problems)
                raise TonewheelError(f"None of the tracks in {label} is in the library.{cause}")
            players.pin(pinned.pin, player)
            for problem in pinned.problems:
                output.note(f"{label}: {problem}.")
            line = f"Pinned {label}. Tracks: {count:,}."
            output.result(line, kind=pinned.pin.kind, label=label, tracks=count)


def _to_remove(library: Library, pins: dict[Pin, Pinned], text: str, album: bool) -> Pinned:
    """The library may have lost a pin's music, so words are matched with the pins' labels too."""
    wanted = None
    with suppress(TonewheelError):
        wanted = pin_for(library, text, album=album)
    for stored, pinned in pins.items():
        if wanted in (stored, pinned.pin):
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
    return found[0] if found else follow(library, pin_for(library, text, album=album))
