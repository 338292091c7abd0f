"""Homes with a real library, analysis and space, but no audio."""

from pathlib import PurePath

import numpy as np

from tests.support.derived import update_wheel
from tonewheel.device.library.catalogue import Library, LibraryEntry, Track
from tonewheel.device.library.tags import make_tags
from tonewheel.device.similarity.model import Space
from tonewheel.device.similarity.space import save_space
from tonewheel.device.similarity.store import Analyses, Analysis, Traits


def song(style=0, path=None, seconds=200, tempo=120, h2a=0.4, silent=False, **tags):
    return dict(locals())


def stock(home, songs, measure="compact", seed=0):
    """Track IDs count from 0. Songs of one `style` sound alike. None is a missing song."""
    random = np.random.default_rng(seed)
    centres, quirks = random.normal(size=(20, 24)), random.normal(size=(len(songs), 24))
    present = {number: entry for number, entry in enumerate(songs) if entry}
    with Library(home, write=True) as library, Analyses(home, write=True) as analyses:
        library.folders.add(home.music)
        library.use_measure(measure)
        library.mark_missing(set(range(len(songs))) - set(present))
        library.put(_entry(home, number, entry) for number, entry in present.items())
        with analyses.transaction():
            for number, entry in present.items():
                traits = Traits(entry["tempo"], entry["h2a"], -14, 60, entry["silent"])
                analyses.put(number, Analysis({}, traits))
    vectors = [centres[entry["style"]] + 0.6 * quirks[n] for n, entry in present.items()]
    save_space(home, Space.from_vectors(measure, list(present), np.reshape(vectors, (-1, 24))))
    return update_wheel(home)


def _entry(home, number, entry):
    relative = PurePath(entry["path"] or f"song{number}.mp3")
    tags = make_tags(entry["tags"], relative)
    track = Track(number, home.music / relative, 0, None, entry["seconds"], 1, False, tags)
    return LibraryEntry(track, stamp=1, audio_hash=number)
