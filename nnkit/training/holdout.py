"""A run's data: loaded, and divided into training, validation and test rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnkit.data.dataset import Data, Schema
from nnkit.data.hashing import fingerprint, row_keys
from nnkit.data.reconstruction import INPUTS
from nnkit.data.repeats import Repeats, find_repeats
from nnkit.data.seen import Marks, Seen, earlier_roles
from nnkit.data.split import NEW, TEST, TRAINING, VALIDATION, places_of, positions, split, subsample
from nnkit.data.transform import Transform
from nnkit.errors import NnkitError
from nnkit.model.model import Model
from nnkit.nn.base import Array
from nnkit.registry.registry import Registry
from nnkit.settings.fields import Settings
from nnkit.settings.scopes import in_scopes
from nnkit.sources import aligned, load_data
from nnkit.watcher import Watcher

ENCODING_FOLDS = 5


@dataclass
class Rows:
    """Some rows of a data set, or all of them."""

    data: Data
    chosen: Array | None = None

    @property
    def index(self) -> Array:
        return np.arange(len(self.data.x)) if self.chosen is None else self.chosen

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
    is_familiar: bool  # an earlier model has seen every row
    settings: Settings

    @cached_property
    def member_folds(self) -> list[Array]:
        """The training rows that each member of an ensemble leaves out, to be validated on."""
        count, fraction = self.settings.ensemble, self.settings.out_of_bag
        if self.validation or not fraction:
            return []
        # With a fixed seed, so that a member keeps its fold in later training.
        at = positions(self.data, self.repeats, self.index, 2**33)
        folds = [self.index[(at - i / count) % 1 < fraction] for i in range(count)]
        return folds if all(0 < len(fold) < len(self.index) for fold in folds) else []

    @cached_property
    def folds(self) -> Array | None:
        """For each row of the data, the fold whose targets its encoding must not have seen."""
        if not self.data.encoding:
            return None
        return (places_of(self.data, self.repeats, 2**34) * ENCODING_FOLDS).astype(np.intp)

    def encoded(self, model: Model, index: Array) -> tuple[Array, list[Transform]]:
        """Training rows as `Model.encode` gives them, none by way of its own target."""
        folds = None if self.folds is None else self.folds[index]
        return model.encode(self.data.x.take(index, axis=0), folds)

    @property
    def validates(self) -> bool:
        return bool(self.validation or self.member_folds)

    def crossed(self, count: int) -> Iterator["Division"]:
        """One division for each fold of a cross-validation. In time, only the past trains."""
        data, seed, own = self.data, self.settings.seed_of_split, self.validation
        is_split = bool(own and own.data is data and self.settings.splits_validation)
        pool = np.union1d(self.index, own.index) if own and is_split else self.index
        is_timed = data.times is not None
        folds = (positions(data, self.repeats, pool, seed) * (count + is_timed)).astype(int)
        if not np.bincount(folds, minlength=count + is_timed).all():
            unit = "times" if is_timed else "rows" if data.groups is None else "groups"
            raise NnkitError(f"There are too few {unit} for --folds {count}. Give fewer.")
        for fold in reversed(range(count)):
            roles = np.full(len(data.x), TEST)
            roles[pool[folds > fold if is_timed else folds != fold]] = NEW
            roles = split(data, self.repeats, roles, seed, 0, is_split and self.settings.validation)
            validation = (
                (Rows(data, np.flatnonzero(roles == VALIDATION)) or None) if is_split else own
            )
            test = Rows(data, pool[folds == fold])
            yield replace(
                self, index=np.flatnonzero(roles == TRAINING), validation=validation, test=test
            )

    def lacks_validation(self, what: str) -> NnkitError:
        cause = "There are none. Give --validation with a fraction such as 0.2"
        if self.is_familiar:
            cause = "The model may have trained on all of these. Give --validation DATASET"
        return NnkitError(f"{what} needs validation rows. {cause}.")

    def halved(self) -> "Division":
        """With half of the training rows to train on, and the others to validate."""
        at = positions(self.data, self.repeats, self.index, 2**32)
        second = Rows(self.data, self.index[at < 0.5])
        return replace(self, index=self.index[at >= 0.5], validation=second)

    @cached_property
    def fingerprints(self) -> list[str]:
        """What a checkpoint must find unchanged."""
        parts = [self.data, *([self.validation.data] if self.validation else [])]
        return [*(fingerprint(row_keys(data)) for data in parts), str(len(self.index))]


@dataclass
class Loader:
    registry: Registry
    watcher: Watcher
    settings: Settings  # with the readers' options
    wants_ids: bool = False

    def training_data(self, source: Any, earlier: Model | None) -> Data:
        like = earlier.schema if earlier else None
        if like and self.settings.new_output:
            data = self._load(source, replace(like, any_target=True))
            return aligned(data := replace(data, any_target=False), data)
        data = self._load(source, like)
        wants_inputs = str(self.settings.options.get("target")).lower() == INPUTS
        if like and wants_inputs and not (like.reconstructs or like.target == INPUTS):
            raise NnkitError("The model is no autoencoder. To make it one, add --new-output.")
        if like and like.target and data.target not in (None, like.target):
            raise NnkitError(
                f"The target {data.target} conflicts with --from: the model predicts {like.target}."
            )
        return aligned(data, like or data, new_classes=False)

    def divide(self, data: Data, settings: Settings, earlier: Model | None) -> Division:
        like = earlier.schema if earlier and not settings.new_output else data.schema()
        test, validation, fraction = data.test, data.validation, 0.0
        if settings.test is not None:
            test = self._load(settings.test, like)
            test = test.test or test
        if isinstance(settings.validation, float):
            fraction = 0.0 if validation else settings.validation
        else:
            validation = self._load(settings.validation, like)
            validation = validation.validation or validation
        seen = earlier.seen if earlier else []
        if settings.new_output:  # cuts go by classes, and these are others
            seen = [one for one in seen if isinstance(one, Marks) or one.recall(data).is_related]
        roles = earlier_roles(seen, data)
        is_familiar = not (roles == NEW).any()
        holdout = 0 if test else settings.holdout
        # Rows may join the training rows, but none that has been among them may leave.
        for role, wanted in (TEST, holdout), (VALIDATION, fraction):
            roles[roles == role] = role if wanted else TRAINING
        seed, repeats = settings.seed_of_split, find_repeats(data)
        roles = split(data, repeats, roles, seed, holdout, fraction)
        marks = Marks.of(data, repeats, roles)
        index = np.flatnonzero(roles == TRAINING)
        if settings.limit:
            index = subsample(data, index, settings.limit, seed)
        if not len(index):
            raise NnkitError(f"Every row of {data.name} is held out. Give more rows, or --test.")

        def rows(separate: Data | None, role: int) -> Rows | None:
            if separate:
                return Rows(aligned(separate, like))
            return Rows(data, np.flatnonzero(roles == role)) or None

        seen = [*(one for one in seen if not one.is_within(marks)), marks]
        validating = rows(validation, VALIDATION)
        if validating and validation and validation is not data:
            validating.chosen = self._unused(marks, validating.data)
        testing = rows(test, TEST)
        return Division(data, index, validating, testing, seen, repeats, is_familiar, settings)

    def _unused(self, marks: Marks, validation: Data) -> Array | None:
        """The validation rows that the training data lacks; None stands for all."""
        recalled = marks.recall(validation)
        is_new = recalled.roles == NEW
        if not recalled.is_related or is_new.all():
            return None
        outcome = "so they are left out" if is_new.any() else "so its score says little"
        self.watcher.note(
            f"{(~is_new).sum():,} validation rows are in the training data, {outcome}."
        )
        return np.flatnonzero(is_new) if is_new.any() else None

    def _load(self, source: Any, like: Schema | None) -> Data:
        options = self.settings.options
        if like:  # what shapes the model is settled
            options = in_scopes(options, self.registry, "model", "run", "local")
        return load_data(source, self.registry, options, like, self.watcher, True, self.wants_ids)
