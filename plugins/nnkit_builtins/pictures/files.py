"""One picture file as pixels from 0 to 255."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageOps

from nnkit import Array, NnkitError, Shape

Source: TypeAlias = Path | Image.Image
MOST_PIXELS = 120_000_000
# By content, whatever the name says. Pillow's other readers include one that starts Ghostscript.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
Image.init()


@contextmanager
def opened(source: Source) -> Iterator[Image.Image]:
    """The picture with only its header read."""
    if isinstance(source, Image.Image):
        yield source
        return
    try:
        with Image.open(source, formats=[name for name in FORMATS if name in Image.OPEN]) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise NnkitError(
            f"{source} is too large: the limit is {MOST_PIXELS // 10**6} megapixels. Scale it down."
        ) from None
    except (OSError, SyntaxError, EOFError, ValueError) as error:
        raise NnkitError(
            f"{source} is damaged, or no picture that can be read. Save it as PNG or JPEG. "
            f"({error})"
        ) from None


def read(source: Source, least_side: int) -> Image.Image:
    """Upright and opaque, in mode L or RGB. It may come reduced, but not below `least_side`."""
    with opened(source) as image:
        if image is not source:
            image.draft(None, (least_side, least_side))  # a JPEG decodes far faster when reduced
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image, np.float32)
        white = next((top for top in (1, 255, 65535) if values.max() <= top), values.max())
        image = Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))
    image = image.convert(
        "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    )
    image = image.reduce(max(1, min(image.size) // least_side))
    return _opaque(image) if image.mode == "RGBA" else image


def _opaque(image: Image.Image) -> Image.Image:
    """On white, unless all that is drawn is nearly white itself."""
    alpha = np.asarray(image.getchannel("A"))
    drawn = np.asarray(image.convert("L"))[alpha > alpha.max() / 2]
    paper = "black" if alpha.min() < 128 and drawn.size and drawn.min() > 200 else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, paper), image).convert("RGB")


def resized(source: Source, shape: Shape) -> Array:
    """The whole picture, stretched to `shape`."""
    image = read(source, 4 * max(shape[:2])).convert("L" if len(shape) == 2 else "RGB")
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))
