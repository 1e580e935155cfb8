"""A run's data: loaded, and divided into training, validation and test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnkit.data import Data, Schema
from nnkit.errors import NnkitError
from nnkit.hashing import fingerprint, row_keys
from nnkit.model import Model
from nnkit.parts import Array
from nnkit.registry import Registry
from nnkit.repeats import Repeats, find_repeats
from nnkit.seen import Marks, Seen, earlier_roles
from nnkit.settings import Settings, in_groups
from nnkit.sources import aligned, load_data
from nnkit.split import NEW, TEST, TRAINING, VALIDATION, split
from nnkit.watcher import Watcher


@dataclass
class Rows:
    """Some rows of a data set, or all of them."""

    data: Data
    chosen: Array | None = None

    def __len__(self) -> int:
        return len(self.data.x if self.chosen is None else self.chosen)


@dataclass
class Division:
    data: Data
    index: Array  # of the training rows
    validation: Rows | None
    test: Rows | None
    seen: list[Seen]
    repeats: Repeats

    def halves(self) -> tuple[Array, Array]:
        """The training rows in two parts."""
        roles = np.full(len(self.data.x), TRAINING)
        roles[self.index] = NEW
        is_second = split(self.data, self.repeats, roles, 2**32, 0.5, 0)[self.index] == TEST
        return self.index[~is_second], self.index[is_second]

    def fingerprints(self) -> list[str]:
        """What a checkpoint must find unchanged."""
        parts = [self.data, *([self.validation.data] if self.validation else [])]
        return [*(fingerprint(row_keys(data)) for data in parts), str(len(self.index))]


@dataclass
class Loader:
    registry: Registry
    watcher: Watcher

    def training_data(self, source: Any, settings: Settings, earlier: Model | None) -> Data:
        like = earlier.schema if earlier else None
        data = self._load(source, settings, like)
        if like and like.target and data.target not in (None, like.target):
            raise NnkitError(
                f"--target {data.target} conflicts with --from: the model predicts {like.target}."
            )
        if settings.handwriting and len(data.image_shape or ()) != 2:
            raise NnkitError(f"--handwriting needs grey pictures, which {data.name} does not hold.")
        if settings.handwriting is not None:
            data.handwriting = settings.handwriting
        return aligned(data, like or data, new_classes=False)

    def divide(self, data: Data, settings: Settings, earlier: Model | None) -> Division:
        like = earlier.schema if earlier else data.schema()
        test, validation, share = data.test, data.validation, 0.0
        if settings.test is not None:
            test = self._load(settings.test, settings, like)
            test = test.test or test
        if isinstance(settings.validation, float):
            share = 0.0 if validation else settings.validation
        else:
            validation = self._load(settings.validation, settings, like)
            validation = validation.validation or validation
        roles = earlier_roles(seen := earlier.seen if earlier else [], data)
        holdout = 0 if test else settings.holdout
        # Rows may join the training rows, but none that has been among them may leave.
        for role, fraction in (TEST, holdout), (VALIDATION, share):
            roles[roles == role] = role if fraction else TRAINING
        seed = settings.seed if settings.split_seed is None else settings.split_seed
        repeats = find_repeats(data)
        roles = split(data, repeats, roles, seed, holdout, share)
        marks = Marks.of(data, repeats, roles)
        index = np.flatnonzero(roles == TRAINING)
        if not len(index):
            raise NnkitError(f"Every row of {data.name} is held out. Give more rows, or --test.")

        def rows(separate: Data | None, role: int) -> Rows | None:
            if separate:
                return Rows(aligned(separate, like))
            return Rows(data, np.flatnonzero(roles == role)) or None

        seen = [*(one for one in seen if not one.is_within(marks)), marks]
        return Division(data, index, rows(validation, VALIDATION), rows(test, TEST), seen, repeats)

    def _load(self, source: Any, settings: Settings, like: Schema | None) -> Data:
        options = settings.handed_to("dataset")
        if like:  # which columns are used, and how, is settled
            options = {k: v for k, v in options.items() if k not in in_groups("columns")}
        return load_data(source, self.registry, options, like, self.watcher)
