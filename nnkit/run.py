"""One run, put together: settings, data, model and training."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nnkit import assembly, refusals, storage
from nnkit.checkpoints import train_and_save
from nnkit.config import Source, resolve, user_sources
from nnkit.data import Data, Schema
from nnkit.diagnosis import diagnose
from nnkit.engine import Job, choose_engine
from nnkit.errors import NnkitError
from nnkit.feed import Feed
from nnkit.gradients import require_right_slope
from nnkit.loading import OWN_PACKAGE
from nnkit.model import Model, from_record, load
from nnkit.parts import Activation, Array
from nnkit.registry import Registry, as_registry
from nnkit.settings import FIELDS, Settings, checked, flag
from nnkit.sources import aligned, load_data
from nnkit.split import Split, fingerprint
from nnkit.training import Training
from nnkit.watcher import Watcher


def train(dataset: Any, *, watcher: Watcher | None = None, **options: Any) -> Model:
    """Train on a name, a path, a DataFrame or (x, y), with the CLI's options as keywords.

    The model's `score` is its result on the test rows.
    """
    return Run(dataset, options, watcher).finish()


class Rows(NamedTuple):
    """Some rows of a data set, or all of them."""

    data: Data
    chosen: Array | None = None

    def __len__(self) -> int:
        return len(self.data.x if self.chosen is None else self.chosen)


class Run:
    """Everything that can be refused is refused while this is made, before any training."""

    def __init__(
        self, dataset: Any, options: Mapping[str, Any], watcher: Watcher | None = None
    ) -> None:
        self.watcher = watcher or Watcher()
        sources = user_sources(options)
        given = resolve(sources)
        self.registry = registry = as_registry(given.plugin)
        for problem in registry.problems:
            self.watcher.note(problem)
        refusals.refuse_mistakes(sources, registry)
        if given.save:
            storage.check_destination(Path(given.save), registry, given.force)
        earlier = None if given.from_ is None else _opened(given.from_, registry)
        if earlier:
            refusals.refuse_changes(earlier, sources)
            settings = resolve([_inherited(earlier), *sources])
            self.data = self._load(dataset, settings, earlier.schema, new_classes=False)
        else:
            self.data = self._load(dataset, given)
            suggested = checked(self.data.suggested if given.suggestions else {}, self.data.name)
            settings = resolve([Source(suggested), *sources])
        self._asked = {key for source in sources for key in source.values}
        split = self._divide(settings, earlier)
        if earlier:
            self.model = self._continued(earlier, settings, split)
        else:
            self.model = assembly.new_model(settings, self.data, self.index, split, registry)
        self.training = self._training()

    def finish(self, test: bool = True) -> Model:
        """Train, save if asked to, and score the test rows."""
        self.watcher.started(self)
        train_and_save(self.training, self.fingerprints())
        if test and self.test:
            self.model.score = self.model.score_rows(*self.test)
        self.model.findings = diagnose(self)
        return self.model

    def fingerprints(self) -> list[str]:
        """What a checkpoint must find unchanged: the data in its order, and the validation data."""
        parts = [self.data, *([self.validation.data] if self.validation else [])]
        return [fingerprint(data, in_order=True) for data in parts]

    def _load(
        self, source: Any, settings: Settings, like: Schema | None = None, new_classes: bool = True
    ) -> Data:
        options = settings.handed_to("dataset")
        if like:  # which columns are used, and how, is settled
            options = {k: v for k, v in options.items() if FIELDS[k].metadata["group"] != "columns"}
        data = load_data(source, self.registry, options, like, self.watcher)
        if like and not new_classes and like.target and data.target not in (None, like.target):
            raise NnkitError(
                f"--target {data.target} conflicts with --from: the model predicts {like.target}."
            )
        if settings.handwriting is not None:
            if settings.handwriting and len(data.image_shape or ()) != 2:
                raise NnkitError(
                    f"--handwriting needs grey pictures, which {data.name} does not hold."
                )
            data.handwriting = settings.handwriting
        return aligned(data, like or data, new_classes)

    def _divide(self, settings: Settings, earlier: Model | None) -> Split:
        """Set the training, validation and test rows."""
        data, like = self.data, earlier.schema if earlier else self.data.schema()
        test, validation = data.test and aligned(data.test, like), None
        if settings.test is not None:
            test = self._load(settings.test, settings, like)
            test = aligned(test.test, like) if test.test else test
        share = settings.validation if isinstance(settings.validation, float) else 0.0
        if not isinstance(settings.validation, float):
            validation = self._load(settings.validation, settings, like)
        if earlier is None:
            seed = settings.seed if settings.split_seed is None else settings.split_seed
            split = Split.choose(data, seed, 0 if test else settings.holdout, share)
        else:  # rows may join the training rows, but none that has been among them may leave
            old, count = earlier.split, len(earlier.split.test_below)
            lower = [0.0] * count if test else old.test_below
            split = Split(old.seed, lower, old.validation_above if share else [1.0] * count)
        self.index, validation_rows, test_rows = split.parts(data)
        self.validation, self.test = (
            _rows(validation, data, validation_rows),
            _rows(test, data, test_rows),
        )
        if not len(self.index):
            raise NnkitError(f"Every row of {data.name} is held out. Give more rows, or --test.")
        wanted = (
            [
                key
                for key in ("patience", "validation")
                if key in self._asked and getattr(settings, key) not in (None, 0)
            ]
            if not self.validation
            else []
        )
        if wanted:
            cause = "The model has trained on all such rows" if earlier else "There are none"
            mend = (
                "--validation DATASET"
                if earlier
                else "--validation with a larger share, such as 0.2"
            )
            raise NnkitError(f"{flag(wanted[0])} needs validation rows. {cause}. Give {mend}.")
        return split

    def _continued(self, model: Model, settings: Settings, split: Split) -> Model:
        if model.checkpoint and model.checkpoint["data"] != self.fingerprints():
            raise NnkitError(
                f"The data has changed since the checkpoint was made, so its run cannot go on. "
                f"Give the same {self.data.name}, and any --test or --validation data, as then."
            )
        own = {
            k: getattr(model.settings, k)
            for k, f in FIELDS.items()
            if f.metadata["group"] == "network"
        }
        model.settings, model.split, model.score = replace(settings, **own), split, None
        model.loss = assembly.make_loss(settings, model.schema, self.registry)
        return model

    def _training(self) -> Training:
        model, registry, settings = self.model, self.registry, self.model.settings
        for rows in (Rows(self.data), self.validation, self.test):
            if rows:
                model.check(rows.data.x)
        for part in model.network.parts:
            if (
                isinstance(part, Activation)
                and part.spec.package != OWN_PACKAGE
                and settings.epochs
            ):
                require_right_slope(part)
        optimizer = registry.make("optimizer", settings.optimizer)
        settings = model.settings = replace(
            settings,
            lr=optimizer.default_rate if settings.lr is None else settings.lr,
            loss=repr(model.loss),
            patience=settings.patience if self.validation else None,
        )
        model.trained_on = fingerprint(self.data)
        batch_size = min(settings.batch_size, len(self.index))
        augmentations = assembly.make_augmentations(model, self.data, self.index)
        feed = Feed(
            model, self.data, self.index, augmentations, np.random.default_rng([settings.seed, 1])
        )
        job = Job(
            model.network,
            model.loss,
            optimizer,
            batch_size,
            settings.epochs * len(self.index),
            self.watcher,
            feed.transforms,
        )
        search = None
        if settings.evolve:
            search = registry.make("search", settings.search, settings.handed_to("search"))
            search.state = {}
        elif idle := [flag(key) for key in settings.handed_to("search") if key in self._asked]:
            self.watcher.note(f"{idle[0]} has no effect without --evolve.")
        validate = self.validation and partial(model.score_rows, *self.validation)
        engine = choose_engine(settings.engine, job, registry)
        training = Training(model, feed, job, engine, search, validate or None)
        if model.checkpoint:
            training.resume(model.checkpoint)
        return training


def _rows(separate: Data | None, data: Data, held_out: Array) -> Rows | None:
    if separate:
        return Rows(separate)
    return Rows(data, held_out) if len(held_out) else None


def _opened(model: Model | str | os.PathLike[str], registry: Registry) -> Model:
    """The model to go on from. One given as an object is copied, and so stays as it is."""
    if isinstance(model, Model):
        return from_record(copy.deepcopy(model.record()), model.registry)
    return load(model, registry)


def _inherited(model: Model) -> Source:
    """A checkpoint hands on its whole recipe; a finished model, what suits a new schedule."""
    values = model.settings.record()
    if not model.checkpoint:
        reading = [
            key for key in values if FIELDS[key].metadata["group"] in ("reading", "evolution")
        ]
        for key in [*reading, "engine", *([] if values["epochs"] else ["epochs"])]:
            if key != "missing":
                del values[key]
    return Source(values)
