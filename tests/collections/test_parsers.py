"""Our own parsers on damaged input: a result or a stated cause, and nothing else."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.audio import SUFFIXES, write_song
from tests.support.playlists import read_m3u
from tonewheel.device.audio.decoders import open_stream
from tonewheel.device.audio.excerpts import ExcerptPlan, read_excerpts
from tonewheel.device.errors import UnreadableAudio
from tonewheel.device.storage.arrays import discard_damaged, load_arrays, save_arrays
from tonewheel.device.text import read_text


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parsers")
    for suffix in SUFFIXES:
        write_song(folder / f"a{suffix}", seconds=1)
    return folder


def overwritten(source, offset, data):
    content = bytearray(source.read_bytes())
    content[offset : offset + len(data)] = data
    path = source.with_name("damaged")
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
@given(offset=st.integers(0, 120), data=st.binary(min_size=1, max_size=4))
@example(offset=8, data=bytes(4))  # a FLAC whose blocks have no size
def test_a_damaged_header_gives_sound_or_a_reason(folder, suffix, offset, data):
    path = overwritten(folder / f"a{suffix}", offset, data)
    with suppress(UnreadableAudio):
        assert np.isfinite(read_excerpts(path, 0, None, ExcerptPlan(1, 1)).windows[0]).all()
    with suppress(UnreadableAudio), open_stream(path, rate=44_100) as stream:
        assert np.isfinite(stream.read()).all()


@pytest.mark.parametrize(
    ("name", "offset", "data"), [("a.wav", 24, b"\1\0\0\0"), ("a.flac", 18, b"\0\0\x12")]
)
def test_a_rate_of_one_hertz_is_refused_before_it_is_resampled(folder, name, offset, data):
    path = overwritten(folder / name, offset, data)
    with pytest.raises(UnreadableAudio, match="rate of 1 Hz"):
        open_stream(path)
    with pytest.raises(UnreadableAudio, match="rate of 1 Hz"):
        read_excerpts(path, 0, None, ExcerptPlan(1, 1))


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\ufeff")))
@example("£ – ½ × ™")
def test_utf8_is_never_taken_for_another_encoding(folder, text):
    (folder / "a.txt").write_bytes(text.encode())
    assert read_text(folder / "a.txt", limit_mb=1) == text


@given(st.integers(0, 200), st.integers(1, 255))
def test_any_changed_byte_of_an_array_file_is_found(folder, offset, bits):
    save_arrays(path := folder / "a.arrays", 1, {"a": np.arange(20)}, fact="x")
    assert discard_damaged(folder) == []
    content = bytearray(path.read_bytes())
    content[offset] ^= bits
    path.write_bytes(content)
    assert (discard_damaged(folder), path.exists()) == ([path], False)


@pytest.mark.parametrize("share", [0.5, 2], ids=["cut off", "joined"])
def test_an_mp3_whose_header_is_of_another_length_has_its_own(tmp_path, share):
    data = (path := write_song(tmp_path / "a.mp3", seconds=30)).read_bytes()
    path.write_bytes((data * 2)[: int(share * len(data))])
    assert read_excerpts(path, 0, None, ExcerptPlan(1, 1)).seconds == pytest.approx(
        30 * share, rel=0.05
    )


@pytest.mark.parametrize("layout", [[",i8", [2]], ["<i8", [10**30]], ["O", [1]]])
def test_an_array_file_with_a_senseless_header_counts_as_absent(tmp_path, layout):
    header = json.dumps({"version": 1, "layout": {"a": layout}, "facts": {}})
    (tmp_path / "a").write_bytes(header.encode() + b"\n" + bytes(200))
    assert load_arrays(tmp_path / "a", 1) is None


def test_addresses_in_a_playlist_need_not_be_escaped(tmp_path):
    (tmp_path / "a.m3u").write_text("file:///a/No #1?.mp3\nfile://[x/b.mp3\n")
    assert list(map(str, read_m3u(tmp_path / "a.m3u"))) == ["/a/No #1?.mp3", "/b.mp3"]
