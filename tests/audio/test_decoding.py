import shutil
import subprocess

import mutagen.mp4
import numpy as np
import pytest
import soundfile
from mutagen import id3

from tests.support import needs
from tests.support.audio import SUFFIXES, set_tags, song, write_audio, write_song
from tonewheel.device.audio.container import inspect
from tonewheel.device.audio.decoders import open_for_excerpts, open_stream
from tonewheel.device.audio.excerpts import ExcerptPlan, read_excerpts
from tonewheel.device.errors import UnreadableAudio

RATE = 48_000
PLAN = ExcerptPlan(count=3, seconds=2)
MUSIC = song(style=1, seconds=9.01, rate=RATE)


@pytest.fixture(scope="module", params=[*SUFFIXES, "alac"])
def file(request, tmp_path_factory):
    suffix, codec = (".m4a", "alac") if request.param == "alac" else (request.param, None)
    return write_audio(tmp_path_factory.mktemp("audio") / f"a{suffix}", MUSIC, RATE, codec)


def drain(stream):
    blocks = [stream.read()]
    while len(blocks[-1]):
        blocks.append(stream.read())
    return np.concatenate(blocks)


def decode(*arguments, **options):
    with open_stream(*arguments, **options) as stream:
        return drain(stream)


def rms(samples):
    return float(np.sqrt(np.mean(np.square(samples))))


def test_a_stream_has_the_encoded_samples_and_no_padding(file):
    samples = decode(file)
    assert samples.shape == MUSIC.shape
    # Lossy coding leaves under a tenth. A shift of one MP3 granule would leave more than all.
    assert rms(samples - MUSIC) < 0.1 * rms(MUSIC)


def test_spans_of_a_file_meet_to_the_sample(file):
    spans = [(0, 0.1), (0.1, 3.37), (3.37, 7.0), (7.0, None)]
    joined = np.concatenate([decode(file, *span) for span in spans])
    assert joined.shape == MUSIC.shape
    assert rms(joined - decode(file)) < 0.01 * rms(MUSIC)


def test_seeking_past_the_end_and_back(file):
    with open_stream(file) as stream:
        stream.seek(100)
        assert len(drain(stream)) == 0
        stream.seek(6)
        assert len(drain(stream)) == pytest.approx(3 * RATE, abs=0.2 * RATE)
        stream.seek(0)
        assert len(drain(stream)) == len(MUSIC)


def test_resampling_keeps_the_length(file):
    assert len(decode(file, rate=44_100)) == pytest.approx(9.01 * 44_100, abs=1)


def test_excerpts_follow_the_plan(file):
    excerpts = read_excerpts(file, 0, None, PLAN)
    assert excerpts.seconds == pytest.approx(9.01, abs=0.1)
    assert excerpts.starts == pytest.approx([1.1, 3.5, 5.9], abs=0.1)
    assert [len(w) for w in excerpts.windows] == pytest.approx([2 * PLAN.rate] * 3, abs=30)
    assert rms(np.concatenate(excerpts.windows)) == pytest.approx(rms(MUSIC), rel=0.15)


def test_the_hash_survives_retagging_and_a_wrong_name(file, tmp_path):
    copy = shutil.copy(file, tmp_path / file.name)
    set_tags(copy, artist="Someone", title="long " * 30_000)
    misnamed = copy.rename(tmp_path / ("a.flac" if file.suffix == ".mp3" else "a.mp3"))
    assert inspect(misnamed).audio_hash() == inspect(file).audio_hash()
    assert decode(misnamed).shape == MUSIC.shape


def test_the_hash_is_the_same_in_every_release(tmp_path):
    ramp = np.arange(50_000).astype(np.int16)
    assert inspect(write_audio(tmp_path / "a.wav", ramp, 8000)).audio_hash() == 26186801828733843


def test_a_cut_off_file_gives_what_it_has_or_a_reason(file, tmp_path):
    cut = tmp_path / file.name
    cut.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    if file.suffix == ".m4a":  # its index is at the end
        with pytest.raises(UnreadableAudio):
            read_excerpts(cut, 0, None, PLAN)
    else:
        assert min(map(rms, read_excerpts(cut, 0, None, PLAN).windows)) > 0.01
        assert 3 * RATE < len(decode(cut)) < 5 * RATE


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (192_000, 2), (44_100, 6)])
def test_any_rate_and_channel_count_keeps_the_pitch(tmp_path, rate, channels):
    tone = np.zeros((2 * rate, channels))
    tone[:, channels // 3] = 0.5 * np.sin(2 * np.pi * 440 * np.arange(2 * rate) / rate)
    path = write_audio(tmp_path / "a.flac", tone, rate)
    (window,) = read_excerpts(path, 0, None, PLAN).windows
    assert np.abs(np.fft.rfft(window, 2 * PLAN.rate)).argmax() == 2 * 440
    assert rms(decode(path, rate=44_100)[:, 0]) > 0.05


def test_channels_in_opposite_phase_do_not_cancel(tmp_path):
    path = write_audio(tmp_path / "a.wav", MUSIC[:, :1] * [1, -1], RATE)
    assert min(map(rms, read_excerpts(path, 0, None, PLAN).windows)) > 0.05


def test_samples_that_are_not_numbers_become_silence(tmp_path):
    broken = MUSIC.copy()
    broken[::1000], broken[1::1000] = np.nan, np.inf
    soundfile.write(tmp_path / "a.wav", broken, RATE, "FLOAT")
    assert np.isfinite(read_excerpts(tmp_path / "a.wav", 0, None, PLAN).windows).all()
    assert np.abs(decode(tmp_path / "a.wav")).max() < 1


@pytest.mark.parametrize("suffix", [".flac", ".mp3"])
def test_excerpts_find_the_music_around_a_long_silence(tmp_path, suffix):
    music = song(style=5, seconds=20, rate=8000)[:, 0]
    samples = np.concatenate([music, np.zeros(600 * 8000, np.float32), music])
    excerpts = read_excerpts(write_audio(tmp_path / f"a{suffix}", samples, 8000), 0, None, PLAN)
    assert len(excerpts.windows) == 3
    assert min(map(rms, excerpts.windows)) > 0.05


@pytest.mark.parametrize("order", [1, -1], ids=["claims too long", "claims too short"])
def test_a_vbr_mp3_without_a_header_has_its_real_length(tmp_path, order):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (10 * RATE, 2))
    source = write_audio(tmp_path / "a.wav", np.vstack([0 * noise, noise][::order]), RATE)
    path = tmp_path / "a.mp3"
    options = ["-v", "error", "-i", source, "-q:a", "2", "-write_xing", "0", path]
    subprocess.run([needs.program("ffmpeg"), *options], check=True)
    assert read_excerpts(path, 0, None, PLAN).seconds == pytest.approx(20, rel=0.1)
    assert len(decode(path)) / RATE == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize(("subtype", "channels"), [("PCM_16", 2), ("PCM_24", 1)])
def test_flac_slices_are_exact_wherever_they_are_cut(tmp_path, subtype, channels):
    random = np.random.default_rng(0)
    levels = random.choice([0, 0.001, 1], 40).repeat(20_011)[:, None]
    noise = levels * random.uniform(-1, 1, (len(levels), channels))
    soundfile.write(tmp_path / "a.flac", noise, RATE, subtype)
    expected = soundfile.read(tmp_path / "a.flac", dtype="float32", always_2d=True)[0]
    decoder = open_for_excerpts(inspect(tmp_path / "a.flac"))
    for frame in [0, 4096, len(noise) - 9, *random.integers(len(noise), size=100).tolist()]:
        decoder.seek(frame)
        np.testing.assert_array_equal(decoder.read(9000), expected[frame : frame + 9000])


def test_a_flac_that_states_no_length(tmp_path):
    path = write_audio(tmp_path / "a.flac", MUSIC, RATE)
    data = bytearray(path.read_bytes())
    data[22:26] = bytes(4)
    path.write_bytes(data)
    assert read_excerpts(path, 0, None, PLAN).seconds == pytest.approx(9.01)


def test_mp3s_joined_end_to_end_play_whole(tmp_path):
    first = write_song(tmp_path / "a.mp3", seconds=3, rate=44_100)
    second = write_audio(tmp_path / "b.mp3", song(seconds=4, rate=32_000)[:, 0], 32_000)
    (tmp_path / "ab.mp3").write_bytes(first.read_bytes() + second.read_bytes())
    with open_stream(tmp_path / "ab.mp3") as stream:
        assert len(drain(stream)) / stream.rate == pytest.approx(7, abs=0.3)


def state_padding(path, text, frame=id3.COMM):
    if path.suffix == ".m4a":
        file = mutagen.mp4.MP4(path)
        file["----:com.apple.iTunes:iTunSMPB"] = [text.encode()]
        file.save()
    else:
        tags = id3.ID3()
        tags.add(frame(desc="iTunSMPB", text=text, lang="eng"))
        tags.save(path)


def itunsmpb(delay, padding, length):
    return f" 00000000 {delay:08X} {padding:08X} {length:016X}" + " 00000000" * 8


def without_header(folder, suffix):
    """MUSIC with no LAME header or edit list, so that only a tag can state its padding."""
    source, path = write_audio(folder / "a.wav", MUSIC, RATE), folder / f"a{suffix}"
    bare = ["-write_xing", "0"] if suffix == ".mp3" else ["-use_editlist", "0"]
    options = ["-v", "error", "-i", source, "-aac_coder", "fast", *bare, path]
    subprocess.run([needs.program("ffmpeg"), *options], check=True)
    return path


@pytest.mark.parametrize(
    ("suffix", "frame"), [(".m4a", None), (".mp3", id3.COMM), (".mp3", id3.TXXX)]
)
def test_padding_that_itunes_states_is_dropped(tmp_path, suffix, frame):
    path = without_header(tmp_path, suffix)
    delay = 576 if suffix == ".mp3" else 1024
    padding = len(decode(path)) - delay - len(MUSIC)
    state_padding(path, itunsmpb(delay, padding, len(MUSIC)), frame)
    spans = [(0, 0.1), (0.1, 3.37), (3.37, None)]
    for samples in decode(path), np.concatenate([decode(path, *span) for span in spans]):
        assert samples.shape == MUSIC.shape
        assert rms(samples - MUSIC) < 0.1 * rms(MUSIC)
    with open_stream(path) as stream:
        stream.seek(6)
        assert rms(drain(stream)[-999:] - samples[-999:]) < 0.01 * rms(MUSIC)


@pytest.mark.parametrize("suffix", [".m4a", ".mp3"])
def test_padding_that_does_not_fit_the_file_is_ignored(tmp_path, suffix):
    path = without_header(tmp_path, suffix)
    length = len(decode(path))
    wrong = [(0, 0, 0), (0, 64, 50_000), (0, 576 << 20, 576), (0, 1, 2**63)]
    for text in ["", "nonsense", *(itunsmpb(*fields) for fields in wrong)]:
        state_padding(path, text)
        assert len(decode(path)) == length


def test_a_lame_header_outranks_a_tag_left_by_a_conversion(tmp_path):
    path = write_audio(tmp_path / "a.mp3", MUSIC, RATE)
    state_padding(path, itunsmpb(528, 2064, 576 * 700 - 2592))
    assert decode(path).shape == MUSIC.shape


def test_excerpts_of_a_damaged_flac_hold_no_noise(tmp_path):
    path = write_audio(tmp_path / "a.flac", 0.1 * np.sin(np.arange(100_000) / 9), RATE)
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0x55
    path.write_bytes(data)
    samples = open_for_excerpts(inspect(path)).read(90_000)
    assert len(samples) > 80_000
    assert abs(samples).max() < 0.101
