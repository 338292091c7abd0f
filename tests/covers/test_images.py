from contextlib import suppress
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from tests.covers.pictures import colour_of, disc, encoded, picture
from tonewheel.sync.covers.images import UnusableImage, looks_like_cover, open_image, to_jpeg


def artwork(seed):
    colours = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), dtype=np.uint8)
    return Image.fromarray(colours).resize((300, 300), Image.Resampling.BICUBIC)


def scanned(image):
    return open_image(encoded(image, "JPEG", quality=60))


@pytest.mark.parametrize(
    ("mode", "kind"), [("RGB", "WEBP"), ("CMYK", "JPEG"), ("P", "GIF"), ("RGBA", "PNG")]
)
def test_any_image_becomes_a_small_baseline_jpeg(mode, kind):
    large = Image.new("RGB", (1000, 800), "red").convert(mode)
    jpeg = to_jpeg(open_image(encoded(large, kind, progressive=True)))
    small = Image.open(BytesIO(jpeg))
    assert (small.size, small.mode, colour_of(jpeg)) == ((500, 400), "RGB", "red")
    assert "progressive" not in small.info


def test_a_photo_is_turned_upright_and_loses_its_metadata():
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "Somebody"
    jpeg = to_jpeg(open_image(encoded(Image.new("RGB", (40, 20)), "JPEG", exif=exif)))
    assert Image.open(BytesIO(jpeg)).size == (20, 40)
    assert b"Somebody" not in jpeg


def test_transparency_becomes_white():
    assert colour_of(to_jpeg(open_image(encoded(Image.new("RGBA", (20, 20)))))) == "white"


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [7100, 10_000, 60_000])
def test_a_small_file_of_very_many_pixels_is_refused(side):
    header = bytearray(picture("red", kind="BMP"))
    header[18:26] = side.to_bytes(4, "little") * 2
    with pytest.raises(UnusableImage, match="over 50 million pixels"):
        open_image(bytes(header))


@given(st.sampled_from(["PNG", "JPEG", "GIF"]), st.integers(0, 80), st.binary(max_size=6))
def test_a_damaged_image_is_read_or_refused(kind, place, junk):
    data = picture("red", (16, 16), kind)
    with suppress(UnusableImage):
        assert max(open_image(data[:place] + junk + data[place + 3 :]).size) <= 500


@pytest.mark.parametrize("seed", range(8))
def test_covers_pass_and_scanned_discs_do_not(seed):
    face = artwork(seed)
    assert looks_like_cover(scanned(face))
    assert looks_like_cover(scanned(ImageOps.expand(face, 25, "white")))
    for background, margin in [("white", 0), ("black", 0), ("gray", 8), ("white", 15)]:
        assert not looks_like_cover(scanned(disc(face, background, margin)))


@pytest.mark.parametrize(
    ("size", "passes"),
    [((300, 300), True), ((340, 300), True), ((300, 350), False), ((64, 64), False)],
)
def test_a_cover_is_nearly_square_and_no_icon(size, passes):
    assert looks_like_cover(Image.new("RGB", size, "white")) == passes
