"""Carry out a manifest in a player's home: its music, covers and playlists.

Music arrives in batches and leaves only when its room is needed, or at the end. So wherever the
work stops, there is music to play, and the next sync goes on from there. A copy that was only to
make way for another stays if that one can't be sent.
"""

import hashlib
import math
import os
import shutil
import stat
import time
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from tonewheel.device.audio.container import inspect
from tonewheel.device.delivery.copies import CopyManager, open_copies, safe_name
from tonewheel.device.delivery.inventory import copy_analysis, copy_artists, unanalysed
from tonewheel.device.delivery.manifest import (
    UNWANTED,
    Choice,
    Cover,
    Manifest,
    Sender,
    TrackTransfer,
    file_digest,
)
from tonewheel.device.derived import adopt_space, update_derived
from tonewheel.device.errors import UnreadableAudio
from tonewheel.device.history import rockbox
from tonewheel.device.history.clock import last_sync, stamp_sync
from tonewheel.device.history.log import History
from tonewheel.device.home import STAGING, Home, check_card, flush_to_disk, make_folder
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.playlist import PINNED, m3u_content
from tonewheel.device.playable import unfit_ids
from tonewheel.device.progress import Progress
from tonewheel.device.similarity.space import scanned_network
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.files import PARTIAL_PREFIX, write_atomically
from tonewheel.device.wheel.model import Wheel, load_wheel

_BATCH_FILES, _BATCH_BYTES = 64, 512_000_000
_CARD_SHARES = 20
"""A batch is at most the card's size divided by this, which bounds what leaves ahead of it."""
_CLUSTER = 32_768
_LEAST_RESERVE = 1_000_000
_DIGEST_LENGTH = 24


@dataclass(frozen=True)
class Change:
    track: Track
    """The track as it is, or was, on the player."""
    why: str


@dataclass
class SyncReport:
    added: list[Change] = field(default_factory=list)
    removed: list[Change] = field(default_factory=list)
    kept: int = 0
    updated: int = 0
    """How many of the kept tracks got new tags or another format."""
    problems: list[str] = field(default_factory=list)
    unfinished: bool = False
    """Whether some tracks could not be sent. The next sync tries them again."""
    submitted: int = 0
    """How many listens went to ListenBrainz."""


def changes(library: Library, choices: Iterable[Choice]) -> list[Change]:
    reasons = {choice.track: choice.why for choice in choices}
    return [Change(track, reasons[track.id]) for track in library.tracks(reasons)]


def spare_bytes(capacity: int) -> int:
    """Return the bytes that sync leaves free for the history, analysis, wheel and covers."""
    return min(6_000_000 + capacity // 50, 200_000_000)


def receive(player: Home, manifest: Manifest, sender: Sender, progress: Progress) -> SyncReport:
    leftovers = [
        path
        for folder in (player.kept, player.derived, player.backups, player.path / "playlists")
        if not folder.is_symlink()
        for path in folder.glob(f"{PARTIAL_PREFIX}*")
    ]
    with History(player, write=True) as history:
        history.merge(manifest.verdicts)
    is_clock_believed = last_sync(player).believes(manifest.time)
    stamp_sync(player, manifest.time, manifest.rank)
    with open_copies(player) as manager:
        make_folder(player.music)
        manager.library.folders.add(player.music)
        manager.library.sync_region_names(manifest.region_names)
        manager.library.retag(
            {t: tags for t, tags in manifest.retagged.items() if t in manager.copies}
        )
        report = _Delivery(manager, manifest, sender, progress).run()
        report.submitted = manifest.submitted
        progress("Writing covers and playlists", 0, 0)
        report.problems += place_extras(manager, manifest, sender)
    for path in leftovers:  # one that a running player was writing has been renamed by now
        check_card(path)
        path.unlink(missing_ok=True)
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
    """Receives a manifest's tracks, and removes the leaving copies as their room is needed."""

    def __init__(
        self, manager: CopyManager, manifest: Manifest, sender: Sender, progress: Progress
    ) -> None:
        self._manager, self._manifest, self._sender = manager, manifest, sender
        self._progress, self._transfers = progress, manifest.transfers
        self._library, self._player = manager.library, manager.library.home
        self._staging = manager.music / STAGING
        self._leaving = deque(each for each in manifest.leaving if each.track in manager.copies)
        self._report = SyncReport(problems=list(manifest.notes))
        self._old_wheel = load_wheel(self._player)
        self._published = len(self._old_wheel or ())
        self._base_wheel: Wheel | None = None
        """The old wheel, once an interim one has replaced it. The final wheel grows from it."""
        self._done = 0
        self._failed: list[TrackTransfer] = []
        """The new tracks that could not be sent."""
        self._net_bytes = 0
        """The bytes of the new tracks so far, less those of the copies removed so far."""

        self._clear_staging()
        tracks = {*manager.copies, *(transfer.track for transfer in self._transfers)}
        lacking = unanalysed(self._player, manifest.measure, tracks, manifest.network)
        self._origin, self._space = sender.knowledge(lacking, self._staging / "knowledge")
        copy_analysis(self._origin, self._player, manifest.measure, lacking, manifest.network)
        if self._space.version != scanned_network(self._player, manifest.measure) != 0:
            _remove(self._player.network_file)  # or the player's scans would replace home's vectors
        # If other files have taken the spare room, no music is removed to win it back.
        disk = shutil.disk_usage(self._staging)
        self._reserve = max(_LEAST_RESERVE, min(spare_bytes(disk.total) // 4, disk.free * 3 // 4))
        # The new space is written beside the old one before any copy can go.
        self._reserve += sum(array.nbytes for array in self._space.model.values())

    def run(self) -> SyncReport:
        for batch in self._batches():
            self._deliver(batch)
            if self._library.count() > 2 * self._published and self._done < len(self._transfers):
                self._publish()
        self._progress("Updating the player's wheel", 0, 0)
        if count := len(self._leaving) - self._count_substitutes():
            self._remove_copies(count, final=True)
        else:
            self._adopt_knowledge()
        _remove(self._staging)
        with Analyses(self._player, write=True) as analyses:
            known = {track for _, _, _, track, _ in self._library.files.tracks()}
            if gone := analyses.h2a_ratios().keys() - known:
                analyses.forget(gone)
        update_derived(self._player, self._progress, previous=None if count else self._base_wheel)
        self._report.kept = len(self._manager.copies) - len(self._report.added)
        return self._report

    def _clear_staging(self) -> None:
        """Empty the staging folder, except for wanted files whose download can resume."""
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
        """Install what fits first, so that most copies leave after their replacements arrive."""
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
        """Free `short` bytes, but only if the track is ready and will fit. Returns the problem."""
        sizes = [self._manager.copies[each.track].size for each in self._leaving]
        if transfer.track in self._manager.copies:  # a new edition displaces no copy that may stay
            sizes = sizes[: len(sizes) - len(self._keepable_sizes())]
        if sum(sizes) < short:
            return "the card is full"
        if problem := self._sender.problem(transfer):
            return problem
        freed = list(accumulate(sizes))
        needed = bisect_left(freed, short) + 1
        # Copies whose replacements have arrived go now too, since each removal rebuilds the wheel.
        replaced = bisect_right(freed, self._net_bytes)
        self._remove_copies(max(needed, replaced))
        return ""

    def _keepable_sizes(self) -> list[int]:
        """Return the sizes of the leaving copies that the budget has room for, last one first."""
        sizes, budget = self._manager.sizes(), self._manifest.wishes
        leaving = [(each.why, sizes.pop(each.track)) for each in reversed(self._leaving)]
        free_tracks = (budget.tracks or math.inf) - len(sizes)
        free_bytes = (budget.size or math.inf) - sum(sizes.values())
        keepable: list[int] = []
        for why, size in leaving:
            free_bytes -= size
            if why in UNWANTED or len(keepable) >= free_tracks or free_bytes < 0:
                break
            keepable.append(size)
        return keepable

    def _count_substitutes(self) -> int:
        """Count the leaving copies that stay because new tracks could not be sent.

        They make up for the failed tracks in number and in bytes, as far as the budget allows. If
        no new track arrived at all, every copy stays that the budget has room for.
        """
        if not self._failed:
            return 0
        sizes = self._keepable_sizes()
        if not self._report.added:
            return len(sizes)
        failed_bytes = sum(transfer.size for transfer in self._failed)
        to_match_bytes = bisect_left(list(accumulate(sizes)), failed_bytes) + 1
        return min(len(sizes), max(len(self._failed), to_match_bytes))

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
                    continue
                staged = self._staging / transfer.file_name
                try:
                    arrived.append((transfer, staged, inspect(staged).audio_hash()))
                except UnreadableAudio as error:
                    self._fail(transfer, str(error))
                else:
                    self._advance()
                    flushes.append(flusher.submit(flush_to_disk, staged))
            for flush in flushes:
                flush.result()
        new = [Choice(t.track, t.why) for t, _, _ in arrived if t.track not in self._manager.copies]
        self._manager.install(arrived)
        self._sender.confirm(self._manager.sizes())
        self._net_bytes += sum(self._manager.copies[each.track].size for each in new)
        self._report.added += changes(self._library, new)
        self._report.updated += len(arrived) - len(new)

    def _fail(self, transfer: TrackTransfer, reason: str) -> None:
        _remove(self._staging / transfer.file_name)
        self._report.problems.append(f"{transfer.name} was not sent: {reason}")
        self._report.unfinished = True
        if transfer.track not in self._manager.copies:
            self._failed.append(transfer)
        self._advance()

    def _advance(self) -> None:
        self._done += 1
        self._progress("Copying", self._done, len(self._transfers))

    def _remove_copies(self, count: int, *, final: bool = False) -> None:
        """Remove the next leaving copies. They leave the wheel before their files are deleted."""
        going = [self._leaving.popleft() for _ in range(count)]
        ours = [each for each in going if self._manager.is_ours(self._manager.copies[each.track])]
        self._report.removed += changes(self._library, ours)
        self._library.mark_missing(each.track for each in ours)
        sizes = self._manager.sizes()
        self._net_bytes -= sum(sizes.pop(each.track) for each in going)
        self._sender.confirm(sizes)
        self._publish(final=final)
        self._manager.discard(each.track for each in going)

    def _adopt_knowledge(self) -> None:
        adopt_space(self._library, self._space)
        keys = (key for (key,) in self._library.columns("artist_key"))
        copy_artists(self._origin, self._player, keys)

    def _publish(self, *, final: bool = False) -> None:
        """Update the wheel, so that the music received so far can be played."""
        self._adopt_knowledge()
        previous = self._base_wheel if final else None
        wheel = update_derived(self._player, self._progress, duplicates=False, previous=previous)
        self._published, self._base_wheel = len(wheel), self._old_wheel


def _remove(path: Path) -> None:
    """Remove a file, a folder or a link, but never what a link leads to."""
    check_card(path)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


class _Extra(NamedTuple):
    path: Path
    digest: str
    read: Callable[[], bytes]


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGEST_LENGTH]


def place_extras(manager: CopyManager, manifest: Manifest, sender: Sender) -> list[str]:
    """Write the manifest's covers and playlists, and remove old ones. Returns the problems."""
    home, ledger = manager.library.home, manager.ledger
    playlists = home.path / "playlists"
    is_linked = playlists.is_symlink()
    tracks = {track.id: track for track in manager.library.present()}
    too_long = _too_long_for_rockbox(home.path, tracks.values())
    extras = [
        *(() if is_linked else _playlists(home, tracks, manifest.playlists, too_long)),
        *_covers(manager, tracks, manifest.covers, sender),
    ]
    # Two names that differ only in letter case are one file on a card.
    distinct = {str(extra.path).lower(): extra for extra in extras}.values()
    wanted = {(os.path.relpath(extra.path, home.path), extra.digest): extra for extra in distinct}
    recorded = ledger.extras()
    for name, digest in recorded - wanted.keys():
        path = Path(os.path.normpath(home.path / name))
        inside = any(path.resolve().is_relative_to(top) for top in (home.path, manager.music))
        if inside and path.is_file() and file_digest(path)[:_DIGEST_LENGTH] == digest:
            check_card(path)
            path.unlink()
            flush_to_disk(path.parent)  # or a power cut could bring it back unrecorded
            manager.remove_empty_folders(path)
    check_card(home.path)
    ledger.remove_extras(recorded - wanted.keys())
    absent = {key: extra for key, extra in wanted.items() if not os.path.lexists(extra.path)}
    ledger.add_extras(absent)
    for extra in absent.values():
        if digest_of(data := extra.read()) == extra.digest:
            write_atomically(extra.path, data)
    if is_linked:
        return [f"{playlists} is a link, so no playlists were written."]
    return [
        f"{path} is in no playlist, since its path is too long for Rockbox. Give it a shorter name."
        for path in sorted(too_long)
    ]


def _too_long_for_rockbox(home: Path, tracks: Iterable[Track]) -> set[Path]:
    """Return the files at which Rockbox would end a playlist. New copies are named to fit."""
    if not rockbox.disk_top(home):
        return set()
    room = rockbox.room_for_path(home)
    paths = (track.path for track in tracks)
    return {path for path in paths if len(os.fsencode(os.path.relpath(path, home))) > room}


def _playlists(
    home: Home,
    tracks: Mapping[int, Track],
    chosen: Mapping[str, Sequence[int]],
    too_long: set[Path],
) -> Iterator[_Extra]:
    folder = home.path / "playlists"
    for name, listed in wheel_playlists(home, tracks, chosen):
        data, _ = m3u_content([track for track in listed if track.path not in too_long], folder)
        yield _Extra(folder / safe_name(name, ".m3u8"), digest_of(data), partial(bytes, data))


def wheel_playlists(
    home: Home, tracks: Mapping[int, Track], chosen: Mapping[str, Sequence[int]]
) -> Iterator[tuple[str, list[Track]]]:
    """Yield the wheel, the `chosen` lists and the regions by name, without unfit tracks."""
    if not (wheel := load_wheel(home)):
        return
    lists = {"Wheel": wheel.ids.tolist(), **chosen}
    for number, region in enumerate(wheel.regions(), start=1):
        lists[f"Wheel {number:02} {region.name}"] = wheel.ids[wheel.span(region)].tolist()
    unfit = set(unfit_ids(home).tolist())
    for name, ids in lists.items():
        left_out = () if name.startswith(PINNED) else unfit
        if listed := [tracks[track] for track in ids if track in tracks and track not in left_out]:
            yield name, listed


def _covers(
    manager: CopyManager, tracks: Mapping[int, Track], covers: Sequence[Cover], sender: Sender
) -> Iterator[_Extra]:
    """Yield cover.jpg for an album with its own folder, or else an image named for the album."""
    albums = defaultdict(set)
    for track in tracks.values():
        albums[track.path.parent].add(track.tags.album_key)
    for cover in covers:
        copies = (tracks[id] for id in cover.tracks if id in tracks and id in manager.copies)
        for folder, track in {track.path.parent: track for track in copies}.items():
            name = "cover" if len(albums[folder]) == 1 else track.tags.album
            read = partial(sender.cover, track.id)
            yield _Extra(folder / safe_name(name, ".jpg"), cover.digest, read)
