"""Getting a player ready for a sync, and telling what it holds."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tonewheel.device.delivery.knowledge import unanalysed
from tonewheel.device.delivery.ledger import Ledger
from tonewheel.device.delivery.manifest import Held, Inventory
from tonewheel.device.delivery.shelf import Shelf
from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.clock import last_sync
from tonewheel.device.history.log import Event, History
from tonewheel.device.home import CardGone, Home, check_card, holding
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.walk import Walk
from tonewheel.device.progress import Progress
from tonewheel.device.similarity.artists import load_share
from tonewheel.device.similarity.space import load_space
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.wheel.listing import load_listing
from tonewheel.device.wheel.model import load_wheel

STAGING = ".tonewheel-incoming"
"""In the music folder, so that a rename puts a file in its place."""
_NEARLY_NOTHING = 1_000_000


@contextmanager
def holding_player(player: Home, progress: Progress) -> Iterator[Progress]:
    """Hold the player's folders for a sync. Yields a `progress` that stops it once they're gone."""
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
    """Sync rewrites and deletes files in these folders, so they must be the player's own."""
    for folder in (player.kept, player.derived, player.backups):
        for path in (folder, *folder.glob("*")):
            if path.is_symlink():
                raise TonewheelError(
                    f"{path} is a link, and a sync would change what it leads to. "
                    "Remove it, or put a copy in its place."
                )


def read_history(player: Home) -> list[Event]:
    with History(player) as history:
        return list(history.everything())


def dated_history(player: Home, now: float) -> list[Event]:
    """`now` is the home computer's time."""
    with History(player, write=True) as history:
        history.raise_old_verdicts()
        history.date_undated(now)
        return list(history.everything())


@contextmanager
def history_rescued(player: Home, hand_over: Callable[[Sequence[Event]], None]) -> Iterator[None]:
    """Whatever fails in the block, the history is handed over if it can be read at all."""
    try:
        yield
    except (OSError, TonewheelError) as error:
        if isinstance(error, CardGone):
            raise
        check_card(player.path)  # another card's history and files are not ours to touch
        is_full = getattr(error, "errno", None) == errno.ENOSPC
        if is_full := is_full or shutil.disk_usage(player.path).free < _NEARLY_NOTHING:
            shutil.rmtree(player.music / STAGING, ignore_errors=True)  # the history needs room
        with suppress(OSError, TonewheelError):
            hand_over(read_history(player))
        if is_full:
            raise TonewheelError(f"{player.path} is full. Free a few MB and sync again.") from error
        raise


def check_formats(player: Home) -> None:
    """Raises NewerFormat before a sync writes. A newer release always raises the library's."""
    for database in (Library, Ledger, History, Analyses):
        database(player).close()
    for load in (last_sync, load_space, load_wheel, load_listing, load_share):
        load(player)


def prepare_scan(player: Home) -> bool:
    """Add the folders that the user copied to the player. Returns whether it may be scanned."""
    with Library(player, write=True) as library, Ledger(player) as ledger:
        for folder in _music_folders(player):
            library.folders.add(folder)
        # A folder on the player's other disk would seem gone, and home has lost analysis to send.
        folders = library.folders.roots.values()
        elsewhere = any(not f.is_dir() and not f.is_relative_to(player.path) for f in folders)
        lacking = unanalysed(player, library.measure, ledger.copies())
        return bool(folders) and not elsewhere and not lacking


def tidy_copies(player: Home) -> None:
    """Finish what an interrupted sync left, and let go of the copies that the user changed."""
    with (
        player.lock("scan", wait=True),
        Library(player, write=True) as library,
        Ledger(player, write=True) as ledger,
    ):
        Shelf(library, ledger).tidy()


def take_inventory(player: Home) -> Inventory:
    """Writes nothing, and the player need not exist yet."""
    with Library(player) as library, Ledger(player) as ledger:
        shelf = Shelf(library, ledger)
        copies = shelf.intact()
        present = set(library.present_ids())
    nearest = next(folder for folder in (shelf.music, *shelf.music.parents) if folder.exists())
    disk = shutil.disk_usage(nearest)
    staging = shelf.music / STAGING
    staged = 0 if staging.is_symlink() else sum(f.lstat().st_size for f in staging.glob("*-*"))
    check_card(player.path)
    return Inventory(
        # A copy that the library has lost is in no edition, and so is sent again.
        copies=[Held(c.track, c.edition if c.track in present else "", c.size) for c in copies],
        own=sorted(present - {copy.track for copy in copies}),
        free=disk.free + staged,
        capacity=disk.total,
        is_ledger_lost=bool(present and not shelf.copies and last_sync(player).time),
    )


def _music_folders(player: Home) -> list[Path]:
    """The user may have copied music beside the music folder, as well as into it."""
    paths = (Path(os.fsdecode(name)) for (_, name, _), _ in Walk({0: player.path}, player.path))
    folders = {player.path / path.parts[0] for path in paths if path.parent.parts}
    # Neither a link, which may lead to the home's collection, nor another player's home.
    return sorted(
        folder
        for folder in folders
        if folder == player.music or not (folder.is_symlink() or Ledger.exists(Home(folder)))
    )
