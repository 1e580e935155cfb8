"""Reading and writing model files so that nothing is ever lost."""

from __future__ import annotations

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from nnkit.errors import NnkitError
from nnkit.registry.contracts import Format, Record
from nnkit.registry.registry import Registry

if TYPE_CHECKING:
    from nnkit.model.model import Model


def format_of(path: Path, registry: Registry) -> Format:
    extension = path.suffix.removeprefix(".").lower()
    if not registry.named("format", extension):
        known = ", ".join(f".{entry.name}" for entry in registry.of_kind("format"))
        raise NnkitError(f"'{path}' is not a model file's name. End it in one of: {known}")
    made: Format = registry.make("format", extension)
    return made


def read(path: Path, registry: Registry) -> Record:
    if not path.is_file():
        if (checkpoint := next(_checkpoint_names(path))).exists():
            raise NnkitError(f"There is no model {path}, but its run left {checkpoint}. Use that.")
        raise NnkitError(
            f"There is no model file {path}. Make one with: nnkit run DATASET --save {path}"
        )
    reader = format_of(path, registry)
    try:
        return dict(reader.read(path))
    except (NnkitError, PermissionError):
        raise
    except Exception as error:  # every parser has its own ways to fail
        raise NnkitError(
            f"{path} is truncated, damaged or not an nnkit model ({str(error)[:120]})."
        ) from error


def looks_like_model(path: Path, registry: Registry) -> bool:
    """Whether a file is meant as a model: it is named like one, and is not plainly data."""
    if not registry.named("format", path.suffix.removeprefix(".").lower()):
        return False
    with suppress(NnkitError):
        return "nnkit_format" in read(path, registry)
    readers = [entry.plugin for entry in registry.of_kind("dataset") if not entry.plugin.fallback]
    return not (path.exists() and any(reader.recognises(path) for reader in readers))


def check_destination(path: Path, registry: Registry, force: bool = False) -> Format:
    """Refuse a path that cannot be written, or whose file is more than an earlier model."""
    writer = format_of(path, registry)
    if path.is_dir():
        raise NnkitError(f"{path} is a folder. Give the name of a file.")
    try:
        _new_folder(path.resolve().parent).rmdir()
    except OSError as error:
        raise NnkitError(
            f"Cannot save in the folder {path.parent}: {error.strerror}. Choose another."
        ) from None
    if path.exists() and not force:
        with suppress(Exception):  # whatever cannot be read as a model is not ours to replace
            if writer.wrote(path):
                return writer
        raise NnkitError(
            f"{path} exists and is not a finished nnkit model (it may be data or a checkpoint). "
            "Choose another name, or add --force to replace it."
        )
    return writer


def require_new(path: Path, force: bool) -> None:
    """Refuse an output file that would replace something, or that has no folder."""
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise NnkitError(f"Cannot write {path}. Give a file's name in a folder that exists.")
    if path.exists() and not force:
        raise NnkitError(f"{path} exists. Choose another name, or add --force to replace it.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path with the same name, which replaces `path` in one step on success."""
    path = path.resolve()
    draft = _new_folder(path.parent) / path.name
    try:
        if path.exists():  # its new content is no more public than the old, even for a moment
            draft.touch(path.stat().st_mode & 0o777 | 0o200)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        shutil.rmtree(draft.parent, ignore_errors=True)


def _new_folder(parent: Path) -> Path:
    """Not tempfile's: on Windows it hangs where it may not write, and makes its files private."""
    (folder := parent / f".nnkit-{os.urandom(6).hex()}").mkdir()
    return folder


def save(model: Model, path: Path, force: bool = False) -> None:
    writer = check_destination(path, model.registry, force)
    with replacing(path) as draft:
        writer.export(model, draft)


def save_or_rescue(model: Model, path: Path, force: bool) -> None:
    """Save the result of a run. If that fails, keep it elsewhere and say where."""
    try:
        save(model, path, force)
    except Exception as error:
        kept = rescue(model, f"{path.stem[:40]}.rescued")
        raise NnkitError(f"Could not save {path}: {error}\nThe model is kept in {kept}") from error


def rescue(model: Model, stem: str) -> Path:
    """Save under a new name in the current folder or, failing that, the temporary one."""
    try:
        save(model, path := _unused(_numbered(Path(), stem)))
    except (OSError, NnkitError):
        save(model, path := Path(tempfile.mkdtemp(prefix="nnkit-"), f"{stem}.npz"))
    return path


def checkpoint_path(destination: Path, resumed: Path | None) -> Path:
    """Where a run keeps its checkpoint: beside the model, and never over another run's."""
    names = _checkpoint_names(destination)
    return next(p for p in names if not p.exists() or (resumed and p.samefile(resumed)))


def _checkpoint_names(destination: Path) -> Iterator[Path]:
    return _numbered(destination.parent, f"{destination.stem}.checkpoint")


def _numbered(folder: Path, stem: str) -> Iterator[Path]:
    yield folder / f"{stem}.npz"
    yield from (folder / f"{stem}-{number}.npz" for number in itertools.count(2))


def _unused(paths: Iterator[Path]) -> Path:
    return next(path for path in paths if not path.exists())
