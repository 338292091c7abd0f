"""Compare the folders with the library, without opening a file."""

from dataclasses import dataclass, field

from tonewheel.device.library.catalogue import Library
from tonewheel.device.progress import Progress
from tonewheel.device.scan.walk import Found, Place, Walk, files_read_for, judged


@dataclass
class Survey:
    unchanged: set[int] = field(default_factory=set)
    """Tracks whose file is as it was, and whose analysis is current."""
    pending: list[Found] = field(default_factory=list)
    """Files to read."""
    was_missing: set[int] = field(default_factory=set)
    was_present: set[int] = field(default_factory=set)
    stale_failures: set[tuple[int, bytes]] = field(default_factory=set)
    """The root and path of each problem file that is gone."""
    problems: dict[Place, str] = field(default_factory=dict)


def survey(library: Library, analysed: set[int], progress: Progress, retry: bool) -> Survey:
    """With `retry`, files with a problem are read again although nothing has changed."""
    failed = library.failed_places()
    troubled = {place[:2] for place in failed}
    result = Survey(stale_failures=set(troubled))
    known: dict[Place, tuple[int, ...]] = {}
    for root, path, stamp, track, missing in library.places():
        place = root, path, stamp
        known[place] = (*known[place], track) if place in known else (track,)
        (result.was_missing if missing else result.was_present).add(track)

    walk = Walk(library.roots, library.home.path)
    for count, found in enumerate(walk):
        if not count % 1000:
            progress("Looking for music", count, 0)
        place, is_due = found[0], False
        if troubled and (
            (found[1].paths or place[:2] in troubled)
            and (problems := troubled.intersection(files_read_for(found)))
        ):
            result.stale_failures -= problems
            place, is_due = judged(place), retry
        # A file can have a problem and still yield tracks, as with a faulty CUE sheet.
        tracks = known.get(place, ())
        if (tracks or place in failed) and not is_due and analysed.issuperset(tracks):
            result.unchanged.update(tracks)
            known.pop(place, None)
        else:
            result.pending.append(found)
    result.problems = walk.problems
    result.stale_failures -= {place[:2] for place in walk.problems}

    # Files that changed in place go first, so that no identical new file takes their ID.
    changed = {place[:2] for place in known}
    result.pending.sort(key=lambda found: found[0][:2] not in changed)
    return result
