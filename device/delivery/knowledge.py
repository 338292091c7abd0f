"""Carrying analysis, vectors and artist data from one home to another."""

from collections.abc import Iterable, Sequence

import numpy as np

from tonewheel.device.artists.share import load_share, save_share, share_file
from tonewheel.device.home import Home
from tonewheel.device.library.catalogue import Library
from tonewheel.device.similarity.measures import analysed_tracks, scanned_measures
from tonewheel.device.similarity.space import Space, load_space, save_space
from tonewheel.device.similarity.store import Analyses, Analysis, Descriptor
from tonewheel.device.storage.card import check_card


def unanalysed(player: Home, measure: str, tracks: Iterable[int]) -> list[int]:
    """Those that a scan would have to analyse."""
    with Analyses(player) as analyses:
        return sorted(set(tracks) - analysed_tracks(analyses, measure))


def copy_analysis(origin: Home, destination: Home, measure: str, tracks: Sequence[int]) -> None:
    """A network's descriptors stay at home: the space has all that a player needs of them."""
    measures = scanned_measures(measure)
    with Analyses(origin) as source, Analyses(destination, write=True) as copy, copy.transaction():
        for track in tracks:
            descriptors = {
                each.name: Descriptor(each.version, data)
                for each in measures
                if (data := next(source.descriptors(each.name, each.version, [track])))
            }
            copy.put(track, Analysis(descriptors, source.traits(track)))


def adopt_space(library: Library, space: Space) -> None:
    """Give the library's tracks these vectors. The player places the others itself."""
    part = space.subset(library.present_ids())
    with library.home.lock("space", wait=True):
        stored = load_space(library.home, space.measure)
        if (
            stored is None
            or (stored.version, stored.fit) != (part.version, part.fit)
            or not np.array_equal(stored.subset(part.ids).vectors(), part.vectors())
        ):
            save_space(library.home, part)
    library.use_measure(space.measure)


def copy_artists(origin: Home, destination: Home, artist_keys: Iterable[str]) -> None:
    share, old = load_share(origin), load_share(destination)
    if not (part := share and share.subset(artist_keys)):
        check_card(destination.path)
        share_file(destination).unlink(missing_ok=True)
    elif not old or (old.stamp, list(old.keys)) != (part.stamp, list(part.keys)):
        save_share(destination, part)
