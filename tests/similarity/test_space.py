from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.similarity.signals import described_tune
from tests.support.derived import update_space
from tonewheel.device.errors import TonewheelError
from tonewheel.device.library.catalogue import Library, LibraryEntry, Tags, Track
from tonewheel.device.similarity.compact.measure import COMPACT
from tonewheel.device.similarity.model import Space, unit
from tonewheel.device.similarity.space import load_space, measure_named, save_space, space_file
from tonewheel.device.similarity.store import Analyses, Analysis, Descriptor

VECTORS = np.random.default_rng(0).standard_normal((500, 50), np.float32)


def add(home, ids, tags=lambda track: Tags(), shift=0):
    """Each track gets the tune with its ID."""
    with Library(home, write=True) as library, Analyses(home, write=True) as analyses:
        library.folders.add(Path("/music"))
        tracks = [Track(i, Path(f"/music/{i}"), 0, None, 6, 1, False, tags(i)) for i in ids]
        library.put(LibraryEntry(track, 0, track.id) for track in tracks)
        for track in ids:
            descriptor = Descriptor(COMPACT.version, described_tune(track + shift))
            analyses.put(track, Analysis({"compact": descriptor}))


def mark_missing(home, ids, missing=True):
    with Library(home, write=True) as library:
        library.mark_missing(ids, missing)


def test_tracks_are_found_by_id_after_saving(home):
    ids = np.random.default_rng(0).permutation(500) * 2**40
    assert load_space(home) is None
    save_space(home, Space.from_vectors("compact", ids, VECTORS))
    space = load_space(home)
    assert_array_equal(space.ids, np.sort(ids))
    assert_allclose(space.vectors([space.row(i) for i in ids]), unit(VECTORS), atol=0.004)
    for absent in (1, 2**52):
        with pytest.raises(KeyError):
            space.row(absent)


def test_a_subset_keeps_its_distances():
    space = Space.from_vectors("compact", range(500), VECTORS)
    part = space.subset([400, 7, 9999, 33])
    assert part.ids.tolist() == [7, 33, 400]
    assert_array_equal(part.distances(1), space.distances(33)[part.ids])


def test_a_track_in_the_middle_is_no_hub():
    cloud = unit(VECTORS + 0.6)
    cloud[0] = unit(cloud.mean(axis=0, keepdims=True))
    by_cosine = np.argsort(-cloud @ cloud.T, axis=1)[:, 1:6]
    corrected = Space.from_vectors("compact", range(500), cloud).nearest(range(500), 5)[0]
    assert (by_cosine == 0).sum() > 200
    assert (corrected == 0).sum() < (by_cosine == 0).sum() / 2


def test_an_unknown_measure_is_named():
    with pytest.raises(TonewheelError, match=r"no measure 'mfcc'.*compact"):
        measure_named("mfcc")


def test_a_large_library_is_sampled_by_artist():
    artists = [str(row % 5000) for row in range(100_000)]
    rows = COMPACT.sample(artists)
    assert len(set(rows)) == COMPACT.sample_limit
    assert len({artists[row] for row in rows}) == COMPACT.sample_limit // 4


def test_an_empty_library_has_an_empty_space(home):
    assert len(update_space(home)) == len(load_space(home)) == 0


def test_nothing_is_written_when_nothing_changed(home):
    add(home, range(8))
    update_space(home)
    before = space_file(home, "compact").stat().st_ino
    assert len(update_space(home)) == 8
    assert space_file(home, "compact").stat().st_ino == before


def test_a_few_new_tracks_move_nobody_and_many_bring_a_new_fit(home):
    add(home, range(24))
    first = update_space(home)
    add(home, range(24, 30))
    second = update_space(home)
    assert second.model_revision == first.model_revision
    assert_array_equal(second.vectors(range(24)), first.vectors())
    assert (second.nearest(range(24, 30), 1)[0][:, 0] % 6).tolist() == list(range(6))
    add(home, [30])
    assert update_space(home).model_revision != first.model_revision


def test_absent_tracks_leave_and_return_to_their_places(home):
    add(home, range(24))
    whole = update_space(home)
    mark_missing(home, range(2, 24))
    assert update_space(home).ids.tolist() == [0, 1]
    mark_missing(home, range(24), missing=False)
    assert update_space(home).model_revision == whole.model_revision
    assert_allclose(load_space(home).vectors(), whole.vectors(), atol=0.01)


def test_a_track_with_other_audio_moves(home):
    add(home, range(24))
    update_space(home)
    add(home, [23], shift=-20)
    assert update_space(home).nearest([23], 1)[0].item() == 3


def test_outdated_analysis_plays_on_and_never_meets_the_new(home, monkeypatch):
    add(home, range(12))
    old = update_space(home)
    monkeypatch.setattr(COMPACT, "version", COMPACT.version + 1)
    add(home, range(6, 14))
    meanwhile = update_space(home)
    assert meanwhile.version == old.version
    assert_array_equal(meanwhile.vectors(), old.vectors())
    add(home, range(6))
    assert (update_space(home).version, len(load_space(home))) == (COMPACT.version, 14)


def test_a_space_without_descriptors_keeps_its_tracks_and_takes_new_ones(home):
    add(home, range(24))
    shipped = update_space(home)
    with Analyses(home, write=True) as analyses:
        analyses.forget(range(24))
        assert analyses.described("compact", COMPACT.version) == []
    add(home, [24])
    space = update_space(home)
    assert (space.model_revision, len(space), space.nearest([24], 1)[0].item() % 6) == (
        shipped.model_revision,
        25,
        0,
    )


@pytest.mark.parametrize("tagged", [True, False])
def test_only_tagged_artists_are_learnt_from(home, tagged):
    add(home, range(24), lambda track: Tags(artist_key=str(track % 4), tagged=tagged))
    plain = COMPACT.space([described_tune(track) for track in range(24)])
    assert np.allclose(update_space(home).distances(0), plain.distances(0), atol=0.005) != tagged


def test_a_damaged_space_is_rebuilt(home):
    add(home, range(4))
    update_space(home)
    space_file(home, "compact").write_bytes(b"\xff" * 100)
    assert len(update_space(home)) == 4
