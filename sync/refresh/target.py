"""Whether a folder may be synced to."""

import os
import re
from dataclasses import replace
from pathlib import Path

from tonewheel.device.delivery.ledger import Ledger
from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.storage.card import PUT_BACK
from tonewheel.device.storage.files import PARTIAL_PREFIX
from tonewheel.sync.refresh.players import Players

# What formatting or mounting leaves on a card, and settings made ahead of a first sync.
_NOTHING = re.compile(
    r"lost\+found|system volume information|\$recycle\.bin|\.trash.*|\.fseventsd|\.spotlight.*"
    r"|\.ds_store|\._.*|\.metadata_never_index|settings\.toml",
    re.IGNORECASE,
)


def check_target(home: Home, target: Path, *, adopt: bool) -> Home:
    card = Home.at(target)
    if card.path.exists() and not card.path.is_dir():
        raise TonewheelError(f"{target} is not a folder.")
    is_player = Ledger.exists(card)
    if not is_player and not adopt:
        _check_absent_players(home, card)
    if not card.path.parent.is_dir():
        raise TonewheelError(f"{card.path.parent} is not there. If it is on a card, {PUT_BACK}.")
    written = (card.path, card.music.resolve())
    with Library(home) as library:
        for folder in (home.path, *library.roots.values()):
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
    if card.path.exists() and not all(_is_nothing(card, path) for path in card.path.iterdir()):
        raise TonewheelError(
            f"{target} is neither empty nor a player's home. "
            "To make it one, add --adopt. Nothing in it will be deleted."
        )
    return card


def _check_absent_players(home: Home, card: Home) -> None:
    """An absent card leaves no folder, an empty one, or another card in its place."""
    with Players(home) as players:
        for player in players.all():
            is_under = player.mount and card.path.is_relative_to(player.mount)
            is_unmounted = is_under and not os.path.ismount(player.mount or "")
            if player.target == card.path or is_unmounted:
                raise TonewheelError(
                    f"The card of '{player.name}' is not mounted at {player.target}: {PUT_BACK}. "
                    "To start a new player in this folder, add --adopt."
                )


def _check_direction(home: Home, card: Home, adopt: bool) -> None:
    """A home computer's home may be another's player too, but never its own player's."""
    with Players(replace(card, read_only=True)) as players:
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


def _is_nothing(card: Home, path: Path) -> bool:
    if path in (card.kept, card.derived, card.backups) and path.is_dir():  # as a first sync begins
        return all(
            name.endswith(".lock") or name.startswith(PARTIAL_PREFIX) for name in os.listdir(path)
        )
    return bool(_NOTHING.fullmatch(path.name))


def mount_point(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if os.path.ismount(folder))
