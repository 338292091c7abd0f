"""The one planner: for a card, for the LAN, for a dry run and for a player that is away."""

import math
import time
import zlib
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from tonewheel.device.delivery.manifest import UNWANTED, Asked, Choice, Inventory
from tonewheel.device.delivery.receive import spare_bytes
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import Event
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.sync_settings import sync_settings
from tonewheel.device.taste import TrackHistory
from tonewheel.device.text import printable
from tonewheel.sync.refresh.choosing import Chooser, Situation
from tonewheel.sync.refresh.collection import OVERHEAD, Amount, read_candidates
from tonewheel.sync.refresh.heard import read_player_history
from tonewheel.sync.refresh.pins import Pinned, named, pin_label
from tonewheel.sync.refresh.players import KnownPlayer, PlayerStore, Stay

_NAMED = 10


@dataclass(frozen=True)
class Plan:
    player: KnownPlayer
    """As it will be remembered."""
    added: list[Choice]
    """The most wanted first."""
    removed: list[Choice]
    """Those that go in any case come first."""
    kept: list[Choice]
    notes: list[str]
    playlists: dict[str, list[int]]
    verdicts: list[Event]
    own: list[int]
    stays: list[Stay]
    """Those that change."""


def make_plan(
    home: Home,
    player: KnownPlayer,
    inventory: Inventory | None = None,
    *,
    asked: Asked = Asked(),  # noqa: B008
    uncollected: Sequence[Event] = (),
    absent_roots: Container[int] = (),
) -> Plan:
    """Writes nothing. With no inventory, the player is taken to be as the last sync left it.

    A dry run tells what it can't store: the `uncollected` events, and the `absent_roots`.
    """
    settings = sync_settings(home)
    with PlayerStore(home) as players, Library(home) as library:
        stored = players.stays(player.id)
        if inventory:
            copies, own = {copy.track: copy.size for copy in inventory.copies}, inventory.own
            player = replace(player, room=_room(player, inventory))
        else:
            copies = players.copies(player.id)
            own = players.own_tracks(player.id)
        others = set() if settings.shared_taste else players.other_runs(player.id)
        heard = read_player_history(home, others, uncollected)
        collection = read_candidates(library, player.wishes, absent_roots)
        followed = players.pinned(library)
        pins = [followed[pin] for pin in players.pins(player.id) if pin in followed]
        labels = [pin_label(library, pin) for pin in pins]
        pinned = [track for pin in pins for track in pin.tracks]
        notes = []
        orphans = copies.keys() - set(collection.ids[collection.rows(copies)].tolist())
        if inventory and not stored and asked.size is None:
            _check_budget_known(player, inventory.is_ledger_lost or len(orphans) < len(copies))
        protected = set(pinned) - heard.banned
        if folder := _absent_source(library, orphans, absent_roots):
            notes.append(f"{folder} is not there, so nothing is removed.")
        elif (unpinned := orphans - protected) and not asked.prune:
            notes += _orphan_notes(library, unpinned)
        staying = set(copies) if folder else orphans & protected if asked.prune else orphans

    # The copies have the room that they take, however full the card is otherwise.
    rows = collection.rows(copies)
    planned = dict(zip(collection.ids[rows].tolist(), collection.sizes[rows].tolist(), strict=True))
    taken = Amount.of((copies | planned).values())
    asked_size = player.wishes.size or 0
    if is_full := taken.room > player.room:
        notes.append("The card has no room for more music.")
        player = replace(player, room=int(taken.room))
    elif not player.room or asked_size > player.room + spare_bytes(asked_size):
        notes.append(f"The card has room for only {player.room / 1e6:,.0f} MB of music.")

    listening = TrackHistory.of(heard.events, collection.ids, heard.liked, heard.banned)
    # A copy that home has no record of, as after a restored backup, counts as just arrived.
    strangers = {t: Stay(t, True, "room", listening.total, 0, copies[t]) for t in copies}
    situation = Situation(
        collection=collection,
        listening=listening,
        stays=strangers | stored,
        new_listens=max(0, listening.total - player.listens),
        pinned=pinned,
        liked=heard.liked,
        banned=heard.banned,
        own=own,
        fixed={track: copies[track] for track in staying},
        budget=Amount(
            player.wishes.tracks or math.inf, player.wishes.size or math.inf, player.room
        ),
        explore=settings.explore,
        seed=zlib.crc32(player.name.encode()),  # a dry run knows a new player's name, not its ID
    )
    stays = _next_stays(situation)
    is_replacing = any(stay.held and track not in copies for track, stay in stays.items())
    if is_full and not is_replacing and taken.within(situation.budget):
        # Such as the tracks of an album that has no room to be whole.
        for track in copies:
            if not stays[track].held and stays[track].why not in UNWANTED:
                stays[track] = situation.stays[track]._replace(held=True, why="room")
    held = [Choice(stay.track, stay.why) for stay in stays.values() if stay.held]
    if inventory and not held:
        _check_budget(situation)
    leaving = [stays[track] for track in copies if not stays[track].held]
    notes += _pin_notes(situation, held, pins, labels)
    leaving.sort(key=lambda stay: stay.why not in UNWANTED)
    return Plan(
        player=replace(player, listens=listening.total),
        added=[choice for choice in held if choice.track not in copies],
        removed=[Choice(stay.track, stay.why) for stay in leaving],
        kept=[choice for choice in held if choice.track in copies],
        notes=notes,
        playlists=_playlists(held, pins),
        verdicts=heard.verdicts,
        own=own,
        stays=[stay for stay in stays.values() if stay != stored.get(stay.track)],
    )


def commit_plan(home: Home, plan: Plan, inventory: Inventory | None = None) -> None:
    """Before anything is sent, so that a sync that is cut short goes on with the same choice.

    The player holds its `inventory` until it confirms more. With none, the plan counts as done.
    """
    with PlayerStore(home, write=True) as players, players.transaction():
        players.save_stays(plan.player.id, plan.stays)
        players.save_own_tracks(plan.player.id, plan.own)
        if inventory:
            player = replace(plan.player, unfinished=True)
            sizes = {copy.track: copy.size for copy in inventory.copies}
        else:
            player = replace(plan.player, synced=time.time(), unfinished=False)
            sizes = {s.track: s.size for s in players.stays(player.id).values() if s.held}
        players.save(player)
        players.save_copies(player.id, sizes)


def _next_stays(situation: Situation) -> dict[int, Stay]:
    """The held ones come first, and the most wanted first among them."""
    chooser, collection = Chooser(situation), situation.collection
    now, old = situation.listening.total, situation.stays
    stays = {}
    for track in situation.fixed:
        stay = old[track]
        stays[track] = stay if stay.held else stay._replace(held=True, why="room")
    for row, why in chooser.choose().items():
        track, size = int(collection.ids[row]), int(collection.sizes[row])
        arrival = Stay(track, True, why, now, int(chooser.heard[row]), size)
        is_held = track in old and old[track].held
        stays[track] = old[track]._replace(why=why, size=size) if is_held else arrival
    going = [track for track, stay in old.items() if stay.held and track not in stays]
    rows = collection.rows(going)
    reasons = dict(zip(collection.ids[rows].tolist(), map(chooser.why_not, rows), strict=True))
    for track in going:
        stays[track] = old[track]._replace(held=False, why=reasons.get(track, "orphan"), since=now)
    return stays | {track: stay for track, stay in old.items() if track not in stays}


def _room(player: KnownPlayer, inventory: Inventory) -> int:
    """As last time unless much has changed, so that a growing history moves no music."""
    spare = spare_bytes(inventory.capacity)
    room = max(0, inventory.free + sum(copy.size for copy in inventory.copies) - spare)
    explained = OVERHEAD * len(inventory.copies)
    is_steady = -spare / 2 - explained < room - player.room < spare / 2
    return player.room if player.room and is_steady else room


def _absent_source(library: Library, orphans: set[int], absent: Container[int]) -> Path | None:
    """A music folder that copies came from, and that has no music now."""
    for root in {root for (root,) in library.columns("root", ids=list(orphans))}:
        if root in absent or not library.folders.has_tracks(root):
            return library.folders.roots[root]
    return None


def _orphan_notes(library: Library, orphans: set[int]) -> list[str]:
    lost = list(library.tracks(orphans))
    notes = [f"Gone at home, and kept on the player: {track.path}" for track in lost[:_NAMED]]
    if unknown := len(orphans) - len(lost):
        notes.append(f"Copies from another home, or from a folder that was given up: {unknown:,}.")
    return [*notes, f"Copies with no source here: {len(orphans):,}. --prune removes them."]


def _check_budget_known(player: KnownPlayer, has_synced: bool) -> None:
    """A card that has synced before, and that home has no record of, must not be filled up."""
    if has_synced and not (player.wishes.size or player.wishes.tracks):
        raise TonewheelError(
            f"'{player.name}' has synced before, but its budget is not on record here. "
            "Give --size or --tracks, or --size auto to fill the card."
        )


def _check_budget(situation: Situation) -> None:
    """For a plan that holds nothing. A slip of the unit must not empty the player."""
    unlimited = replace(situation, budget=situation.budget._replace(tracks=math.inf, size=math.inf))
    if Chooser(unlimited).choose():
        raise TonewheelError(
            "No track or whole album fits the budget, so the player keeps its music. "
            "Give a larger --size or --tracks."
        )


def _pin_notes(
    situation: Situation, held: Sequence[Choice], pins: Sequence[Pinned], labels: Sequence[str]
) -> Iterator[str]:
    """A line for each reason why a pin is not met."""
    unmet = _unmet(situation, {choice.track for choice in held})
    for pinned, label in zip(pins, labels, strict=True):
        tracks = defaultdict(list)
        for member in pinned.members:
            if reason := unmet.get(member.track):
                tracks[reason].append(member.label)
        is_track = pinned.pin.kind == "track"
        problems = pinned.problems + [r if is_track else named(r, tracks[r]) for r in tracks]
        if not pinned.members and not problems:
            problems = ["missing at home" if pinned.pin.kind == "album" else "the list is empty"]
        yield from (f"Pinned {pinned.pin.kind} {label}: {problem}." for problem in problems)


def _unmet(situation: Situation, held: set[int]) -> dict[int, str]:
    """The pinned tracks that the player won't have, or that home can't send again, and why."""
    collection, pinned = situation.collection, set(situation.pinned)
    twins = collection.ids[collection.with_duplicates(collection.mask(situation.banned))]
    banned = situation.banned | set(twins.tolist())
    rows = collection.rows(pinned)
    row_of = dict(zip(collection.ids[rows].tolist(), rows.tolist(), strict=True))
    # Only other pins, and the copies that must stay, come before a pin.
    met = collection.sizes[collection.rows(pinned & held - situation.fixed.keys())]
    used = Amount.of([*situation.fixed.values(), *met.tolist()])
    budget = situation.budget._replace(room=math.inf)
    reasons = {}
    for track in pinned - set(situation.own):
        if track in banned and track not in held:
            reasons[track] = "banned"
        elif track not in row_of:
            stays = ", and the player keeps its copy" if track in held else ""
            reasons[track] = f"missing at home{stays}"
        elif track not in held:
            album = collection.albums[row_of[track]]
            wanted = collection.sizes[collection.albums == album if album else [row_of[track]]]
            fits = used.plus(Amount.of(wanted.tolist())).within(budget)
            reasons[track] = "no room on the card" if fits else "over the budget"
    return reasons


def _playlists(held: Sequence[Choice], pins: Sequence[Pinned]) -> dict[str, list[int]]:
    names = {"Favourites": ("liked", "favourite"), "For you": ("taste",), "Explore": ("explore",)}
    lists = {name: sorted(c.track for c in held if c.why in why) for name, why in names.items()}
    for pinned in pins:
        if pinned.pin.kind == "playlist":
            lists[f"Pinned {printable(PurePath(pinned.pin.key).stem)}"] = pinned.tracks
    return lists
