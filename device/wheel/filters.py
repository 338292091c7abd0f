"""Which tracks automatic play holds back, and which ones a shuffle may draw from."""

import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from tonewheel.device.errors import TonewheelError
from tonewheel.device.history.clock import current_month
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.names import artist_key
from tonewheel.device.settings import Range, check_known, read_settings
from tonewheel.device.storage.arrays import Mask
from tonewheel.device.text import fold
from tonewheel.device.wheel import words
from tonewheel.device.wheel.listing import Listing, TrackKind, genres_in, load_listing
from tonewheel.device.wheel.words import FAST, SLOW, Words

KINDS = ("silence", "audiobook", "podcast", "christmas", "long")


@dataclass(frozen=True)
class WheelSettings:
    exclude_folders: tuple[str, ...] = ()
    exclude_genres: tuple[str, ...] = ()
    hold_back: tuple[str, ...] = KINDS
    longest_minutes: Annotated[float, Range(gt=0)] = 30
    christmas_months: tuple[Annotated[int, Range(ge=1, le=12)], ...] = (12,)

    def __post_init__(self) -> None:
        for kind in self.hold_back:
            check_known(kind, KINDS, "kind to hold back")


def held_back(home: Home, listing: Listing) -> dict[str, Mask]:
    """Map each reason to the listed tracks that it holds back. Only a track's first counts."""
    settings = read_settings(home, "wheel", WheelSettings)
    masks = {kind.name.lower(): listing["kind"] & kind.value > 0 for kind in TrackKind if kind.name}
    masks["long"] = listing["seconds"] > 60 * settings.longest_minutes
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


@dataclass(frozen=True)
class TrackFilter:
    """A track must match every field given: any one of its values, but all of the `words`."""

    decades: Sequence[int] = ()
    """The decades' first years, such as 1980."""
    artists: Sequence[str] = ()
    genres: Sequence[str] = ()
    tempo: tuple[float, float] | None = None
    """The lowest and highest beats a minute."""
    words: Sequence[str] = ()
    """Words that a region could be named by, such as 'calm'."""

    def mask(self, home: Home, listing: Listing) -> Mask:
        """Mark the matching tracks. Raises TonewheelError for a name or word that none has."""
        mask = np.ones(len(listing["id"]), bool)
        if self.decades:
            mask &= np.isin(listing["year"] // 10 * 10, self.decades)
        if self.tempo:
            beats = words.tempi(listing)
            mask &= (beats > 0) & (beats >= self.tempo[0]) & (beats <= self.tempo[1])
        if self.artists:
            artists = [words.artist_words(listing)]
            mask &= np.any([_having("artist", a, artists, artist_key) for a in self.artists], 0)
        if self.genres:
            genres = [words.genre_words(listing)]
            mask &= np.any([_having("genre", genre, genres, fold) for genre in self.genres], 0)
        if self.words:
            kinds = [library_words(home, listing), *words.name_words(listing)]
            mask &= np.all([_having("word", word, kinds, fold) for word in self.words], 0)
        return mask


def library_words(home: Home, listing: Listing) -> Words:
    """The words that describe the listed tracks."""
    from tonewheel.device.similarity.space import load_space
    from tonewheel.device.wheel.source import read_words

    return read_words(home, listing, load_space(home))


def parse_decade(text: str) -> int:
    """Parse a decade: '1980s', '80s', '80' and '1984' all give 1980. '20s' is the 2020s."""
    if not (found := re.fullmatch(r"['’]?([0-9]{2}|[0-9]{4})(?:['’]?s)?", text.strip().lower())):
        raise ValueError(f"'{text}' is not a decade, such as 1980s or 80s.")
    year = int(found[1])
    if year < 100:
        year += 2000 if year < 30 else 1900
    return year // 10 * 10


def parse_tempo(text: str) -> tuple[float, float]:
    """Parse a word, a range such as '120-140' or '150-', or one number, give or take 5%."""
    text = text.strip().lower()
    medium = (SLOW, FAST - 1)
    named = {"slow": (0, SLOW - 1), "medium": medium, "mid-tempo": medium, "fast": (FAST, np.inf)}
    if text in named:
        return named[text]
    if re.fullmatch("[0-9]{1,3}", text):
        return 0.95 * int(text), 1.05 * int(text)
    if found := re.fullmatch(r"(?=.*[0-9])([0-9]{0,3}) *(?:[-–:]|\.\.) *([0-9]{0,3})", text):
        slowest, fastest = sorted((float(found[1] or 0), float(found[2] or np.inf)))
        return slowest, fastest
    raise ValueError(f"'{text}' is not slow, medium, fast or beats a minute, such as 120-140.")


def _having(what: str, text: str, kinds: list[Words], key: Callable[[str], str]) -> Mask:
    """Mark the tracks with a word. The genre 'rock' finds 'Indie Rock', but not 'Rocksteady'."""
    wanted = key(text)

    def whole(word: str) -> bool:
        return key(word) == wanted

    def within(word: str) -> bool:
        parts = word.replace("-", " ").split()
        runs = (parts[a:b] for b in range(len(parts) + 1) for a in range(b))
        return wanted in fold(word) and any(fold("".join(run)) == wanted for run in runs)

    for matches in (within,) if what == "genre" else (whole, within):
        if (mask := np.any([kind.tracks_with(matches) for kind in kinds], 0)).any():
            return np.asarray(mask)
    nearest = ", ".join(_nearest(text, kinds[0]))
    hint = f" Try: {nearest}." if nearest else ""
    listed = " 'tonewheel words' lists them all." if what == "word" else ""
    raise TonewheelError(f"No track has the {what} '{text}'.{hint}{listed}")


def _nearest(text: str, kind: Words) -> list[str]:
    """Up to three words that tracks have: nearest in meaning or spelling, or else commonest."""
    from difflib import get_close_matches

    known = {word.casefold(): word for word in kind.counts()}
    spelt = get_close_matches(text.casefold()[:100], {*known, *words.SYNONYMS}, 5, 0.65)
    found = (each for word in spelt for each in (word, words.SYNONYMS.get(word)) if each in known)
    return [known[word] for word in dict.fromkeys(found)][:3] or list(known.values())[:3]
