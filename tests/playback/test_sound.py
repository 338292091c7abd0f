"""The samples that reach the output."""

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.playback.players import script
from tests.support.audio import song, write_audio
from tonewheel.device.playback.outputs.mixer import CEILING, Limiter, Mixer

RATE = 44_100


def tone(seconds, rate=RATE, level=0.2, hertz=441):
    return level * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def heard(tmp_path, lines):
    """The left channel of a run over tmp_path/music."""
    script(lines, tmp_path / "music", output=tmp_path / "out.wav")
    samples, rate = soundfile.read(tmp_path / "out.wav")
    assert rate == RATE
    return samples[:, 0]


def decibels(samples):
    return 10 * np.log10(np.mean(samples**2))


def plain(home, more=""):
    home.path.mkdir()
    home.settings_file.write_text(f"[play]\nstart_volume = 100\n{more}")


def test_the_tracks_of_a_cue_sheet_join_to_the_sample(home, tmp_path):
    plain(home, "even_loudness = false")
    whole = write_audio(tmp_path / "music" / "live.flac", song(seconds=9, rate=RATE) / 2, RATE)
    tracks = ("00:00:00", "00:03:17", "00:06:41")
    (tmp_path / "music" / "live.cue").write_text(
        'TITLE "Live"\nFILE "live.flac" WAVE\n'
        + "".join(f"TRACK 0{n} AUDIO\nINDEX 01 {at}\n" for n, at in enumerate(tracks, start=1))
    )
    source = soundfile.read(whole, always_2d=True)[0][:, 0]
    assert np.array_equal(heard(tmp_path, "album; wait 9"), source)


def test_a_tone_runs_through_resampled_files_without_a_click(home, tmp_path):
    plain(home)
    for number, part in enumerate(np.split(tone(9, 48_000), [150_001, 290_017]), start=1):
        write_audio(tmp_path / "music" / f"{number}.wav", part, 48_000, album="One", artist="A")
    samples = heard(tmp_path, "album; wait 8.5")[RATE // 10 :]
    # A pure tone obeys this recurrence, so all that is left is clicks and 16-bit rounding.
    residue = samples[2:] - 2 * np.cos(2 * np.pi * 441 / RATE) * samples[1:-1] + samples[:-2]
    assert np.abs(samples).max() > 0.05
    assert np.abs(residue).max() < 3e-4


def test_loud_and_quiet_tracks_sound_alike_and_a_tag_overrules_the_measure(home, tmp_path):
    plain(home)
    music = tmp_path / "music"
    write_audio(music / "loud.flac", tone(6, level=0.9), RATE)
    write_audio(music / "quiet.flac", tone(6, level=0.03, hertz=500), RATE)
    write_audio(music / "tagged.flac", tone(6, hertz=600), RATE, replaygain_track_gain="-20 dB")
    lines = "".join(f"goto {music / name}.flac; wait 2;" for name in ("loud", "quiet", "tagged"))
    loud, quiet, tagged = (decibels(part[RATE:]) for part in np.split(heard(tmp_path, lines), 3))
    assert loud == pytest.approx(quiet, abs=1)
    assert tagged == pytest.approx(decibels(tone(1)) - 20, abs=0.1)


def test_volume_seek_pause_and_the_sleep_timer(home, tmp_path):
    plain(home, "even_loudness = false")
    write_audio(tmp_path / "music" / "a.wav", np.append(tone(20), tone(40, hertz=882)), RATE)
    lines = "wait 1; volume 50; wait 1; pause; wait 5; seek 30; pause; wait 1; sleep 0.2; wait 99"
    samples = heard(tmp_path, lines)
    assert len(samples) == pytest.approx(15 * RATE, abs=5)
    seconds = [samples[n * RATE + RATE // 2 : (n + 1) * RATE - 5] for n in range(15)]
    pitches = [2 * np.abs(np.fft.rfft(second)).argmax() for second in seconds[:3]]
    assert pitches == pytest.approx([441, 441, 882], abs=2)
    assert decibels(seconds[0]) - decibels(seconds[1]) == pytest.approx(12, abs=0.1)
    assert decibels(seconds[14]) < decibels(seconds[3]) - 30
    # No step is larger than the higher tone's own.
    assert np.abs(np.diff(samples)).max() <= np.abs(np.diff(tone(1, hertz=882))).max()


@given(
    st.lists(st.tuples(st.integers(1, 3000), st.floats(0, 4), st.floats(0.01, 10)), max_size=8),
    st.integers(0, 99),
)
def test_the_limiter_never_lets_a_sample_clip(blocks, seed):
    limiter, random = Limiter(RATE), np.random.default_rng(seed)
    for frames, level, gain in blocks:
        block = (level * random.uniform(-1, 1, (frames, 2)) ** 31).astype(np.float32)
        assert np.abs(limiter.apply(block, gain)).max() <= CEILING * 1.0001


def test_the_limiter_comes_back_after_a_peak():
    limiter = Limiter(RATE)
    quiet = np.full((RATE, 2), 0.1, np.float32)
    limiter.apply(quiet * 9, 4)
    levels = [limiter.apply(quiet, 4)[-1, 0] for _ in range(30)]
    assert levels[0] < 0.12
    assert levels == sorted(levels)
    assert levels[-1] == pytest.approx(0.4)


def test_a_pause_takes_only_the_music_that_fades_out():
    mixer = Mixer(RATE)
    mixer.add(np.ones((RATE, 2), np.float32))
    before = len(mixer.pull(100))
    mixer.paused = True
    fade = np.concatenate([mixer.pull(RATE // 4) for _ in range(3)])
    assert mixer.played == before + len(fade)
    assert fade[:-1].min() > 0
    assert fade[-1, 0] == pytest.approx(0, abs=1e-6)


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=6), st.integers(1, 3000))
def test_the_mixer_hands_on_every_frame_whatever_the_block_sizes(sizes, period):
    music = np.random.default_rng(0).random((sum(sizes), 2), np.float32)
    mixer = Mixer(RATE)
    for block in np.split(music, np.cumsum(sizes)[:-1]):
        mixer.add(block)
    pulled = [mixer.pull(period) for _ in range(len(music) // period + 1)]
    assert np.array_equal(np.concatenate(pulled), music)
