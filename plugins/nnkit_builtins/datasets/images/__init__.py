"""Pictures as a data set. Pillow is imported only when some are loaded."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nnkit import Data, Dataset, Schema
from nnkit_builtins.datasets.flags import Handwriting, ImageShape
from nnkit_builtins.datasets.idx import IdxFolder

EXTENSIONS = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
    ".pbm",
    ".avif",
    ".heic",
    ".heif",
    ".hif",
)
# AVIF shares the container, and its general brands.
HEIF_SIGNATURE = re.compile(rb"(?s).{4}ftyp(?:hei[cxms]|hev[cxms]|m[is]f1(?!.{0,40}avi[fs]))")
SIGNATURE = re.compile(
    HEIF_SIGNATURE.pattern + rb"|\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP|.{4}ftypavif"
)


class Pictures(Dataset):
    """Picture files, or a folder with a subfolder for each class (perhaps below train and test)."""

    def __init__(self, image_shape: ImageShape = None, handwriting: Handwriting = None) -> None:
        self.image_shape, self.handwriting = image_shape, handwriting

    @classmethod
    def recognises(cls, source: Any) -> bool:
        if not isinstance(source, Path):
            return hasattr(source, "getpixel")  # a Pillow image
        if source.is_dir():
            return any(pictures_in(source)) and not IdxFolder.recognises(source)
        return source.suffix.lower() in EXTENSIONS or _has_signature(source)

    def load(self, source: Any, like: Schema | None) -> Data:
        from nnkit_builtins.datasets.images.folders import load_pictures

        return load_pictures(source, self, like)


def pictures_in(folder: Path) -> Iterator[Path]:
    """In sorted order, without the hidden files that systems leave among them."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        for name in sorted(names):
            if name[0] != "." and (
                name.lower().endswith(EXTENSIONS)
                or ("." not in name and _has_signature(Path(parent, name)))
            ):
                yield Path(parent, name)


def _has_signature(path: Path) -> bool:
    try:
        if not path.is_file():  # a pipe would lose what is read
            return False
        with path.open("rb") as file:
            return bool(SIGNATURE.match(file.read(64)))
    except OSError:
        return False
