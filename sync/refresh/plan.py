"""Plan a sync: for a card, for the LAN, for a dry run or for a player that is away."""

import math
import time
import zlib
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from tonewheel.device.delivery.handover import missing_verdicts
from tonewheel.device.delivery.manifest import UNWANTED, Asked, Choice, Inventory
from tonewheel.device.delivery.receive import spare_bytes
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.log import Event
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.playlist import PINNED
from tonewheel.device.sync_settings import sync_settings
from tonewheel.device.text import printable
from tonewheel.sync.refresh.candidates import OVERHEAD, Footprint, read_candidates
from tonewheel.sync.refresh.choosing import Chooser, PlanInputs
from tonewheel.sync.refresh.history import read_player_history
from tonewheel.sync.refresh.pins import ResolvedPin, pin_label, with_labels
from tonewheel.sync.refresh.players import KnownPlayer, Placement, PlayerStore

FOR_YOU = ("taste", "again")
"""The reasons that put a track in the playlist "For you"."""
_MOST_NAMED = 10


@dataclass(frozen=True)
class Plan:
    player: KnownPlayer
    """The player as it will be remembered."""
    added: list[Choice]
    """The new tracks, the most wanted first."""
    removed: list[Choice]
    """The leaving copies. Those that go in any case come first."""
    kept: list[Choice]
    notes: list[str]
    playlists: dict[str, list[int]]
    verdicts: list[Event]
    own: list[int]
    placements: list[Placement]
    """The placements that change."""


def make_plan(
    home: Home,
    player: KnownPlayer,
    inventory: Inventory | None = None,
    *,
    asked: Asked = Asked(),  # noqa: B008
    known_verdicts: Mapping[int, int] | None = None,
    uncollected: Home | None = None,
    absent_roots: Container[int] = (),
) -> Plan:
    """Plan a sync without writing. With no inventory, the player is as the last sync left it.

    With the checksums of the player's `known_verdicts`, the plan lists those that it lacks.
    A dry run passes in what it can't store: a home with the `uncollected` events, and the
    `absent_roots`.
    """
    settings, options = sync_settings(home), player.options
    with PlayerStore(home) as players, Library(home) as library:
        stored = players.placements(player.id)
        if inventory:
            copies, own = {copy.track: copy.size for copy in inventory.copies}, inventory.own
            player = replace(player, room=_room(player, inventory))
        else:
            copies, own = players.copies(player.id), players.own_tracks(player.id)
        others = () if settings.shared_taste else players.other_runs(player.id)
        candidates = read_candidates(library, options, absent_roots)
        history = read_player_history(home, candidates.ids, others, uncollected)
        pins = players.resolved_pins(library, player.id)
        labels = [pin_label(library, pin) for pin in pins]
        pinned = [track for pin in pins for track in pin.tracks]
        notes, row_of = [], candidates.row_of(copies)
        orphans = copies.keys() - row_of.keys()
        if inventory and not stored and asked.size is None:
            _check_budget_known(player, inventory.is_ledger_lost or len(orphans) < len(copies))
        protected = set(pinned) - history.banned
        if folder := _absent_source(library, orphans, absent_roots):
            notes.append(f"{folder} is not there, so nothing is removed.")
        elif (unpinned := orphans - protected) and not asked.prune:
            notes += _orphan_notes(library, unpinned)
        staying = set(copies) if folder else orphans & protected if asked.prune else orphans

    # The copies keep the room that they take, however full the card is otherwise.
    planned = {track: int(candidates.sizes[row]) for track, row in row_of.items()}
    taken = Footprint.of((copies | planned).values())
    asked_size = options.size or 0
    if is_full := taken.room > player.room:
        notes.append("The card has no room for more music.")
        player = replace(player, room=int(taken.room))
    elif not player.room or asked_size > player.room + spare_bytes(asked_size):
        notes.append(f"The card has room for only {player.room / 1e6:,.0f} MB of music.")

    listening = history.listening
    # A copy with no record here, as after a restored backup, counts as just arrived.
    unrecorded = {t: Placement(t, True, "room", listening.total, 0, copies[t]) for t in copies}
    inputs = PlanInputs(
        candidates=candidates,
        listening=listening,
        placements=unrecorded | stored,
        new_listens=max(0, listening.total - player.listens),
        pinned=pinned,
        liked=history.liked,
        banned=history.banned,
        own=own,
        fixed={track: copies[track] for track in staying},
        budget=Footprint(options.tracks or math.inf, options.size or math.inf, player.room),
        explore=settings.explore,
        seed=zlib.crc32(player.name.encode()),  # a dry run knows a new player's name, not its ID
    )
    placements = _next_placements(inputs)
    is_replacing = any(placements[track].held for track in placements.keys() - copies.keys())
    if is_full and not is_replacing and taken.within(inputs.budget):
        # A full card keeps what it has, such as part of an album that has no room to be whole.
        for track in copies:
            if not placements[track].held and placements[track].why not in UNWANTED:
                placements[track] = inputs.placements[track]._replace(held=True, why="room")
    held = [Choice(track, each.why) for track, each in placements.items() if each.held]
    if inventory and not held:
        _check_budget(inputs)
    removed = [Choice(t, placements[t].why) for t in copies if not placements[t].held]
    notes += _pin_notes(inputs, held, pins, labels)
    return Plan(
        player=replace(player, listens=listening.total),
        added=[choice for choice in held if choice.track not in copies],
        removed=sorted(removed, key=lambda choice: choice.why not in UNWANTED),
        kept=[choice for choice in held if choice.track in copies],
        notes=notes,
        playlists=_playlists(held, pins),
        verdicts=missing_verdicts(history.verdicts, known_verdicts or {}),
        own=own,
        placements=[each for track, each in placements.items() if each != stored.get(track)],
    )


def commit_plan(home: Home, plan: Plan, inventory: Inventory | None = None) -> None:
    """Store a plan before anything is sent, so that an interrupted sync resumes the same one.

    The player holds its `inventory` until it confirms more. With none, the plan counts as done.
    """
    with PlayerStore(home, write=True) as players, players.transaction():
        players.save_placements(plan.player.id, plan.placements)
        players.save_own_tracks(plan.player.id, plan.own)
        if inventory:
            player = replace(plan.player, unfinished=True)
            sizes = {copy.track: copy.size for copy in inventory.copies}
        else:
            player = replace(plan.player, synced=time.time(), unfinished=False)
            sizes = {p.track: p.size for p in players.placements(player.id).values() if p.held}
        players.save(player)
        players.save_copies(player.id, sizes)
        if not plan.player.unfinished:
            players.clear_departures(player.id)


def _next_placements(inputs: PlanInputs) -> dict[int, Placement]:
    """Return all tracks' new placements. The held ones come first, the most wanted first."""
    chooser, candidates = Chooser(inputs), inputs.candidates
    now, old = inputs.listening.total, inputs.placements
    new = {}
    for track in inputs.fixed:
        new[track] = old[track] if old[track].held else old[track]._replace(held=True, why="room")
    for row, why in chooser.choose().items():
        track, size = int(candidates.ids[row]), int(candidates.sizes[row])
        arrival = Placement(track, True, why, now, int(chooser.listens[row]), size)
        # A track that is brought back starts a new stay, even if it never left.
        is_back = why == "again" and track in old and old[track].listens < arrival.listens
        is_held = track in old and old[track].held and not is_back
        new[track] = old[track]._replace(why=why, size=size) if is_held else arrival
    going = [track for track in old if old[track].held and track not in new]
    reasons = {track: chooser.why_removed(row) for track, row in candidates.row_of(going).items()}
    for track in going:
        new[track] = old[track]._replace(held=False, why=reasons.get(track, "orphan"), since=now)
    return new | {track: old[track] for track in old if track not in new}


def _room(player: KnownPlayer, inventory: Inventory) -> int:
    """Return the bytes for our music. Small changes are ignored, so a growing log moves none."""
    spare = spare_bytes(inventory.capacity)
    room = max(0, inventory.free + sum(copy.size for copy in inventory.copies) - spare)
    explained = OVERHEAD * len(inventory.copies)
    is_steady = -spare / 2 - explained < room - player.room < spare / 2
    return player.room if player.room and is_steady else room


def _absent_source(library: Library, orphans: set[int], absent: Container[int]) -> Path | None:
    """Return a music folder that copies came from and that has no music now, if any."""
    for root in {root for (root,) in library.columns("root", ids=list(orphans))}:
        if root in absent or not library.folders.has_tracks(root):
            return library.folders.roots[root]
    return None


def _orphan_notes(library: Library, orphans: set[int]) -> list[str]:
    lost = list(library.tracks(orphans))
    notes = [f"Gone from the collection, kept on the player: {t.path}" for t in lost[:_MOST_NAMED]]
    if unknown := len(orphans) - len(lost):
        notes.append(f"Copies from another home, or from a folder that was given up: {unknown:,}.")
    return [*notes, f"Copies with no source here: {len(orphans):,}. --prune removes them."]


def _check_budget_known(player: KnownPlayer, has_synced: bool) -> None:
    """Refuse to fill up a card that has synced before but has no budget on record."""
    if has_synced and not (player.options.size or player.options.tracks):
        raise TonewheelError(
            f"'{player.name}' has synced before, but its budget is not on record here. "
            "Give --size or --tracks, or --size auto to fill the card."
        )


def _check_budget(inputs: PlanInputs) -> None:
    """Refuse a budget that nothing fits, so that a mistyped unit can't empty the player."""
    unlimited = replace(inputs, budget=inputs.budget._replace(tracks=math.inf, size=math.inf))
    if Chooser(unlimited).choose():
        raise TonewheelError(
            "No track or whole album fits the budget, so the player keeps its music. "
            "Give a larger --size or --tracks."
        )


def _pin_notes(
    inputs: PlanInputs, held: Sequence[Choice], pins: Sequence[ResolvedPin], labels: Sequence[str]
) -> Iterator[str]:
    """Yield a line for each reason why a pin is not met."""
    unmet = _unmet(inputs, {choice.track for choice in held})
    for pinned, label in zip(pins, labels, strict=True):
        tracks = defaultdict(list)
        for member in pinned.members:
            if reason := unmet.get(member.track):
                tracks[reason].append(member.label)
        is_track = pinned.pin.kind == "track"
        problems = pinned.problems + [r if is_track else with_labels(r, tracks[r]) for r in tracks]
        if not pinned.members and not problems:
            problems = ["its files are gone" if pinned.pin.kind == "album" else "the list is empty"]
        yield from (f"Pinned {pinned.pin.kind} {label}: {problem}." for problem in problems)


def _unmet(inputs: PlanInputs, held: set[int]) -> dict[int, str]:
    """Return why each pinned track won't be on the player, or can't be sent again."""
    candidates, pinned = inputs.candidates, set(inputs.pinned)
    duplicates = candidates.ids[candidates.with_duplicates(candidates.mask(inputs.banned))]
    banned = inputs.banned | set(duplicates.tolist())
    row_of = candidates.row_of(pinned)
    # Only other pins, and the copies that must stay, come before a pin.
    met = candidates.sizes[candidates.rows(pinned & held - inputs.fixed.keys())]
    used = Footprint.of([*inputs.fixed.values(), *met.tolist()])
    budget = inputs.budget._replace(room=math.inf)
    reasons = {}
    for track in pinned - set(inputs.own):
        if track in banned and track not in held:
            reasons[track] = "banned"
        elif track not in row_of:
            kept = ", and the player keeps its copy" if track in held else ""
            reasons[track] = f"its file is gone{kept}"
        elif track not in held:
            album = candidates.albums[row_of[track]]
            wanted = candidates.sizes[candidates.albums == album if album else [row_of[track]]]
            fits = used.plus(Footprint.of(wanted.tolist())).within(budget)
            reasons[track] = "no room on the card" if fits else "over the budget"
    return reasons


def _playlists(held: Sequence[Choice], pins: Sequence[ResolvedPin]) -> dict[str, list[int]]:
    names = {
        "Favourites": ("liked", "favourite"),
        "For you": FOR_YOU,
        "Explore": ("explore",),
    }
    lists = {name: sorted(c.track for c in held if c.why in why) for name, why in names.items()}
    for pinned in pins:
        if pinned.pin.kind == "playlist":
            lists[PINNED + printable(PurePath(pinned.pin.key).stem)] = pinned.tracks
    return lists
