"""One picture file as upright pixels, or as an error that names it."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from nnkit import Array, NnkitError, Shape
from nnkit.errors import missing_extra
from nnkit_builtins.datasets.images import HEIF_SIGNATURE, depth

Source: TypeAlias = Path | Image.Image
MAX_PIXELS = 120_000_000
# By content, whatever the name says. Pillow's other readers include one that starts Ghostscript.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
ORIENTATION = 0x0112
TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
Image.init()


def read(source: Source, min_side: int) -> Image.Image:
    """Upright and opaque, in mode L or RGB. It may come reduced, but not below `min_side`.

    A picture of more than 8 bits is scaled by its own range: use `resized` where brightness counts.
    """
    picture = _decoded(source, min_side)
    if isinstance(picture, depth.Deep):
        return Image.fromarray(depth.to_bytes(picture.values, depth.own_range(picture.values)))
    return picture


def longer_side(source: Source) -> int:
    with _naming_errors(source), _opened(source) as image:
        return max(image.size)


def resized(source: Source, shape: Shape) -> Array | depth.Deep:
    """The whole picture, stretched to `shape`. It stays Deep if its white is still to be chosen."""
    picture, size = _decoded(source, 4 * max(shape[:2])), (shape[1], shape[0])
    if isinstance(picture, depth.Deep):
        values = np.asarray(Image.fromarray(picture.values).resize(size, Image.Resampling.BILINEAR))
        values = values if len(shape) == 2 else np.broadcast_to(values[..., None], shape)
        if picture.white:
            return depth.to_bytes(values, [0, picture.white])
        return picture._replace(values=values)
    mode = "L" if len(shape) == 2 else "RGB"
    picture = picture if picture.mode == mode else picture.convert(mode)
    return np.asarray(picture.resize(size, Image.Resampling.BILINEAR))


@contextmanager
def refusing_truncated() -> Iterator[None]:
    """Other libraries tell Pillow, for the whole process, to pad out truncated files."""
    before, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, False
    try:
        yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = before


def _decoded(source: Source, min_side: int) -> Image.Image | depth.Deep:
    with _naming_errors(source), _opened(source) as image:
        white = depth.stated_white(image)
        if image is not source:
            image.draft(None, (min_side, min_side))  # a JPEG decodes far faster when reduced
        image.load()  # this turns a TIFF upright, and drops its tag
        turn, kind = TO_UPRIGHT.get(image.getexif().get(ORIENTATION, 1)), None
        if image.mode.startswith(("I", "F")):
            values, kind = depth.stored_values(image)
            image = Image.fromarray(values)
        elif image.has_transparency_data:
            image = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
        elif image.mode not in ("L", "RGB"):
            image = image.convert("L" if image.mode == "1" else "RGB")
        image = image if turn is None else image.transpose(turn)
        image = image.reduce(max(1, min(image.size) // min_side))
        if kind:
            return depth.Deep(np.asarray(image), kind, white)
        return _opaque(image) if image.mode == "RGBA" else image


@contextmanager
def _naming_errors(source: Source) -> Iterator[None]:
    name = source if isinstance(source, Path) else getattr(source, "filename", "") or "The picture"
    try:
        yield
    except (NnkitError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise NnkitError(
            f"{name} is too large: the limit is {MAX_PIXELS // 10**6} megapixels. Scale it down."
        ) from None
    except (FileNotFoundError, PermissionError) as error:
        raise NnkitError(f"{name} cannot be opened: {error.strerror}.") from None
    except Exception as error:  # decoders meet damage with errors of every type
        cause = "unknown format" if isinstance(error, UnidentifiedImageError) else str(error)
        raise NnkitError(
            f"{name} is damaged, or no picture that can be read ({cause.strip()}). "
            "Remove it, or save it again as PNG or JPEG."
        ) from None


@contextmanager
def _opened(source: Source) -> Iterator[Image.Image]:
    """The picture with only its header decoded."""
    # Given a file's name, Pillow maps it into memory, and scrambles a TIFF that lies on its side.
    if isinstance(source, Image.Image):
        name = getattr(source, "filename", "")
        if not (source.format == "TIFF" and name and getattr(source, "tile", None)):
            yield source
            return
        path, frame = Path(name), source.tell()
    else:
        path, frame = source, 0
    with path.open("rb") as file:
        if not (head := file.peek(64)):
            raise EOFError("the file is empty")
        if HEIF_SIGNATURE.match(head):
            image = _heif(file, path)
        else:
            if head.startswith(b"\x89PNG"):
                _check_png(file)
            image = Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])
            if image.format in ("JPEG", "MPO"):
                _check_jpeg(file)
        if frame:
            image.seek(frame)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


def _heif(file: io.BufferedReader, path: Path) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise missing_extra(f"{path} is a HEIC picture. Reading it", "heic") from None
    image: Image.Image = HeifImageFile(file)
    return image


def _check_png(file: io.BufferedReader) -> None:
    """Pillow skips the checksums of the pixels, and decodes some damage to a wrong picture."""
    file.seek(8)
    while len(header := file.read(8)) == 8 and header[4:] != b"IEND":
        length, kind = struct.unpack(">I4s", header)
        if kind != b"IDAT":
            file.seek(length + 4, io.SEEK_CUR)
        elif zlib.crc32(file.read(length), zlib.crc32(kind)).to_bytes(4) != file.read(4):
            raise ValueError("its pixels are cut short or fail their checksum")
    file.seek(0)


def _check_jpeg(file: io.BufferedReader) -> None:
    """An unfinished download may end in zeros, which decode as if they were pixels."""
    after_header = file.tell()
    file.seek(-2, io.SEEK_END)
    is_padded = file.read() == b"\0\0"
    file.seek(after_header)
    if is_padded and b"\xff\xd9" not in file.read():
        raise EOFError("its end is missing")


def _opaque(image: Image.Image) -> Image.Image:
    """On white, unless all that is drawn is nearly white itself."""
    alpha = np.asarray(image.getchannel("A"))
    drawn = np.asarray(image.convert("L"))[alpha > alpha.max() / 2]
    paper = "black" if alpha.min() < 128 and drawn.size and drawn.min() > 200 else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, paper), image).convert("RGB")
