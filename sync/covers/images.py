"""Make small JPEGs of images, and judge whether one is a cover (Schedl 3.3.5)."""

import warnings
from io import BytesIO

import numpy as np
from PIL import Image, ImageOps

_MAX_SIDE = 500
MAX_BYTES = 50_000_000
_MAX_PIXELS = 50_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP")

_SHAPE_TOLERANCE = 0.15
_MIN_SIDE = 150
_GRID = 128
_CONTRAST = 24
"""The difference in one colour channel, of 255, that scanner and JPEG noise stay below."""
_ANGLES = np.radians([corner + a for corner in range(0, 360, 90) for a in range(22, 69, 2)])
"""Directions towards the corners, where there is room outside the disc."""


# Pillow warns of bad EXIF data, which doesn't matter, and of huge images, which we refuse.
warnings.filterwarnings("ignore", module=r"PIL\.")


class UnusableImage(Exception):
    pass


def open_image(data: bytes) -> Image.Image:
    """Decode an image: upright, in RGB on white, and at most _MAX_SIDE pixels each way."""
    try:
        image: Image.Image = Image.open(BytesIO(data), formats=_FORMATS)
        if image.width * image.height > _MAX_PIXELS:
            raise Image.DecompressionBombError
        if image.mode in ("1", "P"):  # these would shrink without smoothing
            image = image.convert("RGBA")
        image.thumbnail((_MAX_SIDE, _MAX_SIDE), reducing_gap=1.5)
        upright = ImageOps.exif_transpose(image).convert("RGBA")
    except Image.DecompressionBombError:
        raise UnusableImage(f"the image has over {_MAX_PIXELS // 10**6} million pixels") from None
    except MemoryError:
        raise
    except Exception:  # Pillow's decoders raise all kinds
        raise UnusableImage("the image can't be read") from None
    flat = Image.new("RGB", upright.size, "white")
    flat.paste(upright, mask=upright)
    return flat


def to_jpeg(image: Image.Image) -> bytes:
    """Encode a baseline JPEG without metadata. Small players can't show a progressive one."""
    file = BytesIO()
    image.save(file, "JPEG", quality=85, optimize=True)
    return file.getvalue()


def looks_like_cover(image: Image.Image) -> bool:
    short, long = sorted(image.size)
    square = long <= short * (1 + _SHAPE_TOLERANCE)
    return short >= _MIN_SIDE and square and not _is_scanned_disc(image)


def _is_scanned_disc(image: Image.Image) -> bool:
    """Whether an even background lies just outside the inscribed circle, and print just inside.

    The thesis compares the brightest histogram bins, which assumes a white background. This takes
    the background's colour from the image, and allows for a small margin.
    """
    pixels = np.asarray(image.resize((_GRID, _GRID)), dtype=np.int16)

    def ring(radius: float) -> np.ndarray:
        points = _GRID / 2 * (1 + radius * np.array([np.sin(_ANGLES), np.cos(_ANGLES)]))
        rows, columns = points.astype(int).clip(0, _GRID - 1)
        return np.asarray(pixels[rows, columns])

    background = np.median(ring(1.06), axis=0)

    def printed(radius: float) -> float:
        return float(np.mean(np.abs(ring(radius) - background).max(axis=1) > _CONTRAST))

    return any(printed(rim + 0.05) < 0.1 and printed(rim - 0.06) > 0.6 for rim in (1, 0.95, 0.9))
