from dataclasses import replace

from tonewheel.device.library.catalogue import Library, LibraryEntry, Tags, Track
from tonewheel.device.scan.identity import TrackIds, mark_gone


def steps_for_identical_files(library, count):
    """Take them in, move them, and lose the first. Returns SQLite's work for each."""
    steps = []
    library.connection.set_progress_handler(lambda: steps.append(1), 100)

    def take_in(folder, taken):
        ids = TrackIds(library, set(taken))
        for number in range(count):
            track = Track(0, folder / f"{number}.mp3", 0, None, 9, 1, False, Tags())
            track = replace(track, id=ids.assign(track, count))
            library.put([LibraryEntry(track, 1, count)])
            yield track.id

    first = list(take_in(library.home.music / f"{count}/a", []))
    assert list(take_in(library.home.music / f"{count}/b", [])) == first
    twins = list(take_in(library.home.music / f"{count}/c", first))
    assert len({*first, *twins}) == 2 * count
    mark_gone(library, first)
    assert library.track(first[0]).path == library.home.music / f"{count}/c/0.mp3"
    return len(steps) / count


def test_an_identical_file_costs_the_same_among_many(home):
    with Library(home, write=True) as library, library.transaction():
        library.folders.add(home.music)
        assert steps_for_identical_files(library, 60) < 1.3 * steps_for_identical_files(library, 15)
