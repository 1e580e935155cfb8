"""Which pictures of a folder are for training, validation and test, and the class of each."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from nnkit import NnkitError
from nnkit.errors import listing

# A whole word, so that "contest" and "valley" are none.
SPLIT_WORD = re.compile(
    r"(?<![^\W\d_])"
    r"(?:(?P<train>train(?:ing|[-_ ]?val)?)|(?P<test>test(?:ing|s)?)"
    r"|(?P<validation>val(?:id(?:ation|ate)?)?|dev|eval(?:uation)?))"
    r"(?:[-_ ]?(?:set|data(?:set)?|images?|imgs?))?(?![^\W\d_])"
)
NO_CLASS = re.compile(r"pred|infer|unlabel|unsup|extra|sample")
Classes: TypeAlias = dict[str, list[Path]]


@dataclass(eq=False)
class Folder:
    """A folder with pictures somewhere below it."""

    path: Path
    pictures: list[Path] = field(default_factory=list)
    children: dict[str, Folder] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Folder]:
        return iter(self.children.values())

    @property
    def name(self) -> str:
        return unicodedata.normalize("NFC", self.path.name)

    @property
    def words(self) -> str:
        return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).casefold()

    @property
    def role(self) -> str | None:
        """The split that its name suggests."""
        roles = {match.lastgroup for match in SPLIT_WORD.finditer(self.words)}
        return roles.pop() if len(roles) == 1 else None

    @property
    def stem(self) -> str:
        """The letters of its name without the split: 'seg' for seg_train."""
        return "".join(filter(str.isalpha, SPLIT_WORD.sub("", self.words)))

    def all_pictures(self) -> list[Path]:
        return self.pictures + [picture for child in self for picture in child.all_pictures()]


@dataclass
class Layout:
    splits: dict[str, Classes]  # by role; empty if the pictures have no classes
    notes: list[str]


def find_layout(path: Path, pictures: list[Path], known: Iterable[object] = ()) -> Layout:
    """`known` are a model's classes, which settle what a folder's name alone cannot."""
    root, notes = _tree(path, pictures), list[str]()
    splits = _splits(root, {str(label).casefold() for label in known}, notes)
    if "validation" in splits and "test" not in splits:
        splits["test"] = splits.pop("validation")
        notes.append("With no test folder of classes, the validation folder is the test part.")
    used = [picture for split in splits.values() for own in split.values() for picture in own]
    if splits and len(used) < len(pictures):
        unused = (place.relative_to(path) for place in _unused(root, set(used)))
        notes.append(f"Left out, as not in a class of a split: {listing(unused, 5)}.")
    return Layout(splits, notes)


def _tree(path: Path, pictures: list[Path]) -> Folder:
    root, depth = Folder(path), len(path.parts)
    for picture in pictures:
        folder = root
        for name in picture.parts[depth:-1]:
            if name not in folder.children:
                folder.children[name] = Folder(folder.path / name)
            folder = folder.children[name]
        folder.pictures.append(picture)
    return root


def _splits(folder: Folder, known: Collection[str], notes: list[str]) -> dict[str, Classes]:
    folder = _unwrapped(folder, known)
    divided = [child for child in folder if _is_divided(child)]
    splits = [child for child in folder if child.role and child not in divided]
    if any(split.role == "train" and _has_classes(split) for split in splits):
        return _splits_above_classes(folder, splits, known)
    if data_sets := [one for one in divided if any(c.role and _has_classes(c) for c in one)]:
        if len(data_sets) > 1:
            raise NnkitError(
                f"{folder.path} holds several data sets, each with its own splits: "
                f"{_names(data_sets)}. Give one of them."
            )
        return _splits(data_sets[0], known, notes)
    if divided:
        return _splits_below_classes(folder)
    doubtful = [split for split in splits if split.name.casefold() not in known]
    if _are_paired(doubtful) and not any(map(_has_classes, doubtful)):
        raise NnkitError(
            f"In {folder.path}, {_names(doubtful)} are named as splits but have no class "
            "subfolders. Sort their pictures into a subfolder for each class or, if they are "
            "classes, rename them."
        )
    # A name such as test_tube proves nothing, unless it holds the classes that stand beside it.
    nested = [
        split
        for split in filter(_has_classes, doubtful)
        if not split.stem or _are_paired(doubtful) or split.children.keys() & folder.children.keys()
    ]
    if nested:
        raise NnkitError(
            f"{folder.path} has the split {_names(nested)}, but no training folder with class "
            "subfolders. Put the training classes in train/, or give one split's folder."
        )
    if bare := [split for split in doubtful if not split.stem]:
        notes.append(f"Taken as a class, since it has no class subfolders: {_names(bare)}.")
    return {"train": _classes(folder)} if folder.children else {}


def _splits_above_classes(
    folder: Folder, splits: list[Folder], known: Collection[str]
) -> dict[str, Classes]:
    train = _by_role(split for split in splits if _has_classes(split))["train"]
    names = {child.name.casefold() for child in _unwrapped(train)}
    if len(splits) == 1 and (rivals := _rival_classes(folder, names)):
        raise NnkitError(
            f"In {folder.path}, {train.name} may be the training split, or a class like "
            f"{_names(rivals)}. Give {train.path} itself or, if it is a class, take its pictures "
            "out of their subfolders."
        )
    if len(names) == 1 and names.isdisjoint(known):
        raise NnkitError(
            f"{train.path} is named as a split but has no class subfolders, only "
            f"{_names(_unwrapped(train))}. Sort its pictures into a subfolder for each class."
        )

    def is_labelled(split: Folder) -> bool:  # a lone folder such as test/images is no class
        own = [child.name.casefold() for child in _unwrapped(split, names)]
        return len(own) > 1 or bool(names.intersection(own))

    labelled = _by_role(filter(is_labelled, splits))
    return {role: _classes(_unwrapped(split, names)) for role, split in labelled.items()}


def _rival_classes(folder: Folder, names: set[str]) -> list[Folder]:
    """What makes train/steam look like a class: car/sedan and car/van, or car/ and plane/."""
    others = [
        other
        for other in folder
        if not (other.role or NO_CLASS.search(other.words) or _is_divided(other))
        and names.isdisjoint(child.name.casefold() for child in _unwrapped(other))
    ]
    return others if sum(len(_unwrapped(one).children) or 1 for one in others) > 1 else []


def _splits_below_classes(folder: Folder) -> dict[str, Classes]:
    splits: dict[str, Classes] = {}
    for child in folder:
        own = _by_role(split for split in child if split.role)
        if child.pictures or not own:
            raise NnkitError(
                f"Classes in {folder.path} are divided into splits, but {child.name} has pictures "
                "outside any. Move them into its training folder, or away."
            )
        for role, split in own.items():
            splits.setdefault(role, {})[child.name] = split.all_pictures()
    return splits


def _unwrapped(folder: Folder, known: Collection[str] = ()) -> Folder:
    """Past folders that only hold the next, as unpacking an archive leaves them."""
    while len(folder.children) == 1 and not folder.pictures:
        (child,) = folder
        is_doubled = child.name == folder.name
        is_class = child.name.casefold() in known and not (child.role and child.children)
        if is_class or not (child.children or is_doubled):
            break
        folder = child
    return folder


def _has_classes(folder: Folder) -> bool:
    """Whether subfolders hold most of its pictures, so that one stray folder makes no split."""
    folder = _unwrapped(folder)
    return len(folder.children) > 1 or len(folder.all_pictures()) > 2 * len(folder.pictures)


def _is_divided(folder: Folder) -> bool:
    """Whether it holds a training split and another."""
    splits = [child for child in folder if child.role]
    trains = [split for split in splits if split.role == "train"]
    if not 0 < len(trains) < len(splits):
        return False
    holds_only_splits = len(splits) == len(folder.children) and not folder.role
    return holds_only_splits or _are_paired(splits) or any(map(_has_classes, trains))


def _are_paired(folders: list[Folder]) -> bool:
    """Whether two names differ only in the split, unlike bullet_train and test_tube."""
    return len({(one.stem, one.role) for one in folders}) > len({one.stem for one in folders})


def _by_role(splits: Iterable[Folder]) -> dict[str, Folder]:
    found: dict[str, Folder] = {}
    # Beside val/ or dev/, eval/ is the test part.
    for split in sorted(splits, key=lambda split: "eval" in split.words):
        role = str(split.role)
        if role == "validation" and role in found and "eval" in split.words:
            role = "test"
        if role in found:
            raise NnkitError(
                f"Both {found[role].path} and {split.path} are named as the {role} split. "
                "Merge them, or rename one."
            )
        found[role] = split
    return found


def _classes(folder: Folder) -> Classes:
    if folder.pictures:
        raise NnkitError(
            f"Some pictures are in no class's subfolder: {listing(folder.pictures, 5)}. "
            "Move them into one, or away."
        )
    return {child.name: child.all_pictures() for child in folder}


def _unused(folder: Folder, used: set[Path]) -> Iterator[Path]:
    """The pictures not in `used`, as whole folders where possible."""
    for child in folder:
        yield from [child.path] if used.isdisjoint(child.all_pictures()) else _unused(child, used)
    yield from (picture for picture in folder.pictures if picture not in used)


def _names(folders: Iterable[Folder]) -> str:
    return listing((folder.name for folder in folders), 6)
