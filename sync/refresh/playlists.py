"""Keep a folder of playlists up to date for other players and servers.

Each file ends in a comment with a digest of its name and content. That is the whole record of what
is ours, so a list that the user has edited, renamed or copied is never replaced or removed.
"""

import math
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tonewheel.device.delivery.copies import safe_name
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.delivery.receive import digest_of, wheel_playlists
from tonewheel.device.derived import update_derived
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library, Track
from tonewheel.device.library.output_file import output_file
from tonewheel.device.library.playlist import LARGEST_PLAYLIST_MB, m3u_content
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.storage.files import remove_abandoned
from tonewheel.device.storage.players import pinned_playlists
from tonewheel.device.sync_settings import sync_settings
from tonewheel.device.text import read_bytes
from tonewheel.device.wheel.model import Wheel, require_wheel
from tonewheel.sync.refresh.candidates import Footprint, read_candidates
from tonewheel.sync.refresh.choosing import Chooser, PlanInputs
from tonewheel.sync.refresh.history import read_player_history
from tonewheel.sync.refresh.plan import FOR_YOU
from tonewheel.sync.refresh.players import PlayerStore
from tonewheel.sync.refresh.run import is_absent

_SUFFIX = ".m3u"
"""MPD's playlist folder takes no other."""
_MARK = b"# Kept up to date by Tonewheel, unless you edit it: "


@dataclass(frozen=True)
class PlaylistChange:
    path: Path
    change: str
    """One of "written", "unchanged" and "removed"."""
    tracks: int = 0


@dataclass
class PlaylistReport:
    playlists: list[PlaylistChange] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def update_playlists(
    home: Home,
    folder: Path,
    *,
    player: str | None = None,
    count: int = 100,
    relative: bool | None = None,
    progress: Progress = no_progress,
) -> PlaylistReport:
    """Write the regions, the liked tracks and `count` tracks for the listener's taste.

    The taste is that of one `player`, or else of all. Paths are `relative` by default only within
    the music, since MPD reads those in its own folder from the top of the music.
    """
    require_wheel(home)
    folder = folder.resolve()
    if not folder.is_dir() and (folder.exists() or not folder.parent.is_dir()):
        raise TonewheelError(f"{folder} is no folder, and can't be made one.")
    with home.lock("playlist update"):
        wheel = update_derived(home, progress)
        with Library(home) as library:
            _check_music(library, wheel)
            if relative is None:
                relative = any(map(folder.is_relative_to, library.folders.roots.values()))
            chosen = _personal_lists(library, wheel, player, count)
            lists = wheel_playlists(home, {track.id: track for track in library.present()}, chosen)
            # The whole wheel is too long a list for most servers.
            wanted = {safe_name(name, _SUFFIX): tracks for name, tracks in lists if name != "Wheel"}
        return _write_folder(home, folder, wanted, relative)


def _check_music(library: Library, wheel: Wheel) -> None:
    """Refuse to go on without a drive, since that would empty the playlists."""
    for root, folder in library.folders.roots.items():
        if is_absent(folder) and library.folders.has_tracks(root, missing_too=True):
            raise TonewheelError(
                f"{folder} is not there, so the playlists stay as they are. "
                "If it is gone for good, give it to 'tonewheel scan --forget'."
            )
    if not wheel:
        raise TonewheelError("There is no music for playlists. Run 'tonewheel scan FOLDER'.")


def _personal_lists(
    library: Library, wheel: Wheel, player: str | None, count: int
) -> dict[str, list[int]]:
    """Choose "For you" as a sync would for a player that holds only the liked tracks."""
    home = library.home
    with PlayerStore(home) as players:
        others = players.other_runs(players.named(player).id) if player else ()
    candidates = read_candidates(library, Asked())
    is_shared = sync_settings(home).shared_taste
    history = read_player_history(home, candidates.ids, () if is_shared else others)
    inputs = PlanInputs(
        candidates=candidates,
        listening=history.listening,
        placements={},
        new_listens=0,
        pinned=[],
        liked=history.liked,
        banned=history.banned,
        own=sorted(history.liked),
        fixed={},
        budget=Footprint(count, math.inf, math.inf),
        explore=0,
        seed=0,
    )
    chosen = Chooser(inputs).choose()
    return {
        "Liked": [track for track in wheel.ids.tolist() if track in history.liked],
        "For you": [int(candidates.ids[row]) for row, why in chosen.items() if why in FOR_YOU],
    }


def _write_folder(
    home: Home, folder: Path, wanted: dict[str, list[Track]], relative: bool
) -> PlaylistReport:
    report = PlaylistReport()
    remove_abandoned(folder)
    ours = {path.name: data for path in folder.glob(f"*{_SUFFIX}") if (data := _ours(path))}
    pinned = set(pinned_playlists(home))
    # First, since a name that changed only its letter case may be the same file.
    for path in (folder / name for name in sorted(ours.keys() - wanted.keys())):
        if path in pinned:
            report.problems.append(f"{path} is a pinned playlist, so it was not removed.")
        else:
            path.unlink()
            report.playlists.append(PlaylistChange(path, "removed"))
    for name, tracks in wanted.items():
        path = folder / name
        content, left_out = m3u_content(tracks, folder if relative else None)
        report.problems += [f"{name} can't hold {t.path}: it has a line break." for t in left_out]
        content += _mark(name, content)
        if name not in ours and os.path.lexists(path):
            report.problems.append(f"{path} is yours or was edited, so it stays as it is.")
        elif content != ours.get(name) and path in pinned:
            report.problems.append(f"{path} is a pinned playlist, so it stays as it is.")
        else:
            change = "unchanged" if content == ours.get(name) else "written"
            if change == "written":
                with output_file(path, home) as file:
                    file.write(content)
            report.playlists.append(PlaylistChange(path, change, len(tracks) - len(left_out)))
    return report


def _mark(name: str, content: bytes) -> bytes:
    return _MARK + digest_of(os.fsencode(name) + content).encode() + b"\n"


def _ours(path: Path) -> bytes | None:
    """Return the file's content if it is as we wrote it."""
    with suppress(OSError, TonewheelError):
        if path.is_file() and not path.is_symlink():
            content, *_ = (data := read_bytes(path, LARGEST_PLAYLIST_MB)).rpartition(_MARK)
            return data if data == content + _mark(path.name, content) else None
    return None
