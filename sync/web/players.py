"""The players' pages: what each holds, and what a sync would change.

With the card plugged in, both come from the card. Without it, they come from the last sync.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tonewheel.device.delivery.copies import Ledger
from tonewheel.device.delivery.inventory import take_inventory
from tonewheel.device.delivery.manifest import REASONS, Choice
from tonewheel.device.errors import TonewheelError, has_extra
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.lookup import search_tracks
from tonewheel.device.text import fold, printable
from tonewheel.sync.refresh.history import skip_rates
from tonewheel.sync.refresh.pins import pin_label
from tonewheel.sync.refresh.plan import make_plan
from tonewheel.sync.refresh.players import EVERY_PLAYER, KnownPlayer, Pin, PlayerStore
from tonewheel.sync.web.collection import (
    HomeCache,
    Missing,
    Record,
    file_version,
    missing_at_home,
    paging,
    store_version,
)

PAGE = 30
_MOST_FOUND = 300
_REASONS = REASONS | {"own": "copied by hand", "": "not on this player"}


class _Contents(NamedTuple):
    card: Home | None
    """The card that they were read from, if it is plugged in."""
    copies: dict[int, int]
    own: list[int]


class _Changes(NamedTuple):
    added: list[Choice]
    removed: list[Choice]
    kept: int
    notes: list[str]


def all_players(collection: HomeCache) -> Record:
    with PlayerStore(collection.home) as players:
        if not (listed := players.all()):
            raise missing_at_home(
                "No player has synced with this home yet.",
                "tonewheel-sync run TARGET",
                "tonewheel-sync pair",
            )
        return {"players": [_summary(player, _contents(players, player)) for player in listed]}


def find_player(home: Home, text: str) -> KnownPlayer:
    with PlayerStore(home) as players:
        try:
            return players.named(text)
        except TonewheelError:
            raise Missing(f"No player is called '{text}'.", "tonewheel-sync players") from None


def card_of(player: KnownPlayer) -> Home | None:
    """Return the player's card if it is in its place. Cards share mount points, so check whose."""
    if player.target:
        card = Home(player.target, read_only=True)
        with suppress(TonewheelError, OSError), Ledger(card) as ledger:
            if ledger.path.exists() and ledger.player == player.id:
                return card
    return None


def mark(collection: HomeCache) -> object:
    """Return a value that changes with the players' records and their cards. It opens no card."""

    def targets() -> list[Path]:
        with suppress(TonewheelError), PlayerStore(collection.home) as players:
            return [player.target for player in players.all() if player.target]
        return []

    version = store_version(collection.home, PlayerStore)
    return version, [_card_version(Home(t)) for t in collection.cached("cards", version, targets)]


def player_page(collection: HomeCache, player: KnownPlayer, skip: int, text: str) -> Record:
    """List the player's tracks or, with `text`, all tracks that match, held or not."""
    with PlayerStore(collection.home) as players, Library(collection.home) as library:
        contents, placements = _contents(players, player), players.placements(player.id)
        reasons = dict.fromkeys(contents.own, "own") | {
            track: placements[track].why if track in placements else "room"
            for track in contents.copies
        }
        listed = collection.cached(
            f"held {player.id}",
            (library.revision, reasons),
            lambda: _by_name(library, (Choice(*each) for each in reasons.items())),
        )
        unknown = len(reasons) - len(listed)
        found = search_tracks(library, text, _MOST_FOUND + 1) if text.strip() else None
        if found is not None:
            listed = [Choice(track.id, reasons.get(track.id, "")) for track in found[:_MOST_FOUND]]
        shared = {pinned.pin for pinned in players.resolved_pins(library, EVERY_PLAYER)}
        pins = [
            {
                "kind": pinned.pin.kind,
                "key": printable(pinned.pin.key),
                "label": printable(pin_label(library, pinned)),
                "shared": pinned.pin in shared,
            }
            for pinned in players.resolved_pins(library, player.id)
        ]
        return _summary(player, contents) | {
            "pins": sorted(pins, key=lambda pin: fold(str(pin["label"]))),
            "text": text,
            "listed": _listed(collection, player, listed, skip),
            "unknown": unknown,
            "more": len(found or ()) > _MOST_FOUND,
        }


def forecast(collection: HomeCache, player: KnownPlayer, skip: int, *, is_syncing: bool) -> Record:
    """Return what the next sync would change. The plan is cached, since it reads everything."""
    home = collection.home
    # Requests that wait here all see the latest state, so a run of clicks needs only two plans.
    with collection.lock("planning"), Library(home) as library, PlayerStore(home) as players:
        contents, heard = _contents(players, player), store_version(home, History)
        pins, placements = players.pins(player.id), players.placements(player.id)
        files = [home.settings_file, *(Path(pin.key) for pin in pins if pin.kind == "playlist")]
        revisions = (library.revision, collection.wheel_version, heard, *map(file_version, files))
        gone = (track for track in players.departures(player.id) if track not in contents.copies)
        went = _by_name(library, (Choice(t, placements[t].why) for t in gone if t in placements))
        card = contents.card if has_extra("home") and not is_syncing else None
        state = (player, contents, pins, revisions, card and _card_version(card))
        changes = collection.cached(
            f"forecast {player.id}", state, lambda: _changes(home, player, card)
        )
        weeks = collection.cached(
            f"weeks {player.id}", (player, heard), lambda: skip_rates(home, player)
        )
    return {
        "id": player.id,
        "name": player.name,
        "card": card is not None,
        "syncing": is_syncing,
        "added": _listed(collection, player, changes.added, skip),
        "removed": _listed(collection, player, changes.removed, skip),
        "kept": changes.kept,
        "went": _listed(collection, player, went, skip),
        "notes": list(map(printable, changes.notes)),
        "weeks": [week._asdict() for week in weeks],
    }


def bans(collection: HomeCache, skip: int) -> Record:
    with History(collection.home) as history, Library(collection.home) as library:
        banned = _by_name(library, (Choice(track, "banned") for track in history.banned()))
    tracks = collection.records_by_id(choice.track for choice in banned[skip : skip + PAGE])
    return {"listed": _paged(tracks, len(banned), skip)}


def set_pin(collection: HomeCache, player: KnownPlayer, pin: Pin, pinned: bool) -> None:
    """Pin a track or remove a pin. A pin that is for every player is removed for all."""
    if pinned and not (pin.kind == "track" and pin.key.isdecimal()):
        raise TonewheelError("Pin albums and playlists with 'tonewheel-sync pin'.")
    with PlayerStore(collection.home, write=True) as players, Library(collection.home) as library:
        if pinned:
            players.pin(Pin("track", str(collection.track(int(pin.key[:18])).id)), player.id)
            return
        for owner in (EVERY_PLAYER, player.id):
            for each in players.resolved_pins(library, owner):
                if Pin(each.pin.kind, printable(each.pin.key)) == pin:
                    players.unpin(each.pin, owner)


def _contents(players: PlayerStore, player: KnownPlayer) -> _Contents:
    if card := card_of(player):
        with suppress(TonewheelError, OSError):  # pulled just now
            held = take_inventory(card)
            return _Contents(card, {copy.track: copy.size for copy in held.copies}, held.own)
    return _Contents(None, players.copies(player.id), players.own_tracks(player.id))


def _card_version(card: Home) -> list[str]:
    return [store_version(card, store) for store in (Ledger, History, Library)]


def _changes(home: Home, player: KnownPlayer, card: Home | None) -> _Changes:
    if card:
        from tonewheel.sync.refresh.run import sync_card  # it needs the [home] extra

        report = sync_card(home, card.path, dry_run=True)
        added, removed = (
            [Choice(change.track.id, change.why) for change in changes]
            for changes in (report.added, report.removed)
        )
        found = _Changes(added, removed, report.kept, report.problems)
    else:
        plan = make_plan(home, player)
        found = _Changes(plan.added, plan.removed, len(plan.kept), plan.notes)
    with Library(home) as library:
        added, removed = (_by_name(library, each, keep_unknown=True) for each in found[:2])
    return found._replace(added=added, removed=removed)


def _by_name(
    library: Library, choices: Iterable[Choice], *, keep_unknown: bool = False
) -> list[Choice]:
    """Sort by artist, album and number. Tracks that the library lacks go last, or are dropped."""
    by_id = {choice.track: choice for choice in choices}
    rows = library.columns("main_artist", "album", "disc", "number", "title", "id", ids=[*by_id])
    key_of = cache(fold)  # artists and albums repeat
    keys = sorted(
        (
            key_of(artist or ""),
            key_of(album or ""),
            disc or 0,
            number or 0,
            fold(title or ""),
            track,
        )
        for artist, album, disc, number, title, track in rows
    )
    known = [by_id.pop(key[-1]) for key in keys]
    return [*known, *by_id.values()] if keep_unknown else known


def _summary(player: KnownPlayer, contents: _Contents) -> Record:
    return {
        "id": player.id,
        "name": player.name,
        "target": player.target and printable(player.target),
        "card": contents.card is not None,
        "synced": player.synced,
        "unfinished": player.unfinished,
        "wishes": player.options.remembered(),
        "tracks": len(contents.copies),
        "own": len(contents.own),
        "size": sum(contents.copies.values()),
    }


def _listed(
    collection: HomeCache, player: KnownPlayer, choices: Sequence[Choice], skip: int
) -> Record:
    reasons = {choice.track: choice.why for choice in choices[skip : skip + PAGE]}
    with PlayerStore(collection.home) as players, History(collection.home) as history:
        pins, banned = players.pins(player.id), history.banned()
    tracks = [
        track
        | {
            "why": _REASONS.get(reasons[track["id"]], reasons[track["id"]]),
            "pinned": Pin("track", str(track["id"])) in pins,
            "banned": track["id"] in banned,
        }
        for track in collection.records_by_id(reasons)
    ]
    return _paged(tracks, len(choices), skip)


def _paged(tracks: list[Record], count: int, skip: int) -> Record:
    return {"count": count, **paging(count, skip, PAGE), "tracks": tracks}
