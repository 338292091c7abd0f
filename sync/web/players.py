"""The players' pages: what each holds, what a sync would change, and the sync itself."""

import logging
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tonewheel.device.delivery.copies import Ledger
from tonewheel.device.delivery.manifest import REASONS, Choice
from tonewheel.device.errors import TonewheelError, has_extra
from tonewheel.device.history.log import History
from tonewheel.device.home import PUT_BACK, Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.lookup import search_tracks
from tonewheel.device.text import printable
from tonewheel.sync.refresh.history import skip_rates
from tonewheel.sync.refresh.pins import pin_label
from tonewheel.sync.refresh.plan import make_plan
from tonewheel.sync.refresh.players import KnownPlayer, Pin, PlayerStore
from tonewheel.sync.web.collection import HomeCache, Missing, Record, file_version, missing_at_home

PAGE = 30


def all_players(collection: HomeCache) -> Record:
    with PlayerStore(collection.home) as players:
        if not (listed := players.all()):
            raise missing_at_home(
                "No player has synced with this home yet.",
                "tonewheel-sync run TARGET",
                "tonewheel-sync pair",
            )
        return {"players": [_summary(players, player) for player in listed]}


def find_player(home: Home, text: str) -> KnownPlayer:
    with PlayerStore(home) as players:
        try:
            return players.named(text)
        except TonewheelError:
            raise Missing(f"No player is called '{text}'.", "tonewheel-sync players") from None


def player_page(collection: HomeCache, player: KnownPlayer, skip: int, text: str) -> Record:
    """List the player's tracks or, with `text`, all tracks that match, held or not."""
    with PlayerStore(collection.home) as players, Library(collection.home) as library:
        held = players.holdings(player.id)
        if text.strip():
            reasons = {choice.track: choice.why for choice in held}
            found = search_tracks(library, text, PAGE)
            held = [Choice(track.id, reasons.get(track.id, "")) for track in found]
        pins = players.resolved_pins(library, player.id)
        return _summary(players, player) | {
            "pins": [
                {"kind": p.pin.kind, "key": printable(p.pin.key), "label": pin_label(library, p)}
                for p in pins
            ],
            "text": text,
            "listed": _listed(collection, player, held, skip),
        }


def forecast(collection: HomeCache, player: KnownPlayer, skip: int) -> Record:
    """Return what the next sync would change. The plan is cached, since it reads everything."""
    home = collection.home
    with Library(home) as library, History(home) as history, PlayerStore(home) as players:
        pins = players.pins(player.id)
        files = [home.settings_file, *(Path(pin.key) for pin in pins if pin.kind == "playlist")]
        revisions = (library.revision, history.count(), [*map(file_version, files)])
        state = (player, players.copies(player.id), pins, revisions)
    plan, weeks = collection.cached(
        f"forecast {player.id}",
        (state, collection.wheel_version),
        lambda: (make_plan(home, player), skip_rates(home, player)),
    )
    return {
        "id": player.id,
        "name": player.name,
        "added": _listed(collection, player, plan.added, skip),
        "removed": _listed(collection, player, plan.removed, skip),
        "kept": len(plan.kept),
        "notes": list(map(printable, plan.notes)),
        "weeks": [week._asdict() for week in weeks],
    }


def set_pin(collection: HomeCache, player: KnownPlayer, pin: Pin, pinned: bool) -> None:
    """Pin a track or remove a pin. A pin that is for every player is removed for all."""
    if pinned and not (pin.kind == "track" and pin.key.isdecimal()):
        raise TonewheelError("Pin albums and playlists with 'tonewheel-sync pin'.")
    with PlayerStore(collection.home, write=True) as players:
        if pinned:
            players.pin(Pin("track", str(collection.track(int(pin.key[:18])).id)), player.id)
        else:
            players.unpin(pin, player.id)


class SyncRunner:
    """Runs each player's sync in a thread, and keeps the state of its latest one."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._states: dict[str, Record] = {}
        self._lock = threading.Lock()

    def state(self, player: KnownPlayer) -> Record:
        return self._states.get(player.id, {"state": "idle"})

    def start(self, player: KnownPlayer) -> None:
        if not player.target:
            raise TonewheelError(f"{player.name} syncs over the LAN: run 'tonewheel pull' on it.")
        if not has_extra("home"):
            raise TonewheelError("Syncing a player needs Tonewheel's [home] extra.")
        with self._lock:
            if self.state(player)["state"] != "running":
                self._progress(player, "Starting", 0, 0)
                threading.Thread(target=self._run, args=[player], daemon=True).start()

    def _progress(self, player: KnownPlayer, stage: str, done: int, total: int) -> None:
        figures = {"stage": printable(stage), "done": done, "total": total}
        self._states[player.id] = {"state": "running", **figures}

    def _run(self, player: KnownPlayer) -> None:
        from tonewheel.sync.refresh.run import sync_card  # the remote alone can't import it

        assert player.target
        try:
            _check_card(player, player.target)
            report = sync_card(self._home, player.target, progress=partial(self._progress, player))
        except Exception as error:
            if not isinstance(error, TonewheelError | OSError):
                logging.exception("The sync failed.")
            self._states[player.id] = {"state": "failed", "error": printable(error)}
            return
        self._states[player.id] = {
            "state": "done",
            "added": len(report.added),
            "removed": len(report.removed),
            "kept": report.kept,
            "unfinished": report.unfinished,
            "problems": list(map(printable, report.problems)),
        }


def _check_card(player: KnownPlayer, target: Path) -> None:
    """Refuse another card or an empty folder at the player's place: cards share mount points."""
    with Ledger(Home(target)) as ledger:
        if not ledger.path.exists() or ledger.player != player.id:
            raise TonewheelError(f"The card of '{player.name}' is not at {target}: {PUT_BACK}.")


def _summary(players: PlayerStore, player: KnownPlayer) -> Record:
    sizes = players.copies(player.id).values()
    return {
        "id": player.id,
        "name": player.name,
        "target": player.target and printable(player.target),
        "synced": player.synced,
        "unfinished": player.unfinished,
        "wishes": player.options.remembered(),
        "tracks": len(sizes),
        "size": sum(sizes),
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
            "why": REASONS.get(reasons[track["id"]], "not on this player"),
            "pinned": Pin("track", str(track["id"])) in pins,
            "banned": track["id"] in banned,
        }
        for track in collection.records_by_id(reasons)
    ]
    following = skip + PAGE if skip + PAGE < len(choices) else None
    return {"count": len(choices), "skip": skip, "next": following, "tracks": tracks}
