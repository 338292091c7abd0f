"""Run one whole sync with a player whose home is mounted on the home computer."""

import os
import re
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from tonewheel.device.delivery import inventory
from tonewheel.device.delivery.copies import Ledger
from tonewheel.device.delivery.handover import Receipt, handovers, known_verdicts
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.delivery.pull import scan_player
from tonewheel.device.delivery.receive import SyncReport, changes, receive
from tonewheel.device.errors import NewerFormat, TonewheelError, UnusableFile
from tonewheel.device.history import rockbox
from tonewheel.device.history.importing import import_history
from tonewheel.device.history.log import History
from tonewheel.device.home import PUT_BACK, Home, check_card, holding, make_folder
from tonewheel.device.library.catalogue import Library
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.scan.run import scan
from tonewheel.device.storage.database import retry_after_damage
from tonewheel.device.storage.files import PARTIAL_PREFIX, take_notices
from tonewheel.sync.artists.build import restore_share
from tonewheel.sync.fetch.run import fetch_if_opted_in
from tonewheel.sync.learned.apply import embed_new, with_real_vectors
from tonewheel.sync.refresh.candidates import transfer_for
from tonewheel.sync.refresh.history import collect_history, receipts_for
from tonewheel.sync.refresh.plan import commit_plan, make_plan
from tonewheel.sync.refresh.players import KnownPlayer, PlayerStore
from tonewheel.sync.refresh.sending import Outbox, transfers_to_send
from tonewheel.sync.refresh.submitting import submit_listens

# What formatting or mounting leaves on a card, and settings made ahead of a first sync.
_IGNORABLE = re.compile(
    r"lost\+found|system volume information|\$recycle\.bin|\.trash.*|\.fseventsd|\.spotlight.*"
    r"|\.ds_store|\._.*|\.metadata_never_index|settings\.toml",
    re.IGNORECASE,
)


@retry_after_damage
def sync_card(
    home: Home,
    target: Path,
    asked: Asked | None = None,
    *,
    adopt: bool = False,
    dry_run: bool = False,
    progress: Progress = no_progress,
) -> SyncReport:
    """Collect the history of the player at `target`, and refresh its music."""
    asked = asked or Asked()
    if dry_run:
        home = replace(home, read_only=True)
        return _dry_run(home, replace(_checked_card(home, target, adopt), read_only=True), asked)
    path = Home.at(target).path
    # Held before it is checked, so that the card which passes is the one that is written to.
    with holding(next(folder for folder in (path, *path.parents) if folder.is_dir())):
        card = _checked_card(home, target, adopt)
        make_folder(card.path)
        with inventory.holding_player(card, progress) as while_held:
            report = _sync(home, card, asked, while_held)
    # The card is no longer needed, however long the server takes.
    submission = submit_listens(home, progress)
    report.submitted = submission.submitted
    report.problems += submission.problems
    return report


def _sync(home: Home, card: Home, asked: Asked, progress: Progress) -> SyncReport:
    with inventory.rescuing_history(card, partial(_rescue_history, home, card)):
        inventory.check_formats(card)
        with card.lock("sync"):
            Ledger(card, write=True).close()
            player = _identify(home, card, asked)
            _save_location(home, card, player)
            problems = _import_scrobbles(card, into=card)
            inventory.date_history(card, time.time())
            _collect_history(home, card, player.id)
            problems += update_collection(home, progress) + scan_player(card, progress)
            report = _refresh(home, card, player, asked, progress)
    report.problems[:0] = take_notices(home) + take_notices(card) + problems
    return report


def update_collection(home: Home, progress: Progress = no_progress) -> list[str]:
    """Update the home computer's analysis and artist knowledge. Returns the problems."""
    _update_pins(home)  # while the library still knows the old names
    scanned = scan(home, progress=progress)
    _update_pins(home)
    embedded = embed_new(home, progress)
    fetched = fetch_if_opted_in(home, progress=progress)
    restore_share(home, progress)
    problems = [f"{folder} is not there." for folder in scanned.absent_folders]
    if failed := len(scanned.failures) + len(embedded.failures if embedded else ()):
        problems.append(f"Problem files in the collection: {failed:,}. See 'tonewheel status'.")
    return problems + (fetched.down if fetched else [])


def _update_pins(home: Home) -> None:
    with PlayerStore(home, write=True) as players, Library(home) as library:
        players.update_pins(library)


def _identify(home: Home, card: Home, asked: Asked) -> KnownPlayer:
    with Ledger(card) as ledger, PlayerStore(home) as players:
        player = players.get(ledger.player) or KnownPlayer(ledger.player, card.path.name)
        player = players.changed(player, asked)
    mount = next(filter(os.path.ismount, (card.path, *card.path.parents)))
    return replace(player, target=card.path, mount=mount)


def _save_location(home: Home, card: Home, player: KnownPlayer) -> None:
    """Record the card's place at once, so that no new player is made there if it is pulled."""
    check_card(card.path)
    with PlayerStore(home, write=True) as players:
        known = players.get(player.id) or player
        players.save(replace(known, target=player.target, mount=player.mount))


def _refresh(
    home: Home, card: Home, player: KnownPlayer, asked: Asked, progress: Progress
) -> SyncReport:
    progress("Choosing", 0, 0)
    held = inventory.take_inventory(card)
    plan = make_plan(home, player, held, asked=asked, known_verdicts=known_verdicts(card))
    commit_plan(home, plan, held)
    with Library(card) as library:
        own = list(library.tracks(held.own))
    with closing(Outbox(home, plan, held, progress)) as outbox:
        outbox.space = with_real_vectors(home, outbox.space, own, progress)
        report = receive(card, outbox.manifest, outbox, progress)
        outbox.finish(report.unfinished)
    return report


def _import_scrobbles(card: Home, into: Home) -> list[str]:
    """Import Rockbox's logs from the top of the player's disk. Returns their problems."""
    problems = []
    try:
        if rockbox.is_logging_off(card.path):
            problems.append(
                "Rockbox is not logging what it plays, so a sync learns nothing from it. "
                "Switch on Settings > Playback Settings > Logging."
            )
    except UnusableFile as error:
        problems.append(str(error))
    for log in rockbox.logs(card.path):
        with Library(card) as library:
            try:
                problems += import_history(into, log, library).problems
            except TonewheelError as error:
                problems.append(str(error))
    return problems


def _collect_history(home: Home, card: Home, player_id: str) -> None:
    collect_history(home, player_id, handovers(card, receipts_for(home, player_id)))


def _rescue_history(home: Home, card: Home) -> None:
    try:
        with Ledger(replace(card, read_only=True)) as ledger:
            _collect_history(home, card, ledger.player)
    except NewerFormat:  # the player's ID can't be read, so its listening counts for all
        _copy_history(card, home)


def _copy_history(card: Home, into: Home, receipts: Iterable[Receipt] = ()) -> None:
    with History(into, write=True) as history:
        for _, events in handovers(card, receipts):
            history.merge(events)


def _dry_run(home: Home, card: Home, asked: Asked) -> SyncReport:
    """Report what a sync would do, going by the last scan and leaving out absent drives."""
    inventory.check_formats(card)
    player = _identify(home, card, asked)
    held = inventory.take_inventory(card)
    with Library(home) as library, Library(card) as card_library:
        absent = {root for root, folder in library.folders.roots.items() if is_absent(folder)}
        with tempfile.TemporaryDirectory() as folder:
            scratch = Home.at(folder)
            problems = _import_scrobbles(card, into=scratch)
            _copy_history(card, scratch, receipts_for(home, player.id))
            plan = make_plan(
                home, player, held, asked=asked, uncollected=scratch, absent_roots=absent
            )
        kept = library.tracks(choice.track for choice in plan.kept)
        added = changes(library, plan.added)
        sizes = (transfer_for(library, c.track, plan.player.options, c.why).size for c in added)
        return SyncReport(
            added=[
                replace(change, track=replace(change.track, size=size))
                for change, size in zip(added, sizes, strict=True)
            ],
            removed=changes(card_library, plan.removed),
            kept=len(plan.kept),
            updated=len(transfers_to_send(library, kept, plan, held)),
            problems=problems + plan.notes,
        )


def is_absent(folder: Path) -> bool:
    """Whether a folder is gone or empty, as an unplugged drive leaves it."""
    return not folder.is_dir() or not any(folder.iterdir())


def _checked_card(home: Home, target: Path, adopt: bool) -> Home:
    """Return the player's home at `target`, or raise if a sync must not write there."""
    with Library(home) as library:
        roots = list(library.folders.roots.values())
    card = _check_target(home, roots, target, adopt)
    if not roots and not home.music.is_dir():
        raise TonewheelError("There is no music to send yet. Run 'tonewheel scan FOLDER'.")
    return card


def _check_target(home: Home, roots: Sequence[Path], target: Path, adopt: bool) -> Home:
    card = Home.at(target)
    if card.path.exists() and not card.path.is_dir():
        raise TonewheelError(f"{target} is not a folder.")
    is_player = Ledger.exists(card)
    if not is_player and not adopt:
        _check_absent_players(home, card)
    if not card.path.parent.is_dir():
        raise TonewheelError(f"{card.path.parent} is not there. If it is on a card, {PUT_BACK}.")
    written = (card.path, card.music.resolve())
    for folder in (home.path, *roots):
        if any(a.is_relative_to(folder) or folder.is_relative_to(a) for a in written):
            raise TonewheelError(f"{target} overlaps {folder}. A player needs its own folder.")
    _check_direction(home, card, adopt)
    if adopt or is_player:
        return card
    with Library(replace(card, read_only=True)) as library:
        if library.count() or library.count(missing=True):
            raise TonewheelError(
                f"{target} is the home of another library. "
                "To make it a player, add --adopt. Nothing in it will be deleted."
            )
        if library.path.exists():  # a player that was switched on before its first sync
            return card
    for folder in card.path.parents:
        if Ledger.exists(Home(folder)):
            raise TonewheelError(f"{target} is inside a player. Give its top folder, {folder}.")
    if card.path.exists() and not all(_is_ignorable(card, path) for path in card.path.iterdir()):
        raise TonewheelError(
            f"{target} is neither empty nor a player's home. "
            "To make it one, add --adopt. Nothing in it will be deleted."
        )
    return card


def _check_absent_players(home: Home, card: Home) -> None:
    """Refuse the place of an absent card, which may be gone, empty or hold another card."""
    with PlayerStore(home) as players:
        for player in players.all():
            is_under = player.mount and card.path.is_relative_to(player.mount)
            is_unmounted = is_under and not os.path.ismount(player.mount or "")
            if player.target == card.path or is_unmounted:
                raise TonewheelError(
                    f"The card of '{player.name}' is not mounted at {player.target}: {PUT_BACK}. "
                    "To start a new player in this folder, add --adopt."
                )


def _check_direction(home: Home, card: Home, adopt: bool) -> None:
    """Refuse a home and its player given the wrong way round. A chain of players is fine."""
    with PlayerStore(replace(card, read_only=True)) as players:
        served = {player.id for player in players.all()}
    if not served:
        return
    with Ledger(home) as ledger:
        if ledger.player in served:
            raise TonewheelError(
                f"{home.path} is a player of {card.path}. Exchange --home and the target."
            )
    if not adopt and not Ledger.exists(card):
        raise TonewheelError(
            f"{card.path} is a home with players of its own. To make it a player too, add --adopt."
        )


def _is_ignorable(card: Home, path: Path) -> bool:
    """Whether this may be in a blank home: one that was only set up, or whose first sync began."""
    if path == card.music and path.is_dir():
        return all(map(_IGNORABLE.fullmatch, os.listdir(path)))
    if path in (card.kept, card.derived, card.backups) and path.is_dir():
        return all(
            each in (card.network_file, card.kept / "web-token")  # the phone remote makes that
            or each.suffix == ".lock"
            or each.name.startswith(PARTIAL_PREFIX)
            or _IGNORABLE.fullmatch(each.name)
            for each in path.iterdir()
        )
    return bool(_IGNORABLE.fullmatch(path.name))
