"""The home computer's side of a transfer: turn a plan into a manifest, and supply its files."""

import errno
import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tonewheel.device.delivery import manifest
from tonewheel.device.delivery.receive import digest_of
from tonewheel.device.history.log import History
from tonewheel.device.home import Home, check_card
from tonewheel.device.library.artwork import CoverFolders
from tonewheel.device.library.catalogue import Library, Tags, Track
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.scan.workers import JobFailure, Workers, affordable_workers
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.space import load_space, scanned_network
from tonewheel.device.storage.files import replacing
from tonewheel.device.wheel.model import load_wheel
from tonewheel.sync.covers.lookup import cover_for, covers_for, track_cover
from tonewheel.sync.refresh.candidates import bitrate, edition_of, format_of, transfer_for
from tonewheel.sync.refresh.plan import Plan
from tonewheel.sync.refresh.players import PlayerStore

_ENCODE_TIMEOUT = 1800  # seconds
_MOST_RETAGGED = 20_000
"""The rest wait for the next sync, so that a manifest stays within the limit of a message."""


class Outbox:
    """The `Sender` of one plan's files. Encoded ones stay in `folder` until the next batch."""

    def __init__(
        self,
        home: Home,
        plan: Plan,
        inventory: manifest.Inventory,
        progress: Progress = no_progress,
    ) -> None:
        self.home, self.plan = home, plan
        self.folder = home.derived / "outbox" / plan.player.id.encode().hex()
        self._workers = Workers(affordable_workers(None), _ENCODE_TIMEOUT)
        self._listed = CoverFolders()
        held = [choice.track for choice in (*plan.added, *plan.kept)]
        with History(home, write=True) as history:
            rank = history.rank_sync(now := time.time())
        with Library(home) as library:
            # Missing tracks are included, so that their copies keep their covers.
            self.tracks = {track.id: track for track in library.tracks(held)}
            space = load_space(home, library.measure) or Space.empty(library.measure)
            self.space = space.subset([*held, *(c.track for c in plan.removed), *plan.own])
            transfers = transfers_to_send(library, self.tracks.values(), plan, inventory)
            self.manifest = manifest.Manifest(
                time=now,
                rank=rank,
                measure=library.measure,
                transfers=transfers,
                retagged=_retagged(self.tracks, transfers, inventory),
                leaving=plan.removed,
                verdicts=plan.verdicts,
                covers=list(self._covers(progress)),
                playlists=plan.playlists,
                notes=plan.notes,
                wishes=plan.player.options,
                network=scanned_network(home, library.measure),
                region_names=_given_names(home, {*held, *plan.own}),
            )

    def close(self) -> None:
        self._workers.__exit__()

    def confirm(self, sizes: Mapping[int, int]) -> None:
        with PlayerStore(self.home, write=True) as players:
            players.save_copies(self.plan.player.id, sizes)

    def finish(self, unfinished: bool) -> None:
        """Record that the sync has ended. It is `unfinished` if some tracks could not be sent."""
        with PlayerStore(self.home, write=True) as players:
            if player := players.get(self.plan.player.id):
                players.save(replace(player, synced=time.time(), unfinished=unfinished))
        shutil.rmtree(self.folder, ignore_errors=True)

    def file(self, transfer: manifest.TrackTransfer) -> Path:
        track = self.tracks[transfer.track]
        is_encoded = format_of(track, self.plan.player.options)
        return self.folder / transfer.file_name if is_encoded else track.path

    def prepare(
        self, transfers: Sequence[manifest.TrackTransfer]
    ) -> Iterator[tuple[manifest.TrackTransfer, str]]:
        """Encode the tracks that need it. Yields each with its problem, if any, once it is done."""
        wanted, options = {transfer.file_name for transfer in transfers}, self.plan.player.options
        for file in self.folder.glob("*-*"):
            if file.name not in wanted:
                file.unlink()
        jobs = {}
        for transfer in transfers:
            track, file = self.tracks[transfer.track], self.file(transfer)
            if file == track.path or file.exists():
                yield transfer, ""
            else:
                cover = track_cover(self.home, track, self._listed)
                jobs[transfer] = (track, file, format_of(track, options), bitrate(options), cover)
        for transfer, result in self._workers.run(_encode, jobs):
            yield transfer, result.reason if isinstance(result, JobFailure) else ""

    def send(
        self, transfers: Sequence[manifest.TrackTransfer], folder: Path
    ) -> Iterator[tuple[manifest.TrackTransfer, str]]:
        for transfer, problem in self.prepare(transfers):
            yield transfer, problem or _copy(self.file(transfer), folder / transfer.file_name)

    def problem(self, transfer: manifest.TrackTransfer) -> str:
        ((_, problem),) = self.prepare([transfer])
        if not problem:
            try:
                manifest.file_digest(self.file(transfer))  # reads all of it
            except OSError as error:
                return error.strerror or str(error)
        return problem

    def knowledge(self, tracks: Sequence[int], scratch: Path) -> tuple[Home, Space]:
        return self.home, self.space

    def cover(self, track: int) -> bytes:
        return cover_for(self.home, self.tracks[track].tags.album_key, self._listed) or b""

    def _covers(self, progress: Progress) -> Iterator[manifest.Cover]:
        albums = defaultdict(list)
        for track in self.tracks.values():
            albums[track.tags.album_key].append(track.id)
        albums.pop("", None)
        # If the card goes, the stores must be closed in this thread.
        with closing(covers_for(self.home, albums, self._listed)) as jpegs:
            for done, (tracks, jpeg) in enumerate(zip(albums.values(), jpegs, strict=True)):
                if not done % 20:
                    progress("Finding covers", done, len(albums))
                if jpeg:
                    yield manifest.Cover(tracks, digest_of(jpeg))


def transfers_to_send(
    library: Library, tracks: Iterable[Track], plan: Plan, inventory: manifest.Inventory
) -> list[manifest.TrackTransfer]:
    """List those of the plan's `tracks` that the player lacks, or has in another edition."""
    reasons = {choice.track: choice.why for choice in (*plan.added, *plan.kept)}
    editions = {copy.track: copy.edition for copy in inventory.copies}
    options = plan.player.options
    due = (t for t in tracks if not t.missing and edition_of(t, options) != editions.get(t.id))
    transfers = (transfer_for(library, track, options, reasons[track.id]) for track in due)
    # New editions first, since smaller ones may be what makes room, and then pins, in case room
    # runs out. Then folder by folder, which is kindest to the disk and the card.
    return sorted(transfers, key=lambda t: (t.track not in editions, t.why != "pinned", t.name))


def _retagged(
    tracks: Mapping[int, Track],
    transfers: Iterable[manifest.TrackTransfer],
    inventory: manifest.Inventory,
) -> dict[int, Tags]:
    """Return the tags of the copies that stay, where the player's library has others."""
    coming = {transfer.track for transfer in transfers}
    stale = (
        (track.id, track.tags)
        for copy in inventory.copies
        if (track := tracks.get(copy.track))
        and track.id not in coming
        and copy.tags not in (None, track.tags.checksum)
    )
    return dict(islice(stale, _MOST_RETAGGED))


def _given_names(home: Home, held: set[int]) -> dict[str, list[int]]:
    if not (wheel := load_wheel(home)):
        return {}
    regions = (wheel.regions_at(start)[level] for level, start in wheel.given.values())
    return {r.name: sorted(held.intersection(wheel.ids[wheel.span(r)].tolist())) for r in regions}


def _encode(track: Track, file: Path, form: str, kbits: int, cover: bytes | None) -> None:
    from tonewheel.sync.refresh.encoding import encode

    with replacing(file) as partial:
        encode(track, partial, form, kbits, cover)


def _copy(source: Path, destination: Path) -> str:
    """Copy a file and return its problem, if any. A fault of the card is raised instead."""
    check_card(destination)
    try:
        shutil.copyfile(source, destination)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EROFS) or not destination.parent.is_dir():
            raise
        return error.strerror or str(error)
    return ""
