"""One IDX file: two zero bytes, a type code, the dimensions' count and sizes, then the values."""

import gzip
import lzma
import math
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nnkit import Array, NnkitError, Shape

TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
# By the first bytes, as names mislead: browsers unpack a .gz and keep its name.
UNPACKERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"\xfd7": lzma.open}
MAX_UNPACKED_BYTES = 8 << 30
CHUNK = 1 << 20


class Header(NamedTuple):
    dtype: np.dtype[Any]
    shape: Shape
    packed: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def offset(self) -> int:
        return 4 + 4 * len(self.shape)


def read_header(path: Path) -> Header:
    """The header, once it is clear that the file can hold what the header promises."""
    with _opened(path) as (file, packed):
        start = file.read(4)
        if start.lstrip()[:1] == b"<":
            raise NnkitError(
                f"{path} is a web page, not data: its download failed. Fetch it again."
            )
        if len(start) < 4 or start[:2] != b"\0\0" or start[2] not in TYPES or not start[3]:
            raise NnkitError(f"{path} is not an IDX file. Fetch it again.")
        shape = struct.unpack(f">{start[3]}I", file.read(4 * start[3]))
    header = Header(np.dtype(TYPES[start[2]]), shape, packed)
    if packed and header.size > MAX_UNPACKED_BYTES:
        raise NnkitError(
            f"{path} promises {header.size:,} bytes, over the limit of 8 GiB for a packed file. "
            "If it is whole, unpack it: unpacked files have no limit."
        )
    if not packed and (held := path.stat().st_size - header.offset) != header.size:
        raise _wrong_size(path, header, held)
    return header


def read_values(path: Path, header: Header) -> Array:
    """The values. An unpacked file is mapped, not copied."""
    if not header.packed and header.size:
        return np.asarray(np.memmap(path, header.dtype, "r", header.offset, header.shape))
    content = bytearray()  # grows with what is really there, whatever the header promised
    with _opened(path) as (file, _):
        file.seek(header.offset)
        while len(content) <= header.size and (chunk := file.read(CHUNK)):
            content += chunk
    if len(content) != header.size:
        raise _wrong_size(path, header, len(content))
    return np.frombuffer(content, header.dtype).reshape(header.shape)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, bool]]:
    with path.open("rb") as file:
        unpack = UNPACKERS.get(file.read(2))
        file.seek(0)
        try:
            yield (unpack(file) if unpack else file), unpack is not None
        except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, struct.error) as error:
            raise NnkitError(f"{path} is truncated or damaged ({error}). Fetch it again.") from None


def _wrong_size(path: Path, header: Header, held: int) -> NnkitError:
    holds = f"only {held:,}" if held < header.size else "more"
    return NnkitError(
        f"The header of {path} promises {' x '.join(map(str, header.shape))} values in "
        f"{header.size:,} bytes, but the file holds {holds}. It is truncated or damaged: "
        "fetch it again."
    )
