"""Carrying out a manifest in a player's home.

Music arrives in batches and leaves only when its room is needed, or at the end. So wherever the
work stops, there is music to play, and the next sync goes on from there. A copy that was only to
make way for another stays if that one can't come.
"""

import math
import shutil
import stat
import time
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from tonewheel.device.audio.container import inspect
from tonewheel.device.delivery.extras import place_extras
from tonewheel.device.delivery.inventory import STAGING
from tonewheel.device.delivery.knowledge import copy_analysis, copy_artists, unanalysed
from tonewheel.device.delivery.ledger import Ledger
from tonewheel.device.delivery.manifest import UNWANTED, Choice, Manifest, Sender, TrackTransfer
from tonewheel.device.delivery.shelf import Shelf
from tonewheel.device.derived import adopt_space, update_derived
from tonewheel.device.errors import UnreadableAudio
from tonewheel.device.history.clock import last_sync, stamp_sync
from tonewheel.device.history.log import History
from tonewheel.device.home import Home, check_card, make_folder
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.track import Track
from tonewheel.device.progress import Progress
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.files import PARTIAL_PREFIX, flush_to_disk
from tonewheel.device.wheel.model import Wheel, load_wheel

_BATCH_FILES, _BATCH_BYTES = 64, 512_000_000
_CARD_SHARES = 20
"""A batch is at most one of this many parts of the card, which bounds what leaves ahead of it."""
_CLUSTER = 32_768
_LEAST_RESERVE = 1_000_000


@dataclass(frozen=True)
class Change:
    track: Track
    """As it is, or was, on the player."""
    why: str


@dataclass
class SyncReport:
    added: list[Change] = field(default_factory=list)
    removed: list[Change] = field(default_factory=list)
    kept: int = 0
    updated: int = 0
    """How many of the kept ones got new tags or another format."""
    problems: list[str] = field(default_factory=list)
    unfinished: bool = False
    """Whether some tracks could not be sent. The next sync tries them again."""


def changes(library: Library, choices: Iterable[Choice]) -> list[Change]:
    reasons = {choice.track: choice.why for choice in choices}
    return [Change(track, reasons[track.id]) for track in library.tracks(reasons)]


def spare_bytes(capacity: int) -> int:
    """What sync leaves free on a card, for the history, the analysis, the wheel and covers."""
    return min(6_000_000 + capacity // 50, 200_000_000)


def receive(player: Home, manifest: Manifest, sender: Sender, progress: Progress) -> SyncReport:
    litter = [
        partial
        for folder in (player.kept, player.derived, player.backups, player.path / "playlists")
        if not folder.is_symlink()
        for partial in folder.glob(f"{PARTIAL_PREFIX}*")
    ]
    with History(player, write=True) as history:
        history.merge(manifest.verdicts)
    is_clock_believed = last_sync(player).believes(manifest.time)
    stamp_sync(player, manifest.time, manifest.rank)
    with (
        player.lock("scan", wait=True),
        Library(player, write=True) as library,
        Ledger(player, write=True) as ledger,
    ):
        make_folder(player.music)
        library.folders.add(player.music)
        shelf = Shelf(library, ledger)
        report = _Delivery(shelf, manifest, sender, progress).run()
        progress("Writing covers and playlists", 0, 0)
        report.problems += place_extras(shelf, manifest, sender)
    for partial in litter:  # by now, one that a running player was writing has its real name
        check_card(partial)
        partial.unlink(missing_ok=True)
    for folder in (player.music, player.derived, player.kept):
        flush_to_disk(folder)  # the card may be pulled as soon as the command ends
    check_card(player.path)
    if not is_clock_believed:
        shown = time.strftime("%Y-%m-%d", time.localtime(manifest.time))
        report.problems.append(
            f"The home computer's clock says {shown}, which can't be right or doesn't fit the last "
            "sync. Undated listens wait for the next one."
        )
    return report


class _Delivery:
    def __init__(self, shelf: Shelf, manifest: Manifest, sender: Sender, progress: Progress):
        self._shelf, self._manifest, self._sender = shelf, manifest, sender
        self._progress = progress
        self._library, self._player = shelf.library, shelf.library.home
        self._staging = shelf.music / STAGING
        self._leaving = deque(each for each in manifest.leaving if each.track in shelf.copies)
        self._report = SyncReport(problems=list(manifest.notes))
        self._old_wheel = load_wheel(self._player)
        self._published = len(self._old_wheel or ())
        self._has_published = False
        self._done = 0
        self._failed: list[TrackTransfer] = []
        """New tracks that did not come."""
        self._gained = 0
        """The bytes of the new tracks that came, less those of the copies that left."""

        self._clear_staging()
        tracks = {*shelf.copies, *(transfer.track for transfer in manifest.transfers)}
        lacking = unanalysed(self._player, manifest.measure, tracks)
        self._origin, self._space = sender.knowledge(lacking, self._staging / "knowledge")
        copy_analysis(self._origin, self._player, manifest.measure, lacking)
        # No music goes to win back spare room that something else has taken.
        disk = shutil.disk_usage(self._staging)
        self._reserve = max(_LEAST_RESERVE, min(spare_bytes(disk.total) // 4, disk.free * 3 // 4))
        # The space is written anew beside its old self before any copy can go.
        self._reserve += sum(array.nbytes for array in self._space.model.values())

    def run(self) -> SyncReport:
        for batch in self._batches():
            self._deliver(batch)
            if self._library.count() > 2 * self._published and self._done < len(self._transfers):
                self._publish()
        self._progress("Updating the player's wheel", 0, 0)
        if count := len(self._leaving) - self._stand_ins():
            self._retire(count, final=True)
        else:
            self._adopt_knowledge()
        _remove(self._staging)
        with Analyses(self._player, write=True) as analyses:
            known = {place[3] for place in self._library.files.tracks()}
            if gone := analyses.h2a_ratios().keys() - known:
                analyses.forget(gone)
        update_derived(
            self._player, self._progress, previous=None if count else self._starting_wheel
        )
        self._report.kept = len(self._shelf.copies) - len(self._report.added)
        return self._report

    @property
    def _transfers(self) -> list[TrackTransfer]:
        return self._manifest.transfers

    def _clear_staging(self) -> None:
        """Except for the files that are still wanted, which a download can resume."""
        if self._staging.is_symlink() or self._staging.is_file():
            _remove(self._staging)
        make_folder(self._staging)
        wanted = {transfer.file_name for transfer in self._transfers}
        for path in list(self._staging.iterdir()):
            status = path.lstat()
            # Writing to a link of either kind would change a file elsewhere.
            if path.name not in wanted or not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
                _remove(path)

    def _batches(self) -> Iterator[list[TrackTransfer]]:
        most = min(_BATCH_BYTES, shutil.disk_usage(self._staging).total // _CARD_SHARES)
        batch: list[TrackTransfer] = []
        for transfer in self._transfers:
            batch.append(transfer)
            if len(batch) == _BATCH_FILES or sum(each.size for each in batch) >= most:
                yield batch
                batch = []
        if batch:
            yield batch

    def _deliver(self, batch: list[TrackTransfer]) -> None:
        """What fits comes first, so that copies mostly leave after their successors have come."""
        while batch:
            free = shutil.disk_usage(self._staging).free - self._reserve
            needs = list(accumulate(map(self._room_needed, batch)))
            count = bisect_right(needs, free)
            if not count and (problem := self._make_room(batch[0], needs[0] - free)):
                self._fail(batch[0], problem)
            else:
                self._install(batch[: count or 1])
            batch = batch[count or 1 :]

    def _room_needed(self, transfer: TrackTransfer) -> int:
        staged = self._staging / transfer.file_name
        return max(0, transfer.size - (staged.stat().st_size if staged.exists() else 0)) + _CLUSTER

    def _make_room(self, transfer: TrackTransfer, short: int) -> str:
        """Nothing leaves unless the parcel is ready and will then fit. Returns the problem."""
        sizes = [self._shelf.copies[each.track].size for each in self._leaving]
        if transfer.track in self._shelf.copies:  # a new edition replaces no other track
            sizes = sizes[: len(sizes) - len(self._may_stay())]
        if sum(sizes) < short:
            return "the card is full"
        if problem := self._sender.problem(transfer):
            return problem
        freed = list(accumulate(sizes))
        self._retire(max(bisect_left(freed, short) + 1, bisect_right(freed, self._gained)))
        return ""

    def _may_stay(self) -> list[int]:
        """The sizes of the leaving copies that the budget still has a place for, from the last."""
        sizes = self._shelf.sizes()
        leaving = [(each.why, sizes.pop(each.track)) for each in reversed(self._leaving)]
        tracks = (self._manifest.most_tracks or math.inf) - len(sizes)
        room = (self._manifest.most_bytes or math.inf) - sum(sizes.values())
        staying: list[int] = []
        for why, size in leaving:
            if why in UNWANTED or len(staying) >= tracks or (room := room - size) < 0:
                break
            staying.append(size)
        return staying

    def _stand_ins(self) -> int:
        """How many of the leaving copies stay, in the place of the tracks that did not come."""
        if not self._failed:
            return 0
        sizes = self._may_stay()
        if not self._report.added:
            return len(sizes)
        by_size = bisect_left(list(accumulate(sizes)), sum(p.size for p in self._failed)) + 1
        return min(len(sizes), max(len(self._failed), by_size))

    def _install(self, batch: Sequence[TrackTransfer]) -> None:
        arrived = []
        self._progress("Copying", self._done, len(self._transfers))
        # One file is flushed while the next is written.
        with ThreadPoolExecutor(1) as flusher:
            flushes = []
            for transfer, problem in self._sender.send(batch, self._staging):
                check_card(self._staging)
                if problem:
                    self._fail(transfer, problem)
                elif arrival := self._checked(transfer):
                    arrived.append(arrival)
                    flushes.append(flusher.submit(flush_to_disk, arrival[1]))
            for flush in flushes:
                flush.result()
        new = [Choice(p.track, p.why) for p, _, _ in arrived if p.track not in self._shelf.copies]
        self._shelf.install(arrived)
        self._sender.confirm(self._shelf.sizes())
        self._gained += sum(self._shelf.copies[each.track].size for each in new)
        self._report.added += changes(self._library, new)
        self._report.updated += len(arrived) - len(new)

    def _checked(self, transfer: TrackTransfer) -> tuple[TrackTransfer, Path, int] | None:
        staged = self._staging / transfer.file_name
        try:
            audio_hash = inspect(staged).audio_hash()
        except UnreadableAudio as error:
            self._fail(transfer, str(error))
            return None
        self._advance()
        return transfer, staged, audio_hash

    def _fail(self, transfer: TrackTransfer, reason: str) -> None:
        _remove(self._staging / transfer.file_name)
        self._report.problems.append(f"{transfer.name} was not sent: {reason}")
        self._report.unfinished = True
        if transfer.track not in self._shelf.copies:
            self._failed.append(transfer)
        self._advance()

    def _advance(self) -> None:
        self._done += 1
        self._progress("Copying", self._done, len(self._transfers))

    def _retire(self, count: int, *, final: bool = False) -> None:
        """The tracks leave the wheel first, so that it never names a file that is gone."""
        going = [self._leaving.popleft() for _ in range(count)]
        ours = [each for each in going if self._shelf.is_ours(self._shelf.copies[each.track])]
        self._report.removed += changes(self._library, ours)
        self._library.mark_missing(each.track for each in ours)
        sizes = self._shelf.sizes()
        self._gained -= sum(sizes.pop(each.track) for each in going)
        self._sender.confirm(sizes)
        self._publish(final=final)
        self._shelf.discard(each.track for each in going)

    @property
    def _starting_wheel(self) -> Wheel | None:
        """The last wheel grows from the one that the listener knows, not from an interim one."""
        return self._old_wheel if self._has_published else None

    def _adopt_knowledge(self) -> None:
        adopt_space(self._library, self._space)
        keys = (key for (key,) in self._library.columns("artist_key"))
        copy_artists(self._origin, self._player, keys)

    def _publish(self, *, final: bool = False) -> None:
        """Make the music so far playable."""
        self._adopt_knowledge()
        previous = self._starting_wheel if final else None
        wheel = update_derived(self._player, self._progress, duplicates=False, previous=previous)
        self._published, self._has_published = len(wheel), True


def _remove(path: Path) -> None:
    """A file, a folder, or a link without what it leads to."""
    check_card(path)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
