"""One run in two steps: prepare the data, then fit a model to it."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnkit.model import files
from nnkit.model.model import Model, from_record, load
from nnkit.model.scores import Score, make_metrics, pooled
from nnkit.notebook import default_watcher
from nnkit.registry.registry import Registry
from nnkit.settings.fields import Settings
from nnkit.settings.files import Source, plugins_named_by, resolve, user_sources
from nnkit.settings.scopes import in_scopes
from nnkit.training import build, checks, holdout
from nnkit.training.calibration import calibrate
from nnkit.training.checkpoints import train_and_save
from nnkit.training.diagnostics import diagnose
from nnkit.training.holdout import Division, Rows
from nnkit.training.reuse import replace_output
from nnkit.training.setup import make_callbacks, make_trainer
from nnkit.training.suggestions import suggested_for, takes_ids
from nnkit.training.validation import Validation
from nnkit.watcher import Watcher


def train(dataset: Any, *, watcher: Watcher | None = None, **options: Any) -> Model:
    """Train on a name, a path, a DataFrame or (x, y), with the CLI's options as keywords.

    Where a setting takes a SPEC, it also takes an object. The model's `score` is its result on the
    test rows.
    """
    watcher = watcher or default_watcher()
    return Run(prepare(dataset, options, watcher), watcher).fit()


@dataclass
class Prepared:
    """Loaded and divided data, with the settings for it."""

    rows: Division
    settings: Settings
    given: Settings  # the user's own, without what the data suggests or a model hands on
    registry: Registry
    earlier: Model | None  # the model to fine-tune or resume


def prepare(dataset: Any, options: Mapping[str, Any], watcher: Watcher | None = None) -> Prepared:
    """Check the settings, load the data, and hold rows out."""
    watcher, plugins = watcher or Watcher(), plugins_named_by(options)
    if isinstance(start := options.get("from_"), Model):
        plugins.insert(0, start.registry)
    registry = Registry(plugins)
    known = [problem for one in plugins if isinstance(one, Registry) for problem in one.problems]
    for problem in (problem for problem in registry.problems if problem not in known):
        watcher.note(problem)
    sources = user_sources(options, registry)
    given = resolve(sources)
    checks.refuse_mistakes(sources, registry)
    if given.save:
        files.check_destination(Path(given.save), registry, given.force)

    earlier = None if given.from_ is None else _opened(given.from_, registry)
    checks.refuse_reuse(given, earlier)
    inherited = [_inherited(earlier, given.new_output)] if earlier else []
    if earlier:
        checks.refuse_changes(earlier, sources)
    wants_ids = takes_ids(given, registry)
    loader = holdout.Loader(registry, watcher, resolve([*inherited, *sources]), wants_ids)
    data = loader.training_data(dataset, earlier)
    suggested = suggested_for(data, sources, registry) if given.new_output or not earlier else {}
    if earlier:
        suggested = in_scopes(suggested, registry, "model", "run")
    if given.folds:  # every row is tested in its fold
        suggested["holdout"] = 0.0
    settings = resolve([*inherited, Source(suggested), *sources])
    return Prepared(loader.divide(data, settings, earlier), settings, given, registry, earlier)


class Run:
    """A model and its trainer. All that can be refused is refused before any training."""

    def __init__(self, prepared: Prepared, watcher: Watcher | None = None) -> None:
        self.watcher, self.rows, registry = watcher or Watcher(), prepared.rows, prepared.registry
        self.prepared, self.data, settings = prepared, self.rows.data, prepared.settings
        settings, callbacks = make_callbacks(settings, prepared.given, self.rows, registry)
        if prepared.earlier:
            checks.refuse_changed_data(prepared.earlier, self.rows)
            if settings.new_output:
                replace_output(prepared.earlier, settings, self.rows)
            self.model = build.continued_model(prepared.earlier, settings, self.rows)
        else:
            self.model = build.new_model(settings, self.rows, registry)
        self.model.seen = self.rows.seen
        checks.refuse_unfit(self.model, self.rows)
        self.metrics = make_metrics(settings.metric, self.model.schema, registry)
        self.reported = make_metrics(settings.metric, self.model.schema, registry, usual=True)
        self.validation = Validation(self.model, self.rows) if self.rows.validates else None
        validate = self._validate if self.validation else None
        self.trainer = make_trainer(self.model, self.rows, self.watcher, callbacks, validate)
        for note in (*registry.notes, *checks.idle_settings(prepared.given, self.trainer)):
            self.watcher.note(note)

    def fit(self) -> Model:
        """Train, save if asked to, and score the test rows."""
        model, test = self.model, self.rows.test
        self.watcher.started(self)
        if count := model.settings.folds:
            model.folds = self._cross_validate(count)
        train_and_save(self.trainer, self.rows, self._calibrate)
        model.score = self.score(test) if test else self.cross_validated()
        model.findings = diagnose(model, self.rows)
        return model

    def _calibrate(self) -> None:
        calibrate(self.trainer, self.rows, self.validation)

    def _cross_validate(self, count: int) -> list[Score]:
        """Each fold is scored by a model of its own, which writes no file."""
        prepared, scores = self.prepared, list[Score]()
        options = in_scopes(prepared.settings.options, prepared.registry, "model", "fixed", "run")
        settings = replace(
            prepared.settings, callbacks=self.model.recipe()["callbacks"], options=options
        )
        for rows in list(self.rows.crossed(count)):
            run = Run(replace(prepared, rows=rows, settings=settings, earlier=None))
            for _ in run.trainer.steps():
                done = len(scores) + run.trainer.job.step / (run.trainer.total_steps + 1)
                self.watcher.progress("Cross-validating", done, count)
            run._calibrate()
            assert rows.test
            scores.append(run.score(rows.test))
        self.watcher.progress("Cross-validating", count, count)
        return scores

    def cross_validated(self) -> Score | None:
        """The folds' scores as one."""
        if not self.model.folds:
            return None
        (score := pooled(self.model.folds)).measure(self.reported)
        return score

    def score(self, rows: Rows) -> Score:
        if rows is self.rows.test and rows.chosen is None:
            score = self.model.score_unseen(rows.data)
        else:
            score = self.model.score_rows(rows.data, rows.chosen)
        score.measure(self.reported)
        return score

    def _validate(self) -> dict[str, float]:
        assert self.validation
        # The trainer reports a loss that is not finite.
        with np.errstate(all="ignore"):
            score = self.validation.score()
            score.metrics = {name: score.measured(metric) for name, metric in self.metrics.items()}
        figures = {"loss": score.loss, score.main_figure: getattr(score, score.main_figure)}
        return {f"validation_{name}": value for name, value in (figures | score.metrics).items()}


def _opened(model: Model | str | os.PathLike[str], registry: Registry) -> Model:
    """The model to start from. One given as an object is copied, and so stays as it is."""
    if isinstance(model, Model):
        return from_record(copy.deepcopy(model.record()), registry)
    return load(model, registry)


def _inherited(model: Model, new_output: bool) -> Source:
    """A checkpoint hands on its whole recipe; a finished model, what suits a new schedule."""
    values = model.recipe()
    if new_output:  # how it was trained says nothing of how to learn another task
        kept = in_scopes(values, model.registry, "fixed") | model.reading_options
        return Source({name: value for name, value in kept.items() if name != "task"})
    if not model.checkpoint:
        values = in_scopes(values, model.registry, "model", "fixed")
        if not values["epochs"]:
            del values["epochs"]
    return Source(values)
