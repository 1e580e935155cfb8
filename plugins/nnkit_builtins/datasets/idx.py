"""Folders of IDX files, in the layouts that MNIST and its relatives arrive in."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from nnkit import Data, Dataset, Flag, NnkitError, Schema
from nnkit_builtins.datasets import recipes
from nnkit_builtins.datasets.arrays import from_arrays
from nnkit_builtins.datasets.flags import Handwriting
from nnkit_builtins.datasets.idx_file import read_header, read_values

FILE_NAME = re.compile(
    r"(?P<set>.*?)[-_]?(?P<part>train|t10k|test)?[-_]?(?P<kind>images|labels)"
    r"[-_.]idx\d[-_]\w+(\.gz|\.xz)?",
    re.IGNORECASE,
)
Files = dict[tuple[str, str], Path]  # by part (train, test) and kind (images, labels)


class IdxFolder(Dataset):
    """A folder of IDX files: MNIST's layout, EMNIST's and QMNIST's, packed or not."""

    def __init__(
        self,
        subset: Annotated[
            str | None, Flag("One of several sets in a folder.", "NAME", "run")
        ] = None,
        handwriting: Handwriting = None,
    ) -> None:
        self.subset, self.handwriting = subset, handwriting

    @classmethod
    def recognises(cls, source: Any) -> bool:
        return isinstance(source, Path) and bool(_sets_in(source))

    def load(self, source: Path, like: Schema | None) -> Data:
        sets = _sets_in(source)
        wanted = (self.subset or (like and like.details.get("subset")) or "").lower()
        names = [name for name in sets if name == wanted] or [
            n for n in sets if wanted and wanted in n
        ]
        if not self.subset and (len(sets) == 1 or not names):
            names = list(sets)
        if len(names) != 1:
            found = f"holds no single set '{self.subset}'" if self.subset else "holds several sets"
            raise NnkitError(f"{source} {found}. Choose one with --subset: {', '.join(sets)}")
        data = read_set(sets[names[0]], like)
        data.details["subset"] = names[0]
        return recipes.finished(data, self.handwriting)


def _sets_in(source: Path) -> dict[str, Files]:
    """The sets in a folder or up to two folders below it, or the one that a file belongs to."""
    if source.is_file():
        if not (match := FILE_NAME.fullmatch(source.name)):
            return {}
        files = _sets_in(source.parent)[match["set"].lower() or "."]
        return {source.name: {key: path for key, path in files.items() if key[0] == _part(match)}}
    sets: dict[str, Files] = {}
    paths = [path for depth in range(3) for path in source.glob("*/" * depth + "*[iI][dD][xX]*")]
    # Unpacked files come first, since they can be mapped.
    for path in sorted(paths, key=lambda path: (path.suffix in (".gz", ".xz"), path)):
        if (match := FILE_NAME.fullmatch(path.name)) and path.is_file() and path.name[0] != ".":
            # Kaggle wraps each file in a folder of its own name.
            folders = [p for p in path.relative_to(source).parts[:-1] if not FILE_NAME.fullmatch(p)]
            name = "/".join(filter(None, [*folders, match["set"]])).lower() or "."
            sets.setdefault(name, {}).setdefault((_part(match), match["kind"].lower()), path)
    return dict(sorted(sets.items()))


def _part(match: re.Match[str]) -> str:
    return "test" if (match["part"] or "").lower() in ("t10k", "test") else "train"


def read_set(files: Files, like: Schema | None = None, names: list[str] | None = None) -> Data:
    """The training part with its test part, or the one part that there is."""
    parts = [part for part in ("train", "test") if any(key[0] == part for key in files)]
    data, *test = (_read_part(files, part, like, names) for part in parts)
    return replace(data, test=test[0] if test else None)


def _read_part(files: Files, part: str, like: Schema | None, names: list[str] | None) -> Data:
    for kind, other in ("images", "labels"), ("labels", "images"):
        if (part, kind) not in files:
            raise NnkitError(f"{files[part, other]} has no {kind} file beside it. Put it there.")
    images, labels = files[part, "images"], files[part, "labels"]
    headers = read_header(images), read_header(labels)
    if headers[0].shape[0] != headers[1].shape[0]:
        raise NnkitError(
            f"{images} has {headers[0].shape[0]:,} images, but {labels.name} has "
            f"{headers[1].shape[0]:,} labels. They do not belong together."
        )
    x, y = read_values(images, headers[0]), read_values(labels, headers[1])
    y = y if y.ndim == 1 else y[:, 0]  # QMNIST has further columns about the writer
    family = images.name.lower().partition("-")[0]
    if family == "emnist":
        x = np.ascontiguousarray(x.swapaxes(1, 2))
    data = from_arrays(x, y.astype(y.dtype.newbyteorder("=")), like, "classification")
    data.details["handwriting"] = family in ("emnist", "qmnist", "xnist")
    named = _emnist_names(images) if family == "emnist" else dict(enumerate(names or []))
    if not named and like and like.details.get("named_labels"):
        named = {int(number): name for number, name in like.details["named_labels"].items()}
    if named and data.classes:
        data.classes = [named.get(int(label), str(label)) for label in data.classes]
        data.details["named_labels"] = {str(number): name for number, name in named.items()}
    return data


def _emnist_names(images: Path) -> dict[int, str]:
    mapping = images.with_name("-".join(images.name.split("-")[:2]) + "-mapping.txt")
    if not mapping.exists():
        return {}
    try:
        lines = [line.split() for line in mapping.read_text("utf-8-sig").splitlines()]
        return {int(line[0]): chr(int(line[1])) for line in lines if line}
    except (ValueError, IndexError):
        raise NnkitError(
            f"Each line of {mapping} must hold a label and a character code."
        ) from None
