"""Keep a home's derived data up to date: the space, then the duplicates, then the wheel.

Every source has a revision, which differs after any change to it. Every derived file records the
revisions that it was built from, and is stale when they are no longer the current ones.
"""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tonewheel.device.errors import TonewheelError
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.library.listing import load_listing, update_listing
from tonewheel.device.progress import Progress, no_progress
from tonewheel.device.similarity.artists import match_library
from tonewheel.device.similarity.duplicates import Duplicates, load_duplicates, save_duplicates
from tonewheel.device.similarity.matching import find_duplicates
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.space import (
    load_space,
    measure_named,
    save_space,
    scanned_network,
    scanned_versions,
)
from tonewheel.device.similarity.store import Analyses
from tonewheel.device.storage.arrays import Ints
from tonewheel.device.text import fold, printable
from tonewheel.device.wheel.build import build_wheel
from tonewheel.device.wheel.model import Wheel, read_wheel, require_wheel, wheel_file, write_wheel
from tonewheel.device.wheel.source import read_source, source_revision

_LONGEST_NAME = 60


def update_derived(
    home: Home,
    progress: Progress = no_progress,
    *,
    duplicates: bool = True,
    provisional: bool = False,
    rebuild: bool = False,
    previous: Wheel | None = None,
) -> Wheel:
    """Update whatever is stale, and return the wheel.

    Without `duplicates`, that search waits for a later call. The other options are those of
    `Derived.wheel`.
    """
    with open_derived(home, progress) as derived:
        space = derived.space(derived.library.measure)
        if duplicates:
            derived.duplicates(space if space.measure == "compact" else derived.space("compact"))
        return derived.wheel(space, provisional=provisional, rebuild=rebuild, previous=previous)


def rename_region(home: Home, address: str, name: str) -> Wheel:
    """Give a region a name of the listener's, or with an empty `name` its own again."""
    name = " ".join(printable(name).split())
    if ">" in name or len(name) > _LONGEST_NAME or (name and not any(map(str.isalnum, name))):
        raise TonewheelError(
            f"A name needs a letter or digit, no '>', and at most {_LONGEST_NAME} characters."
        )
    with home.lock("scan", wait=True), Library(home, write=True) as library:
        wheel = require_wheel(home)
        region = wheel.find_region(address)
        outer = wheel.regions_at(region.start)[: region.level]
        siblings = [each.name for each in wheel.children(outer[-1] if outer else None)]
        given = [wheel.regions_at(start)[level] for level, start in wheel.given.values()]
        taken = {*siblings, *(each.name for each in given)} - {region.name}
        if name and fold(name) in map(fold, taken):
            raise TonewheelError(f"Another region is called '{name}'. Choose another name.")
        old = region.name if region in given else ""
        library.name_region(old, name, wheel.ids[wheel.span(region)].tolist())
        return update_derived(home)


def adopt_space(library: Library, space: Space) -> None:
    """Give a player's tracks the vectors that a sync brought. It places the others itself."""
    part = space.subset(library.present_ids())
    with library.home.lock("derived", wait=True):
        stored = load_space(library.home, space.measure)
        if (
            stored is None
            or (stored.version, stored.model_revision) != (part.version, part.model_revision)
            or not np.array_equal(stored.subset(part.ids).vectors(), part.vectors())
        ):
            save_space(library.home, part)
    network = scanned_network(library.home, library.wanted_measure)
    if not network or space.measure != "compact":
        library.use_measure(space.measure)
        return
    # The player has a network that home doesn't use. Its next scan hears the tracks that came.
    with Analyses(library.home) as analyses:
        if not set(analyses.described("learned", network)).issuperset(library.present_ids()):
            with library.transaction():
                library.use_measure(space.measure)
                library.want_measure("learned")


def fit_learned_space(
    home: Home, network: int, words: Sequence[str], progress: Progress, *, is_home_only: bool
) -> bool:
    """Fit the learned space to this network's embeddings if that is due. Returns whether it was."""
    from tonewheel.device.similarity.learned import LEARNED

    with open_derived(home, progress) as derived:
        old = load_space(home, LEARNED.name)
        space = LEARNED.refitted(
            old,
            network,
            words,
            derived.library,
            derived.analyses,
            progress,
            is_home_only=is_home_only,
        )
        if space is not None:
            save_space(home, space)
    return space is not None


@contextmanager
def open_derived(home: Home, progress: Progress = no_progress) -> Iterator["Derived"]:
    """Open the home's derived data under a lock, so that one process at a time writes it."""
    with home.lock("derived", wait=True), Library(home) as library, Analyses(home) as analyses:
        yield Derived(home, library, analyses, progress)


@dataclass(frozen=True)
class Derived:
    """The steps of an update. Each returns the stored result, rebuilding it first if stale."""

    home: Home
    library: Library
    analyses: Analyses
    progress: Progress

    def space(self, name: str) -> Space:
        """Return the space of the measure with this name."""
        measure, space = measure_named(name), load_space(self.home, name)
        if space is None:
            space = Space.empty(name)
            if not measure.made_by_scan:  # only a network or a sync can start it
                return space
        *_, version = scanned_versions(name).values()
        revisions = f"{self.library.revision} {self.analyses.revision} {version}"
        if space.built_from != revisions:
            space = measure.updated(space, self.library, self.analyses, self.progress)
            save_space(self.home, space := replace(space, built_from=revisions))
        return space

    def duplicates(self, compact: Space) -> Duplicates:
        """Return the duplicates. The compact descriptors' checksums serve as revisions."""
        found = load_duplicates(self.home)
        ids, checksums = compact.ids, compact.tracks["checksums"]
        if not (np.array_equal(ids, found.ids) and np.array_equal(checksums, found.checksums)):
            found = find_duplicates(self.library, self.analyses, compact, found, self.progress)
            save_duplicates(self.home, found)
        return found

    def wheel(
        self,
        space: Space,
        *,
        provisional: bool = False,
        rebuild: bool = False,
        previous: Wheel | None = None,
    ) -> Wheel:
        """Return the wheel of the space's tracks, grown from the stored wheel or `previous`.

        A `provisional` wheel gives a running scan something to play, and binds no later one.
        `rebuild` lays all tracks out anew, where an update would only slot the new ones in.
        """
        home, ids = self.home, space.ids
        current = read_wheel(wheel_file(home))
        if not current or not current.built_from.startswith(f"{self.library.revision} "):
            match_library(self.library)
        source = source_revision(home, space)
        revisions = f"{self.library.revision} {zlib.crc32(ids.data)} {source} {provisional}"
        is_listed = len(load_listing(home)["id"]) == len(space)
        is_wanted_anew = rebuild or previous is not None or not is_listed
        if current is not None and current.built_from == revisions and not is_wanted_anew:
            return current

        listing = update_listing(self.library, self.analyses.traits, ids, space.model_revision)
        if previous is None:
            known = filter(None, (current, *map(read_wheel, _earlier_wheels(home))))
            previous = max(known, key=lambda wheel: _shared(wheel, ids), default=None)
        if previous and self.library.count(missing=True) and _shared(previous, ids) < len(previous):
            _keep_earlier_wheel(home, previous, ids)
        wheel = build_wheel(
            read_source(self.library, space, listing),
            previous,
            rebuild=rebuild,
            progress=self.progress,
        )
        wheel = replace(wheel, built_from=revisions, provisional=provisional)
        write_wheel(wheel_file(home), wheel)
        return wheel


def _earlier_wheels(home: Home) -> list[Path]:
    """The wheels from before tracks last went missing, and from before the largest such loss.

    When a drive comes back, one of them holds more of the library than the current wheel does.
    """
    return [home.derived / f"wheel-before-{loss}-loss.arrays" for loss in ("last", "largest")]


def _keep_earlier_wheel(home: Home, wheel: Wheel, present: Ints) -> None:
    last, largest = _earlier_wheels(home)
    write_wheel(last, wheel)
    rival = read_wheel(largest)
    if not rival or len(wheel) - _shared(wheel, present) >= len(rival) - _shared(rival, present):
        write_wheel(largest, wheel)


def _shared(wheel: Wheel, ids: Ints) -> int:
    """How many of these tracks are on the wheel."""
    return int((wheel.positions(ids) >= 0).sum())
