"""One run, put together: settings, data, model and training."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nnkit import assembly, calibration, refusals, storage
from nnkit.checkpoints import train_and_save
from nnkit.config import Source, resolve, user_sources
from nnkit.data import Data
from nnkit.diagnosis import diagnose
from nnkit.division import Loader, Rows
from nnkit.engine import Job, choose_engine
from nnkit.errors import NnkitError
from nnkit.feed import Feed
from nnkit.model import Model, from_record, load
from nnkit.parts import Array
from nnkit.registry import Registry, as_registry
from nnkit.scores import Score
from nnkit.settings import Settings, checked, flag, in_groups
from nnkit.training import Training
from nnkit.watcher import Watcher

MAX_TRIAL_WORK = 6e9  # rows times epochs times weights


def train(dataset: Any, *, watcher: Watcher | None = None, **options: Any) -> Model:
    """Train on a name, a path, a DataFrame or (x, y), with the CLI's options as keywords.

    The model's `score` is its result on the test rows.
    """
    return Run(dataset, options, watcher).finish()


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

        loader = Loader(registry, self.watcher)
        earlier = None if given.from_ is None else _opened(given.from_, registry)
        if earlier:
            refusals.refuse_changes(earlier, sources)
            settings = resolve([_inherited(earlier), *sources])
            self.data = loader.training_data(dataset, settings, earlier)
        else:
            self.data = loader.training_data(dataset, given, None)
            suggested = checked(self.data.suggested if given.suggestions else {}, self.data.name)
            settings = resolve([Source(suggested), *sources])
        self.division = division = loader.divide(self.data, settings, earlier)
        self.index, self.validation, self.test = division.index, division.validation, division.test
        if not self.validation:
            refusals.refuse_validating(given, bool(earlier))

        if earlier:
            self.model = self._continued(earlier, settings)
        else:
            self.model = assembly.new_model(
                settings, self.data, self.index, division.seen, registry
            )
        refusals.refuse_unfit(self.model, division)
        if not settings.evolve and (idle := list(given.handed_to("search"))):
            self.watcher.note(f"{flag(idle[0])} has no effect without --evolve.")
        self.training = self._training(self.model, self.index, self.validation, self.watcher)

    def finish(self) -> Model:
        """Train, save if asked to, and score the test rows."""
        self.watcher.started(self)
        train_and_save(self.training, self.division.fingerprints(), self._calibrate)
        if self.test and self.test.chosen is None:
            self.model.score = self.model.score_unseen(self.test.data)
        elif self.test:
            self.model.score = self.score(self.test)
        self.model.findings = diagnose(self)
        return self.model

    def score(self, rows: Rows) -> Score:
        return self.model.score_rows(rows.data, rows.chosen)

    def _calibrate(self) -> None:
        model, settings, data = self.model, self.model.settings, self.data
        if not (model.classes and (settings.epochs or settings.evolve)):
            return
        hard = np.eye(2, dtype=np.float32)
        smooths = not np.array_equal(model.loss.soften(hard.copy()), hard)
        if not model.loss.takes_logits or not (
            smooths if settings.calibrate is None else settings.calibrate
        ):
            return

        def logits(model: Model, data: Data, index: Array | None) -> calibration.Logits:
            assert data.y is not None and model.classes
            rows = np.arange(len(data.y)) if index is None else index
            rows = rows[data.y[rows] < len(model.classes)]
            return calibration.sample(
                lambda chosen: model.infer(data.x.take(rows[chosen], axis=0))[0],
                data.y[rows],
                self.training.feed.class_weights,
            )

        unseen = None
        is_new = len(model.history) <= settings.epochs and not model.generations
        work = len(self.index) * settings.epochs * model.network.params.size
        if self.validation:
            unseen = logits(model, self.validation.data, self.validation.chosen)
        elif is_new and len(self.index) >= 40 and work < MAX_TRIAL_WORK:
            # A small run can afford a trial on half its rows, which the other half then judges.
            first, second = self.division.halves()
            plain = replace(settings, stop_loss=None, time_limit=None)
            trial = assembly.new_model(plain, data, first, [], self.registry)
            with suppress(NnkitError):
                for _ in self._training(trial, first, None, Watcher()).steps():
                    pass
                unseen = logits(trial, data, second)
        model.calibration = calibration.calibrate(logits(model, data, self.index), unseen)

    def _continued(self, model: Model, settings: Settings) -> Model:
        if model.checkpoint and model.checkpoint["data"] != self.division.fingerprints():
            raise NnkitError(
                "The data has changed since the checkpoint was made, so its run cannot go on. "
                f"Give the same {self.data.name}, and any --test or --validation data, as then."
            )
        own = {name: getattr(model.settings, name) for name in in_groups("network")}
        model.settings, model.seen = replace(settings, **own), self.division.seen
        if model.target_floor is not None and self.data.y is not None:
            model.target_floor = assembly.target_floor(
                np.vstack([2 * model.target_floor, self.data.y[self.index]])
            )
        model.loss = assembly.make_loss(settings, model.schema, self.registry)
        return model

    def _training(
        self, model: Model, index: Array, validation: Rows | None, watcher: Watcher
    ) -> Training:
        registry, settings = self.registry, model.settings
        optimizer = registry.make("optimizer", settings.optimizer)
        settings = model.settings = replace(
            settings,
            lr=optimizer.default_rate if settings.lr is None else settings.lr,
            loss=repr(model.loss),
            patience=settings.patience if validation else None,
        )
        augmentations = assembly.make_augmentations(model, self.data, index)
        rng, rows = np.random.default_rng([settings.seed, 1]), len(index)
        feed = Feed(model, self.data, index, augmentations, rng)
        job = Job(
            model.network,
            model.loss,
            optimizer,
            min(settings.batch_size, rows),
            settings.epochs * rows,
            watcher,
            feed.transforms,
        )
        search = None
        if settings.evolve:
            search = registry.make("search", settings.search, settings.handed_to("search"))
            search.state = {}
        validate = partial(self.score, validation) if validation else None
        engine = choose_engine(settings.engine, job, registry)
        training = Training(model, feed, job, engine, search, validate)
        if settings.epochs or settings.evolve:
            model.calibration = None
        if model.checkpoint:
            training.resume(model.checkpoint)
        return training


def _opened(model: Model | str | os.PathLike[str], registry: Registry) -> Model:
    """The model to go on from. One given as an object is copied, and so stays as it is."""
    if isinstance(model, Model):
        return from_record(copy.deepcopy(model.record()), model.registry)
    return load(model, registry)


def _inherited(model: Model) -> Source:
    """A checkpoint hands on its whole recipe; a finished model, what suits a new schedule."""
    values = model.settings.record()
    if model.checkpoint:
        return Source(values)
    # The codes for gaps stay, since they decide which rows are held out.
    dropped = {*in_groups("reading", "evolution"), "engine"} - {"missing"}
    dropped |= set() if values["epochs"] else {"epochs"}
    return Source({key: value for key, value in values.items() if key not in dropped})
