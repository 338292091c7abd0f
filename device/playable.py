"""The one filter of automatic play and every generated list: bans, exclusions, held-back kinds."""

import os
import unicodedata
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from tonewheel.device.history.clock import current_month
from tonewheel.device.history.log import History
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.listing import Listing, TrackKind, genres_in, load_listing
from tonewheel.device.settings import Range, check_known, read_settings
from tonewheel.device.storage.arrays import Ints, Mask
from tonewheel.device.text import fold

KINDS = ("silence", "audiobook", "podcast", "christmas", "long", "short")
_SHORTEST = 15
"""Seconds. A shorter track is over before anyone can skip it."""


@dataclass(frozen=True)
class WheelSettings:
    exclude_folders: tuple[str, ...] = ()
    """Folders that stay out of automatic play. A relative name matches at any depth."""
    exclude_genres: tuple[str, ...] = ()
    """Genres that stay out of automatic play."""
    hold_back: tuple[str, ...] = KINDS
    """The kinds of track that stay out of automatic play."""
    longest_minutes: Annotated[float, Range(gt=0)] = 30
    """A track that lasts longer than this is of the kind `long`."""
    christmas_months: tuple[Annotated[int, Range(ge=1, le=12)], ...] = (12,)
    """The months, from 1 to 12, in which Christmas music plays."""

    def __post_init__(self) -> None:
        for kind in self.hold_back:
            check_known(kind, KINDS, "kind to hold back")


def unfit_ids(home: Home, *, by_kind: bool = True) -> Ints:
    """The tracks that stay out of a list. Without `by_kind`, only the banned and excluded ones."""
    listing = load_listing(home)
    reasons = held_back(home, listing)
    unfit = ~playable(reasons) if by_kind else reasons["excluded"]
    with History(home) as history:
        return np.concatenate([listing["id"][unfit], np.fromiter(history.banned(), np.int64)])


def playable(reasons: dict[str, Mask]) -> Mask:
    """Mark what `held_back` leaves. Where that is nothing, the long mixes are the music."""
    left: Mask = ~np.any(list(reasons.values()), axis=0)
    return left if left.any() else reasons.get("long", left)


def too_short(listing: Listing) -> Mask:
    """Mark skits and sound effects, unless the library has nothing else."""
    short = listing["seconds"] < _SHORTEST
    is_music = listing["kind"] & ~np.uint8(TrackKind.CHRISTMAS) == 0
    return short if (is_music & ~short).any() else np.zeros_like(short)


def held_back(home: Home, listing: Listing) -> dict[str, Mask]:
    """Map each reason to the listed tracks that it holds back. Only a track's first counts."""
    settings = read_settings(home, "wheel", WheelSettings)
    masks = {kind.name.lower(): listing["kind"] & kind.value > 0 for kind in TrackKind if kind.name}
    masks["long"] = listing["seconds"] > 60 * settings.longest_minutes
    masks["short"] = too_short(listing)
    if masks["christmas"].any() and current_month(home) in settings.christmas_months:
        masks["christmas"][:] = False
    reasons = {"excluded": _excluded(home, listing, settings)}
    earlier = reasons["excluded"].copy()
    for kind in KINDS:
        if kind in settings.hold_back:
            reasons[kind] = masks[kind] & ~earlier
            earlier |= masks[kind]
    return reasons


def held_back_counts(home: Home) -> dict[str, int]:
    """Count the held-back tracks by reason, leaving out reasons that have none."""
    reasons = held_back(home, load_listing(home))
    return {reason: int(mask.sum()) for reason, mask in reasons.items() if mask.any()}


def _excluded(home: Home, listing: Listing, settings: WheelSettings) -> Mask:
    excluded = np.zeros(len(listing["id"]), bool)
    if unwanted := set(map(fold, settings.exclude_genres)):
        tags = ([tag, *genres_in(tag)] for tag in listing.texts("genre"))
        hits = [not unwanted.isdisjoint(map(fold, filter(None, genres))) for genres in tags]
        excluded |= np.array(hits, bool)[listing["genre"]]
    if folders := [folder for folder in settings.exclude_folders if folder.strip()]:
        excluded |= np.array(_under(home, listing, folders), bool)[listing["folder"]]
    return excluded


def _under(home: Home, listing: Listing, folders: list[str]) -> list[bool]:
    """Whether each listed folder is under a full path, or under a relative one at any depth."""
    typed = [os.path.expanduser(folder.strip().replace("\\", "/")) for folder in folders]
    full = tuple(_normalised(os.path.realpath(folder)) for folder in typed if os.path.isabs(folder))
    partial = [
        _normalised(os.path.normpath(folder)) for folder in typed if not os.path.isabs(folder)
    ]
    with Library(home) as library:
        roots = {
            str(number): (str(root), root.name) for number, root in library.folders.roots.items()
        }
    hits = []
    for text in listing.texts("folder"):
        number, _, within = text.partition("/")
        root, root_name = roots.get(number, ("", ""))
        inside = _normalised(f"{root_name}/{within}") if partial else ""
        hits.append(
            any(part in inside for part in partial)
            or (bool(full) and _normalised(f"{root}/{within}").startswith(full))
        )
    return hits


def _normalised(folder: str) -> str:
    """Normalise a folder's name, with a slash at each end so that only whole names match."""
    return f"/{unicodedata.normalize('NFC', folder).casefold().strip('/')}/"
