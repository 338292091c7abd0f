"""Copy analysis and artist data from one home to another."""

from collections.abc import Iterable, Sequence

from tonewheel.device.home import Home, check_card
from tonewheel.device.similarity.artists import load_share, save_share, share_file
from tonewheel.device.similarity.measures import analysed_tracks, scanned_measures
from tonewheel.device.similarity.store import Analyses, Analysis, Descriptor


def unanalysed(player: Home, measure: str, tracks: Iterable[int]) -> list[int]:
    """Return those of `tracks` that a scan would have to analyse."""
    with Analyses(player) as analyses:
        return sorted(set(tracks) - analysed_tracks(analyses, measure))


def copy_analysis(origin: Home, destination: Home, measure: str, tracks: Sequence[int]) -> None:
    """Copy the tracks' descriptors, except a network's: for those a player needs only the space."""
    measures = scanned_measures(measure)
    with Analyses(origin) as source, Analyses(destination, write=True) as copy, copy.transaction():
        for track in tracks:
            descriptors = {
                each.name: Descriptor(each.version, data)
                for each in measures
                if (data := next(source.descriptors(each.name, each.version, [track])))
            }
            copy.put(track, Analysis(descriptors, source.traits(track)))


def copy_artists(origin: Home, destination: Home, artist_keys: Iterable[str]) -> None:
    share, old = load_share(origin), load_share(destination)
    if not (part := share and share.subset(artist_keys)):
        check_card(destination.path)
        share_file(destination).unlink(missing_ok=True)
    elif not old or (old.revision, list(old.keys)) != (part.revision, list(part.keys)):
        save_share(destination, part)
