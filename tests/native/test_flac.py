"""Our FLAC decoder, on what FFmpeg and libFLAC write."""

import io

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from tonewheel.native.flac import flac_packets

pytestmark = pytest.mark.usefixtures("variant")
RATE = 44_100


def medley(channels, part=2304):
    """Stretches that make an encoder use each of its tools, as 16-bit (frames, channels)."""
    random = np.random.default_rng(0)
    noise = random.uniform(-1, 1, (2, part))
    tones = np.sin(np.outer(random.uniform(0.01, 1, 12), np.arange(part))).mean(axis=0)
    clicks = (random.random(part) < 0.002) * 0.9
    stretches = [
        (tones, 0.9 * tones + 0.01 * noise[0]),
        (tones + 0.1 * noise[0], tones),
        (tones, tones + 0.1 * noise[0]),
        (tones + 0.02 * noise[0], tones - 0.02 * noise[0]),
        (np.sin(np.arange(part) / 9), -np.sin(np.arange(part) / 9)),
        noise,
        (np.zeros(part), np.full(part, 0.25)),
        (clicks, 0.0002 * noise[1]),
        (np.round(64 * tones) * 256 / 32767, np.linspace(-1, 1, part)),
    ]
    return np.rint(32767 * np.hstack(stretches)[:channels].T).astype(np.int16)


def encoded(samples, codec, container, rate=RATE, **options):
    layout = ("mono", "stereo")[samples.shape[1] - 1]
    with av.open(file := io.BytesIO(), "w", container) as output:
        stream = output.add_stream(codec, rate, options, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1).copy(), "s16", layout)
        frame.sample_rate = rate
        output.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


def flac_audio(data):
    """Return a FLAC file's packets and their length in frames."""
    offset, is_last = 4, False
    while not is_last:
        is_last = data[offset] >> 7
        offset += 4 + int.from_bytes(data[offset + 1 : offset + 4])
    return data[offset:], int.from_bytes(data[10:12])


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize(
    "options",
    [
        {"compression_level": "0"},
        {"compression_level": "8", "frame_size": "2304"},
        {"frame_size": "192", "rate": 11_025},
        {"frame_size": "1000", "min_prediction_order": "20", "max_prediction_order": "32"},
        None,
    ],
)
def test_flac_is_decoded_exactly(channels, options):
    samples = medley(channels)
    if options:
        data = encoded(samples, "flac", "flac", **options)
    else:
        soundfile.write(file := io.BytesIO(), samples, RATE, format="FLAC")
        data = file.getvalue()
    audio, block = flac_audio(data)
    whole = len(samples) // block
    decoded = flac_packets(audio, whole + 2, block, channels, 16)
    assert_array_equal(decoded * 32768, samples[: whole * block])


FLAC, _ = flac_audio(encoded(medley(2, 192), "flac", "flac", frame_size="192"))


@settings(max_examples=150)
@given(st.integers(0, len(FLAC) - 1), st.integers(1, 255), st.booleans())
def test_flac_stops_at_damage(place, flipped, is_cut):
    rest = b"" if is_cut else bytes([FLAC[place] ^ flipped]) + FLAC[place + 1 :]
    decoded = flac_packets(FLAC[:place] + rest, 9, 192, 2, 16)
    assert len(decoded) < 9 * 192
    assert_array_equal(decoded * 32768, medley(2, 192)[: len(decoded)])


@pytest.mark.parametrize(
    "shape", [(96, 2, 16), (192, 1, 16), (192, 2, 8), (192, 2, 24), (0, 2, 16)]
)
def test_flac_of_another_shape_is_left_alone(shape):
    assert not len(flac_packets(FLAC, 9, *shape))
