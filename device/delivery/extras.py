"""Write a player's covers and playlists. Those that the user made or edited are left alone."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tonewheel.device.delivery.copies import CopyManager, safe_name
from tonewheel.device.delivery.manifest import Cover, Manifest, Sender
from tonewheel.device.home import check_card
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.playlist import write_m3u
from tonewheel.device.storage.files import flush_to_disk, write_atomically
from tonewheel.device.wheel.model import load_wheel


class _Extra(NamedTuple):
    path: Path
    digest: str
    read: Callable[[], bytes]


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def place_extras(manager: CopyManager, manifest: Manifest, sender: Sender) -> list[str]:
    """Write the manifest's covers and playlists, and remove old ones. Returns the problems."""
    home, ledger = manager.library.home, manager.ledger
    playlists = home.path / "playlists"
    is_linked = playlists.is_symlink()
    extras = [
        *(() if is_linked else _playlists(manager.library, manifest.playlists)),
        *_covers(manager, manifest.covers, sender),
    ]
    # Two names that differ only in letter case are one file on a card.
    distinct = {str(extra.path).lower(): extra for extra in extras}.values()
    wanted = {(os.path.relpath(extra.path, home.path), extra.digest): extra for extra in distinct}
    recorded = ledger.extras()
    for name, digest in recorded - wanted.keys():
        path = Path(os.path.normpath(home.path / name))
        inside = any(path.resolve().is_relative_to(top) for top in (home.path, manager.music))
        if inside and path.is_file() and digest_of(path.read_bytes()) == digest:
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
    return [f"{playlists} is a link, so no playlists were written."] if is_linked else []


def _playlists(library: Library, chosen: Mapping[str, Sequence[int]]) -> Iterator[_Extra]:
    if not (wheel := load_wheel(library.home)):
        return
    lists = {"Wheel": wheel.ids.tolist(), **chosen}
    for number, region in enumerate(wheel.regions(), start=1):
        lists[f"Wheel {number:02} {region.name}"] = wheel.ids[wheel.span(region)].tolist()
    tracks = {track.id: track for track in library.present()}
    draft = library.home.derived / "draft.m3u8"  # as deep as the playlists, so the paths hold
    for name, ids in lists.items():
        if listed := [tracks[track] for track in ids if track in tracks]:
            write_m3u(draft, listed, library.home)
            data = draft.read_bytes()
            path = library.home.path / "playlists" / safe_name(name, ".m3u8")
            yield _Extra(path, digest_of(data), partial(bytes, data))
    draft.unlink(missing_ok=True)


def _covers(manager: CopyManager, covers: Sequence[Cover], sender: Sender) -> Iterator[_Extra]:
    """Yield cover.jpg for an album with its own folder, or else an image named for the album."""
    tracks = {track.id: track for track in manager.library.present()}
    albums = defaultdict(set)
    for track in tracks.values():
        albums[track.path.parent].add(track.tags.album_key)
    for cover in covers:
        copies = (tracks[id] for id in cover.tracks if id in tracks and id in manager.copies)
        for folder, track in {track.path.parent: track for track in copies}.items():
            name = "cover" if len(albums[folder]) == 1 else track.tags.album
            read = partial(sender.cover, track.id)
            yield _Extra(folder / safe_name(name, ".jpg"), cover.digest, read)
