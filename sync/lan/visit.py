"""One player's sync over the LAN, from the home's side. It can fetch only what its plan names."""

import shutil
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tonewheel.device.delivery.knowledge import copy_analysis, copy_artists
from tonewheel.device.delivery.manifest import Manifest
from tonewheel.device.delivery.protocol import Offer, PlanRequest, file_digest, knowledge_files
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.event import Event
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.similarity.space import save_space
from tonewheel.device.storage.recovery import take_notices, warn
from tonewheel.device.text import printable
from tonewheel.sync.refresh.heard import collect_history
from tonewheel.sync.refresh.plan import commit_plan, make_plan
from tonewheel.sync.refresh.players import Player, Players
from tonewheel.sync.refresh.run import freshen
from tonewheel.sync.refresh.sending import Outbox

_MOST_NOTICES, _LONGEST_NOTICE = 20, 200


class Visit:
    def __init__(self, home: Home, player_id: str) -> None:
        self.lock = threading.Lock()
        """Held for each request."""
        self._home, self._player_id = home, player_id
        self._outbox: Outbox | None = None
        self._offered: dict[str, Path] = {}

    def collect(self, events: Sequence[Event]) -> None:
        collect_history(self._home, self._player_id, events)

    def plan(self, request: PlanRequest) -> Manifest:
        self.close()
        problems = freshen(self._home)
        with Players(self._home) as players:
            player = players.changed(self._player(), request.asked)
        plan = make_plan(self._home, player, request.inventory, asked=request.asked)
        commit_plan(self._home, plan, request.inventory)
        self._outbox = Outbox(self._home, plan, request.inventory)
        notes = take_notices(self._home) + problems + plan.notes
        return replace(self._outbox.manifest, notes=list(map(printable, notes)))

    def offer_knowledge(self, tracks: Sequence[int]) -> dict[str, Offer]:
        outbox = self._planned()
        bundle, space = Home(outbox.folder / "knowledge"), outbox.space
        shutil.rmtree(bundle.path, ignore_errors=True)
        save_space(bundle, space)
        copy_analysis(self._home, bundle, space.measure, [t for t in tracks if t in space])
        with Library(self._home) as library:
            keys = [track.tags.artist_key for track in library.tracks(space.ids.tolist())]
        copy_artists(self._home, bundle, keys)
        files = knowledge_files(bundle, space.measure).items()
        return {
            name: self._offer(f"knowledge/{name}", path) for name, path in files if path.exists()
        }

    def offer_tracks(self, tracks: Sequence[int]) -> dict[int, Offer]:
        outbox, wanted = self._planned(), set(tracks)
        parcels = [parcel for parcel in outbox.manifest.parcels if parcel.track in wanted]
        return {
            parcel.track: Offer(problem=printable(problem))
            if problem
            else self._offer(f"tracks/{parcel.track}", outbox.file(parcel))
            for parcel, problem in outbox.prepare(parcels)
        }

    def offered(self, name: str) -> Path | None:
        return self._offered.get(name)

    def cover(self, track: int) -> bytes:
        outbox = self._planned()
        return outbox.cover(track) if track in outbox.tracks else b""

    def confirm(self, sizes: Mapping[int, int]) -> None:
        self._planned().confirm(sizes)

    def tell(self, notices: Sequence[str]) -> None:
        """The player has no screen, so what it has mended is said here."""
        for text in notices[:_MOST_NOTICES]:
            warn(f"On {self._player().name}: {text[:_LONGEST_NOTICE]}")

    def finish(self, unfinished: bool) -> None:
        self._planned().finish(unfinished)
        self.close()

    def close(self) -> None:
        if self._outbox:
            self._outbox.close()
        self._outbox, self._offered = None, {}

    def _offer(self, name: str, path: Path) -> Offer:
        try:
            offer = Offer(path.stat().st_size, file_digest(path))
        except OSError as error:
            return Offer(problem=error.strerror or "unreadable")
        self._offered[name] = path
        return offer

    def _player(self) -> Player:
        with Players(self._home) as players:
            return players.get(self._player_id) or Player(self._player_id, "player")

    def _planned(self) -> Outbox:
        if not self._outbox:
            raise TonewheelError("The sync was interrupted at home. Pull again.")
        return self._outbox
