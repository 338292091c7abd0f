"""Which tracks are one recording, whatever their format, level or album."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tonewheel.device.home import Home
from tonewheel.device.storage.arrays import Ints, load_arrays, save_arrays

_FORMAT = 2


@dataclass(frozen=True, eq=False)
class Duplicates:
    ids: Ints
    """Every track that has been compared, in ascending order."""
    checksums: Ints
    """The checksums of the descriptors that were compared."""
    recordings: Ints
    """For each track, the lowest ID in its group."""
    sketches: NDArray[np.int8] = field(default_factory=lambda: np.zeros((0, 1), np.int8))
    """Kept so that a search need not read every descriptor."""

    def recording(self, track_id: int) -> int:
        """The ID that all tracks of this recording share. Without duplicates, the track's own."""
        row = int(self.ids.searchsorted(track_id))
        known = row < len(self.ids) and self.ids[row] == track_id
        return int(self.recordings[row]) if known else track_id

    def groups(self) -> list[list[int]]:
        """The track IDs of each recording that the library has more than once."""
        later = self.ids != self.recordings
        copies = defaultdict(list)
        for track, first in zip(self.ids[later], self.recordings[later], strict=True):
            copies[int(first)].append(int(track))
        return [[first, *others] for first, others in sorted(copies.items())]


def duplicates_file(home: Home) -> Path:
    return home.derived / "duplicates.arrays"


def load_duplicates(home: Home) -> Duplicates:
    """Load the stored duplicates. The result is empty before the first scan."""
    if stored := load_arrays(duplicates_file(home), _FORMAT):
        return Duplicates(**stored.arrays)
    none = np.zeros(0, np.int64)
    return Duplicates(none, none, none)


def save_duplicates(home: Home, duplicates: Duplicates) -> None:
    save_arrays(duplicates_file(home), _FORMAT, vars(duplicates))
