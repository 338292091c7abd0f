import shutil

import numpy as np
import pytest
import soxr

from tests.similarity.signals import RATE
from tests.support.audio import song, write_audio
from tests.support.commands import records, run
from tonewheel.device.library.catalogue import Library
from tonewheel.device.scan.run import scan
from tonewheel.device.similarity.compact.descriptor import fingerprint_of, same_recordings
from tonewheel.device.similarity.duplicates import load_duplicates
from tonewheel.device.similarity.space import analyse


@pytest.fixture
def music(tmp_path):
    return tmp_path / "music"


def groups(home, music):
    scan(home, music, jobs=1)
    with Library(home) as library:
        found = load_duplicates(home).groups()
        return sorted(sorted(track.path.name for track in library.tracks(ids)) for ids in found)


def test_other_formats_levels_and_silences_are_one_recording(home, music):
    rock, piano = song(5, 1, seconds=40), song(1, 1, seconds=25)
    write_audio(music / "a.flac", rock, RATE)
    write_audio(music / "a.mp3", rock / 8, RATE)
    write_audio(music / "a padded.wav", np.pad(rock, ((2 * RATE, 3 * RATE), (0, 0))), RATE)
    write_audio(music / "b.wav", soxr.resample(piano, RATE, 44_100), 44_100)
    write_audio(music / "b.m4a", piano.mean(axis=1) / 2, RATE)
    write_audio(music / "c.wav", song(5, 2, seconds=40), RATE)
    run("scan", music, "--jobs", 1)
    expected = [["a padded.wav", "a.flac", "a.mp3"], ["b.m4a", "b.wav"]]
    assert records("duplicates") == [{"paths": [str(music / n) for n in g]} for g in expected]


def test_a_copy_without_treble_is_found_among_many_alike(home, music):
    for seed in range(12):
        write_audio(music / f"{seed}.wav", song(4, seed, seconds=7), RATE)
    write_audio(music / "dull.wav", soxr.resample(song(4, 0, seconds=7), RATE, 16_000), 16_000)
    assert groups(home, music) == [["0.wav", "dull.wav"]]


def test_pieces_by_the_same_band_and_of_one_length_are_not(home, music):
    for seed in range(1, 19):
        write_audio(music / f"{seed}.wav", song(seed // 7, seed, seconds=20), RATE)
    assert groups(home, music) == []
    assert run("duplicates").stdout == "There are no duplicates.\n"


def test_movements_that_share_their_opening_are_not(home, music):
    theme = song(1, 1, seconds=15)
    for movement in (2, 3):
        write_audio(music / f"{movement}.wav", np.vstack([theme, song(1, movement, 15)]), RATE)
    assert groups(home, music) == []


def test_identical_files_are_duplicates_however_many_and_featureless(home, music):
    hum = write_audio(music / "hum.wav", np.sin(np.arange(RATE) / 10), RATE)
    for number in range(9):
        shutil.copy(hum, music / f"{number}.wav")
    for seconds in (1, 2):
        write_audio(music / f"silence {seconds}.wav", np.zeros(seconds * RATE), RATE)
    assert groups(home, music) == [[*(f"{number}.wav" for number in range(9)), "hum.wav"]]


def test_groups_follow_the_library(home, music):
    one, other = song(4, 1, seconds=7), song(4, 2, seconds=7)
    write_audio(music / "a.wav", one, RATE)
    assert groups(home, music) == []
    write_audio(music / "b.wav", one / 2, RATE)
    assert groups(home, music) == [["a.wav", "b.wav"]]
    write_audio(music / "c.wav", one / 3, RATE)
    write_audio(music / "d.wav", other, RATE)
    assert groups(home, music) == [["a.wav", "b.wav", "c.wav"]]
    write_audio(music / "a.wav", other / 2, RATE)
    assert groups(home, music) == [["a.wav", "d.wav"], ["b.wav", "c.wav"]]
    (music / "d.wav").unlink()
    assert groups(home, music) == [["b.wav", "c.wav"]]

    duplicates = load_duplicates(home)
    ((first, second),) = duplicates.groups()
    assert duplicates.recording(first) == duplicates.recording(second)
    assert len({duplicates.recording(track) for track in [*duplicates.ids, 12345]}) == 3


def test_before_a_scan_the_command_says_what_to_do(home):
    assert "tonewheel scan" in run("duplicates", status=1).stderr


@pytest.mark.parametrize(("seconds", "silence"), [(7, 1), (10, 4)])
def test_it_makes_no_difference_which_copy_is_compared_with_which(music, seconds, silence):
    """These copies are so noisy that they match only by the excerpts of one of the two."""
    padded = np.pad(original := song(4, 1, seconds), ((silence * RATE, 0), (0, 0)))
    noisy = padded + np.random.default_rng(0).normal(0, 0.01, padded.shape)
    paths = (write_audio(music / f"{n}.wav", x, RATE) for n, x in enumerate([original, noisy]))
    both = [fingerprint_of(analyse(path, 0, None).descriptors["compact"].data) for path in paths]
    assert same_recordings(both, np.array([[0, 1], [1, 0]])) == [0, 1]
