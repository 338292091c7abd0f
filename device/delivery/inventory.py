"""Get a player ready for a sync: check its formats, list its music, and give it its analysis."""

import errno
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tonewheel.device.delivery.copies import CopyManager, Ledger
from tonewheel.device.delivery.manifest import Inventory, InventoryItem
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.clock import last_sync
from tonewheel.device.history.log import History
from tonewheel.device.home import STAGING, CardGone, Home, check_card, holding
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.listing import load_listing
from tonewheel.device.library.walk import SELDOM_MUSIC, Walk
from tonewheel.device.progress import Progress
from tonewheel.device.similarity import space
from tonewheel.device.similarity.artists import load_share, save_share, share_file
from tonewheel.device.similarity.store import Analyses, Analysis, Descriptor
from tonewheel.device.storage.files import write_atomically
from tonewheel.device.wheel.model import load_wheel

_FULL_BELOW_BYTES = 1_000_000


def unanalysed(player: Home, measure: str, tracks: Iterable[int], network: int = 0) -> list[int]:
    """Return those of `tracks` that a scan would have to analyse."""
    versions = space.scanned_versions(measure, network)
    with Analyses(player) as analyses:
        return sorted(set(tracks) - space.analysed_tracks(analyses, versions))


def copy_analysis(
    origin: Home, destination: Home, measure: str, tracks: Sequence[int], network: int
) -> None:
    """Copy the descriptors that a scan would make, and the `network` that it would run."""
    versions = space.scanned_versions(measure, network)
    with Analyses(origin) as source, Analyses(destination, write=True) as copy, copy.transaction():
        for track in tracks:
            descriptors = {
                name: Descriptor(version, data)
                for name, version in versions.items()
                if (data := next(source.descriptors(name, version, [track])))
            }
            copy.put(track, Analysis(descriptors, source.traits(track)))
    # After the descriptors, so that a player whose card is pulled here has none to make again.
    if network and space.scanned_network(destination, measure) != network:
        write_atomically(destination.network_file, origin.network_file.read_bytes())


def copy_artists(origin: Home, destination: Home, artist_keys: Iterable[str]) -> None:
    share, old = load_share(origin), load_share(destination)
    if not (part := share and share.subset(artist_keys)):
        check_card(destination.path)
        share_file(destination).unlink(missing_ok=True)
    elif not old or (old.revision, list(old.keys)) != (part.revision, list(part.keys)):
        save_share(destination, part)


def formats() -> dict[str, int]:
    """Return the format versions that both ends must share to exchange more than history."""
    compact = space.measure_named("compact").version
    return {"messages": 2, "analysis": len(Analyses.MIGRATIONS), "compact": compact}


def knowledge_files(home: Home, measure: str) -> dict[str, Path]:
    return {
        "space": space.space_file(home, space.measure_named(measure).name),
        "artists": share_file(home),
        "network": home.network_file,
        "analysis": home.path / Analyses.FILE,
    }


@contextmanager
def holding_player(player: Home, progress: Progress) -> Iterator[Progress]:
    """Hold the player's folders for a sync. Yields a `progress` that raises once they are gone."""
    with ExitStack() as stack:
        stack.enter_context(holding(player.path))
        music = player.music.resolve()
        if player.music.is_symlink():  # to the player's other disk
            stack.enter_context(holding(music))
        _refuse_links(player)

        def checked(stage: str, done: int, total: int) -> None:
            progress(stage, done, total)
            check_card(player.path)
            check_card(music)

        yield checked


def _refuse_links(player: Home) -> None:
    """Refuse links in the folders whose files a sync rewrites and deletes."""
    for folder in (player.kept, player.derived, player.backups):
        for path in (folder, *folder.glob("*")):
            if path.is_symlink():
                raise TonewheelError(
                    f"{path} is a link, and a sync would change what it leads to. "
                    "Remove it, or put a copy in its place."
                )


def date_history(player: Home, now: float) -> None:
    """Date the undated events by `now`, the home computer's time."""
    with History(player, write=True) as history:
        history.raise_old_verdicts()
        history.date_undated(now)


@contextmanager
def rescuing_history(player: Home, send_history: Callable[[], None]) -> Iterator[None]:
    """If the block fails, still hand over the player's history if it can be read."""
    try:
        yield
    except (OSError, TonewheelError) as error:
        if isinstance(error, CardGone):
            raise
        check_card(player.path)  # another card's history and files are not ours to touch
        is_enospc = getattr(error, "errno", None) == errno.ENOSPC
        if is_full := is_enospc or shutil.disk_usage(player.path).free < _FULL_BELOW_BYTES:
            shutil.rmtree(player.music / STAGING, ignore_errors=True)  # the history needs room
        with suppress(OSError, TonewheelError):
            send_history()
        if is_full:
            raise TonewheelError(f"{player.path} is full. Free a few MB and sync again.") from error
        raise


def check_formats(player: Home) -> None:
    """Raise NewerFormat before a sync writes. Every newer release raises the library's format."""
    with Library(player) as library, Ledger(player), History(player), Analyses(player):
        space.load_space(player, library.measure)
    for load in (last_sync, load_wheel, load_listing, load_share):
        load(player)


def prepare_scan(player: Home) -> bool:
    """Add the folders that the user copied to the player. Returns whether it may be scanned."""
    with Library(player, write=True) as library, Ledger(player) as ledger:
        for folder in _new_music_folders(player, library.folders.roots.values()):
            library.folders.add(folder)
        # A scan would take a folder on the player's other disk for gone, and would repeat lost
        # analysis that the home computer can send.
        folders = library.folders.roots.values()
        elsewhere = any(not f.is_dir() and not f.is_relative_to(player.path) for f in folders)
        lacking = unanalysed(player, library.measure, ledger.copies())
        return bool(folders) and not elsewhere and not lacking


def take_inventory(player: Home) -> Inventory:
    """List what the player holds. Nothing is written, and the player need not exist yet."""
    with Library(player) as library, Ledger(player) as ledger:
        manager = CopyManager(library, ledger)
        copies = manager.intact()
        present = set(library.present_ids())
        tags = {track.id: track.tags.checksum for track in library.tracks(manager.copies)}
    nearest = next(folder for folder in (manager.music, *manager.music.parents) if folder.exists())
    disk = shutil.disk_usage(nearest)
    staging = manager.music / STAGING
    staged = 0 if staging.is_symlink() else sum(f.lstat().st_size for f in staging.glob("*-*"))
    check_card(player.path)
    return Inventory(
        # A copy that the library has lost gets an empty edition, so that it is sent again.
        copies=[
            InventoryItem(
                c.track, c.edition if c.track in present else "", c.size, tags.get(c.track)
            )
            for c in copies
        ],
        own=sorted(present - {copy.track for copy in copies}),
        free=disk.free + staged,
        capacity=disk.total,
        is_ledger_lost=bool(present and not manager.copies and last_sync(player).time),
    )


def _new_music_folders(player: Home, known: Iterable[Path]) -> list[Path]:
    """Return the folders at the top of the player's home that hold music, and are not `known`."""
    walk = Walk({0: player.path}, player.path, [f for f in known if f.parent == player.path])
    paths = (Path(os.fsdecode(name)) for (_, name, _), _ in walk)
    songs = (path for path in paths if path.suffix.lower() not in SELDOM_MUSIC)
    folders = {player.path / path.parts[0] for path in songs if path.parent.parts}
    # Links, which may lead to the home computer's music, and other players' homes are left out.
    return sorted(
        folder
        for folder in folders
        if folder == player.music or not (folder.is_symlink() or Ledger.exists(Home(folder)))
    )
