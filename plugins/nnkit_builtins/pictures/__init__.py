"""Pictures as a data set. Pillow is imported only when some are loaded."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nnkit import Data, Dataset, Schema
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
)


class Pictures(Dataset):
    """Picture files, or a folder with a subfolder for each class (perhaps below train and test)."""

    def __init__(self, image_shape: str | None = None, handwriting: bool | None = None) -> None:
        self.image_shape, self.handwriting = image_shape, handwriting

    @classmethod
    def recognises(cls, source: Any) -> bool:
        if not isinstance(source, Path):
            return hasattr(source, "getpixel")  # a Pillow image
        if source.is_dir():
            return any(pictures_in(source)) and not IdxFolder.recognises(source)
        return source.suffix.lower() in EXTENSIONS

    def load(self, source: Any, like: Schema | None) -> Data:
        from nnkit_builtins.pictures.folders import load_pictures

        return load_pictures(source, self, like)


def pictures_in(folder: Path) -> Iterator[Path]:
    """In sorted order, without the hidden files that systems leave among them."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (
            Path(parent, n) for n in sorted(names) if n.lower().endswith(EXTENSIONS) and n[0] != "."
        )
