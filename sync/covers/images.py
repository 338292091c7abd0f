"""From an image of any origin to a small JPEG."""

import warnings
from io import BytesIO

from PIL import Image, ImageOps

SIDE = 500
MAX_BYTES = 50_000_000
_MAX_PIXELS = 50_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP")

# It warns of bad EXIF data, which doesn't matter, and of huge images, which are refused below.
warnings.filterwarnings("ignore", module=r"PIL\.")


class UnusableImage(Exception):
    pass


def open_image(data: bytes) -> Image.Image:
    """Upright, in RGB on white, and at most SIDE pixels each way."""
    try:
        image: Image.Image = Image.open(BytesIO(data), formats=_FORMATS)
        if image.width * image.height > _MAX_PIXELS:
            raise Image.DecompressionBombError
        if image.mode in ("1", "P"):  # these would shrink without smoothing
            image = image.convert("RGBA")
        image.thumbnail((SIDE, SIDE), reducing_gap=1.5)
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
    """Baseline, since small players can't show a progressive one, and without metadata."""
    file = BytesIO()
    image.save(file, "JPEG", quality=85, optimize=True)
    return file.getvalue()
