"""One run, put together: settings, data, model and training."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nnkit import assembly, refusals, storage
from nnkit.checkpoints import train_and_save
from nnkit.config import Source, resolve, user_sources
from nnkit.diagnosis import diagnose
from nnkit.division import Loader, Rows
from nnkit.engine import Job, choose_engine
from nnkit.errors import NnkitError
from nnkit.feed import Feed
from nnkit.model import Model, from_record, load
from nnkit.registry import Registry, as_registry
from nnkit.scores import Score
from nnkit.settings import Settings, checked, flag, in_groups
from nnkit.split import fingerprint
from nnkit.training import Training
from nnkit.watcher import Watcher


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
                settings, self.data, self.index, division.split, registry
            )
        refusals.refuse_unfit(self.model, division)
        if not settings.evolve and (idle := list(given.handed_to("search"))):
            self.watcher.note(f"{flag(idle[0])} has no effect without --evolve.")
        self.training = self._training()

    def finish(self) -> Model:
        """Train, save if asked to, and score the test rows."""
        self.watcher.started(self)
        train_and_save(self.training, self.division.fingerprints())
        self.model.score = self.score(self.test) if self.test else None
        self.model.findings = diagnose(self)
        return self.model

    def score(self, rows: Rows) -> Score:
        return self.model.score_rows(rows.data, rows.chosen)

    def _continued(self, model: Model, settings: Settings) -> Model:
        if model.checkpoint and model.checkpoint["data"] != self.division.fingerprints():
            raise NnkitError(
                "The data has changed since the checkpoint was made, so its run cannot go on. "
                f"Give the same {self.data.name}, and any --test or --validation data, as then."
            )
        own = {name: getattr(model.settings, name) for name in in_groups("network")}
        model.settings, model.split = replace(settings, **own), self.division.split
        model.loss = assembly.make_loss(settings, model.schema, self.registry)
        return model

    def _training(self) -> Training:
        model, registry, settings = self.model, self.registry, self.model.settings
        optimizer = registry.make("optimizer", settings.optimizer)
        settings = model.settings = replace(
            settings,
            lr=optimizer.default_rate if settings.lr is None else settings.lr,
            loss=repr(model.loss),
            patience=settings.patience if self.validation else None,
        )
        model.trained_on = fingerprint(self.data)
        augmentations = assembly.make_augmentations(model, self.data, self.index)
        rng, rows = np.random.default_rng([settings.seed, 1]), len(self.index)
        feed = Feed(model, self.data, self.index, augmentations, rng)
        job = Job(
            model.network,
            model.loss,
            optimizer,
            min(settings.batch_size, rows),
            settings.epochs * rows,
            self.watcher,
            feed.transforms,
        )
        search = None
        if settings.evolve:
            search = registry.make("search", settings.search, settings.handed_to("search"))
            search.state = {}
        validate = partial(self.score, self.validation) if self.validation else None
        engine = choose_engine(settings.engine, job, registry)
        training = Training(model, feed, job, engine, search, validate)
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
